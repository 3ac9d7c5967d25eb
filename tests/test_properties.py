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


def check(run, seed, folder):
    table, settings = generated(seed)
    pq.write_table(table, folder / "table.parquet")
    try:
        result = run(folder / "table.parquet", target="y", feature_tests={"permutations": 39}, **settings)
    except InputError as error:
        assert "\n" not in str(error)
        return
    assert (result.summary["failed"], result.summary["details"]["feature_failures"]) == ({}, {})
    assert (
        set(result.best)
        <= set(json.loads(Path(result.out, "summary.json").read_text())["means"])
        == {"first", "second"}
    )
    assert "<&$>" not in Path(result.out, "report.html").read_text()


@pytest.mark.parametrize("seed", range(14))
def test_a_generated_table_is_analysed_or_refused(run, seed, tmp_path):
    check(run, seed, tmp_path)
