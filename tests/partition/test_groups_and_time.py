import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

from mcpbench.errors import InputError
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.rules import placement
from mcpbench.sources import parquet as table_module
from mcpbench.table import span_counts
from tests.support.cutting import (
    assert_same,
    blocks_of,
    counts_of,
    each,
    every_block,
    in_parts,
    messages,
    people,
    with_column,
    write,
    write_parts,
)

ROWS = 6000
DESIGN = Design("blocked", 4, 4, 800, 400)


def saved(tmp_path, name="t.parquet", **columns):
    table = people(len(next(iter(columns.values()))))
    for column, values in columns.items():
        table = with_column(table, column, values)
    return write(tmp_path / name, table)


def assert_groups_apart(blocks, groups):
    found = [set(groups[rows.position]) for rows in every_block(blocks)]
    assert sum(map(len, found)) == len(set().union(*found))
    return found


def assert_tested_later(blocks, times):
    trained = max(times[rows.position].max() for rows in each(blocks, "train"))
    assert all(times[rows.position].min() > trained for rows in [*each(blocks, "test"), *each(blocks, "reserved")])


def test_groups_stay_whole_and_blocks_are_near_their_size(tmp_path):
    groups = np.random.default_rng(0).integers(0, 600, ROWS).astype(str)
    blocks = blocks_of(saved(tmp_path, g=groups), DESIGN, group="g")
    for rows, found in zip(every_block(blocks), assert_groups_apart(blocks, groups), strict=True):
        assert len(rows.y) == np.isin(groups, list(found)).sum()
        assert len(set(zip(rows.group, groups[rows.position], strict=True))) == len(set(rows.group)) == len(found)
    assert np.allclose(blocks.train_sizes, 800, atol=25) and np.allclose(blocks.test_sizes, 400, atol=25)
    assert blocks.reserved_rows == ROWS - sum(blocks.train_sizes + blocks.test_sizes)
    assert "g" not in rows.X and not blocks.notices


def test_when_only_the_customer_predicts_a_random_split_looks_good_and_a_group_split_is_at_chance(tmp_path):
    rng = np.random.default_rng(0)
    customer = rng.integers(0, 500, ROWS)
    path = saved(tmp_path, g=customer, x=rng.random(500)[customer], y=rng.integers(0, 2, 500)[customer])

    def error(blocks):
        train, test = (blocks.stored.load(numbers, columns=["x"]) for numbers in (range(4), range(4, 8)))
        return 1 - DecisionTreeClassifier(random_state=0).fit(train.X, train.y).score(test.X, test.y)

    assert error(blocks_of(path, DESIGN)) < 0.02
    assert 0.35 < error(blocks_of(path, DESIGN, group="g")) < 0.65


def test_a_rare_class_that_comes_in_groups_reaches_every_block(tmp_path):
    groups = np.arange(ROWS) // 5
    blocks = blocks_of(saved(tmp_path, g=groups, y=groups < 30), DESIGN, group="g")
    positives = [counts["true"] for counts in blocks.test_class_counts]
    assert min(positives) >= 5 and max(positives) - min(positives) <= 5


def test_groups_larger_than_a_block_are_sampled_and_never_shared(tmp_path):
    groups = np.arange(ROWS) // 150
    blocks = blocks_of(saved(tmp_path, g=groups), Design("blocked", 4, 4, 100, 100), group="g")
    assert min(map(len, assert_groups_apart(blocks, groups))) >= 4
    assert np.allclose(blocks.train_sizes + blocks.test_sizes, 100, atol=35)


