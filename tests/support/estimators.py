"""Estimators that keep a log or misbehave. Workers import them from here."""

import ctypes
import hashlib
import json
import os
import time
import warnings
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


class Costly(Centroid):
    """Spends its `delay` on the processor, where Centroid only waits."""

    def fit(self, X, y):
        start = time.process_time()
        while time.process_time() - start < self.delay:
            pass
        self.classes_ = np.unique(y)
        self.centres_ = Centroid(self.columns).fit(X, y).centres_
        return self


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


class Indiscreet(Centroid):
    """Warns with `warning`, and if at most `most_columns` columns vary, raises with all that it knows."""

    def __init__(self, settings=None, warning="", most_columns=10**6):
        super().__init__()
        self.settings = settings
        self.warning = warning
        self.most_columns = most_columns
        if warning:
            warnings.warn(warning, stacklevel=1)

    def fit(self, X, y):
        if np.count_nonzero(np.ptp(np.asarray(X), axis=0)) <= self.most_columns:
            raise PermissionError(f"{self.settings} were refused by {os.environ.get('WAREHOUSE')}")
        return super().fit(X, y)


class Hungry(Centroid):
    """Each fit keeps `keeps` MB for good and needs `needs` MB for a moment."""

    kept = []  # noqa: RUF012

    def __init__(self, keeps=0, needs=0):
        super().__init__()
        self.keeps = keeps
        self.needs = needs

    def fit(self, X, y):
        self.kept.append(np.ones(self.keeps * 125_000))
        needed = np.ones(self.needs * 125_000)
        time.sleep(0.15 if len(needed) else 0)
        return super().fit(X, y)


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


class LateBloomer(Centroid):
    """Has its classes the wrong way round until it has 1,000 rows."""

    def fit(self, X, y):
        super().fit(X, y)
        self.centres_ = self.centres_ if len(y) >= 1000 else self.centres_[::-1]
        return self


class Blind(Centroid):
    """Has its classes the wrong way round where the third column is over `above`."""

    def __init__(self, above=1.645, log=None):
        super().__init__(2, log)
        self.above = above

    def predict_proba(self, X):
        right = super().predict_proba(X)
        return np.where(np.asarray(X, dtype=float)[:, [2]] > self.above, right[:, ::-1], right)


def sparse_accuracy(model, X, y):
    """A scorer that looks inside the model."""
    return np.mean(model.predict(X) == y) - 1e-3 * len(model.get_params())


class Calendar(Centroid):
    """Logs the days that it is fitted on and asked about, by the column `day`. It goes blind from day `until`."""

    def __init__(self, days=None, until=999):
        super().__init__(2)
        self.days = days
        self.until = until

    def fit(self, X, y):
        self.seen_ = [int(X["day"].min()), int(X["day"].max()), len(X)]
        return super().fit(X, y)

    def predict_proba(self, X):
        with open(self.days, "a") as file:
            file.write(json.dumps([*self.seen_, int(X["day"].min()), int(X["day"].max()), len(X)]) + "\n")
        right = super().predict_proba(X)
        return np.where(X[["day"]] >= self.until, right[:, ::-1], right)


class GrowsWithRows(Centroid):
    """Each fit needs `kilobytes` for each of its rows, for a moment."""

    def __init__(self, kilobytes=0, log=None):
        super().__init__(log=log)
        self.kilobytes = kilobytes

    def fit(self, X, y):
        needed = np.ones(len(y) * self.kilobytes * 125)
        time.sleep(0.15 * (needed.nbytes > 10**8))
        return super().fit(X, y)


class LearningCurve(ClassifierMixin, BaseEstimator):
    """Reads the class from the column `answer`, and is wrong on a share of `floor + scale / sqrt(rows)` of the rows.

    With `log`, each fit appends its rows' `id`s to that file, and so does each prediction.
    """

    def __init__(self, floor=0.0, scale=0.0, log=None):
        self.floor = floor
        self.scale = scale
        self.log = log

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.rows_ = len(y)
        self._record("fit", X)
        return self

    def predict(self, X):
        self._record("predict", X)
        is_wrong = X["luck"].to_numpy() < self.floor + self.scale / self.rows_**0.5
        return self.classes_[X["answer"].to_numpy().astype(int) ^ is_wrong]

    def _record(self, call, X):
        if self.log:
            entry = {"call": call, "floor": self.floor, "rows": self.rows_, "ids": X["id"].astype(int).tolist()}
            with open(self.log, "a") as file:
                file.write(json.dumps(entry) + "\n")
