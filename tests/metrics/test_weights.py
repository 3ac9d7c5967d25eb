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
