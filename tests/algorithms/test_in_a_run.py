"""What only a whole run shows: scores, warnings and failures."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

DESIGN = {"blocks": 4, "train_rows": 90, "test_rows": 60, "curves": False}


def test_estimators_score_as_their_twins_do(run):
    class OneColumn(LogisticRegression):
        def predict_proba(self, X):
            return np.full((len(X), 1), 1 / 3)

    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(50, 10, 900), "b": rng.normal(size=900), "shop": np.arange(900) // 3})
    frame["y"] = pd.qcut(frame["a"] + rng.normal(0, 2, 900), 3, labels=[1, 2, 5]).astype(int)
    scaled = {
        name: {"estimator": make_pipeline(StandardScaler(copy=copy), LogisticRegression()), "preprocess": "none"}
        for name, copy in (("copies", True), ("writes", False))
    }
    algorithms = scaled | {
        "ovr": SVC(),
        "ovo": SVC(decision_function_shape="ovo"),
        "search": GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(2)),
        "fitted": LogisticRegression().fit(frame[["a", "b"]] / 50, frame["y"]),
        "cat": CatBoostClassifier(n_estimators=5, cat_features=[]),
        "xgboost": {"params": {"n_estimators": 5}, "grid": {"max_depth": [1, 2]}},
        "one column": OneColumn(),
    }
    settings = {"metric": "roc_auc", "group": "shop", "design": DESIGN, "feature_tests": {"permutations": 99}}
    settings["final"] = False
    result = run(frame, target="y", algorithms=algorithms, gate={"champion": "xgboost(max_depth=2)"}, **settings)
    means, scores = result.summary["means"], result.tables["scores"].groupby(["metric", "algorithm"])["value"].mean()
    assert list(result.summary["failed"]) == ["one column"]
    assert min(means.values()) > 0.9
    assert means["ovo"] == means["ovr"]
    assert scores["log_loss", "writes"] == pytest.approx(scores["log_loss", "copies"])
    assert set(result.tables["features"].query("feature == 'a' and selected")["algorithm"]) == set(means)
    (warning,) = [found for found in result.summary["warnings"] if found["code"] == "refitted"]
    assert "'fitted'" in warning["message"]
    assert [grid["family"] for grid in result.summary["grids"]] == ["xgboost"]
    shown = json.loads(Path(result.out, "run.json").read_text())["config"]["algorithms"]
    assert shown["cat"]["estimator"]["estimator"] == "catboost.core.CatBoostClassifier"


def test_a_frozen_model_that_has_seen_the_rows_is_named_and_not_proven(run):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(700, 2)), columns=["a", "b"]), rng.integers(2, size=700)
    frozen = CalibratedClassifierCV(FrozenEstimator(DecisionTreeClassifier().fit(X, y)))
    algorithms = {"frozen": frozen, "linear": "linear"}
    settings = {"design": DESIGN, "feature_tests": False, "final": False}
    summary = run(X.assign(y=y), target="y", algorithms=algorithms, **settings).summary
    (warning,) = [found for found in summary["warnings"] if found["code"] == "possible_leak"]
    assert "'frozen'" in warning["message"]
    assert (summary["recommended"], summary["recommendation"]["proven"]) == ("frozen", False)
