"""The built-in `linear` for a quantity: ridge regression, a generalised linear model, or quantile regression."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import QuantileRegressor, Ridge, TweedieRegressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import validate_data

from mcpbench.errors import InputError
from mcpbench.portable.text import listing

_QUANTILE_PENALTY = 1e-4  # it is relative to the mean loss, so the default of 1 would flatten the model


class LogLinearRegressor(RegressorMixin, BaseEstimator):
    """scikit-learn's Tweedie model with a log link, with a penalty and a tolerance that ignore the target's units.

    Its own are relative to the mean deviance, so any fixed value flattens a model of rare counts and hardly restrains
    one of large amounts. Here `alpha` is the precision of a normal prior on each coefficient, much as for Ridge.
    """

    def __init__(self, power: float = 1.5, alpha: float = 1.0, max_iter: int = 1000, solver: str = "lbfgs") -> None:
        self.power = power
        self.alpha = alpha
        self.max_iter = max_iter
        self.solver = solver

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        shares = np.full(len(y), 1 / len(y)) if sample_weight is None else sample_weight / np.sum(sample_weight)
        if not (mean := shares @ y) > 0:
            raise InputError("its training rows have no target above 0")
        relative = np.asarray(y) / mean
        # For counts, the variance of the log of the mean is one over the number of events.
        penalty = self.alpha * float(shares**2 @ (relative - 1) ** 2)
        self.model_ = TweedieRegressor(**self.get_params() | {"alpha": penalty}, link="log")
        self.model_.fit(X, relative, sample_weight)
        self.model_.intercept_ += np.log(mean)
        self.coef_ = self.model_.coef_
        self.intercept_ = self.model_.intercept_
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(X)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(TweedieRegressor(power=self.power))


class DualQuantileRegressor(QuantileRegressor):
    """scikit-learn's quantile regression, fitted through the dual of its linear program.

    That has one constraint for each feature and not one for each row, so it is several times as fast on a long table.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        X, y = validate_data(self, X, y, accept_sparse="csr", y_numeric=True)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight) / np.mean(sample_weight)
        rows, features = X.shape
        scale = np.abs(y).mean() or 1.0  # the solver's tolerances are absolute
        # A slack variable for each feature holds the L1 penalty, and a last constraint gives the intercept.
        by_feature = sparse.hstack([sparse.csr_array(X).T, sparse.eye_array(features)])
        intercept = np.append(np.ones(rows), np.zeros(features))[None]
        constraints = sparse.vstack([by_feature, intercept]) if self.fit_intercept else by_feature
        bounds = np.vstack(
            [np.outer(weights, [self.quantile - 1, self.quantile]), np.tile([-1, 1], (features, 1)) * self.alpha * rows]
        )
        result = linprog(
            np.append(-y / scale, np.zeros(features)), A_eq=constraints, b_eq=np.zeros(constraints.shape[0]),
            bounds=bounds, method=self.solver, options=self.solver_options,
        )  # fmt: skip
        if not result.success:
            raise InputError(f"Quantile regression found no solution: {result.message}")
        coefficients = -scale * result.eqlin.marginals
        self.coef_ = coefficients[:features]
        self.intercept_ = float(coefficients[-1]) if self.fit_intercept else 0.0
        self.n_iter_ = result.nit
        return self


_BY_LOSS: dict[str, Callable[..., Any]] = {
    "squared_error": Ridge,
    "poisson": partial(LogLinearRegressor, power=1),
    "gamma": partial(LogLinearRegressor, power=2),
    "tweedie": LogLinearRegressor,
    "quantile": partial(DualQuantileRegressor, alpha=_QUANTILE_PENALTY, solver="highs-ipm"),
}


def linear_regressor(loss: str = "squared_error", **params: Any) -> Any:
    """Return the linear model that minimises this loss. `params` are those of its class."""
    if loss not in _BY_LOSS:
        raise InputError(f"Unknown loss {loss!r}. `linear` takes {listing(_BY_LOSS)}.")
    return _BY_LOSS[loss](**params)
