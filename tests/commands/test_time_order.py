"""With a time, every fit gets its rows in time order, however the table is sorted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin


class Recorder(RegressorMixin, BaseEstimator):
    """Least squares that logs whether each fit's rows were in time order. The target rises with time."""

    def __init__(self, log=None):
        self.log = log

    def fit(self, X, y):
        with open(self.log, "a") as file:
            file.write(f"{len(y)},{X.shape[1]},{int((np.diff(y) >= 0).all())}\n")
        self.weights_ = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]
        return self

    def predict(self, X):
        return np.c_[X, np.ones(len(X))] @ self.weights_


def newest_first(rows=1500):
    rng = np.random.default_rng(0)
    day = np.arange(rows)[::-1]
    return pd.DataFrame({"day": day, "x": day + rng.normal(size=rows), "noise": rng.normal(size=rows), "y": day + 0.5})


def fits(log):
    found = pd.read_csv(log, names=["rows", "columns", "in_order"])
    log.unlink()
    return found


@pytest.mark.parametrize("test", ["association", "reliance"])
def test_every_fit_gets_its_rows_in_time_order(run, tmp_path, test):
    log = tmp_path / "log"
    recorder = {"estimator": Recorder(str(log)), "preprocess": "none"}
    settings = {
        "target": "y",
        "time": "day",
        "algorithms": {"plain": recorder, "selected": recorder | {"select": True}},
        "design": {"blocks": 3, "train_rows": 100, "test_rows": 50},
        "final": {"periods": 3, "train_rows": 400},
        "feature_tests": {"permutations": 99, "test": test},
        "minimal_features": ["plain"],
        "margin": 1,
    }
    result = run(newest_first(), **settings)
    assert not result.summary["failed"] and result.summary["minimal_features"]["plain"]["features"] == ["x"]
    seen = fits(log)
    assert {25, 100} < set(seen["rows"]) and seen["rows"].max() > 350  # the curve, the blocks and the final
    assert seen.in_order.all()

    result.model("plain")
    assert fits(log).values.tolist() == [[400, 2, 1]]
    run(newest_first(), dry_run=True, **settings)
    assert fits(log).in_order.all()


def test_a_test_block_stays_shuffled_so_that_its_halves_are_alike(run):
    def share_in_order(model, X, y):
        return float(np.mean(np.diff(y) > 0))

    algorithms = {"linear": "linear", "mean": "sklearn.dummy.DummyRegressor"}
    design = {"blocks": 2, "train_rows": 100, "test_rows": 100, "curves": False}
    settings = {"target": "y", "time": "day", "design": design, "feature_tests": False, "metric": share_in_order}
    settings["final"] = False
    assert 0.35 < run(newest_first(), algorithms=algorithms, **settings).summary["means"]["linear"] < 0.65
