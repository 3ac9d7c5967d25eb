import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

from mcpbench.errors import InputError, RunError
from mcpbench.partition.plan.layout import Design
from mcpbench.sources import parquet as table_module
from tests.support.cutting import (
    Workers,
    assert_same,
    blocks_of,
    counts_of,
    each,
    every_block,
    in_parts,
    people,
    planned,
    with_column,
    work_for,
    write,
    write_parts,
)


@pytest.fixture
def short_spans(monkeypatch):
    """Several units of work from a small table."""
    monkeypatch.setattr(table_module, "SPAN_ROWS", 70)


@pytest.mark.parametrize(
    ("design", "reserved"),
    [
        (Design("blocked", 5, 5, 1300, 700), 0),
        (Design("blocked", 5, 5, 1300, 600, stratify=False), 0),
        (Design("crossed", 7, 3, 1000, 601), 1197),
        (Design("crossed", 3, 6, 51, 20), 200),
    ],
)
def test_blocks_are_exact_disjoint_and_hold_the_tables_own_rows(tmp_path, design, reserved):
    table = people(10_000)
    blocks = blocks_of(write(tmp_path / "t.parquet", table), design)
    loaded = every_block(blocks)
    sizes = [design.train_rows] * design.train_blocks + [design.test_rows] * design.test_blocks
    assert blocks.train_sizes + blocks.test_sizes == sizes and blocks.reserved_rows == reserved
    assert [len(rows.y) for rows in loaded] == sizes + [reserved] * (reserved > 0)
    assert len({position for rows in loaded for position in rows.position}) == design.rows + reserved
    for rows in loaded:
        expected = table.take(rows.position)
        assert rows.X.to_dict("list") | {"y": list(rows.y)} == expected.to_pydict()
    assert blocks.test_class_counts == [Counter(rows.y) for rows in each(blocks, "test")]


def test_a_file_sorted_by_its_target_gives_balanced_blocks_and_prefixes(tmp_path):
    labels = np.repeat(["a", "b", "c", "rare"], [6000, 2990, 1007, 3])
    blocks = blocks_of(
        write(tmp_path / "t.parquet", with_column(people(10_000), "y", labels)), Design("blocked", 20, 20, 333, 167)
    )
    for side, size in (("train", 333), ("test", 167)):
        counts = pd.DataFrame([Counter(rows.y) for rows in each(blocks, side)]).fillna(0)
        assert (counts.max() - counts.min()).max() <= 1
        assert (abs(counts["a"] - 0.6 * size) <= 1).all()
    assert sum(list(rows.y).count("rare") for rows in every_block(blocks)) == 3
    for rows in each(blocks, "train"):
        assert abs((rows.y[:100] == "a").sum() - 60) <= 2
    assert abs(stats.spearmanr(np.arange(333), rows.position).statistic) < 0.2


def test_one_percent_positives_all_in_the_last_file(tmp_path):
    table = with_column(people(10_000), "y", np.arange(10_000) >= 9900)
    blocks = blocks_of(
        write_parts(tmp_path / "t", [table[:5000], table[5000:9900], table[9900:]]), Design("blocked", 10, 10, 500, 200)
    )
    assert [rows.y.sum() for rows in each(blocks, "train")] == [5] * 10
    assert blocks.test_class_counts == [{"false": 198, "true": 2}] * 10


def test_a_sample_is_spread_over_the_table_and_follows_the_seed(tmp_path):
    path = write(tmp_path / "t.parquet", people(30_000))
    design = Design("blocked", 2, 2, 1000, 100)
    first, second = (blocks_of(path, design, seed=seed).stored.load([0]).position for seed in (0, 1))
    for sample in (first, first[:200], second):
        assert stats.kstest(sample / 30_000, "uniform").pvalue > 0.001
    assert len(np.intersect1d(first, second)) < 60  # 33 by chance


