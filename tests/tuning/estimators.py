"""Quick estimators with settings to tune, which keep a record of what they see."""

import json
import os
import sys
import time
from collections import deque

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from mcpbench.algorithms.fitting import train
from mcpbench.tuning.trial import Trial

SEEN = deque()  # in this process: (column, scale, what it was called for, method, row numbers)


def _purpose():
    """Return `trial`, or `training` for a call within the fit of a model that is scored, or else `scoring`."""
    frame, codes = sys._getframe(), set()
    while frame := frame.f_back:
        codes.add(frame.f_code)
    return "trial" if Trial.__call__.__code__ in codes else "training" if train.__code__ in codes else "scoring"


class Shrunk(ClassifierMixin, BaseEstimator):
    """Linear discriminant analysis on one column, with its log odds times `scale`. So 1 is the best scale.

    It raises where `scale` is above `fails_above`. With `log`, it appends each finished trial to that file.
    """

    def __init__(self, column="strong", scale=0.1, fails_above=None, crashes=False, log=None, delay=0.0):
        self.column = column
        self.scale = scale
        self.fails_above = fails_above
        self.crashes = crashes
        self.log = log
        self.delay = delay

    def fit(self, X, y):
        self._record("fit", X)
        time.sleep(self.delay)
        if self.log and _purpose() == "trial":
            with open(self.log, "a") as file:
                print(json.dumps([self.column, self.scale, len(y), float(X[self.column].sum())]), file=file)
        if self.fails_above is not None and self.scale > self.fails_above:
            if self.crashes:
                os._exit(7)
            raise ArithmeticError("no convergence")
        self.classes_, codes = np.unique(y, return_inverse=True)
        low, high = (X[self.column][codes == code].mean() for code in (0, 1))
        self.slope_, self.middle_, self.prior_ = high - low, (low + high) / 2, np.log(codes.mean() / (1 - codes.mean()))
        return self

    def predict_proba(self, X):
        self._record("predict", X)
        odds = self.scale * self.slope_ * (X[self.column].to_numpy() - self.middle_) + self.prior_
        return np.column_stack([1 / (1 + np.exp(odds)), 1 / (1 + np.exp(-odds))])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _record(self, method, X):
        if "row" in X:
            SEEN.append((self.column, self.scale, _purpose(), method, set(X["row"].astype(int))))


class Guess(ClassifierMixin, BaseEstimator):
    """Ranks rows by a random direction that `draw` decides. A search among draws can only find luck."""

    def __init__(self, draw=0):
        self.draw = draw

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        direction = np.random.default_rng(self.draw).normal(size=X.shape[1])
        positive = 1 / (1 + np.exp(-X.to_numpy() @ direction / np.sqrt(X.shape[1])))
        return np.column_stack([1 - positive, positive])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


SCALES = {"scale": {"low": 0.05, "high": 5.0, "log": True}}
DESIGN = {"blocks": 3, "train_rows": 100, "test_rows": 100, "curves": False}


def shrunk(column="strong", trials=6, **params):
    """Return a config entry that tunes the scale."""
    entry = {"estimator": f"{__name__}.Shrunk", "params": {"column": column, **params}, "preprocess": "none"}
    return entry | ({"tune": SCALES, "trials": trials} if trials else {})


def settings(path, algorithms, **changes):
    data = {"path": str(path), "target": "y", "split": "random"}
    usual = {"design": DESIGN, "final": {"folds": 3}, "feature_tests": False, "metric": "log_loss"}
    return {"data": data, "algorithms": algorithms, **usual, **changes}
