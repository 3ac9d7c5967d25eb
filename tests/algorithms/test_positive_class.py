"""The positive class is 1 to every estimator, and parameters that name a class keep their meaning."""

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from mcpbench import InputError
from mcpbench.cli import main
from tests.algorithms.helpers import trained
from tests.support.cases import slow_except

FEW = {"n_estimators": 10, "max_depth": 2, "learning_rate": 0.3}
LIBRARIES = ["lightgbm", "xgboost", "catboost"]
PAIRS = [("legit", "fraud"), ("no", "yes"), (1, 0), (2, 1), (1, 2), (-1, 1), (True, False)]
each_pair = pytest.mark.parametrize(("negative", "positive"), slow_except(PAIRS, 0, 4, unpack=True))


def rare(negative="legit", positive="fraud", rows=800):
    """A weak signal of a rare class, which a model without weights hardly ever predicts."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=rows), "noise": rng.normal(size=rows)})
    is_positive = X["x"] + rng.normal(0, 2, rows) > 3
    return X, np.array([negative, positive], object if isinstance(positive, str) else None)[is_positive.astype(int)]


def probability(model, X, label):
    return model.predict_proba(X)[:, model.classes_.tolist().index(label)]


@pytest.mark.parametrize("library", LIBRARIES)
@each_pair
def test_any_labels_give_the_model_that_0_and_1_give(library, negative, positive):
    entry = {"estimator": library, "params": FEW | {"scale_pos_weight": 8, "monotone_constraints": [1, 0]}}
    X, y = rare(negative, positive)
    model, plain = trained(entry, X, y, positive=positive), trained(entry, *rare(0, 1), positive=1)
    assert model.classes_.tolist() == sorted([negative, positive])
    assert probability(model, X, positive) == pytest.approx(plain.predict_proba(X)[:, 1])
    assert np.array_equal(model.predict(X) == positive, plain.predict(X) == 1)
    assert recall_score(y == positive, model.predict(X) == positive) > 0.3


@each_pair
def test_parameters_that_name_a_class_mean_what_they_do_outside(negative, positive):
    X, y = rare(negative, positive)
    weights = {positive: 9, negative: 1}
    recall = make_scorer(recall_score, pos_label=negative)
    for estimator in (
        LogisticRegression(class_weight=weights),
        make_pipeline(LinearSVC(class_weight=weights)),
        LGBMClassifier(**FEW, class_weight=weights, verbose=-1, n_jobs=1),
        GaussianNB(priors=[0.3, 0.7]),
        DummyClassifier(strategy="constant", constant=np.array([positive])),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.9, pos_label=negative),
        GridSearchCV(LogisticRegression(), {"class_weight": [weights, {positive: 2, negative: 1}]}, scoring=recall),
    ):
        model = trained({"estimator": estimator, "preprocess": "none"}, X, y, positive=positive)
        assert np.array_equal(model.predict(X), estimator.fit(X, y).predict(X)), estimator
        for method in ("predict_proba", "decision_function"):
            assert hasattr(model, method) == hasattr(estimator, method)
            if hasattr(model, method):
                assert getattr(model, method)(X) == pytest.approx(getattr(estimator, method)(X), abs=1e-3)


@pytest.mark.parametrize(
    ("library", "params"),
    [
        ("xgboost", {"class_weight": {"fraud": 200, "legit": 1}}),
        ("lightgbm", {"class_weight": {0: 1, 1: 200}}),
        ("catboost", {"class_weights": {"fraud": 200, "legit": 1}}),
        ("catboost", {"class_weights": [200, 1]}),
        ("catboost", {"class_names": ["legit", "fraud"], "class_weights": [1, 200]}),
    ],
    ids=str,
)
def test_a_boosters_class_weights_go_to_the_class_that_they_name(library, params):
    X, y = rare()
    model = trained({"estimator": library, "params": FEW | params}, X, y, positive="fraud")
    assert np.mean(model.predict(X) == "fraud") > 0.6


def test_a_class_weight_for_no_class_is_refused():
    with pytest.raises(InputError, match="'it': class_weight names 'Fraud', but the classes are 'fraud', 'legit'"):
        trained({"estimator": "linear", "params": {"class_weight": {"Fraud": 3}}}, *rare(), positive="fraud")


def test_a_threshold_tuned_for_f1_is_tuned_for_the_positive_class():
    X, y = rare()
    tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", thresholds=10, cv=2)
    model = trained({"estimator": tuned, "preprocess": "none"}, X, y, positive="fraud")
    expected = tuned.fit(*rare(0, 1)).predict(X) == 1
    assert expected.any()
    assert np.array_equal(model.predict(X) == "fraud", expected)


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.share_ = np.unique(y), np.mean(y)
        assert self.share_ < 0.5
        return self

    def predict(self, X):
        return (np.asarray(X)[:, 0] > 1).astype(int)


class Rule(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.cut_ = X["x"][y == "fraud"].median()
        return self

    def predict(self, X):
        return np.where(X["x"] > self.cut_, "fraud", "legit")


def caught(actual, predicted):
    return np.sum((actual == "fraud") & (predicted == "fraud"))


def test_code_that_names_a_class_and_a_frozen_model_get_the_tables_labels():
    X, y = rare()
    frozen = FrozenEstimator(LogisticRegression(class_weight="balanced").fit(X, y))
    search = GridSearchCV(LogisticRegression(), {"class_weight": [None, "balanced"]}, scoring=make_scorer(caught))
    for estimator in (Rule(), frozen, search):
        model = trained({"estimator": estimator, "preprocess": "none"}, X, y, positive="fraud")
        assert np.array_equal(model.predict(X), estimator.fit(X, y).predict(X))
    search = GridSearchCV(LGBMClassifier(scale_pos_weight=8), {"max_depth": [1, 2]}, scoring=make_scorer(caught))
    with pytest.raises(InputError, match="scale_pos_weight would apply to 'legit', and the positive class is 'fraud'"):
        trained(search, X, y, positive="fraud")


FRAUD = "fraud"


def caught_of(actual, predicted, label):
    return np.sum((actual == label) & (predicted == label))


def caught_by_default(actual, predicted, *, label="fraud"):
    return caught_of(actual, predicted, label)


def caught_one_by_one(actual, predicted):
    return sum(one == other == FRAUD for one, other in zip(actual, predicted, strict=True))


class Catcher:
    @staticmethod
    def caught(actual, predicted):
        return caught_of(actual, predicted, "fraud")

    def score(self, estimator, X, y):
        return self.caught(y, estimator.predict(X))


@pytest.mark.parametrize(
    "scorer",
    [
        make_scorer(caught_of, label="fraud"),
        make_scorer(caught_by_default),
        make_scorer(caught_one_by_one),
        Catcher().score,
    ],
    ids=["argument", "default", "global", "method"],
)
def test_a_searchs_scorer_gets_the_label_that_it_names_in_any_usual_way(scorer):
    X, y = rare()
    search = GridSearchCV(LogisticRegression(), {"class_weight": [None, "balanced"]}, scoring=scorer)
    model = trained({"estimator": search, "preprocess": "none"}, X, y, positive="fraud")
    assert model.best_params_ == {"class_weight": "balanced"}


class Signs(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.weights_ = np.asarray(X).T @ y
        return self

    def predict(self, X):
        return np.where(np.asarray(X) @ self.weights_ > 0, 1, -1)


def test_minus_one_and_one_reach_the_estimator_as_they_are():
    X, y = rare(-1, 1)
    model = trained({"estimator": Signs(), "preprocess": "none"}, X, y, positive=1)
    assert np.array_equal(model.predict(X), Signs().fit(X, y).predict(X))


def test_in_a_run_with_feature_tests_selection_weights_and_export(run, tmp_path):
    X, y = rare(rows=1200)
    frame = X.assign(y=y, weight=np.resize([1, 2], len(y)))
    weighted = {"estimator": "lightgbm", "params": FEW | {"scale_pos_weight": 8}}
    spy = f"{__name__}:Spy"
    result = run(
        frame,
        target="y",
        positive="fraud",
        metric="f1",
        weight="weight",
        algorithms={"weighted": weighted, "spy": spy, "selected": {"estimator": spy, "select": True}},
        design={"blocks": 2, "train_rows": 300, "test_rows": 200, "curves": False},
        feature_tests={"permutations": 39},
        final={"folds": 3},
    )
    assert not result.summary["failed"]
    assert set(result.tables["features"]["algorithm"]) >= {"weighted", "spy"}  # the spy fails if it gets labels
    predictions = result.predictions("weighted")
    assert recall_score(predictions["actual"], predictions["predicted"], pos_label="fraud") > 0.3
    assert result.model("spy").estimator[-1].share_ == np.mean(y == "fraud")

    done = CliRunner().invoke(main, ["export", result.out, "--algorithm", "weighted", "--model", str(tmp_path / "m")])
    assert done.exit_code == 0, done.output
    model = joblib.load(tmp_path / "m")
    plain = LGBMClassifier(**weighted["params"], verbose=-1).fit(X, y == "fraud", sample_weight=frame["weight"])
    assert model.classes_.tolist() == ["fraud", "legit"]
    assert model.predict_proba(frame)[:, 0] == pytest.approx(plain.predict_proba(X)[:, 1])
    assert np.array_equal(model.predict(frame) == "fraud", plain.predict_proba(X)[:, 1] > model.threshold)
    assert np.array_equal(model.estimator.model_.predict_proba(model.features(frame)), model.predict_proba(frame))
