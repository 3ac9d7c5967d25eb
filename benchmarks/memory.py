"""Peak memory of whole runs on tables that are heavy for their length, and at ten times their rows.

python benchmarks/memory.py [long-text] [text-columns]
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import measure, run

Rows = Callable[[int, np.random.Generator], pa.Table]


def text_columns(rows: int, rng: np.random.Generator) -> pa.Table:
    """200 text columns of 60 levels, of which the first predicts the target."""
    codes, levels = rng.integers(60, size=(200, rows)), pa.array([f"level {level}" for level in range(60)])
    columns = {f"text{index}": levels.take(column) for index, column in enumerate(codes)}
    return pa.table({**columns, "y": (codes[0] < 30) ^ (rng.random(rows) < 0.1)})


def long_text(rows: int, rng: np.random.Generator) -> pa.Table:
    """100 kB of random letters in each row, and a number that predicts the target."""
    letters = rng.integers(ord("a"), ord("z") + 1, size=(rows, 100_000), dtype=np.uint8)
    x = rng.normal(size=rows)
    return pa.table({"body": [row.tobytes().decode() for row in letters], "x": x, "y": x + rng.normal(size=rows) > 0})


def algorithms(trees: int) -> dict[str, object]:
    """Few trees, to save time. The encoded table is the same for any number."""
    return {"forest": {"params": {"n_estimators": trees}}, "linear": {}}


# How to make rows, how many the smaller table has, and the config. Each row group is as large as that table.
CASES: dict[str, tuple[Rows, int, dict[str, object]]] = {
    "long-text": (long_text, 4_000, {"algorithms": algorithms(10), "feature_tests": {"permutations": 999}}),
    "text-columns": (
        text_columns,
        20_000,
        # The final has the largest fits, and so the peak.
        {"algorithms": algorithms(2), "feature_tests": False, "design": {"blocks": 4, "curves": False}, "final": {}},
    ),
}
PEER = "import sys, time, pandas; table = pandas.read_parquet(sys.argv[1]); time.sleep(1)"


def main(names: list[str]) -> None:
    for name in names:
        make, rows, settings = CASES[name]
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as scratch:
                path, rng = Path(scratch, "table.parquet"), np.random.default_rng(0)
                with pq.ParquetWriter(path, make(1, rng).schema) as writer:
                    for _ in range(times):
                        writer.write_table(make(rows, rng))
                config = {"data": {"path": str(path), "target": "y"}, **settings}
                cost = run(config, Path(scratch, "run"), "--workers", 1, "--no-prefect")
                peak, peer = max(cost.driver_mb, cost.others_mb), measure("-c", PEER, path).driver_mb
                print(
                    f"{name}, {rows * times:,} rows: {cost.cpu_seconds:.0f} CPU s, driver {cost.driver_mb:.0f} MB, "
                    f"largest other {cost.others_mb:.0f} MB; pandas.read_parquet {peer:.0f} MB ({peak / peer:.2f}x)",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
