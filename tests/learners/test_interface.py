"""What all five classifiers promise."""

import datetime
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from mcpbench import InputError
from mcpbench.learners import encoding
from tests.learners.tables import ALL, TREES, conditions, from_counts, make

every_learner = pytest.mark.parametrize("name", ALL)
DAYS = [datetime.datetime(2020, 1, 1), datetime.datetime(2024, 1, 1)]
SPANS = [datetime.timedelta(1), datetime.timedelta(2)]
# The values of class 0 and class 1, their type, and the first branch that a tree should print.
COLUMNS = [
    (["a", "b"], "string", "x = a"),
    (["a", "b"], object, "x = a"),
    (["a", 1], object, "x = 1"),
    ([[1], [2]], object, "x = [1]"),
    ([(1, 2), (3, 4)], object, "x = (1, 2)"),
    ([7, 9], "category", "x = 7"),
    (["S", "L"], pd.CategoricalDtype(["S", "M", "L"], ordered=True), "x <= M"),
    ([False, True], "boolean", "x <= 0.5"),
    ([False, True], object, "x <= 0.5"),
    ([1, 2], "Int64", "x <= 1.5"),
    ([1, 2], "int64[pyarrow]", "x <= 1.5"),
    ([1, 2.0], object, "x <= 1.5"),
    ([-1e308, 1e308], float, "x <= 0"),
    ([1, np.nextafter(1, 2)], float, "x <= 1"),
    ([Decimal(1), Decimal(2)], object, "x <= 1.5"),
    ([Decimal(1), Decimal(2)], pd.ArrowDtype(pa.decimal128(5, 2)), "x <= 1.5"),
    (DAYS, "datetime64[ns]", "x <= 2021-12-31T12:00:00"),
    (DAYS, "datetime64[ms, UTC]", "x <= 2021-12-31T12:00:00"),
    (DAYS, "timestamp[us][pyarrow]", "x <= 2021-12-31T12:00:00"),
    ([day.date() for day in DAYS], object, "x <= 2021-12-31T12:00:00"),
    ([day.date() for day in DAYS], "date32[pyarrow]", "x <= 2021-12-31T12:00:00"),
    (SPANS, "timedelta64[s]", "x <= 129600"),
    (SPANS, "duration[s][pyarrow]", "x <= 129600"),
]


def mixed(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "id": [f"{seed}-{i}" for i in range(rows)],
            "tail": pd.Categorical(rng.integers(4_043, size=rows).astype(str)),
            "colour": pd.Categorical(rng.choice(["blue", "red", f"a{seed}"], rows, p=[0.49, 0.49, 0.02])),
            "amount": rng.normal(size=rows),
            "count": pd.array(rng.integers(5, size=rows), "Int64"),
            "when": pd.to_datetime(rng.integers(10**9, size=rows), unit="s", utc=True),
        }
    ).mask(rng.random((rows, 6)) < 0.02)
    return X.assign(year=2013, empty=None), np.where((X.colour == "red") | (X.amount > 1), "yes", "no")


