"""Thresholds, costs and the default metric in whole runs and their exports."""

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OutputCodeClassifier

import mcpbench
from mcpbench import InputError
from mcpbench.cli import main

QUICK = {"target": "y", "blocks": 2, "curves": False, "feature_tests": False}
RANDOM = QUICK | {"split": "random", "folds": 3}
WITHOUT_SCORES = OutputCodeClassifier(LogisticRegression(), random_state=0)
COSTS = {"buyer": {"other": 9}}


def buyers(rows, seed=0, level=-2.7):
    """Return a table in which about a tenth of the rows are buyers, the class that sorts first."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["x", "z"])
    return frame.assign(y=np.where(rng.random(rows) < expit(level + 1.2 * frame.x + 0.6 * frame.z), "buyer", "other"))


def cost(actual, predicted):
    return np.mean(np.where(actual == predicted, 0, np.where(actual == "buyer", 9, 1)))


@pytest.mark.quick
def test_each_algorithm_is_judged_and_exported_at_its_best_threshold(run, tmp_path):
    frame, new = buyers(4000), buyers(50_000, seed=1)
    algorithms = {
        "good": "linear",
        "eager": {"estimator": "linear", "params": {"class_weight": "balanced"}, "include": ["z"]},
        "margins": "sklearn.linear_model.RidgeClassifier",
        "labels": WITHOUT_SCORES,
        "own": FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
    }
    result = run(frame, costs=COSTS, algorithms=algorithms, **RANDOM)
    tuning = result.summary["tuning"]
    assert result.summary["means"]["good"] < result.summary["means"]["eager"]
    assert tuning["good"]["threshold"] == pytest.approx(0.1, abs=0.03)
    assert tuning["eager"]["threshold"] == pytest.approx(0.5, abs=0.1)
    assert tuning["margins"]["on_margins"] and tuning["margins"]["threshold"] < 0
    assert tuning["labels"]["threshold"] is tuning["own"]["threshold"] is None

    file = tmp_path / "model.joblib"
    assert CliRunner().invoke(main, ["export", result.out, "--model", file, "--algorithm", "good"]).exit_code == 0
    model = joblib.load(file)
    assert model.threshold == tuning["good"]["threshold"]
    assert ((model.predict(new) == "buyer") == (model.predict_proba(new)[:, 0] > model.threshold)).all()
    peer = TunedThresholdClassifierCV(LogisticRegression(), scoring=make_scorer(cost, greater_is_better=False))
    peer.fit(frame[["x", "z"]], frame.y)
    for exported in (model, result.model("margins"), joblib.load(file).fit(frame, frame.y)):
        assert cost(new.y, exported.predict(new)) < 1.02 * cost(new.y, peer.predict(new[["x", "z"]]))


def test_a_fixed_threshold_of_a_half_gives_the_plain_predictions_and_the_wrong_winner(run):
    algorithms = {"good": "linear", "eager": {"estimator": "linear", "params": {"class_weight": "balanced"}}}
    algorithms["eager"]["include"] = ["z"]
    result = run(buyers(4000), costs=COSTS, threshold=0.5, algorithms=algorithms, **RANDOM)
    predictions = result.predictions()
    assert ((predictions.predicted == "buyer") == (predictions.p_buyer > 0.5)).all()
    assert result.summary["tuning"]["good"] == {
        "params": {}, "trials": 0, "threshold": 0.5, "chosen": False, "on_margins": False
    }  # fmt: skip
    assert result.summary["means"]["eager"] < result.summary["means"]["good"]


def test_an_export_on_far_more_rows_keeps_the_threshold_only_if_it_still_suits(run):
    frame, new = buyers(6000), buyers(20_000, seed=1)
    shrunk = {"estimator": "linear", "params": {"C": 0.001}}  # its probabilities spread out as the rows grow
    costs = {"buyer": {"other": 3}}
    settings = RANDOM | {"final": False, "folds": None, "blocks": 6, "train_rows": 500, "test_rows": 200}
    result = run(frame, costs=costs, algorithms={"shrunk": shrunk, "linear": {}}, **settings)
    tuning = result.summary["tuning"]
    assert result.model("linear").threshold == tuning["linear"]["threshold"]
    assert "another is clearly better" in repr(result)
    model = result.model("shrunk")
    is_buyer = (new.y == "buyer").to_numpy()
    at_size, from_blocks = (
        np.mean(np.where(model.predict_proba(new)[:, 0] > cut, ~is_buyer, 3 * is_buyer))
        for cut in (model.threshold, tuning["shrunk"]["threshold"])
    )
    assert at_size < 0.9 * from_blocks


class Witness(ClassifierMixin, BaseEstimator):
    """Records the rows that each fit was trained on, and those that it then scored."""

    fits = []  # noqa: RUF012

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.fits.append((set(X.row), self.__dict__.setdefault("scored_", set())))
        return self

    def predict_proba(self, X):
        self.scored_.update(X.row)
        return np.column_stack([expit(-X.x), expit(X.x)])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.mark.parametrize("split", [{"split": "random", "folds": 3}, {"group": "shop"}, {"time": "day", "periods": 3}])
def test_no_row_that_chose_a_threshold_scores_it(run, split):
    frame = buyers(1500, level=-1).assign(row=range(1500), shop=np.arange(1500) % 60, day=np.arange(1500) // 10)
    Witness.fits.clear()
    witness = {"estimator": Witness(), "preprocess": "none", "include": ["x", "row"]}
    result = run(frame, metric="f1", algorithms={"witness": witness, "linear": {}}, **QUICK, **split)
    folds = [set(fold.row) for _, fold in result.predictions("witness").groupby("fold")]
    inner, checked = [], 0
    for trained, scored in Witness.fits:
        if "group" in split:
            assert not set(frame.shop[list(trained)]) & set(frame.shop[list(scored)])
        if "time" in split:
            assert frame.day[list(trained)].max() < frame.day[list(scored)].min()
        assert not trained & scored
        if scored in folds:  # the fits that chose its threshold came just before, and used only its training rows
            own = inner[-(1 if "time" in split else 3) :]
            assert len(own) and all(held and fitted | held <= trained for fitted, held in own)
            checked += 1
        inner.append((trained, scored))
    assert checked == len(folds) > 1


def test_with_three_classes_a_profit_matrix_chooses_the_best_class_in_expectation(run):
    frame = buyers(1500, level=-1)
    frame.loc[frame.z > 1, "y"] = "third"
    costs = {"buyer": {"buyer": -8, "other": 0, "third": 0}, "other": {"buyer": 1}}
    result = run(frame, costs=costs, algorithms=["linear", "naive_bayes"], **RANDOM)
    matrix = np.array([[-8, 0, 0], [1, 0, 1], [1, 1, 0]])
    model, predictions = result.model("linear"), result.predictions("linear")
    scored = predictions[["p_buyer", "p_other", "p_third"]].to_numpy()
    assert (model.classes_[(scored @ matrix).argmin(axis=1)] == predictions.predicted).all()
    assert (model.classes_[(model.predict_proba(frame) @ matrix).argmin(axis=1)] == model.predict(frame)).all()
    assert result.summary["means"]["linear"] < result.summary["verdict"]["baseline"] < 0
    assert "unlisted_cost" in [warning["code"] for warning in result.summary["warnings"]]


@pytest.mark.parametrize(
    ("level", "settings", "metric"),
    [
        (-5, {}, "roc_auc"),
        (-2, {}, "error"),
        (-5, {"margin": 0.01}, "error"),
        (-5, {"algorithms": {"linear": {}, "labels": WITHOUT_SCORES}}, "error"),
    ],
)
def test_roc_auc_decides_by_default_for_a_rare_class_if_every_algorithm_gives_scores(run, level, settings, metric):
    result = run(buyers(3000, level=level), **RANDOM | {"algorithms": ["linear", "naive_bayes"]} | settings)
    assert result.summary["metric"] == metric and not result.summary["failed"]


@pytest.mark.parametrize("settings", [{"group": "shop"}, {"group": "shop", "final": False}, {"test": "shop > 30"}])
def test_the_error_rate_decides_where_the_split_leaves_test_rows_without_the_rare_class(run, settings):
    frame = buyers(1200).assign(shop=np.arange(1200) % 40)
    frame["y"] = np.where(frame.shop == 0, "buyer", "other")
    result = run(frame, algorithms=["linear", "naive_bayes"], **QUICK | {"blocks": 3}, **settings)
    assert result.summary["metric"] == "error" and result.recommended


def test_a_comparison_takes_the_error_rate_if_the_rare_class_is_in_one_period():
    frame = buyers(1200).assign(day=np.arange(1200), a=lambda own: expit(own.x), b=lambda own: expit(own.z))
    settings = {"target": "y", "predictions": ["a", "b"], "time": "day"}
    assert mcpbench.compare(frame, threshold=0.2, **settings).summary["metric"] == "roc_auc"
    frame.loc[90:, "y"] = "other"
    assert mcpbench.compare(frame, **settings).summary["metric"] == "error"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 30}, "a probability from 0 to 1"),
        ({"threshold": 0.3, "target": "x", "exclude": ["y"]}, "The task is regression"),
        ({"threshold": 0.3, "algorithms": ["linear", "sklearn.svm.SVC"]}, "has no predict_proba, so threshold 0.3"),
    ],
)
def test_a_threshold_that_cannot_apply_is_refused(run, settings, message):
    with pytest.raises(InputError, match=message):
        run(buyers(300), **RANDOM | settings)
