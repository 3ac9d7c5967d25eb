"""Estimators that keep a log or misbehave. Workers import them from here."""

import ctypes
import hashlib
import json
import os
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import make_scorer, recall_score


class Centroid(ClassifierMixin, BaseEstimator):
    """A quick classifier on the first few columns. With `log`, each finished fit is appended to that file."""

    def __init__(self, columns=99, log=None, delay=0.0):
        self.columns = columns
        self.log = log
        self.delay = delay

    def fit(self, X, y):
        start = time.time()
        X = np.asarray(X, dtype=float)
        self.classes_ = np.unique(y)
        self.centres_ = np.array([X[y == label, : self.columns].mean(axis=0) for label in self.classes_])
        time.sleep(self.delay)
        if self.log:
            rows = hashlib.md5(X.tobytes()).hexdigest()
            entry = {"id": f"{self.columns}:{rows}", "shape": X.shape, "pid": os.getpid(), "start": start}
            with open(self.log, "a") as file:
                file.write(json.dumps(entry) + "\n")
        return self

    def predict_proba(self, X):
        distance = ((np.asarray(X, dtype=float)[:, None, : self.columns] - self.centres_) ** 2).sum(axis=2)
        weight = np.exp((distance.min(axis=1, keepdims=True) - distance) / 2)
        return weight / weight.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def logged(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()] if Path(path).exists() else []


class Faulty(Centroid):
    """Misbehaves when fitted on at least `rows` rows; with `once`, only the first time that file is made."""

    def __init__(self, fault="raise", rows=0, once=None):
        super().__init__()
        self.fault = fault
        self.rows = rows
        self.once = once

    def fit(self, X, y):
        if len(y) >= self.rows and not (self.once and os.path.exists(self.once)):
            if self.once:
                Path(self.once).touch()
            getattr(self, f"_{self.fault}")()
        return super().fit(X, y)

    def _raise(self):
        raise ArithmeticError("no convergence")

    def _exit(self):
        os._exit(7)

    def _segfault(self):
        ctypes.string_at(0)

    def _hang(self):
        ctypes.PyDLL(None).sleep(3600)  # holds the interpreter lock, as a stuck compiled library may

    def _eat(self):
        kept = []
        for _ in range(30):
            kept.append(np.ones(12_500_000))
            time.sleep(0.05)

    def _leak(self):
        raise PermissionError(f"denied for {os.environ['AWS_SECRET_ACCESS_KEY']}")


class ClockWatcher(ClassifierMixin, BaseEstimator):
    """Raises unless every row that it predicts is later, by the column `clock`, than all that it was fitted on."""

    def fit(self, X, y):
        self.classes_, self.latest_ = np.unique(y), X["clock"].max()
        return self

    def predict(self, X):
        if X["clock"].min() <= self.latest_:
            raise AssertionError("tested on the past")
        return np.full(len(X), self.classes_[0])

    def predict_proba(self, X):
        return (self.predict(X)[:, None] == self.classes_).astype(float)


recall = make_scorer(recall_score, pos_label="yes")


def plain_metric(y_true, y_pred):
    return np.mean(y_true == y_pred)
