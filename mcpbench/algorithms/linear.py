"""The built-in `linear` for a quantity: ridge regression, a generalised linear model, or quantile regression."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import GammaRegressor, PoissonRegressor, QuantileRegressor, Ridge, TweedieRegressor
from sklearn.utils.validation import validate_data

from mcpbench.errors import InputError, listing

# Unlike Ridge's, these penalties are relative to the mean loss, so their default of 1 would flatten the model.
_PENALTY = 1e-4
_GLM = {"alpha": _PENALTY, "max_iter": 1000}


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


_BY_LOSS = {
    "squared_error": Ridge,
    "poisson": partial(PoissonRegressor, **_GLM),
    "gamma": partial(GammaRegressor, **_GLM),
    "tweedie": partial(TweedieRegressor, **_GLM, power=1.5, link="log"),
    "quantile": partial(DualQuantileRegressor, alpha=_PENALTY, solver="highs-ipm"),
}


def linear_regressor(loss: str = "squared_error", **params: Any) -> Any:
    """Return the linear model that minimises this loss. `params` are those of its class."""
    if loss not in _BY_LOSS:
        raise InputError(f"Unknown loss {loss!r}. `linear` takes {listing(_BY_LOSS)}.")
    return _BY_LOSS[loss](**params)
