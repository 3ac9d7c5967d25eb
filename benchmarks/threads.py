"""A lone large fit in a run with two workers: kept to one core by `threads: 1`, and then left to take the idle one.

python benchmarks/threads.py [ROWS [ALGORITHM ...]]

Each run has its own test rows, and a constant as the only rival, so that its final is a single large fit. The time is
that fit's, by the wall clock.
"""

import json
import sys
import tempfile
from pathlib import Path

from measure import run
from tables import write_table


def lone_fit(table: Path, algorithm: str, settings: dict[str, int], out: Path) -> tuple[float, dict[str, float]]:
    """Return the seconds and the scores of the run's largest fit."""
    config = {
        "data": {"path": str(table), "target": "y", "test": "items < 50"},
        "algorithms": {algorithm: settings, "constant": {"estimator": "sklearn.dummy.DummyClassifier"}},
        "final": {"train_rows": 10**9},
        "design": {"blocks": 2, "curves": False},
        "feature_tests": False,
    }
    run(config, out, "--workers", 2, "--no-prefect")
    units = (json.loads(path.read_text())["value"] for path in (out / "work" / "fits").glob("*.json"))
    fits = (unit for unit in units if isinstance(unit, dict) and "elapsed_seconds" in unit)
    largest = max(fits, key=lambda fit: (fit["train_rows"], fit["elapsed_seconds"]))
    return largest["elapsed_seconds"], largest["tests"][0]["values"]


def main(rows: str = "2e6", *algorithms: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        table = write_table(Path(scratch, "table"), int(float(rows)))
        for name in algorithms or ("lightgbm", "xgboost", "boosting"):
            one, scores = lone_fit(table, name, {"threads": 1}, Path(scratch, f"{name}-one"))
            two, same = lone_fit(table, name, {}, Path(scratch, f"{name}-two"))
            print(f"{name}: {one:.1f} s and {two:.1f} s, {one / two:.2f}x. Same scores: {scores == same}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
