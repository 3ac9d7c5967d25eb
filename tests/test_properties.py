"""Any generated table is either analysed or refused cleanly."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcpbench import InputError

COLUMNS = {
    "float": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-8, 12),
    "infinite": lambda rng, n: rng.choice([np.inf, -np.inf, np.nan, 0.0, 1.5], n),
    "few": lambda rng, n: rng.integers(-1, 2, n),
    "counter": lambda rng, n: np.arange(n),
    "huge": lambda rng, n: rng.integers(2**62, 2**63 - 1, n),
    "flag": lambda rng, n: rng.random(n) < rng.random(),
    "word": lambda rng, n: rng.choice(["a", "A", " a", "<b>$x$", "né|e"], n, p=[0.5, 0.3, 0.1, 0.09, 0.01]),
    "unique": lambda rng, n: [f"id{i}" for i in range(n)],
    "constant": lambda rng, n: ["same"] * n,
    "date": lambda rng, n: [datetime.date(2020, 1, 1) + datetime.timedelta(int(d)) for d in rng.integers(400, size=n)],
    "money": lambda rng, n: [Decimal(int(cents)) / 100 for cents in rng.integers(10_000, size=n)],
    "nested": lambda rng, n: [[1, 2]] * n,
    "null": lambda rng, n: [None] * n,
}


def generated(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([0, 3, 40, 300, 900], p=[0.05, 0.05, 0.2, 0.4, 0.3]))

    def column(kind):
        values = pa.array(COLUMNS[kind](rng, rows))
        return values.take(pa.array(np.arange(rows), mask=rng.random(rows) < rng.choice([0, 0, 0.3])))

    kinds = rng.choice(list(COLUMNS), rng.integers(1, 5), replace=False)
    target = rng.choice(["float", "few", "flag", "word", "infinite", rng.choice(list(COLUMNS))])
    columns = {f"{kind} <&$>": column(kind) for kind in kinds} | {"y": column(target)}
    roles = {role: rng.choice(list(columns)[:-1]).item() for role in ("group", "time") if rng.random() < 0.15}
    design = {"kind": "crossed", "train_blocks": 2, "test_blocks": 3} if rng.random() < 0.3 else {"blocks": 3}
    second = {"estimator": "boosting", "params": {"max_iter": 2}, "select": bool(rng.random() < 0.3)}
    first = (
        "linear"
        if target in ("float", "money", "huge")
        else rng.choice(["gini", "chaid", "gain_ratio", "naive_bayes"]).item()
    )
    return pa.table(columns), {"design": design, "algorithms": {"first": first, "second": second}, **roles}


def is_ordinary(table, settings):
    """Such a table may not be refused, or refusing everything would pass."""
    kind, labels = table["y"].type, set(map(str, table["y"].drop_null().to_pylist()))
    usable = any(name.split()[0] not in ("nested", "null") for name in table.column_names[:-1])
    target = pa.types.is_floating(kind) or 1 < len(labels) <= 5
    return len(table) >= 300 and usable and target and not settings.keys() & {"group", "time"}


def check(run, seed, folder):
    table, settings = generated(seed)
    path = folder / ("table.csv" if seed % 3 == 1 else "table.parquet")
    table.to_pandas().to_csv(path, index=False) if path.suffix == ".csv" else pq.write_table(table, path)
    labels = "exact" if pa.types.is_string(table["y"].type) else None  # some words differ only by case
    try:
        result = run(path, target="y", labels=labels, feature_tests={"permutations": 39}, **settings)
    except InputError as error:
        assert "\n" not in str(error)
        assert not is_ordinary(table, settings), error
        return
    assert (result.summary["failed"], result.summary["details"]["feature_failures"]) == ({}, {})
    assert (
        set(result.best)
        <= set(json.loads(Path(result.out, "summary.json").read_text())["means"])
        == {"first", "second"}
    )
    assert "<&$>" not in Path(result.out, "report.html").read_text()


SEEDS = range(14)


def test_the_seeds_give_ordinary_tables_and_odd_ones():
    assert 3 <= sum(is_ordinary(*generated(seed)) for seed in SEEDS) <= len(SEEDS) - 3


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_table_is_analysed_or_refused(run, seed, tmp_path):
    check(run, seed, tmp_path)