@pytest.mark.parametrize(
    "roles",
    [
        {},
        {"group": "g", "time": "t"},
        *(pytest.param(roles, marks=pytest.mark.slow) for roles in ({"target": "x"}, {"group": "g"}, {"time": "t"})),
    ],
    ids=str,
)
def test_blocks_do_not_depend_on_files_row_groups_or_format(tmp_path, monkeypatch, roles):
    rng = np.random.default_rng(0)
    table = with_column(with_column(people(9000), "g", rng.integers(0, 900, 9000)), "t", rng.integers(0, 50, 9000))
    table = with_column(table, "y", pa.array(table["y"].to_numpy(), mask=rng.random(9000) < 0.05))
    design = Design("crossed", 3, 2, 700, 400)
    whole = blocks_of(write(tmp_path / "whole.parquet", table), design, **roles)
    table.to_pandas().to_csv(tmp_path / "text.csv", index=False)
    assert_same(whole, blocks_of(tmp_path / "text.csv", design, **roles))
    monkeypatch.setattr(table_module, "SPAN_ROWS", 2000)
    parts = write_parts(tmp_path / "parts", in_parts(table, 12), row_group_size=311, use_dictionary=False)
    assert_same(whole, blocks_of(parts, design, **roles))


def test_large_blocks_load_from_their_parts_without_being_joined(tmp_path, monkeypatch):
    table, design = people(40_000), Design("blocked", 2, 2, 14_000, 6000)
    whole = blocks_of(write(tmp_path / "whole.parquet", table), design)
    monkeypatch.setattr(table_module, "SPAN_ROWS", 20_000)
    narrow = with_column(table[20_000:], "n", table["n"][20_000:].combine_chunks().cast(pa.int8()))
    parts = blocks_of(write_parts(tmp_path / "parts", [table[:20_000], narrow]), design)
    assert (parts.stored.store.spans, parts.stored.store.first_blocks) == (2, None)
    assert_same(whole, parts)


def test_the_frame_that_estimators_get(tmp_path):
    table = with_column(people(), "name", [f"n{row}" if row % 3 else None for row in range(200)])
    table = with_column(table, "position", np.arange(200) % 2 == 0)
    levels = ["Zürich", "Lima", "Oslo", "unused"]
    blocks = blocks_of(write(tmp_path / "t.parquet", table), ordinal={"city": levels}, categorical=["n"], exclude=["x"])
    blocks = pickle.loads(pickle.dumps(blocks))
    rows = blocks.stored.load([2, 0])
    assert list(rows.X) == ["n", "city", "name", "position"] and rows.X.index.equals(pd.RangeIndex(60))
    assert rows.X["city"].dtype == pd.CategoricalDtype(levels, ordered=True)
    assert list(rows.X["name"].cat.categories) == sorted(f"n{row}" for row in rows.position if row % 3)
    assert list(rows.X["name"].isna()) == list(rows.position % 3 == 0)
    assert list(rows.X["n"]) == [str(value) for value in table["n"].take(rows.position).to_pylist()]
    assert rows.X["position"].dtype == np.float64 and rows.y.dtype == object

    short = blocks.stored.load([2, 0], rows=5, columns=["name", "n"])
    assert list(short.X) == ["name", "n"]
    assert list(short.position) == [*rows.position[:5], *rows.position[30:35]]
    assert set(short.X["name"].cat.categories) == set(short.X["name"].dropna())
    assert blocks.stored.load([4], columns=[]).X.shape == (15, 0)

    rows.X.iloc[0, 3] = rows.y[0] = -1  # an estimator may write to its input
    assert blocks.stored.load([2]).X.iloc[0, 3] != -1
    with pytest.raises(IndexError):
        blocks.stored.load([9])


def test_a_wide_table_keeps_its_rows_together(tmp_path, short_spans):
    columns = {f"x{index}": np.arange(200) * 1000 + index for index in range(150)}
    path = write(tmp_path / "t.parquet", pa.table(columns | {"y": people()["y"]}), row_group_size=50)
    blocks = blocks_of(path)
    rows = blocks.stored.load([1, 3])
    assert np.array_equal(rows.X.to_numpy(), rows.position[:, None] * 1000 + np.arange(150))
    assert blocks.stored.load([1, 3], columns=["x149", "x2"]).X.equals(rows.X[["x149", "x2"]])


def test_units_and_blocks_do_not_grow_with_the_file_list(tmp_path, monkeypatch):
    monkeypatch.setattr(table_module, "SPAN_FILES", 10)
    found = {}
    for files in (10, 40):
        workers = Workers()
        blocks = blocks_of(write_parts(tmp_path / f"t{files:03}", in_parts(people(), files)), workers=workers)
        found[files] = np.array([max(map(len, workers.sent)), len(pickle.dumps(blocks))])
    assert len(workers.sent) < 15
    assert (found[40] < 1.05 * found[10]).all()


