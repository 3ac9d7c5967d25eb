"""A whole run against a plain scikit-learn and joblib script that makes the same fits, both on two processes.

python benchmarks/overhead.py

The script reads the table, cuts blocks, fits and counts errors. The run also scores every other metric, profiles the
data, scores the reserve, stores each result, does the statistics and writes the report.
"""

import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

BLOCKS, TRAIN_ROWS, TEST_ROWS = 20, 20_000, 10_000
PAIRS = 5
ALGORITHMS = {"linear": {}, "boosting": {}, "forest": {"n_estimators": 10}}


def plain_script(path: str) -> None:
    import pandas as pd
    from joblib import Parallel, delayed

    from mcpbench.algorithms.build import build
    from mcpbench.algorithms.encoding import with_encoding

    def error(model: object, train: pd.DataFrame, test: pd.DataFrame) -> float:
        model.fit(train.drop(columns="y"), train["y"])
        return (model.predict(test.drop(columns="y")) != test["y"]).mean()

    size = TRAIN_ROWS + TEST_ROWS
    table = pd.read_parquet(path).sample(BLOCKS * size, random_state=0)
    for name in ("joined", "seen"):
        table[name] = pd.to_datetime(table[name]).astype("datetime64[s]").astype("int64")
    table = table.astype(dict.fromkeys(table.select_dtypes("str"), "category"))
    # The presets are plain scikit-learn Pipelines; borrowing them makes the fits the same.
    models = [with_encoding(build(name, params, "classification")) for name, params in ALGORITHMS.items()]
    Parallel(2)(
        delayed(error)(model, table[start : start + TRAIN_ROWS], table[start + TRAIN_ROWS : start + size])
        for start in range(0, len(table), size)
        for model in models
    )


def main() -> None:
    from measure import measure, run
    from tables import write_table

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        data = write_table(Path(scratch, "table"), 700_000)
        config = {
            "data": {"path": str(data), "target": "y"},
            "design": {"blocks": BLOCKS, "train_rows": TRAIN_ROWS, "test_rows": TEST_ROWS, "curves": False},
            "final": False,
            "algorithms": {name: {"params": params} for name, params in ALGORITHMS.items()},
            "feature_tests": False,
        }
        ratios = []
        for pair in range(PAIRS):  # in turn, since a shared machine's speed drifts
            shutil.rmtree(Path(scratch, "direct"), ignore_errors=True)
            script = measure(__file__, data).seconds
            direct = run(config, Path(scratch, "direct"), "--workers", 2, "--no-prefect").seconds
            ratios.append(direct / script)
            print(f"{pair + 1}: script {script:.1f} s, --no-prefect {direct:.1f} s: {ratios[-1]:.2f}x", flush=True)
        print(f"Median: {statistics.median(ratios):.2f}x")
        # With every fit already stored, the difference is Prefect's fixed cost and not the fits' noise.
        resumed, new, known = (
            run(config, Path(scratch, "direct"), "--workers", 2, *flags).seconds for flags in (["--no-prefect"], [], [])
        )
        print(f"Prefect's embedded server adds {known - resumed:.1f} s, or {new - resumed:.1f} s on a new database")


if __name__ == "__main__":
    plain_script(sys.argv[1]) if sys.argv[1:] else main()
