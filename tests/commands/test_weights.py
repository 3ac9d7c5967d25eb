import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import KNeighborsClassifier

from mcpbench import InputError
from mcpbench.table.span_counts import count_weights, weight_notices

DESIGN = {"blocks": 4, "train_rows": 100, "test_rows": 100}


class Majority(ClassifierMixin, BaseEstimator):
    """Predicts the heavier class, and fails unless each row comes with its own weight."""

    def fit(self, X, y, sample_weight):
        assert list(X) == ["x", "copy"]
        assert (sample_weight == X["copy"]).all()
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.label_ = self.classes_[np.bincount(codes, sample_weight).argmax()]
        return self

    def predict(self, X):
        return np.full(len(X), self.label_)


def table(rows=1000):
    """A quarter of the rows are `yes`, and they hold two thirds of the weight."""
    rng = np.random.default_rng(0)
    yes = np.arange(rows) % 4 == 0
    weights = np.where(yes, 3.0, 0.5)
    return pd.DataFrame(
        {"x": yes + rng.normal(size=rows), "copy": weights, "w": weights, "y": np.where(yes, "yes", "no")}
    )


def test_a_weighted_run(run):
    rows = pd.concat([table(), table(40).assign(w=0.0)])
    algorithms = {"majority": Majority(), "nearest": KNeighborsClassifier()}
    entries = {name: {"estimator": estimator, "preprocess": "none"} for name, estimator in algorithms.items()}
    settings = {"design": DESIGN, "costs": {"no": {"yes": 1.5}}, "feature_tests": False}
    result = run(rows, target="y", weight="w", algorithms=entries, **settings)
    summary = result.summary
    assert not summary["failed"]
    # By rows, both would say `no`. By weight they say `yes`, and pay 1.5 on a third of the weight.
    assert (summary["means"]["majority"], summary["baseline"]) == pytest.approx((0.5, 0.5))
    assert summary["final"]["means"]["majority"] == pytest.approx(0.5)
    assert summary["details"]["metrics"]["error"]["majority"] == pytest.approx(1 / 3)
    assert summary["details"]["data"]["weight"] == {"column": "w", "effective_rows": pytest.approx(1125**2 / 2437.5)}
    warnings = {warning["code"]: warning["message"] for warning in summary["warnings"]}
    assert [w["code"] for w in summary["warnings"]].count("weights_unused") == 1
    assert warnings["weights_unused"].startswith("In 'nearest', KNeighborsClassifier")
    assert warnings["rows_dropped"].startswith("Left out 40 of 1,040 rows, whose weight 'w' is 0.")
    assert set(result.model("majority").predict(rows)) == {"yes"}
    for page in ("report.html", "report.md"):
        with open(f"{result.out}/{page}") as file:
            assert "scores weighted by" in file.read()


@pytest.mark.parametrize(
    ("first", "rest", "message"),
    [
        (-1, 1, "'w' is negative in 1 row\\."),
        (None, 1, "'w' is missing in 1 row\\."),
        (np.inf, -2, "'w' is negative in 999 rows and infinite"),
        (0, 0, "'w' is zero in every row"),
        ("heavy", "1", "'w' holds text"),
        (None, None, "'w' has no values"),
    ],
)
def test_bad_weights_are_refused(run, first, rest, message):
    with pytest.raises(InputError, match=message):
        run(table().assign(w=[first, *[rest] * 999]), target="y", weight="w", design=DESIGN)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weight": "ww"}, "data.weight names 'ww'"),
        ({"weight": "y"}, "cannot also be the target"),
        ({"weight": "w", "include": ["x", "w"]}, "or a feature"),
        ({"weight": "w", "metric": "sklearn.metrics.max_error"}, "no `sample_weight` parameter"),
    ],
)
def test_bad_settings_are_refused(run, settings, message):
    with pytest.raises(InputError, match=message):
        run(table(), target="y", **settings)


def test_a_scale_far_from_one_and_a_few_rows_that_decide_are_warned_of():
    def warnings(weights):
        return [notice.message for notice in weight_notices(count_weights(weights, None), "w", len(weights))]

    assert not warnings(np.full(5000, 0.9))
    assert "averages 250." in warnings(np.full(5000, 250.0))[0]
    assert "the 5,000 rows are worth about 4 of equal weight" in warnings(np.append(np.ones(4999), 4999))[0]