def test_a_column_of_distinct_text_is_not_copied_into_every_block(tmp_path):
    table = with_column(people(5000), "note", pa.array([f"{row:0100}" for row in range(5000)]).dictionary_encode())
    path = write(tmp_path / "t.parquet", table)
    blocks_of(path, Design("blocked", 10, 10, 300, 200))
    assert sum(work_for(path).sizes().values()) < 2 * 5000 * 100


@pytest.mark.parametrize("roles", [{}, pytest.param({"group": "n", "time": "x"}, marks=pytest.mark.slow)], ids=str)
def test_finished_work_is_kept_and_any_damaged_file_is_rebuilt(tmp_path, short_spans, roles):
    path, design = write(tmp_path / "t.parquet", people(), row_group_size=100), Design("blocked", 2, 2, 25, 15)
    expected = blocks_of(write(tmp_path / "twin.parquet", people()), design, **roles)
    blocks_of(path, design, **roles)
    workers = Workers()
    blocks_of(path, design, workers=workers, **roles)
    assert not workers.sent
    work = work_for(path)
    for name in work.sizes():
        file = Path(work.address(name))
        file.write_bytes(file.read_bytes()[:-9])
        assert_same(expected, blocks_of(path, design, **roles))


def test_an_interrupted_cut_repeats_no_finished_unit_and_units_may_run_twice(tmp_path, short_spans):
    path = write(tmp_path / "t.parquet", people(), row_group_size=70)
    plain = Workers()
    expected = blocks_of(write(tmp_path / "twin.parquet", people(), row_group_size=70), workers=plain)
    done = []

    def failing(units):
        for unit in units:
            if len(done) == 5:
                raise OSError(28, "No space left on device")
            done.append([unit(), unit()])
        return [None] * len(units)

    with pytest.raises(OSError, match="No space"):
        blocks_of(path, workers=failing)
    rest = Workers()
    assert_same(expected, blocks_of(path, workers=rest))
    assert len(rest.sent) == len(plain.sent) - 5


def test_a_block_file_lost_during_a_run_is_named(tmp_path):
    blocks = blocks_of(write(tmp_path / "t.parquet", people()))
    next(tmp_path.rglob("*.rows")).unlink()
    with pytest.raises(RunError, match=r"\.rows is missing or cut short; run again"):
        blocks.stored.load([0])


def test_changed_data_is_never_served_from_old_blocks(tmp_path):
    path = write(tmp_path / "t.parquet", people())
    blocks_of(path)
    write(path, people(seed=1))
    assert_same(blocks_of(path), blocks_of(write(tmp_path / "twin.parquet", people(seed=1))))


@pytest.mark.parametrize("seed", [*range(5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 20))])
def test_any_table_and_design_is_cut_validly_or_refused(tmp_path, short_spans, seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(30, 400))
    table = people(count, seed)
    for name in "ygt":
        spread = rng.choice([2, 8, 100, 1000])
        table = with_column(table, name, pa.array(rng.geometric(1 / spread, count), mask=rng.random(count) < 0.05))
    roles = {role: role[0] for role in ("group", "time") if rng.random() < 0.5}
    design = Design("crossed", *rng.integers(2, 5, 2).tolist(), *rng.integers(2, count // 8, 2).tolist())
    path = write(tmp_path / "t.parquet", table, row_group_size=50)
    try:
        counts = counts_of(path, **roles)
        planned(counts.rows, groups=counts.groups, **design.section())  # a run cuts only what its plan allows
        blocks = blocks_of(path, design, **roles)
    except InputError as error:
        assert "\n" not in str(error) and (roles or design.rows > 0.8 * count)
        return
    loaded = every_block(blocks)
    positions = np.concatenate([rows.position for rows in loaded])
    assert len(set(positions)) == len(positions) == sum(blocks.train_sizes + blocks.test_sizes) + blocks.reserved_rows
    if "group" in roles:
        groups = [set(table["g"].take(rows.position).to_pylist()) for rows in loaded]
        assert sum(map(len, groups)) == len(set().union(*groups))
    if "time" in roles:
        trained = sum(blocks.train_sizes)
        times = table["t"].take(positions).to_numpy()
        assert times[:trained].max() < times[trained:].min()
