"""Weights on their way to `fit`, through everything that a run or a user puts around an estimator."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from mcpbench import NaiveBayesClassifier
from mcpbench.algorithms.checks import unused_weights
from tests.algorithms.helpers import algorithm, trained
from tests.support.cases import slow_except

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=400), "colour": pd.Categorical(rng.choice(["red", "blue"], 400))})
HEAVY = rng.random(400) < 0.25
Y = ((X.x > 0) == HEAVY).to_numpy().astype(int)  # the light rows, which are most, say the opposite of the heavy ones
WEIGHTS = np.where(HEAVY, 3, 0.03) * rng.uniform(0.5, 1.5, 400)
GROUPS = rng.integers(40, size=400)


class Plain:
    """No BaseEstimator."""

    def fit(self, X, y, sample_weight=None):
        self.model = LogisticRegression().fit(X[["x"]], y, sample_weight=sample_weight)
        return self

    def predict(self, X):
        return self.model.predict(X[["x"]])


class PlainWithGroups(Plain):
    def fit(self, X, y, groups=None, sample_weight=None):
        return super().fit(X, y, sample_weight)


class Rule(ClassifierMixin, BaseEstimator):
    """Learns nothing, so only a search's scoring can tell its two settings apart."""

    def __init__(self, sign=-1):
        self.sign = sign

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (self.sign * np.asarray(X)[:, 0] > 0).astype(int)


def scaled(estimator):
    return Pipeline([("scale", StandardScaler()), ("last", estimator)])


def own_scoring(model, X, y):
    return model.score(X, y)


LINEAR, SIGNS = LogisticRegression(), {"last__sign": [-1, 1]}
WEIGHTED = {
    "linear": "linear",
    "boosting": {"estimator": "boosting", "params": {"max_iter": 10}},
    "forest": {"estimator": "forest", "params": {"n_estimators": 10, "min_samples_leaf": 20}},
    "ours": "naive_bayes",
    "lightgbm": {"estimator": "lightgbm", "params": {"n_estimators": 10}},
    "xgboost": {"estimator": "xgboost", "params": {"n_estimators": 5}},
    "catboost": {"estimator": "catboost", "params": {"iterations": 10}},
    "selected": {"estimator": "linear", "select": True},
    "selected booster": {"estimator": "lightgbm", "params": {"n_estimators": 10}, "select": True},
    "selected AdaBoost": {"estimator": AdaBoostClassifier(n_estimators=3), "select": True},
    "AdaBoost": AdaBoostClassifier(n_estimators=3),
    "plain class": {"estimator": Plain(), "preprocess": "none"},
    "plain class with groups": {"estimator": PlainWithGroups(), "preprocess": "none"},
    "pipeline": scaled(LINEAR),
    "search": GridSearchCV(Rule(), {"sign": [-1, 1]}, cv=2),
    "search of a pipeline": GridSearchCV(scaled(Rule()), SIGNS, cv=2),
    "search by a named metric": GridSearchCV(scaled(Rule()), SIGNS, cv=2, scoring="f1"),
    "search by two": GridSearchCV(scaled(Rule()), SIGNS, cv=2, scoring=["f1", "accuracy"], refit="f1"),
    "search of a booster": GridSearchCV(scaled(LGBMClassifier()), {"last__n_estimators": [5, 10]}, cv=2),
    "search among steps": GridSearchCV(scaled(LINEAR), {"last": [LINEAR, DecisionTreeClassifier(max_depth=1)]}, cv=2),
    "own search": LogisticRegressionCV(Cs=2, cv=2, scoring="neg_log_loss"),
    "vote": VotingClassifier([("a", scaled(LINEAR)), ("b", LINEAR)], voting="soft"),
    "vote with ours": VotingClassifier([("a", NaiveBayesClassifier()), ("b", LINEAR)], voting="soft"),
    "stack": StackingClassifier([("a", LINEAR)], cv=2),
    "stack of a pipeline": StackingClassifier([("a", scaled(LINEAR))], cv=2),
    "calibrated": CalibratedClassifierCV(scaled(LINEAR), cv=2),
    "tuned threshold": TunedThresholdClassifierCV(LINEAR, cv=2, thresholds=10),
    "one against the rest": OneVsRestClassifier(LINEAR),
    "bagging": BaggingClassifier(KNeighborsClassifier(), n_estimators=3, max_samples=200),
}
QUICK = ["linear", "ours", "lightgbm", "selected", "plain class with groups", "search of a pipeline", "vote with ours"]


def entry_of(given):
    return given if isinstance(given, dict) else {"estimator": given}


def warned(given, grouped=False, task="classification"):
    return [notice.message for notice in unused_weights([algorithm(entry_of(given), task)], "w", grouped)]


