"""The exported predictions, with scikit-learn and plain scripts as the oracles."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import metrics
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from mcpbench.metrics.catalog import METRICS
from tests.support.tables import table

SMALL = {"design": {"blocks": 2, "train_rows": 90, "test_rows": 60}, "feature_tests": False, "final": {"folds": 2}}


def recomputed(fold, classes, positive):
    y, predicted = fold["actual"], fold["predicted"]
    if not classes:
        found = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
        return {name: metric(y, predicted) for name, metric in found.items()}
    p = fold[[f"p_{label}" for label in classes]].to_numpy()
    ranking = fold[[f"margin_{label}" for label in classes]].to_numpy() if np.isnan(p).all() else p
    asked = classes if positive is None else [positive]
    each = [(y == label, ranking[:, classes.index(label)]) for label in asked]
    found = {
        "error": metrics.zero_one_loss(y, predicted),
        "balanced_error": 1 - metrics.balanced_accuracy_score(y, predicted),
        "f1": metrics.f1_score(y, predicted, labels=asked, average="macro"),
        "cost": np.mean((y != predicted) * np.where((y == classes[1]) & (predicted == classes[0]), 5, 1)),
        "roc_auc": np.mean([metrics.roc_auc_score(*one) for one in each]),
        "average_precision": np.mean([metrics.average_precision_score(*one) for one in each]),
    }
    if ranking is p:
        found |= {"log_loss": metrics.log_loss(y, p), "brier": metrics.brier_score_loss(y, p, labels=classes)}
    return found


@pytest.mark.parametrize(("classes", "positive"), [(["no", "yes"], "yes"), ([1, 2, 10], None), ([], None)], ids=str)
def test_every_metric_recomputed_from_them_equals_the_finals(run, classes, positive):
    frame = table(700)
    if classes != ["no", "yes"]:
        amount = frame["strong"] + np.random.default_rng(1).normal(size=700)
        frame["y"] = pd.qcut(amount, 3, labels=classes).astype(int) if classes else amount
    frame.loc[::50, "y"] = None if classes == ["no", "yes"] else np.nan  # so that a row's number is not its rank
    frame["order"] = np.arange(700) + 2**60
    frame["fold"] = pd.date_range("2024-01-01", periods=700, freq="61s", tz="Europe/Oslo")
    settings = {"algorithms": {"linear": "linear", "other": LinearSVC() if classes else "boosting"}}
    settings |= {"costs": {classes[1]: {classes[0]: 5}}} if classes else {}
    settings["where"] = "noise < 1.5"
    result = run(frame, target="y", id=["order", "fold"], **settings, **SMALL)
    found, final = result.predictions(), result.tables["final"]
    assert list(found)[:7] == ["row", "order", "id_fold", "fold", "algorithm", "actual", "predicted"]
    assert set(found["row"]) == set(np.flatnonzero(frame["y"].notna() & (frame["noise"] < 1.5)))
    assert not found.duplicated(["row", "algorithm"]).any()
    joined = found.merge(frame.reset_index(), left_on=["order", "id_fold"], right_on=["order", "fold"])
    assert len(joined) == len(found)
    assert (joined["row"] == joined["index"]).all() and (joined["actual"] == joined["y"]).all()
    assert "order" not in result.model().feature_names_in_
    for (name, fold), rows in found.groupby(["algorithm", "fold"]):
        stored = final[(final["algorithm"] == name) & (final["test"] == fold)]
        assert recomputed(rows, classes, positive) == pytest.approx(dict(stored[["metric", "value"]].values), abs=1e-12)
    task = "classification" if classes else "regression"
    assert set(final["metric"]) == {name for name, own in METRICS.items() if own.task == task and not own.on_request}


def test_the_boosters_predict_what_a_plain_script_does_on_the_same_folds(run):
    frame = table(700).astype({"colour": "category"})
    params = {"n_estimators": 10, "random_state": 3}
    plain = {
        "lightgbm": LGBMClassifier(**params, n_jobs=1, verbose=-1),
        "xgboost": XGBClassifier(**params, n_jobs=1, enable_categorical=True),
        "catboost": CatBoostClassifier(**params, cat_features=["colour"], verbose=False, allow_writing_files=False),
    }
    result = run(frame, target="y", algorithms={name: {"params": params} for name in plain}, **SMALL)
    X, y = frame.drop(columns="y"), frame["y"] == "yes"
    for name, model in plain.items():
        found = result.predictions(name)
        train, test = (found.loc[found["fold"] == fold] for fold in found["fold"].unique())
        model.fit(X.iloc[train["row"]], y.iloc[train["row"]].astype(int))
        assert test["p_yes"].to_numpy() == pytest.approx(model.predict_proba(X.iloc[test["row"]])[:, 1], abs=1e-9)
        assert result.model(name).predict_proba(frame) == pytest.approx(model.fit(X, y.astype(int)).predict_proba(X))
