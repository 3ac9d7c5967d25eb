import numpy as np
import pandas as pd
import pytest

from tests.support.tables import config

SMALL = {"target": "y", "feature_tests": False, "design": {"blocks": 4, "curves": False}, "final": {"folds": 2}}


def linear_table():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 4)), columns=["small", "none", "large", "middle"])
    return X.assign(y=X @ [1, 0, 3, 2] + np.random.default_rng(1).normal(size=4000))


def test_a_linear_models_shares_are_about_its_squared_coefficients(run):
    algorithms = {"line": "sklearn.linear_model.Ridge", "stump": "sklearn.dummy.DummyRegressor"}
    shares = run(linear_table(), algorithms=algorithms, split="random", **SMALL).summary["details"]["importance"]
    assert list(shares) == ["large", "middle", "small", "none"]
    assert list(shares.values()) == pytest.approx([9 / 14, 4 / 14, 1 / 14, 0], abs=0.05)


def test_only_the_columns_that_the_model_gets_are_named(run, data):
    algorithms = {"without": {"estimator": "linear", "exclude": ["strong"]}, "none": "sklearn.dummy.DummyClassifier"}
    result = run(config(data, algorithms=algorithms), metric="roc_auc")
    assert result.recommended == "without" and "strong" not in result.summary["details"]["importance"]
    assert "Relies on: Mostly weak" in repr(result)


def test_a_blend_relies_on_what_its_members_do(run):
    ridge = "sklearn.linear_model.Ridge"
    frame = linear_table().assign(y=lambda X: X.large + X.middle)
    algorithms = {name: {"estimator": ridge, "include": [name]} for name in ("large", "middle")}
    result = run(frame, algorithms=algorithms, blend=True, split="random", known=["large", "middle"], **SMALL)
    assert result.recommended == "blend"
    assert result.summary["details"]["importance"] == pytest.approx({"large": 0.5, "middle": 0.5}, abs=0.15)


def test_a_column_that_marks_part_of_a_rare_class_is_named(run):
    rng = np.random.default_rng(0)
    y = np.arange(20_000) % 500 == 0
    frame = pd.DataFrame({"amount": rng.normal(0.5 * y), "hour": rng.normal(size=len(y)), "y": y})
    frame["chargeback"] = (y & (rng.random(len(y)) < 0.6)).astype(int)
    result = run(
        frame,
        algorithms=["linear", "sklearn.dummy.DummyClassifier"],
        metric="roc_auc",
        split="random",
        known=["chargeback"],
        **SMALL,
    )
    assert "Relies on: Mostly chargeback," in repr(result)


def test_a_column_that_is_constant_in_each_period_is_named(run):
    rng = np.random.default_rng(0)
    month = np.arange(2400) // 200
    frame = pd.DataFrame({"month": month, "average": rng.normal(size=12)[month], "size": rng.normal(size=2400)})
    frame["y"] = 4 * frame["average"] + frame["size"]
    result = run(frame, algorithms=["linear", "sklearn.dummy.DummyRegressor"], time="month", **SMALL | {"final": True})
    assert "Relies on: Mostly average" in repr(result)
    assert 0 < result.summary["final"]["least_train_rows"] < result.summary["final"]["train_rows"]


def test_an_id_gets_no_credit_and_a_model_that_cannot_be_imitated_gets_no_line(run, tmp_path):
    frame = linear_table().assign(code=[f"c{row}" for row in range(4000)])
    algorithms = ["linear", "sklearn.dummy.DummyRegressor"]
    shares = run(frame, algorithms=algorithms, split="random", **SMALL).summary["details"]["importance"]
    assert shares.get("code", 0) < 0.01
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 80))).add_prefix("x")
    result = run(X.assign(y=X.sum(axis=1)), algorithms=algorithms, split="random", out=tmp_path / "wide", **SMALL)
    assert result.recommended == "linear" and "Relies on" not in repr(result)