def follows_the_heavy_rows(model):
    return np.mean(model.predict(X) == (X.x > 0)) > 0.8


@pytest.mark.parametrize("groups", slow_except([None, GROUPS], 1), ids=["rows", "groups"])
@pytest.mark.parametrize("name", slow_except(WEIGHTED, *QUICK))
def test_the_model_follows_the_heavy_rows(name, groups):
    if groups is not None and name.startswith("selected"):
        groups = np.arange(400)  # the feature test takes one row of each
    assert follows_the_heavy_rows(trained(entry_of(WEIGHTED[name]), X, Y, groups=groups, weights=WEIGHTS))
    assert not warned(WEIGHTED[name], groups is not None)


def test_without_weights_it_does_not():
    assert not follows_the_heavy_rows(trained({"estimator": WEIGHTED["search of a pipeline"]}, X, Y))


@pytest.mark.parametrize("regressor", ["linear", RidgeCV(), TransformedTargetRegressor(scaled(Ridge()))], ids=str)
def test_regressors_follow_them_too(regressor):
    model = trained({"estimator": regressor}, X, np.where(HEAVY, X.x, -X.x), "regression", weights=WEIGHTS)
    assert np.corrcoef(model.predict(X), X.x)[0, 1] > 0.9
    assert not warned(regressor, task="regression")


@pytest.mark.parametrize("folds", [KFold(3), GroupKFold(3)], ids=str)
def test_a_search_scores_as_a_plain_weighted_loop_does(folds):
    search = GridSearchCV(scaled(LINEAR), {"last__C": [0.01, 1]}, cv=folds, scoring="neg_log_loss")
    x, groups = X[["x"]], GROUPS if isinstance(folds, GroupKFold) else None
    found = trained({"estimator": search, "preprocess": "none"}, x, Y, groups=groups, weights=WEIGHTS).cv_results_
    for fold, (train, test) in enumerate(folds.split(x, Y, groups)):
        model = clone(scaled(LINEAR)).fit(x.iloc[train], Y[train], last__sample_weight=WEIGHTS[train])
        loss = log_loss(Y[test], model.predict_proba(x.iloc[test]), sample_weight=WEIGHTS[test])
        assert found[f"split{fold}_test_score"][1] == pytest.approx(-loss)


def test_a_transformer_gets_them_only_at_its_own_request():
    with config_context(enable_metadata_routing=True):
        asking = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), LINEAR)
    for pipeline, weights in ((scaled(LINEAR), None), (asking, WEIGHTS)):
        model = trained({"estimator": pipeline, "preprocess": "none"}, X[["x"]], Y, weights=WEIGHTS)
        assert model[0].mean_[0] == pytest.approx(np.average(X.x, weights=weights))
        assert np.mean(model.predict(X[["x"]]) == (X.x > 0)) > 0.8


def test_the_prior_that_stands_in_for_no_features_is_weighted():
    model = trained({"estimator": "linear", "select": True}, X.assign(x=0.0, colour=1.0), HEAVY, weights=WEIGHTS)
    assert model.predict_proba(X)[0, 1] == pytest.approx(np.average(HEAVY, weights=WEIGHTS))


NEAREST = KNeighborsClassifier()


PARTLY_UNWEIGHTED = [
    (NEAREST, "KNeighborsClassifier"),
    ({"estimator": NEAREST, "select": True}, "KNeighborsClassifier"),
    (scaled(NEAREST), "KNeighborsClassifier"),
    (GridSearchCV(scaled(NEAREST), {"last__n_neighbors": [3, 5]}, cv=2), "KNeighborsClassifier"),
    (GridSearchCV(scaled(LINEAR), {"last": [LINEAR, NEAREST]}, cv=2, error_score="raise"), "LogisticRegression"),
    (VotingClassifier([("a", NEAREST), ("b", LINEAR)]), "KNeighborsClassifier"),
    (VotingClassifier([("a", NEAREST), ("b", NaiveBayesClassifier())]), "KNeighborsClassifier"),
    (CalibratedClassifierCV(NEAREST, cv=2), "KNeighborsClassifier"),
    (GridSearchCV(scaled(Rule()), SIGNS, cv=2, scoring=own_scoring), "the scoring of GridSearchCV"),
]


@pytest.mark.parametrize(
    ("given", "named"), slow_except(PARTLY_UNWEIGHTED, 0, 5, 8, unpack=True), ids=lambda value: type(value).__name__
)
def test_a_part_that_cannot_take_them_is_fitted_without_and_named(given, named):
    assert len(trained(entry_of(given), X, Y, weights=WEIGHTS).predict(X)) == len(X)
    (message,) = warned(given)
    assert message.startswith(f"In 'it', {named}")
