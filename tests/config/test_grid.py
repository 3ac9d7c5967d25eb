import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mcpbench import InputError
from mcpbench.algorithms.roster import roster
from mcpbench.config.load import override, parse

DATA = {"data": {"path": "t", "target": "y"}}


def config(**algorithms):
    return parse(DATA | {"algorithms": algorithms})


def test_a_grid_makes_an_ordinary_algorithm_of_each_combination():
    grid = {"max_depth": [2, None], "max_iter": [5], "learning_rate": np.array([0.1, 1 / 3])}
    parsed = pickle.loads(pickle.dumps(config(boosting={"params": {"max_bins": 9}, "grid": grid, "timeout": 5})))
    assert list(parsed.algorithms) == [
        f"boosting(max_depth={depth}, learning_rate={rate})" for depth in ("2", "null") for rate in ("0.1", "0.333333")
    ]
    last = list(parsed.algorithms.values())[-1]
    assert (last.estimator, last.timeout, last.grid) == ("boosting", 5, {})
    assert last.params == {"max_bins": 9, "max_depth": None, "max_iter": 5, "learning_rate": 1 / 3}
    assert (last.point.family, last.point.settings) == ("boosting", {"max_depth": "null", "learning_rate": "0.333333"})


def test_a_grid_reaches_the_parts_of_an_estimator_live_or_named():
    steps = [["logisticregression", {"estimator": "sklearn.linear_model.LogisticRegression"}]]
    for entry in (
        {"estimator": make_pipeline(LogisticRegression())},
        {"estimator": "sklearn.pipeline.Pipeline", "params": {"steps": steps}},
    ):
        algorithms = roster(config(it=entry | {"grid": {"logisticregression__C": [2, 3]}}), "classification")
        assert [algorithm.plain(0)[-1][-1].C for algorithm in algorithms] == [2, 3]


@pytest.mark.parametrize(
    ("parameter", "values", "labels"),
    [
        ("sizes", [[8], [8, 4]], ["[8]", "[8 4]"]),
        ("class_weight", ["balanced", {"yes": 5}], ["balanced", "{yes:5}"]),
        ("estimator", [{"estimator": "sklearn.svm.SVC"}, LogisticRegression()], ["SVC", "LogisticRegression"]),
        ("estimator", [LogisticRegression(C=1), LogisticRegression(C=2)], ["#1", "#2"]),
        ("prompt", ["short", "long " * 20], ["#1", "#2"]),
        ("mode", ["lbfgs", "s3cr3t"], ["#1", "#2"]),
        ("weights", [{"s3cr3t": 1}, None], ["#1", "#2"]),
        ("api_key", ["hunter2", "hunter3"], ["#1", "#2"]),
        ("headers", [{"Authorization": "s3cr3t"}, None], ["#1", "#2"]),
    ],
)
def test_names_are_short_distinct_and_hold_no_secret(parameter, values, labels):
    assert list(config(a={"grid": {parameter: values}}).algorithms) == [f"a({parameter}={label})" for label in labels]


def test_choosing_a_grids_name_chooses_all_its_combinations():
    settings = DATA | {"algorithms": {"linear": {"grid": {"C": [1, 2]}}, "gini": None}}
    assert list(parse(override(settings, {"algorithms": "linear"})).algorithms) == ["linear(C=1)", "linear(C=2)"]


@pytest.mark.parametrize(
    ("algorithms", "message"),
    [
        ({"a": {"grid": {name: range(50) for name in "bcdefg"}}}, "15,625,000,000 algorithms, one for each"),
        ({"a": {"grid": {"b": range(100)}}, "c": None}, "101 algorithms.* limit of 100"),
        ({"a": {"grid": {"b": [1]}}}, "at least two"),
        ({"a": {"grid": {"b": 15}}}, r"algorithms\.a\.grid\.b: give a list"),
        ({"a": {"grid": {"b": []}}}, "give a list"),
        ({"a": {"grid": {"b": [1, 2, 1]}}}, "listed twice"),
        ({"a": {"grid": {"b": [1, 2]}, "params": {"b": 3}}}, "'b' is in both params and grid"),
        ({"a": {"grid": {"b": [1, 2]}}, "a(b=1)": "linear"}, r"'a\(b=1\)' is listed twice"),
    ],
)
def test_a_bad_grid_is_refused(algorithms, message):
    with pytest.raises(InputError, match=message):
        config(**algorithms)


def test_a_value_that_looks_like_an_account_number_stays_out_of_the_name():
    entry = {"estimator": "linear", "grid": {"customer": [4000123412341234, 4000123412341235]}}
    config = parse({"data": {"path": "t", "target": "y"}, "algorithms": {"a": entry}})
    assert list(config.algorithms) == ["a(customer=#1)", "a(customer=#2)"]
