"""Whole runs with tuning and blending, on tables where nothing is better than anything else.

    OMP_NUM_THREADS=1 python benchmarks/simulations/tuning.py [TABLES [PATTERN]]

Tables of 3,000 rows have one set of search rows, and those of 1,000 a search within each training set.
"""

import contextlib
import io
import re
import sys
import tempfile
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

import mcpbench
from mcpbench.commands.result import Result
from mcpbench.execution.cluster import InProcessCluster

COLUMNS = [f"x{index}" for index in range(20)]
PENALTY = {"penalty": {"low": 0.1, "high": 1000.0, "log": True}}


class Ridge(RegressorMixin, BaseEstimator):
    """Ridge regression. With `draw`, it takes a random half of the columns, so a search can fit its rows by luck."""

    def __init__(self, penalty: float = 1.0, draw: int | None = None) -> None:
        self.penalty = penalty
        self.draw = draw

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        used = (
            np.ones(X.shape[1]) if self.draw is None else np.random.default_rng(self.draw).integers(2, size=X.shape[1])
        )
        rows = X.to_numpy() * used
        self.intercept_ = y.mean()
        self.coef_ = np.linalg.solve(rows.T @ rows + self.penalty * np.eye(len(used)), rows.T @ (y - y.mean()))
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return X.to_numpy() @ self.coef_ + self.intercept_


def entry(**keys: Any) -> dict[str, Any]:
    return {"estimator": Ridge(), "preprocess": "none", **keys}


def run(rows: int, seed: int, signal: float, **settings: Any) -> Result:
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, len(COLUMNS))), columns=COLUMNS)
    table["y"] = signal * table.sum(axis=1) + rng.normal(size=rows)
    design = {"blocks": 2, "train_rows": 200, "test_rows": 50, "curves": False}
    quick = {"design": design, "folds": 5, "feature_tests": False, "scheduler": InProcessCluster, "no_prefect": True}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        return mcpbench.run(table, target="y", split="random", seed=seed, out=folder, **quick, **settings)


def noise(rows: int, seed: int) -> dict[str, float]:
    """A hundred trials on a target that no feature predicts."""
    tune = PENALTY | {"draw": {"low": 0, "high": 10**6}}
    result = run(rows, seed, 0, algorithms={"tuned": entry(tune=tune, trials=100), "plain": entry()})
    reported = result.summary["means"]["tuned"] / result.summary["verdict"]["baseline"]
    return {"reported / baseline": reported, "shown to beat the baseline": result.outcome != "no_better_than_baseline"}


def equal(rows: int, seed: int) -> dict[str, float]:
    """The same search, on two halves of the columns that are equally good."""
    halves = {"a": COLUMNS[::2], "b": COLUMNS[1::2]}
    algorithms = {name: entry(tune=PENALTY, trials=8, include=own) for name, own in halves.items()}
    return {"false winners": len(run(rows, seed, 0.15, algorithms=algorithms).best) == 1}


def copies(rows: int, seed: int) -> dict[str, float]:
    """A blend of three copies of one tuned algorithm."""
    algorithms = {name: entry(tune=PENALTY, trials=4) for name in "abc"}
    return {"false winners": len(run(rows, seed, 0.15, algorithms=algorithms, blend=True).best) < 4}


CASES: dict[Callable[[int, int], dict[str, float]], float] = {noise: 0.1, equal: 1, copies: 0.1}  # shares of TABLES

if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 200
    for case, share in CASES.items():
        for rows in (3000, 1000):
            if re.search("".join(sys.argv[2:3]), name := f"{case.__name__}, {rows} rows"):
                found = pd.DataFrame([case(rows, seed) for seed in range(round(share * tables))], dtype=float)
                means = "; ".join(f"{key} {own.mean():.4f} ± {own.sem():.4f}" for key, own in found.items())
                print(f"{name}, {len(found)} tables: {means}", flush=True)