def test_a_sample_of_many_groups_looks_at_a_share_of_them(tmp_path, monkeypatch):
    monkeypatch.setattr(placement, "LEAST_GROUPS", 100)
    groups = np.append(np.arange(20_000) // 2, np.full(100_000, -1))  # one giant group makes the first share too small
    path = saved(tmp_path, g=groups)
    assert counts_of(path, group="g").groups == pytest.approx(10_001, rel=0.06)
    blocks = blocks_of(path, Design("blocked", 4, 4, 100, 50), group="g")
    assert_groups_apart(blocks, groups)
    assert len(list(tmp_path.rglob("buckets-*"))) == 2
    assert np.allclose(blocks.train_sizes, 100, rtol=0.35) and np.allclose(blocks.test_sizes, 50, rtol=0.35)


def test_a_group_is_one_group_whatever_type_each_file_gives_it(tmp_path):
    table = with_column(people(ROWS), "g", np.arange(ROWS) % 300)
    kinds = (pa.int16(), pa.float64(), pa.string())
    parts = [
        with_column(part, "g", part["g"].combine_chunks().cast(kind))
        for part, kind in zip(in_parts(table, 3), kinds, strict=True)
    ]
    mixed = blocks_of(write_parts(tmp_path / "parts", parts), DESIGN, group="g")
    assert_same(mixed, blocks_of(write(tmp_path / "t.parquet", table), DESIGN, group="g"))


@pytest.mark.parametrize("distinct", [12, 10**6])
def test_every_test_row_is_later_than_every_training_row(tmp_path, distinct):
    times = np.random.default_rng(0).integers(0, distinct, ROWS)
    blocks = blocks_of(saved(tmp_path, t=times), DESIGN, time="t")
    assert_tested_later(blocks, times)
    assert blocks.train_sizes == [800] * 4 and blocks.test_sizes == [400] * 4
    assert (times < int(blocks.cutoff)).mean() == pytest.approx(2 / 3, abs=0.02)
    for rows in each(blocks, "train"):  # random within the period, not consecutive
        assert np.ptp(rows.time) > 0.55 * distinct and np.array_equal(rows.time, times[rows.position])
    assert np.ptp([counts["yes"] for counts in blocks.test_class_counts]) <= 1


def test_a_cutoff_from_a_sample_of_times_does_not_depend_on_the_files(tmp_path, monkeypatch):
    monkeypatch.setattr(span_counts, "TIME_SAMPLE", 500)
    times = np.random.default_rng(0).random(ROWS)
    table = with_column(people(ROWS), "t", times)
    whole = blocks_of(write(tmp_path / "t.parquet", table), DESIGN, time="t")
    monkeypatch.setattr(table_module, "SPAN_ROWS", 1000)
    assert_same(whole, blocks_of(write_parts(tmp_path / "parts", in_parts(table, 5)), DESIGN, time="t"))
    assert_tested_later(whole, times)


def test_timestamps_dates_and_iso_text_give_the_same_blocks(tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 300, ROWS), unit="D")
    zoned = days.tz_localize("UTC").tz_convert("America/Lima")
    forms = [
        pa.array(days.date),
        pa.array(zoned),
        days.strftime("%Y-%m-%d").tolist(),
        [time.isoformat() if row % 2 else f" {days[row]} " for row, time in enumerate(zoned)],
    ]
    expected = blocks_of(saved(tmp_path, t=pa.array(days)), DESIGN, time="t")
    assert expected.cutoff.startswith("2024-07-")
    for index, form in enumerate(forms):
        assert_same(expected, blocks_of(saved(tmp_path, f"{index}.parquet", t=form), DESIGN, time="t"))


def test_a_short_period_makes_its_blocks_smaller_and_says_so(tmp_path):
    times = np.repeat([2023, 2024], [2000, 4000])
    blocks = blocks_of(saved(tmp_path, t=times), DESIGN, time="t")
    assert_tested_later(blocks, times)
    assert blocks.train_sizes == [500] * 4 and (blocks.design.train_rows, blocks.design.test_rows) == (500, 400)
    assert "500 training and 400 test rows, not the planned 800 and 400" in messages(blocks, "smaller_blocks")


@pytest.mark.parametrize("lifetime", [1, 100, ROWS])
def test_groups_and_time_together(tmp_path, lifetime):
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 600, ROWS)
    times = (10 * groups + rng.integers(0, lifetime, ROWS)) % ROWS
    blocks = blocks_of(saved(tmp_path, g=groups, t=times), DESIGN, group="g", time="t")
    assert_groups_apart(blocks, groups)
    assert_tested_later(blocks, times)
    # A group with rows on both sides of the cutoff gives up those on one side.
    share = 1 if lifetime < ROWS else 0.5 * ROWS / DESIGN.rows
    assert np.allclose(blocks.train_sizes, 800 * share, rtol=0.1)
    assert np.allclose(blocks.test_sizes, 400 * share, rtol=0.1)


def test_rows_without_a_group_or_time_are_dropped_and_counted(tmp_path):
    rows = np.arange(ROWS)
    groups = [None if row < 10 else " " if row < 20 else str(row // 4) for row in rows]
    path = saved(tmp_path, g=groups, t=np.where((rows >= 15) & (rows < 50), np.nan, rows))
    counts = counts_of(path, group="g", time="t")
    assert counts.rows == ROWS - 50
    assert "20 of 6,000 rows, whose group 'g'" in messages(counts, "rows_dropped")
    assert "30 of 6,000 rows, whose time 't'" in messages(counts, "rows_dropped")
    assert min(rows.position.min() for rows in every_block(blocks_of(path, DESIGN, group="g", time="t"))) >= 50


@pytest.mark.parametrize(
    ("role", "values", "message"),
    [
        ("group", np.arange(ROWS) % 3, "3 distinct values, and the smallest design needs 4"),
        ("group", np.minimum(np.arange(ROWS), 20), "too few or too uneven"),
        ("group", pa.array([[1]] * ROWS), "holds lists or records"),
        ("time", np.ones(ROWS), "one value throughout"),
        ("time", np.arange(ROWS) // 5990, "leaves 5,990 earlier and 10 later rows"),
        ("time", ["03/04/2024", "04/03/2024"] * (ROWS // 2), "holds '03/04/2024'.*ISO text"),
        ("time", ["2024-01-01", "now"] * (ROWS // 2), "holds 'now'"),
        ("time", pa.nulls(ROWS, pa.float64()), "has no values"),
    ],
)
def test_what_cannot_be_valid_is_refused(tmp_path, role, values, message):
    with pytest.raises(InputError, match=message):
        blocks_of(saved(tmp_path, key=values), DESIGN, **{role: "key"})
