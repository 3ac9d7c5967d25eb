"""`minimal_features` against scikit-learn's RFECV, on 500 features of which 10 matter.

    python benchmarks/fewest_features.py [lightgbm|linear] [ROWS]

Both get the same estimator and rows. Each set is then fitted on all the rows and scored on fresh ones.
"""

import json
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from measure import run
from sklearn.base import clone
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

FEATURES, MATTER, FRESH_ROWS, MARGIN = 500, 10, 50_000, 0.02
ESTIMATORS = {"lightgbm": LGBMClassifier(n_jobs=1, verbose=-1), "linear": LogisticRegression(max_iter=1000)}
NAMES = [f"x{index}" for index in range(FEATURES)]
TRUE = NAMES[7 :: FEATURES // MATTER]


def table(rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((rows, FEATURES), np.float32), columns=NAMES)
    return X, (X[TRUE].to_numpy() @ np.linspace(0.7, 1.5, MATTER) + rng.logistic(size=rows) > 0).astype(int)


def rfecv(name: str, rows: int) -> tuple[list[str], float]:
    """The features that it keeps, and its CPU seconds."""
    X, y = table(rows, 0)
    start = time.process_time()
    with threadpool_limits(1):
        kept = RFECV(ESTIMATORS[name], step=0.1).fit(X.to_numpy(), y).support_
    return list(X.columns[kept]), time.process_time() - start


def main(name: str, rows: int) -> None:
    peer = ProcessPoolExecutor(1).submit(rfecv, name, rows)  # at the same time, so that both meet the same machine
    X, y = table(rows, 0)
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "table.parquet"), Path(folder, "run")
        X.assign(y=y).to_parquet(path)
        config: dict[str, object] = {
            "data": {"path": str(path), "target": "y"},
            "algorithms": {name: {}, "prior": {"estimator": "sklearn.dummy.DummyClassifier", "include": NAMES[:1]}},
            "design": {"blocks": 5, "train_rows": 200, "test_rows": 200, "curves": False},
            "final": False,
            "margin": MARGIN,
            "feature_tests": False,
            "minimal_features": [name],
        }
        whole = run(config, out, "--no-prefect", "--workers", 1).cpu_seconds
        idle = run(config, out, "--no-prefect", "--workers", 1).cpu_seconds  # it resumes, with nothing left to fit
        summary = json.loads((out / "summary.json").read_text())
    print(f"mcpbench: {whole:.0f} CPU seconds, of which {idle:.0f} start it and write the report")
    for step in summary["details"]["minimal_features"][name]["steps"]:
        print(f"  {len(step['dropped']):3} fewer: loss {step['loss']:+.4f}, upper bound {step['high']:+.4f}")

    by_peer, spent = peer.result()
    print(f"RFECV: {spent:.0f} CPU seconds. Ratio: {whole / spent:.2f}")

    fresh, truth = table(FRESH_ROWS, 1)
    sets = {"all": NAMES, "mcpbench": summary["minimal_features"][name]["features"], "RFECV": by_peer}
    errors = {}
    for label, kept in sets.items():
        errors[label] = np.mean(clone(ESTIMATORS[name]).fit(X[kept], y).predict(fresh[kept]) != truth)
        print(
            f"{label}: {len(kept)} features, {len(set(kept) & set(TRUE))} that matter; "
            f"fresh error {errors[label]:.4f}, loss {errors[label] - errors['all']:+.4f}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1] if sys.argv[1:] else "lightgbm", int(sys.argv[2]) if sys.argv[2:] else 10_000)
