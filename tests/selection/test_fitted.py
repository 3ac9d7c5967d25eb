from itertools import combinations
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from mcpbench.errors import InputError
from mcpbench.selection.models import takes_any_columns
from mcpbench.selection.rows import class_codes, two_samples
from tests.selection.helpers import assert_identical, mixed_table, run, selected

SIGNALS = ["signal number", "signal colour"]


class Echo(ClassifierMixin, BaseEstimator):
    """Gives its first column as the probability of class 1, and records what it was fitted on."""

    seen: ClassVar[list] = []

    def fit(self, X, y):
        self.seen.append(X)
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        first = X.iloc[:, 0]
        p = first.to_numpy() if first.dtype == float else np.full(len(X), 0.5)
        return np.column_stack([1 - p, p])


class LabelsOnly:
    def fit(self, X, y):
        self.tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, y)

    def predict(self, X):
        return self.tree.predict(X)


def by_name():
    columns = [
        ("numbers", SimpleImputer(), ["signal number", "noise"]),
        ("levels", OneHotEncoder(handle_unknown="ignore"), ["signal colour", "size"]),
    ]
    return make_pipeline(ColumnTransformer(columns), LogisticRegression())


def test_the_halves_test_matches_exact_enumeration_of_the_brier_score():
    random = np.random.default_rng(0)
    y = np.array([0, 1] * 10)
    p = np.round(np.clip(0.4 + 0.2 * y + random.normal(0, 0.2, 20), 0, 1), 1)  # rounded, for ties
    exact = []
    for half in two_samples(class_codes(y), None, None, 0):
        null = np.array([np.mean((np.isin(range(10), rows) - p[half]) ** 2) for rows in combinations(range(10), 5)])
        exact.append(np.mean(null <= brier_score_loss(y[half], p[half]) + 1e-12))
    found = run({"x": Echo()}, pd.DataFrame({"p": p}), y, permutations=39_999)["x"]
    assert 2 * min(exact) < 0.5
    assert found.p[0] == pytest.approx(2 * min(exact), abs=8 * (min(exact) / 40_000) ** 0.5)
    assert found.score[0] == pytest.approx(0.25 - brier_score_loss(y, p))


def test_an_estimator_gets_one_column_of_its_own_dtype_and_no_more_rows_than_allowed():
    X, y = mixed_table()
    X["signal number"] = X["signal number"].fillna(0)
    Echo.seen.clear()
    assert run({"x": Echo()}, X, y > 1, fit_rows=100)["x"].rows == 200
    assert [frame.shape for frame in Echo.seen] == [(100, 1)] * 8  # none for the constant and the empty column
    assert all(frame.dtypes.iloc[0] == X[frame.columns[0]].dtype for frame in Echo.seen)
    assert not set(Echo.seen[2]["noise"]) & set(Echo.seen[6]["noise"])
    Echo.seen.clear()
    run({"x": Echo()}, X, y > 1, fit_rows=100, test="reliance")
    assert [frame.shape for frame in Echo.seen] == [(100, 6)]


@pytest.mark.parametrize("test", ["association", "reliance"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_boosting_finds_the_signals_in_a_mixed_table(task, test):
    X, y = mixed_table(1200)
    boosting = HistGradientBoostingRegressor if task == "regression" else HistGradientBoostingClassifier
    y = y if task == "regression" else np.where(y > 1, "yes", "no").astype(object)
    X = X.drop(columns="empty") if test == "reliance" else X
    found = run({"x": boosting(max_iter=10, max_depth=2)}, X, y, task=task, test=test)["x"]
    assert selected(found) == SIGNALS
    assert (found.p[4:] == 1).all() and (found.effect_size[:2] > 0).all()


@pytest.mark.parametrize("test", ["association", "reliance"])
def test_a_pipeline_may_name_its_columns(test):
    X, y = mixed_table(1200)
    assert selected(run({"x": by_name()}, X, y > 1, test=test)["x"]) == SIGNALS


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [RidgeClassifier(), SVC(decision_function_shape="ovo"), LabelsOnly(), make_pipeline(PCA(2), GaussianNB())],
    ids=["margins", "pairwise margins", "labels", "needs two columns"],
)
def test_awkward_estimators_find_a_signal(estimator, n_classes):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=300)
    X = pd.DataFrame({"noise": random.normal(size=300), "signal": 2 * y + random.normal(size=300)})
    assert selected(run({"x": estimator}, X, y)["x"]) == ["signal"]


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier()])
def test_a_feature_that_never_flips_the_prediction_is_found(estimator):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.integers(2, size=2000)})
    assert selected(run({"x": estimator}, X, random.random(2000) < 0.03 + 0.1 * X["x"].to_numpy())["x"]) == ["x"]


