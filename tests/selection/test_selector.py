import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from mcpbench import GiniClassifier, InputError, RandomizationSelector
from mcpbench.selection import selector as selector_module
from tests.selection.helpers import mixed_table, run


def selector(estimator=None, **options):
    return RandomizationSelector(estimator, **{"n_permutations": 199, "random_state": 0} | options)


@pytest.mark.filterwarnings("ignore:y has only one value")
@parametrize_with_checks([RandomizationSelector(n_permutations=99)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:y has only one value")
@parametrize_with_checks([selector(GaussianNB(), n_permutations=39)])
def test_estimator_checks_with_a_fitted_estimator(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("RandomizationSelector", selector())


def test_the_signature_is_fixed():
    parameters = inspect.signature(RandomizationSelector).parameters.values()
    assert [(p.name, p.default, p.kind == p.KEYWORD_ONLY) for p in parameters] == [
        ("estimator", None, False),
        ("n_permutations", 9999, True),
        ("alpha", 0.05, True),
        ("test", "association", True),
        ("random_state", None, True),
    ]


@pytest.mark.parametrize("estimator", [None, HistGradientBoostingClassifier(max_iter=5)])
def test_it_gives_the_distributed_tests_results_and_keeps_dtypes(estimator):
    X, y = mixed_table()
    X.index = X.index[::-1]
    fitted, expected = selector(estimator).fit(X, pd.Series(y > 1)), run({"x": estimator}, X, y > 1)["x"]
    np.testing.assert_array_equal(fitted.pvalues_, expected.p)
    np.testing.assert_array_equal(fitted.scores_, expected.score)
    pd.testing.assert_frame_equal(fitted.transform(X), X[["signal number", "signal colour"]])
    assert fitted.get_feature_names_out().tolist() == ["signal number", "signal colour"]


def test_selecting_nothing_gives_no_columns():
    X, y = mixed_table()
    X = X[["constant", "empty"]]
    assert selector().fit_transform(X, y).shape == selector().fit_transform(X.to_numpy(), y).shape == (600, 0)


@pytest.mark.parametrize("estimator", [None, LinearRegression()])
def test_a_continuous_target_is_regression(estimator):
    X, y = mixed_table(2000)
    assert selector(estimator).fit(X[["signal number", "noise"]].fillna(0), y).get_support().tolist() == [True, False]


def test_an_untagged_estimator_with_probabilities_is_a_classifier_however_many_the_classes():
    class Untagged(BaseEstimator):
        def fit(self, X, y):
            self.inner_ = GaussianNB().fit(X, y)
            self.classes_ = self.inner_.classes_

        def predict_proba(self, X):
            return self.inner_.predict_proba(X)

    y = np.arange(600) % 30
    X = y[:, None] + np.random.default_rng(0).normal(size=(600, 1))
    assert selector(Untagged()).fit(X, y).get_support().all()


def test_it_takes_sparse_input_inside_a_pipeline():
    X, y = mixed_table()
    X = X[["signal colour", "size"]].dropna()
    pipeline = make_pipeline(OneHotEncoder(), selector(), LogisticRegression()).fit(X, y[X.index] > 1)
    assert sparse.issparse(pipeline[:-1].transform(X))
    assert all(name.startswith("signal") for name in pipeline[:-1].get_feature_names_out())
    assert pipeline.score(X, y[X.index] > 1) > 0.6


def test_an_estimator_gets_arrays_when_the_selector_does():
    X, y = mixed_table()
    slicing = make_pipeline(FunctionTransformer(lambda X: X[:, :]), GaussianNB())
    X = X[["noise", "signal number"]].fillna(0).to_numpy()
    assert selector(slicing).fit(X, y > 1).get_support().tolist() == [False, True]


def test_an_empty_column_is_passed_over_for_an_estimator_that_refuses_nulls():
    X, y = mixed_table()
    X = X[["signal number", "constant", "empty"]].fillna({"signal number": 0}).to_numpy()
    fitted = selector(LogisticRegression()).fit(X, y > 1)
    assert fitted.pvalues_.tolist() == [0.01, 1, 1]
    np.testing.assert_array_equal(fitted.transform(X), X[:, :1])


def test_groups_may_be_any_labels():
    X, y = mixed_table()
    groups = np.arange(600) // 3
    fitted = selector().fit(X, y > 1, groups=[f"customer {999 - group}" for group in groups])
    np.testing.assert_array_equal(fitted.scores_, run({"x": None}, X, y > 1, groups)["x"].score)


def test_batches_too_large_to_keep_are_recomputed_to_the_same_result(monkeypatch):
    X, y = mixed_table()
    kept = selector().fit(X, y).pvalues_
    monkeypatch.setattr(selector_module, "KEPT_SCORES", 0)
    np.testing.assert_array_equal(selector().fit(X, y).pvalues_, kept)


@pytest.mark.parametrize("options", [{}, {"estimator": GaussianNB()}, {"estimator": GaussianNB(), "test": "reliance"}])
def test_a_target_with_one_value_selects_nothing_and_says_so(options):
    with pytest.warns(UserWarning, match="only one value"):
        fitted = selector(**options).fit(np.arange(20.0).reshape(10, 2), ["a"] * 10)
    assert fitted.pvalues_.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"test": "reliance"}, {}, "needs an estimator"),
        ({"estimator": "gini"}, {}, "estimator object"),
        ({"estimator": GaussianNB(), "n_permutations": 20}, {}, "at least 39"),
        ({"estimator": LinearRegression()}, {"y": list("abab")}, "does not hold numbers"),
        ({"estimator": GiniClassifier()}, {"X": np.eye(30), "y": np.arange(30) / 7}, "y is continuous"),
        ({}, {"y": [0, 1, None, 1]}, "missing value"),
        ({}, {"y": [0, 1]}, "4 rows and y has 2"),
        ({}, {"groups": [1, 2]}, "one label for each of the 4 rows"),
        ({}, {"groups": [1, 2, np.nan, 3]}, "missing labels"),
        ({}, {"X": pd.DataFrame(index=range(4))}, "0 columns"),
    ],
)
def test_bad_input_is_refused(options, arguments, message):
    with pytest.raises(InputError, match=message):
        selector(**options).fit(**{"X": np.eye(4), "y": [0, 1, 0, 1]} | arguments)
