"""An estimator means here what it means outside, or is refused."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from mcpbench import InputError, RandomizationSelector
from mcpbench.portable import encoders
from tests.algorithms.helpers import algorithm, block, trained
from tests.support.cases import slow_except


def numbers(classes=2, rows=240):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(50, 10, (rows, 3)), columns=["a", "b", "c"])
    return X, pd.qcut(X["a"] + rng.normal(0, 3, rows), classes, labels=False).to_numpy()


def forest(**params):
    return {"estimator": "forest", "params": {"n_estimators": 5, **params}}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (
            forest(monotonic_cst=[1, 0, 0, 0, 0]),
            "monotonic_cst, which points at columns, but one-hot encoding 'colour'",
        ),
        (make_pipeline(StandardScaler(), XGBClassifier(monotone_constraints="(1,0,0,0,0)")), "monotone_constraints"),
        (GridSearchCV(RandomForestRegressor(), {"monotonic_cst": [None, [1, 0, 0, 0, 0]]}), "monotonic_cst"),
        ({"estimator": LGBMClassifier(interaction_constraints=[[0], [1]]), "select": True}, "`select: true` moves"),
    ],
    ids=["one-hot", "own steps", "search", "select"],
)
def test_a_parameter_that_points_at_columns_is_refused_where_they_move(entry, message):
    with pytest.raises(InputError, match=message):
        trained(entry, *block(0, ["red"]), "regression" if isinstance(entry, GridSearchCV) else "classification")


def test_numbers_alone_keep_their_places_even_with_gaps():
    X, y = numbers()
    X = X.assign(c=X["c"].mask(X["c"] > 60))
    model = trained(forest(monotonic_cst=[-1, 0, 0]), X, y)
    assert (model.predict_proba(X.assign(a=X["a"] + 5))[:, 1] <= model.predict_proba(X)[:, 1]).all()


@pytest.mark.parametrize("test", ["association", "reliance"])
def test_a_step_that_writes_to_its_input_changes_no_feature_test(test):
    X, y = numbers()
    before, found = X.copy(), []
    for copy in (True, False):
        model = make_pipeline(StandardScaler(copy=copy), LogisticRegression())
        found.append(RandomizationSelector(model, n_permutations=99, test=test, random_state=0).fit(X, y).scores_)
    assert found[1] == pytest.approx(found[0])
    assert X.equals(before)


@pytest.mark.parametrize("search", [False, True])
def test_pairwise_margins_become_one_for_each_class(search):
    X, y = numbers(classes=3)
    entry = GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}) if search else SVC(decision_function_shape="ovo")
    expected = make_pipeline(StandardScaler(), SVC()).fit(X, y).decision_function(X)
    assert trained(entry, X, y).decision_function(X) == pytest.approx(expected)


@pytest.mark.parametrize("ensemble", slow_except([VotingClassifier, StackingClassifier], 0))
def test_an_ensemble_may_mix_bare_models_with_ones_that_encode(ensemble):
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]))
    members = [("bare", LogisticRegression()), ("own", make_pipeline(columns, LogisticRegression()))]
    search = GridSearchCV(ensemble(members), {"bare__C": [3.0]}, cv=2)
    model = trained(search, *block(0, ["red", "tan"]))
    assert model.score(*block(1, ["red", "tan"])) > 0.95
    assert model.best_estimator_.estimators_[0].model_[-1].C == 3


class Watched(GroupKFold):
    seen: list = []  # noqa: RUF012

    def split(self, X, y=None, groups=None):
        self.seen.append(groups)
        return super().split(X, y, groups)


class Plain:
    """Asks for groups, and knows nothing of scikit-learn."""

    def fit(self, X, y, groups=None):
        Watched.seen.append(groups)
        return self

    def predict(self, X):
        return np.full(len(X), "no")


class Asks(Plain, ClassifierMixin, BaseEstimator):
    def fit(self, X, y, groups=None):
        return super().fit(X, y, groups)


def search(estimator, **grid):
    return GridSearchCV(estimator, grid, cv=Watched(2), error_score="raise")


NEED_GROUPS = [
    search(LogisticRegression(), C=[1]),
    make_pipeline(StandardScaler(), search(LogisticRegression(), C=[1])),
    search(LGBMClassifier(n_estimators=2), num_leaves=[3]),
    {"estimator": search(LogisticRegression(), C=[1]), "select": True},
    LogisticRegressionCV(Cs=1, cv=Watched(2)),
    CalibratedClassifierCV(search(LogisticRegression(), C=[1]), cv=GroupKFold(2), ensemble=False),
    VotingClassifier([("a", search(LogisticRegression(), C=[1])), ("b", XGBClassifier(n_estimators=2))]),
    Asks(),
    Plain(),
    {"estimator": Plain(), "preprocess": "none"},
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("entry", slow_except(NEED_GROUPS, 1, 4, 7, 8), ids=lambda entry: type(entry).__name__)
def test_whoever_asks_for_the_groups_gets_them(entry):
    X, y = block(0, ["red", "tan"])
    groups = np.arange(len(y)) // 3
    Watched.seen.clear()
    trained(entry, X, y, groups=groups)
    assert all(seen is not None for seen in Watched.seen)
    assert np.array_equal(Watched.seen[-1], groups)


def test_a_group_splitter_without_groups_is_refused():
    with pytest.raises(InputError, match=r"splits with Watched, which needs --group \(data\.group\)"):
        trained(search(LogisticRegression(), C=[1]), *block(0, ["red"]))


class KeepsItself(LogisticRegression):
    def __sklearn_clone__(self):
        return self


class SetsAttributesEarly(LogisticRegression):
    def __init__(self):
        super().__init__()
        self.history_ = []


def test_fitted_and_frozen_models_are_named():
    X, y = numbers()

    def codes(entry):
        notices = algorithm(entry).notices
        assert all("'it'" in notice.message and "compare" in notice.message for notice in notices)
        return [notice.code for notice in notices]

    fitted = LogisticRegression().fit(X, y)
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    for entry in (
        fitted,
        make_pipeline(StandardScaler(), fitted),
        lambda: fitted,
        {"estimator": fitted, "params": {"C": 2}},
        {"estimator": CalibratedClassifierCV, "params": {"estimator": fitted}},
        XGBClassifier(n_estimators=1).fit(X, y),
        LGBMClassifier(n_estimators=1, verbose=-1).fit(X, y),
        CatBoostClassifier(n_estimators=1, **quiet).fit(X, y),
    ):
        assert codes(entry) == ["refitted"]
    for entry in (CalibratedClassifierCV(FrozenEstimator(fitted)), FrozenEstimator(fitted), KeepsItself().fit(X, y)):
        assert codes(entry) == ["possible_leak"]
    for entry in (LogisticRegression(), SetsAttributesEarly(), "lightgbm", "xgboost", "catboost", "gini", Plain()):
        assert codes(entry) == []
    with pytest.raises(InputError, match="expects a model that is already fitted"):
        algorithm(StackingClassifier([("a", fitted)], cv="prefit"))


def test_a_frozen_model_gets_the_columns_that_it_was_fitted_on():
    X, y = numbers()
    fitted = LogisticRegression().fit(X, y)
    assert trained(FrozenEstimator(fitted), X, y).predict_proba(X) == pytest.approx(fitted.predict_proba(X))


def test_a_wide_one_hot_matrix_is_sparse_or_narrowed_and_a_forest_is_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"c{i}": pd.Categorical(rng.integers(60, size=300).astype(str)) for i in range(45)})
    y = rng.integers(2, size=300)
    wide = trained(forest(), X, y)
    assert sparse.issparse(wide[:-1].transform(X))
    assert trained("sklearn.naive_bayes.GaussianNB", X, y)[-1].n_features_in_ <= encoders.DENSE_COLUMNS + 45
    monkeypatch.setattr(encoders, "DENSE_COLUMNS", 10**6)
    dense = trained(forest(), X, y)
    assert not sparse.issparse(dense[:-1].transform(X))
    assert np.array_equal(wide.predict_proba(X), dense.predict_proba(X))