@pytest.mark.parametrize("test", ["association", "reliance"])
def test_pairwise_margins_inside_a_pipeline_are_not_read_as_classes(test):
    random = np.random.default_rng(0)
    y = random.integers(3, size=300)
    X = pd.DataFrame({f"is {label}": 3 * (y == label) + random.normal(size=300) for label in (1, 2)})
    assert run({"x": make_pipeline(SVC(decision_function_shape="ovo"))}, X, y, test=test)["x"].selected.all()


@pytest.mark.parametrize("test", ["association", "reliance"])
def test_the_global_generator_is_seeded_for_each_fit_and_then_put_back(test):
    X = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", "b"])
    y = X.sum(axis=1).to_numpy() > 1
    search = {"x": GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3, 5]}, cv=KFold(2, shuffle=True))}
    np.random.seed(1)
    found = run(search, X, y, test=test)["x"]
    assert np.random.random() == np.random.RandomState(1).random()
    assert_identical(found, run(search, X[["b", "a"]], y, test=test)["x"])


def test_many_classes_and_one_that_a_half_lacks():
    random = np.random.default_rng(0)
    y = np.append(np.arange(1200) % 60, 60)
    X = pd.DataFrame({"noise": random.normal(size=1201), "signal": y + random.normal(size=1201)})
    assert selected(run({"x": DecisionTreeClassifier(min_samples_leaf=10)}, X, y)["x"]) == ["signal"]


@pytest.mark.parametrize("test", ["association", "reliance"])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_targets_units_do_not_matter(test, unit):
    X, y = mixed_table()
    X = X[["signal number", "noise"]].fillna(0)
    plain, scaled = (run({"x": LinearRegression()}, X, y * u, task="regression", test=test)["x"] for u in (1, unit))
    np.testing.assert_array_equal(plain.p, scaled.p)
    assert selected(plain) == ["signal number"]


def test_reliance_finds_xor_and_association_does_not():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(600, 4)), columns=list("abcd"))
    y, forest = (X["a"] ^ X["b"]).to_numpy(), {"x": RandomForestClassifier(10)}
    assert selected(run(forest, X, y, test="reliance")["x"]) == ["a", "b"]
    assert selected(run(forest, X, y)["x"]) == []


def test_reliance_leaves_columns_in_place_for_an_estimator_that_goes_by_position():
    X = pd.DataFrame(np.random.default_rng(0).random((400, 4)), columns=list("abcd"))
    y = X.sum(axis=1).to_numpy() > 2
    for first in "abcd":
        order = [first, *X.columns.drop(first)]
        assert selected(run({"x": Echo()}, X[order], y, test="reliance")["x"]) == [first]


@pytest.mark.parametrize(
    ("estimator", "safe"),
    [
        (RandomForestClassifier(class_weight={0: 1, 1: 5}), True),
        (ColumnTransformer([("a", OneHotEncoder(), make_column_selector(dtype_include="category"))]), True),
        (GridSearchCV(LogisticRegression(), {"C": [1, 10]}), True),
        (GridSearchCV(make_pipeline(PCA(), LogisticRegression()), {"pca__n_components": [1, 3]}), False),
        (ColumnTransformer([("a", OneHotEncoder(), make_column_selector("^zip"))]), False),
        (ColumnTransformer([("a", "passthrough", slice(2))]), False),
        (HistGradientBoostingClassifier(monotonic_cst=[1, 0]), False),
        (make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()), False),
        (by_name(), False),
        (LabelsOnly(), False),
    ],
)
def test_only_known_estimators_get_their_columns_split_or_reordered(estimator, safe):
    assert takes_any_columns(estimator) == safe


def test_a_failing_estimator_is_named_with_the_feature_in_one_line():
    X, y = mixed_table()
    with pytest.raises(InputError, match=r"^GaussianNB failed on the feature 'signal number' alone: .*NaN.*$"):
        run({"x": GaussianNB()}, X, y > 1)


def test_predictions_that_are_not_numbers_are_refused():
    X, y = mixed_table()
    with pytest.raises(InputError, match="predictions hold NaN"):
        run({"x": Echo()}, X, y > 1)
