"""The objectives that built-in names take for deviances and quantiles, against the libraries used directly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn.linear_model import QuantileRegressor

from mcpbench.algorithms.for_metric.objectives import objective_for
from mcpbench.algorithms.linear import DualQuantileRegressor, linear_regressor
from mcpbench.algorithms.roster import from_entry
from mcpbench.config.model import AlgorithmConfig
from mcpbench.metrics.names import built_in
from mcpbench.task import Task

SMALL = {
    "linear": {},
    "boosting": {"max_iter": 30, "max_depth": 2},
    "forest": {"n_estimators": 5, "min_samples_leaf": 50},
    "lightgbm": {"n_estimators": 30, "num_leaves": 4, "learning_rate": 0.3},
    "xgboost": {"n_estimators": 30, "max_depth": 2},
    "catboost": {"iterations": 60, "depth": 2, "learning_rate": 0.3},
}
WITHOUT = {
    "poisson_deviance": set(),
    "gamma_deviance": {"forest", "catboost"},
    "tweedie_deviance(1.5)": {"forest", "boosting"},
    "pinball(0.9)": {"forest"},
}


@pytest.mark.parametrize("metric", WITHOUT)
@pytest.mark.parametrize("name", SMALL)
def test_each_built_in_name_estimates_what_the_metric_asks_for_or_says_that_it_cannot(name, metric):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(2, size=2000).astype(float)})
    y = rng.exponential(1 + 4 * X.x)
    objective = objective_for(name, SMALL[name], built_in(metric))
    assert (objective.instead is not None) == (name in WITHOUT[metric])
    algorithm = from_entry(name, AlgorithmConfig(params=SMALL[name]), Task.REGRESSION, None)
    predicted = replace(algorithm, objective=objective.params).estimator(0, 0).fit(X, y).predict(X)
    by_level = pd.Series(y).groupby(X.x)
    is_quantile = metric.startswith("pinball") and objective.instead is None
    expected = by_level.transform("quantile", 0.9) if is_quantile else by_level.transform("mean")
    assert predicted == pytest.approx(expected.to_numpy(), rel=0.15)


@pytest.mark.parametrize(
    ("name", "given"), [("lightgbm", "application"), ("linear", "loss"), ("sklearn.linear_model.Ridge", "alpha")]
)
def test_the_users_own_objective_or_class_is_left_alone(name, given):
    assert objective_for(name, [given], built_in("poisson_deviance")) == ({}, None)


@pytest.mark.parametrize(("weighted", "fit_intercept"), [(False, True), (True, True), (True, False)])
def test_quantile_regression_by_the_dual_is_scikit_learns(weighted, fit_intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(301, 4))
    y = 1000 * (X[:, 0] + rng.exponential(size=301))
    weights = rng.lognormal(size=301) if weighted else None
    settings = {"quantile": 0.8, "alpha": 0.01, "fit_intercept": fit_intercept}
    expected = QuantileRegressor(**settings).fit(X, y, weights).predict(X)
    for rows in (X, sparse.csr_array(X)):
        fitted = DualQuantileRegressor(**settings, solver="highs-ipm").fit(rows, y, weights)
        assert fitted.predict(X) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("rate", "unit"), [(0.002, 1), (1, 1e-6), (1, 1e6)])
def test_the_glm_is_statsmodels_for_rare_counts_and_in_any_units(rate, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 2))
    y = rng.poisson(rate * np.exp(0.5 * X[:, 0]))
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit().predict(sm.add_constant(X[:50]))
    assert linear_regressor("poisson").fit(X, y * unit).predict(X[:50]) / unit == pytest.approx(expected, rel=0.02)
