"""Counts, amounts, quantiles, exposure and scorers in `compare`, against scikit-learn."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression

import mcpbench
from mcpbench.metrics.names import built_in_metric
from mcpbench.trained import scoring
from tests.trained.tables import gap, predictions

compare = partial(mcpbench.compare, predictions=["good", "poor"])
ORACLES = {
    "poisson_deviance": ("claims", metrics.mean_poisson_deviance),
    "gamma_deviance": ("amount", metrics.mean_gamma_deviance),
    "tweedie_deviance(power=1.5)": ("claims", partial(metrics.mean_tweedie_deviance, power=1.5)),
    "pinball(quantile=0.9)": ("amount", partial(metrics.mean_pinball_loss, alpha=0.9)),
}


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(0), 3000
    years, rate = rng.uniform(0.1, 1, rows), rng.lognormal(-1, 0.6, rows)
    mean = rate * years
    columns = {"claims": rng.poisson(mean), "amount": rng.gamma(1, mean), "years": years, "rate": rate, "good": mean}
    return pd.DataFrame(columns).assign(poor=mean * rng.lognormal(-0.3, 0.8, rows), share=rng.uniform(0.5, 2, rows))


def baseline(result):
    return result.summary["baseline"]


@pytest.mark.parametrize("metric", ORACLES)
def test_scores_and_the_best_constant_rate_are_scikit_learns(table, monkeypatch, metric):
    target, oracle = ORACLES[metric]
    plain = compare(table, target=target, metric=metric).summary
    assert plain["means"] == pytest.approx({name: oracle(table[target], table[name]) for name in ("good", "poor")})

    monkeypatch.setattr(scoring, "WHOLE_ROWS", 500)
    holed = table.assign(poor=table.poor.mask(table.index % 9 == 0))
    result = compare(holed, target=target, metric=metric, weight="share", exposure="years")
    loss = partial(oracle, table[target], sample_weight=table.share)
    best = minimize_scalar(lambda rate: loss(rate * table.years), bounds=(0.1, 3)).x
    assert baseline(result) == pytest.approx(loss(best * table.years))
    assert result.summary["means"]["poor"] == pytest.approx(loss(holed.poor.fillna(best * table.years)), rel=1e-3)
    assert result.summary["details"]["data"]["exposure"] == "years"
    assert [warning["code"] for warning in result.summary["warnings"]].count("predicts_rates") == 0


def test_precision_at_is_that_of_the_top_rows(monkeypatch):
    table = predictions()
    expected = {name: table.nlargest(300, name).y.mean() for name in ("good", "poor")}
    assert compare(table, target="y", metric="precision_at(0.1)").summary["means"] == pytest.approx(expected)
    monkeypatch.setattr(scoring, "WHOLE_ROWS", 500)
    streamed = compare(table, target="y", metric="precision_at(0.1)", group="customer", segments=["region"])
    assert streamed.summary["means"] == pytest.approx(expected, abs=0.005)


def test_a_scorers_name_settles_the_task_and_its_baseline_is_its_best_constant(table):
    result = compare(table, target="claims", metric="neg_mean_poisson_deviance", exposure="years")
    rate = table.claims.sum() / table.years.sum()
    assert baseline(result) == pytest.approx(-metrics.mean_poisson_deviance(table.claims, rate * table.years))
    assert (
        compare(table, target="claims", metric="neg_median_absolute_error").summary["details"]["data"]["classes"] == {}
    )
    assert baseline(compare(predictions(), target="y", metric="recall")) == 1


def test_models_of_the_mean_are_not_shipped_for_a_quantile(table):
    scorer = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)
    result = compare(table, target="amount", metric=scorer)
    constant = np.full(len(table), table.amount.quantile(0.9))
    assert baseline(result) == pytest.approx(-metrics.mean_pinball_loss(table.amount, constant, alpha=0.9), rel=1e-4)
    assert result.outcome == "no_better_than_baseline"


def test_what_a_deviance_is_undefined_on_is_refused(table):
    for wrong in (table.poor - 0.1, table.poor.mask(table.index == table.claims.idxmax(), 0)):
        with pytest.raises(mcpbench.InputError, match=r"The model 'poor' predicts .* above 0"):
            compare(table.assign(poor=wrong), target="claims", metric="poisson_deviance")
    line = LinearRegression().fit(table[["rate"]], table.claims - 1)
    with pytest.raises(mcpbench.InputError, match="The model 'line' predicts -"):
        compare(table, target="claims", metric="poisson_deviance", models={"line": line})
    with pytest.raises(mcpbench.InputError, match="'claims' goes down to 0"):
        compare(table, target="claims", metric="gamma_deviance")
    with pytest.raises(mcpbench.InputError, match="--exposure is for counts"):
        compare(table, target="claims", metric="f1", exposure="years")
    exact = compare(table.assign(poor=table.claims), target="claims", metric="poisson_deviance")
    assert exact.summary["means"]["poor"] == 0


@pytest.mark.parametrize("metric", ORACLES)
def test_clipping_makes_no_rows_loss_larger(table, metric):
    actual, facts = table[ORACLES[metric][0]].to_numpy(float), built_in_metric(metric)
    predicted = np.random.default_rng(0).lognormal(0, 8, len(actual))
    least, most = facts.clipping_range(actual[:100])
    clipped = np.clip(predicted, np.minimum(least, actual), np.maximum(most, actual))
    assert (facts.loss(actual, clipped) <= facts.loss(actual, predicted) + 1e-12).all()


def test_one_prediction_near_zero_does_not_hide_that_its_model_is_worse(table):
    wild = table.assign(poor=table.poor.mask(table.index == table.claims.idxmax(), 1e-12))
    assert gap(compare(wild, target="claims", metric="tweedie_deviance(1.5)", exposure="years"))["status"] == "worse"


def test_rates_are_pointed_out(table):
    table = table.assign(biased=table.good * table.claims.sum() / (table.good * table.years).sum())
    result = compare(
        table, predictions=["biased", "rate"], target="claims", metric="poisson_deviance", exposure="years"
    )
    (warning,) = [own for own in result.summary["warnings"] if own["code"] == "predicts_rates"]
    assert "of 'rate' add up" in warning["message"] and "look like rates" in " ".join(str(result).split())


class ByPosition:
    def predict(self, X):
        assert list(X.columns) == ["rate"]
        return X.rate / 2


def test_only_a_model_that_names_the_exposure_gets_it(table, tmp_path):
    table = table[["claims", "rate", "years"]]
    named = TransformedTargetRegressor().fit(table[["years", "rate"]], table.claims)
    table.to_csv(tmp_path / "claims.csv", index=False)
    expected = metrics.root_mean_squared_error(table.claims, named.predict(table[["years", "rate"]]))
    for source in (table, tmp_path / "claims.csv"):
        result = mcpbench.compare(source, target="claims", exposure="years", models={"a": named, "b": ByPosition()})
        assert result.summary["means"]["a"] == pytest.approx(expected)
