"""Generated tables and configs for whole runs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

CENTROID = "tests.support.estimators.Centroid"
FAULTY = "tests.support.estimators.Faulty"


def table(rows=3000, seed=0):
    """Return a table in which `weak` and `strong`, its first columns, predict y, and `noise` and `colour` do not."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.35
    return pd.DataFrame(
        {
            "weak": rng.normal(0.5 * y),
            "strong": rng.normal(2.0 * y),
            "noise": rng.normal(size=rows),
            "colour": rng.choice(["red", "green", "blue"], rows),
            "y": np.where(y, "yes", "no"),
        }
    )


def tickets(rows=400):
    """Return a table in which a word of `message` decides `team`, and the weekday of `opened`, `hours`."""
    rng = np.random.default_rng(0)
    billing = rng.random(rows) < 0.5
    opened = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(365 * 24, size=rows), unit="h")
    topics = np.where(billing, "invoice", "password")
    messages = pd.Series([f"my {topic} for order {number} is wrong" for number, topic in enumerate(topics)])
    return pd.DataFrame(
        {
            "message": messages.mask(rng.random(rows) < 0.02),
            "opened": opened,
            "plan": rng.choice(["free", "paid"], rows),
            "team": np.where(billing, "billing", "access"),
            "hours": np.where(opened.day_of_week >= 5, 40, 8) + rng.normal(size=rows),
        }
    )


def config(path, **changes):
    """Return the config of a run of a few seconds, in which `good` clearly beats `poor`."""
    return {
        "data": {"path": str(path), "target": "y"},
        "design": {"blocks": 10, "train_rows": 120, "test_rows": 120, "curves": False},
        "algorithms": {"good": {"estimator": CENTROID}, "poor": {"estimator": CENTROID, "params": {"columns": 1}}},
        "final": {"folds": 3},
        "feature_tests": {"permutations": 199},
    } | changes


def slow(log, delay=0.2):
    """Return the same two algorithms, slow enough to be interrupted, and logging each fit."""
    params = {"log": str(log), "delay": delay}
    return {
        "good": {"estimator": CENTROID, "params": params},
        "poor": {"estimator": CENTROID, "params": params | {"columns": 1}},
    }


COMPARED = ("scores", "final", "pairs", "features")


def results(tables):
    """Return by table what must not depend on workers, faults or resuming."""
    assert len(tables["final"]), "the run had no final"
    frames = {name: tables[name].drop(columns=["fit_seconds", "predict_seconds"], errors="ignore") for name in COMPARED}
    return {name: frame.to_csv(float_format=float.hex) for name, frame in frames.items()}


def stored_results(folder):
    return results({name: pd.read_parquet(f"{folder}/tables/{name}.parquet") for name in COMPARED})


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())
