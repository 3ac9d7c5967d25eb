"""Estimators and a scorer for the tests of the fewest features. Workers import them from here."""

import json

import numpy as np


class LeastSquares:
    """A regressor that knows nothing of scikit-learn. It refuses more than `most_rows` rows without all `width`."""

    def __init__(self, log=None, names=None, most_rows=10**9, width=0):
        self.log, self.names, self.most_rows, self.width = log, names, most_rows, width

    def fit(self, X, y):
        if len(y) > self.most_rows and X.shape[1] < self.width:
            raise ArithmeticError("no convergence")
        self.targets_ = y.tolist()
        self.weights_ = np.linalg.lstsq(self._matrix(X), y)[0]
        return self

    def predict(self, X):
        return self._matrix(X) @ self.weights_

    def _matrix(self, X):
        return np.column_stack([X[self.names] if self.names else X, np.ones(len(X))])


def logging_scorer(model, X, y):
    """Minus the mean absolute error. It logs the targets that were trained on and scored, which identify rows."""
    if log := getattr(model, "log", None):
        with open(log, "a") as file:
            file.write(json.dumps({"trained": sorted(model.targets_), "scored": y.tolist()}) + "\n")
    return -np.abs(model.predict(X) - y).mean()
