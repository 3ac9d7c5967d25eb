import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import make_scorer, mean_pinball_loss
from statsmodels.stats.rates import confint_poisson

from mcpbench.analyses.deciles import deciles, nominal_quantile, sum_models
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.names import built_in_metric
from mcpbench.metrics.scorer import scorer_metric


def sums_of(actual, predicted, quantile=None, weights=None, **carried):
    return sum_models(quantile, ["a"], lambda _: PredictionArrays(actual, predicted, weights=weights), carried)


def checked(actual, predicted, quantile=None, weights=None, **carried):
    found = deciles(quantile, sums_of(actual, predicted, quantile, weights, **carried), 0.05)
    return json.loads(json.dumps(found, allow_nan=False))["algorithms"]["a"]


def any_off(found):
    return any(point["off"] for point in (found["overall"], *found["points"]))


def test_deciles_match_pandas_and_are_per_unit_of_exposure():
    rng = np.random.default_rng(0)
    rate, exposure, weights = rng.lognormal(-2, 0.6, 20_000), rng.uniform(0.1, 1, 20_000), rng.uniform(0, 2, 20_000)
    actual = rng.poisson(rate).astype(float)
    plain = pd.DataFrame({"predicted": rate, "actual": actual}).groupby(pd.qcut(rate, 10), observed=True).mean()
    assert pd.DataFrame(checked(actual, rate)["points"])[list(plain)].to_numpy() == pytest.approx(plain.to_numpy())

    found = checked(actual, rate * exposure, weights=weights, exposure=exposure)
    top = rate > np.quantile(rate, 0.9, weights=weights * exposure, method="inverted_cdf")
    top_rate = weights[top] @ actual[top] / (weights[top] @ exposure[top])
    assert found["points"][-1]["actual"] == pytest.approx(top_rate, rel=5e-3)  # the row on the edge may go either way
    assert found["overall"]["predicted"] == pytest.approx(np.average(rate, weights=weights * exposure))
    assert [point["share"] for point in found["points"]] == pytest.approx([0.1] * 10, abs=1e-3)


def test_a_decile_without_events_has_about_poissons_interval():
    predicted = np.repeat([1e-3, 2e-3], 1000)
    actual = np.r_[np.zeros(1997), np.ones(3)]
    point = checked(actual, predicted)["points"][0]
    assert (point["low"], point["high"]) == pytest.approx(confint_poisson(0, 1000, "score"), rel=0.1)
    assert not point["off"]


def test_tied_predictions_stay_together():
    rng = np.random.default_rng(1)
    exposure = rng.uniform(0.1, 1, 3000)
    actual = rng.poisson(0.3 * exposure).astype(float)
    assert len(checked(actual, 0.3 * exposure, exposure=exposure)["points"]) == 1
    steps = checked(actual, np.repeat([0.1, 0.2, 0.9], [2400, 595, 5]))
    assert [point["share"] for point in steps["points"]] == pytest.approx([0.8, 0.2])
    assert not any_off(checked(actual, actual))
    assert checked(actual, actual + 1, group=np.zeros(3000, np.uint64))["overall"]["low"] is None
    assert deciles(None, sums_of(actual, np.full(3000, 1e300)), 0.05) is None


def test_a_quantile_on_a_tie_is_not_off():
    rng = np.random.default_rng(2)
    actual = rng.exponential(1000, 5000) * (rng.random(5000) < 0.11)
    weights = rng.uniform(0, 2, 5000)
    nearly_zero = rng.normal(0, 1e-9, 5000)
    median = checked(actual, nearly_zero, 0.5, weights)
    assert median["overall"]["below"] == 0
    assert median["overall"]["actual"] == pytest.approx(np.average(actual == 0, weights=weights))
    assert not any_off(median)
    assert checked(actual, nearly_zero, 0.95)["overall"]["off"]
    assert checked(actual, nearly_zero + 1, 0.5)["overall"]["off"]


def test_only_a_pinball_loss_asks_for_coverage():
    scorer = make_scorer(mean_pinball_loss, alpha=0.8, greater_is_better=False)
    metrics = [built_in_metric("pinball(0.9)"), scorer_metric(scorer), built_in_metric("mae")]
    assert list(map(nominal_quantile, metrics)) == [0.9, 0.8, None]


def right_model(case, rng, rows=2000):
    """The arguments of `checked` for predictions that are the true mean or quantile."""
    level = rng.lognormal(0, 0.5, rows)
    group = rng.integers(1 << 62, size=25, dtype=np.uint64)[member := rng.integers(25, size=rows)]
    noise = 0.7 * rng.normal(size=25)[member] + 0.51**0.5 * rng.normal(size=rows)
    match case:
        case "rare counts":
            return {"actual": rng.poisson(0.01 * level).astype(float), "predicted": 0.01 * level}
        case "amounts":
            return {"actual": level * rng.lognormal(-0.5, 1, rows) * (rng.random(rows) < 0.1), "predicted": 0.1 * level}
        case "weights":
            return {"actual": level + rng.normal(size=rows), "predicted": level, "weights": rng.lognormal(0, 1.5, rows)}
        case "groups":
            return {"actual": level + noise, "predicted": level, "group": group}
        case "quantile":
            return {"actual": level + rng.normal(size=rows), "predicted": level + norm.ppf(0.99), "quantile": 0.99}
    return {"actual": level + noise, "predicted": level + norm.ppf(0.9), "quantile": 0.9, "group": group}


@pytest.mark.slow
@pytest.mark.parametrize("case", ["rare counts", "amounts", "weights", "groups", "quantile", "quantile in groups"])
def test_noise_seldom_puts_a_right_model_off(case):
    rng = np.random.default_rng(3)
    assert sum(any_off(checked(**right_model(case, rng))) for _ in range(100)) <= 10  # 1% likely at a rate of 5%


def test_a_model_that_overreaches_is_off_at_its_ends_and_folds_add_up():
    rng = np.random.default_rng(4)
    rate = rng.lognormal(-1, 0.5, 20_000)
    actual, predicted = rng.poisson(rate).astype(float), rate**2 * rate.sum() / (rate**2).sum()
    first, second = (sums_of(actual[half::2], predicted[half::2])["a"] for half in (0, 1))
    found = deciles(None, {"a": first + second}, 0.05)["algorithms"]["a"]
    assert found["rows"] == 20_000 and found["overall"]["actual"] == pytest.approx(actual.mean())
    assert found["points"][0]["off"] and found["points"][-1]["off"] and not found["overall"]["off"]
