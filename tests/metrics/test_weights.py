import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from mcpbench.errors import InputError
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.stats.bias_variance import decompose


def uneven(rng, rows):
    """Weights that sum to less than one, some of them zero."""
    return 1e-4 * rng.lognormal(sigma=1.5, size=rows) * (rng.random(rows) > 0.1)


@pytest.mark.parametrize("classes", [2, 3])
def test_every_metric_of_classes_is_scikit_learns(classes):
    rng = np.random.default_rng(classes)
    y, weights = rng.integers(classes, size=300), uneven(rng, 300)
    votes = rng.integers(1, 5, (300, classes)) + np.eye(classes)[y]  # with ties
    chances, predicted = votes / votes.sum(axis=1, keepdims=True), votes.argmax(axis=1)
    scoring = Scoring(tuple("abc"[:classes]), "b" if classes == 2 else None, {"a": {"b": 3}})
    given, weighing = chances[:, 1] if classes == 2 else chances, {"sample_weight": weights}
    counts = metrics.confusion_matrix(y, predicted, **weighing)
    assert scoring.measure(PredictionArrays(y, predicted, chances, True, weights)) == pytest.approx(
        {
            "error": 1 - metrics.accuracy_score(y, predicted, **weighing),
            "balanced_error": 1 - metrics.balanced_accuracy_score(y, predicted, **weighing),
            "f1": metrics.f1_score(y, predicted, average="binary" if classes == 2 else "macro", **weighing),
            "cost": (counts * scoring.cost_matrix()).sum() / weights.sum(),
            "roc_auc": metrics.roc_auc_score(y, given, multi_class="ovr", **weighing),
            "average_precision": metrics.average_precision_score(y, given, **weighing),
            "log_loss": metrics.log_loss(y, given, **weighing),
            "brier": metrics.brier_score_loss(y, given, **weighing),
        }
    )


def test_every_metric_of_numbers_is_scikit_learns():
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=300), uneven(rng, 300)
    predicted = y + rng.normal(size=300)
    oracles = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    assert Scoring(()).measure(PredictionArrays(y, predicted, weights=weights)) == pytest.approx(
        {name: oracle(y, predicted, sample_weight=weights) for name, oracle in oracles.items()}
    )


def test_rows_without_weight_define_no_metric():
    y = np.array([0, 1, 1])
    scoring, chances = Scoring(("a", "b"), "b"), np.eye(2)[y]
    assert scoring.measure(PredictionArrays(y, y, chances, True, np.zeros(3))) == {}
    assert "roc_auc" not in scoring.measure(PredictionArrays(y, y, chances, True, np.array([0.0, 1, 1])))


def test_a_users_scorer_is_weighted_or_refused():
    rng = np.random.default_rng(0)
    X, y, weights = pd.DataFrame({"x": rng.normal(size=80)}), rng.integers(2, size=80), uneven(rng, 80)
    model = LogisticRegression().fit(X, y)
    for name, given in (("matthews_corrcoef", model.predict(X)), ("log_loss", model.predict_proba(X))):
        found = Scoring(("0", "1"), scorer=f"sklearn.metrics.{name}").score(model, X, y, weights)
        assert list(found.values()) == pytest.approx([getattr(metrics, name)(y, given, sample_weight=weights)])
    with pytest.raises(InputError, match="no `sample_weight` parameter"):
        Scoring((), scorer="sklearn.metrics.max_error").score(model, X, y, weights)


@pytest.mark.parametrize("loss", ["error", "brier", "squared"])
def test_bias_and_variance_take_whole_weights_for_repeated_rows(loss):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(3, size=50), rng.integers(4, size=50)
    predictions = rng.dirichlet(np.ones(3), (4, 50)) if loss == "brier" else rng.integers(3, size=(4, 50))
    repeated = decompose(predictions.repeat(weights, axis=1), y.repeat(weights), loss)
    assert decompose(predictions, y, loss, weights) == pytest.approx(repeated)