@pytest.mark.parametrize(
    "name", [*(pytest.param(name, marks=pytest.mark.slow) for name in TREES), "NaiveBayesClassifier"]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_estimator_checks(name):
    check_estimator(make(name))
    check_dataframe_column_names_consistency(name, make(name))


@every_learner
def test_a_mixed_frame_with_nulls_ids_and_new_categories(name):
    model = make(name).fit(*mixed(1_000, 0))
    X, y = mixed(500, 1)
    probabilities = model.predict_proba(X)
    assert model.score(X, y) > 0.95
    assert probabilities.min() > 0
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (pickle.loads(pickle.dumps(model)).predict_proba(X) == probabilities).all()
    as_text = X.astype({"colour": object, "tail": object}).assign(empty="now filled")
    assert (model.predict_proba(as_text) == probabilities).all()
    assert model.predict_proba(pd.DataFrame(None, [0], X.columns)).min() > 0


@every_learner
def test_inside_bagging_and_grid_search(name):
    bagged = BaggingClassifier(make(name), n_estimators=3, random_state=0).fit(*mixed(600, 0))
    assert bagged.score(*mixed(300, 1)) > 0.93
    grid = {"max_depth": [1, 4]} if name in TREES else {"alpha": [10_000, 1]}
    search = GridSearchCV(make(name), grid, cv=2, error_score="raise").fit(*mixed(600, 0))
    assert search.best_index_ == 1


@pytest.mark.parametrize(("values", "dtype", "branch"), COLUMNS, ids=lambda value: str(value)[:24])
def test_every_column_type(values, dtype, branch):
    X = pd.DataFrame({"x": pd.Series([*values, None] * 10, dtype=dtype)})
    model = make("CHAIDClassifier").fit(X, [0, 1, 2] * 10)
    assert branch in conditions(model)
    assert model.predict(X[:3]).tolist() == [0, 1, 2]
    assert [model.predict(X[i : i + 1])[0] for i in range(3)] == [0, 1, 2]


def test_an_unknown_value_follows_the_larger_of_two_branches_or_stops_among_more():
    new = pd.DataFrame({"x": ["new", None]})
    two = make("GainRatioClassifier").fit(*from_counts({"a": [10, 0], "b": [0, 30]}))
    assert two.predict_proba(new)[:, 0] == pytest.approx((0 + 0.25 + 0.5) / 32)
    three = make("GainRatioClassifier").fit(*from_counts({"a": [10, 0], "b": [0, 20], "c": [10, 0]}))
    assert three.predict_proba(new) == pytest.approx(0.5)


@every_learner
def test_a_thousand_classes(name):
    y = np.arange(20_000) % 1_000
    X = y[:, None] + np.random.default_rng(0).random((20_000, 1)) / 2
    model = make(name, **({"cv": None} if name == "GiniClassifier" else {})).fit(X, y)
    assert model.score(X[:2_000], y[:2_000]) > 0.95
    assert model.predict_proba(X[:100]).min() > 0


@every_learner
def test_with_nothing_to_learn_from_it_predicts_the_majority(name):
    for X in (pd.DataFrame(index=range(30)), pd.DataFrame({"same": 1, "none": np.nan, "text": "a"}, range(30))):
        assert set(make(name).fit(X, [True] * 20 + [False] * 10).predict(X)) == {True}
    assert make(name).fit([[1.0]], ["only"]).predict_proba([[2.0]]).tolist() == [[1.0]]


@pytest.mark.parametrize("name", TREES)
def test_a_tree_reports_its_shape(name):
    X, y = mixed(600, 0)
    stump = make(name, max_depth=1).fit(X, y)
    assert (stump.depth_, X.columns[stump.root_feature_]) == (1, "colour")
    assert stump.n_leaves_ == len(stump.export_text().splitlines())
    leaf = make(name).fit(X[["year"]], ["a"] * 400 + ["b"] * 200)
    assert (leaf.n_leaves_, leaf.depth_, leaf.root_feature_) == (1, 0, None)
    assert leaf.export_text() == "all rows: a (600 rows, 200 wrong)"


def test_binning_keeps_a_few_outliers_apart():
    values = pd.Series([*np.random.default_rng(0).random(50_000), 5.0, 5.1, 9.0])
    _, codes = encoding.learn(values, "x")
    assert codes.max() <= encoding.MAX_BINS
    assert len({codes[:-3].max(), *codes[-3:]}) == 4


def test_only_the_commonest_levels_keep_their_own_codes():
    values = pd.Series(pd.Categorical([*np.repeat(range(9_000), 5), *range(100)]))
    column, codes = encoding.learn(values, "x")
    assert set(column.levels) == set(range(100))
    assert codes.max() == 101


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("GainRatioClassifier", {"confidence": 0.9}, "confidence must be a number above 0 and at most 0.5"),
        ("GiniClassifier", {"cv": 1}, "cv must be a whole number of at least 2"),
        ("GiniClassifier", {"max_depth": 2.5}, "max_depth must be a whole number"),
        ("CHAIDClassifier", {"min_samples_leaf": 0}, "min_samples_leaf must be"),
        ("NaiveBayesClassifier", {"alpha": "1"}, "alpha must be a number"),
        ("AdjustedTreeClassifier", {"adjustment": "randomisation"}, "Did you mean 'randomization'"),
    ],
)
def test_bad_parameters_are_named(name, params, message):
    with pytest.raises(InputError, match=message):
        make(name, **params).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, np.inf], [0, 1], "'x' holds infinity"),
        ([1, 2], ["a", None], "missing value"),
        ([1, 2], pd.Series(["a", 1]), "mixes labels"),
        ([1, 2], [0.5, 1], "continuous"),
        ([1, 2], [0, 1, 0], "2 rows but y has 3"),
        ([], [], "no rows"),
        (range(1_001), range(1_001), "1,001 classes"),
    ],
)
def test_bad_data_is_named(x, y, message):
    with pytest.raises(InputError, match=message):
        make("CHAIDClassifier").fit(pd.DataFrame({"x": x}), y)


def test_text_where_training_had_numbers_is_refused():
    model = make("CHAIDClassifier").fit(pd.DataFrame({"x": [1, 2]}), [0, 1])
    with pytest.raises(InputError, match="'x' held numbers"):
        model.predict(pd.DataFrame({"x": ["one"]}))


@pytest.mark.slow
def test_importing_compiles_nothing():
    script = (
        "from numba.core import event\n"
        "with event.install_recorder('numba:compile') as recorder:\n"
        "    import mcpbench.learners\n"
        "assert not recorder.buffer"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
