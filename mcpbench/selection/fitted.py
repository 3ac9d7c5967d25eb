"""The tests that fit the estimator itself: association on two halves, and reliance."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.errors import InputError
from mcpbench.redaction import one_line
from mcpbench.selection import models
from mcpbench.selection.base import Arrays, Batches, Findings, Study, blocks, in_parts, joined
from mcpbench.selection.rows import class_codes, independent_rows, two_samples
from mcpbench.selection.stepdown import p_value_fields, step_down
from mcpbench.selection.sums import BLOCK, SumTerms, as_integers
from mcpbench.task import Task

HELD_OUT_ROWS = 20_000  # the reliance test predicts this many rows once for each feature
PREDICTION_CELLS = 2**18  # rows times classes kept for one feature in one half


@dataclass(frozen=True)
class LabelledRows:
    """The rows on which an estimator is fitted or scored."""

    X: pd.DataFrame
    y: np.ndarray
    target: np.ndarray  # class codes, or the values themselves for regression
    classes: dict[Any, int] | None  # from label to code
    groups: np.ndarray | None  # no two rows share one
    positions: np.ndarray  # of its rows among those that were given

    def losses(self, predictions: np.ndarray) -> np.ndarray:
        """Return each row's squared error or Brier score, the latter halved for two classes as in scikit-learn."""
        if self.classes is None:
            return (predictions[:, 0] - self.target) ** 2
        brier = (predictions**2).sum(axis=1) - 2 * predictions[np.arange(len(self.y)), self.target] + 1
        return brier / 2 if len(self.classes) == 2 else brier

    def prior(self, n_rows: int) -> np.ndarray:
        """Return, `n_rows` times, what a model with no features would predict after training on these rows."""
        if self.classes is None:
            return np.full((n_rows, 1), self.target.mean())
        return np.tile(np.bincount(self.target, minlength=len(self.classes)) / len(self.y), (n_rows, 1))

    @property
    def varies(self) -> bool:
        return bool(np.ptp(self.target) > 0)


@dataclass(frozen=True)
class HeldOutSums:
    """The result of the fits: the terms of the sums that are permuted, and each feature's score."""

    arrays: Arrays
    terms: list[SumTerms]  # one for each held-out sample


@dataclass(frozen=True)
class EstimatorStudy(Study):
    """A feature test that fits the estimator."""

    estimator: Any
    as_array: bool = False  # hand the estimator arrays, because that is what the user gave

    fits_estimator = True

    @property
    def _loss_name(self) -> str:
        return "squared error" if self.settings.task == Task.REGRESSION else "Brier score"

    @property
    def _fit_seed(self) -> int:
        return seeds.random_state(self.settings.seed, "feature test fit")

    def _samples(
        self, X: pd.DataFrame, y: np.ndarray, groups: np.ndarray | None, second_rows: int | None
    ) -> tuple[LabelledRows, LabelledRows]:
        rows = independent_rows(len(y), groups, self.settings.seed)
        if len(rows) < 2:
            raise InputError("The feature test needs two or more independent rows, and has 1 sample or group.")
        y = y[rows]
        classes = None
        if self.settings.task == Task.REGRESSION:
            target, strata = y.astype(np.float64), np.zeros(len(y), np.int16)
        else:
            target = strata = class_codes(y).astype(np.int16)
            classes = {y[row]: code for code, row in enumerate(np.unique(target, return_index=True)[1])}

        def take(half: np.ndarray) -> LabelledRows:
            half_groups = None if groups is None else groups[rows[half]]
            half_X = X.take(rows[half]).reset_index(drop=True)
            return LabelledRows(half_X, y[half], target[half], classes, half_groups, rows[half])

        first, second = two_samples(strata, self.settings.fit_rows, second_rows, self.settings.seed)
        return take(first), take(second)

    def _fit(self, X: pd.DataFrame, train: LabelledRows) -> models.FittedClone:
        """Fit on the sample's rows in the order in which they were given, since that may be their order in time."""
        order = np.argsort(train.positions)
        rows = models.own_copy(X.take(order).reset_index(drop=True), self.as_array)
        groups = None if train.groups is None else train.groups[order]
        fitted = models.fit_clone(self.estimator, rows, train.y[order], groups, self._fit_seed)
        return models.FittedClone(fitted, train.classes, self.as_array)

    def _findings(self, loaded: HeldOutSums, observed: Arrays, batches: Batches, **words: Any) -> dict[str, Findings]:
        """Test the observed sums against the permuted ones. `words` are the text fields of Findings."""
        exceedances = step_down(observed, batches, self.settings.permutations)
        findings = Findings(
            features=loaded.arrays["features"].tolist(),
            score=loaded.arrays["score"],
            effect_size=loaded.arrays["effect"],
            rows=sum(terms.n_rows for terms in loaded.terms),
            **p_value_fields(list(exceedances.values()), self.settings),
            **words,
        )
        return dict.fromkeys(self.names, findings)

    @contextmanager
    def _naming_failure(self, subject: str) -> Iterator[None]:
        try:
            yield
        except (MemoryError, OSError):
            raise
        except Exception as error:
            name = type(self.estimator).__name__
            raise InputError(f"{name} failed on {subject}: {one_line(error)}") from error


@dataclass(frozen=True)
class HalvesStudy(EstimatorStudy):
    """Fit on one feature in one half of the rows, and permute the other half's targets against the predictions.

    With the predictions fixed, squared error and the Brier score change only through the sum of prediction times
    target, so that sum is what is permuted.
    """

    def parts(self, features: Sequence[str]) -> list[tuple[str, ...]]:
        return in_parts(features, 8) if models.takes_any_columns(self.estimator) else [tuple(features)]

    def prepare(self, X_part: pd.DataFrame, y: np.ndarray, groups: np.ndarray | None) -> Arrays:
        halves = self._samples(X_part, y, groups, self.settings.fit_rows)
        may_need_all = not models.takes_any_columns(self.estimator)
        out = {"features": np.array([str(name) for name in X_part.columns])}
        loss, prior_loss = np.zeros(X_part.shape[1]), 0.0
        for half, (train, test) in enumerate([halves, halves[::-1]]):
            typical = cache(partial(models.typical_row, train.X)) if may_need_all else None
            values = []
            for feature, name in enumerate(X_part.columns):
                with self._naming_failure(f"the feature {name!r} alone"), models.global_seed(self._fit_seed):
                    predictions = self._predict_from(feature, train, test, typical)
                loss[feature] += test.losses(predictions).sum()
                values.append(_contrasts(predictions))
            prior_loss += test.losses(train.prior(len(test.y))).sum()
            out[f"values{half}"] = np.stack(values, axis=2)
            out[f"rows{half}"], out[f"slots{half}"], out[f"weights{half}"] = _terms(test)
        n_rows = len(halves[0].y) + len(halves[1].y)
        share = 1 - loss / prior_loss if prior_loss > 0 else np.zeros(len(loss))
        return out | {"score": (prior_loss - loss) / n_rows, "effect": share}

    def _predict_from(
        self, feature: int, train: LabelledRows, test: LabelledRows, typical: Callable[[], pd.DataFrame] | None
    ) -> np.ndarray:
        alone = train.X.take([feature], axis=1)
        if not train.varies or _is_constant(alone):
            return train.prior(len(test.y))
        try:
            return self._fit(alone, train).predict(test.X.take([feature], axis=1))
        except Exception:
            if typical is None:
                raise
        # An estimator that names its columns fails on one alone. It then gets them all, with the others held constant.
        model = self._fit(models.held_constant(train.X, feature, typical()), train)
        return model.predict(models.held_constant(test.X, feature, typical()))

    def batches(self, n_rows: int, n_features: int) -> list[tuple[int, int]]:
        rows = min(n_rows, 2 * (self.settings.fit_rows or n_rows))
        return self._ranges(2e-10 * rows * (n_features + 25), n_features, BLOCK)

    def load(self, prepared: Sequence[Arrays]) -> HeldOutSums:
        arrays = {name + half: prepared[0][name + half] for name in ("rows", "slots", "weights") for half in "01"}
        arrays |= {name: joined(prepared, name) for name in ("features", "score", "effect")}
        return HeldOutSums(arrays, [SumTerms([part["values" + half] for part in prepared]) for half in "01"])

    def permute(self, loaded: HeldOutSums, start: int, stop: int) -> Arrays:
        out = {}
        for half, terms in zip("01", loaded.terms, strict=True):
            slots = loaded.arrays["slots" + half]
            weights = loaded.arrays["weights" + half]
            sums = []
            for index, skip, draws in blocks(start, stop, BLOCK):
                key = seeds.key(self.settings.seed, "feature test half", half, index)
                sums.append(terms.shuffled(slots, weights, draws, key)[:, skip:])
            out["half" + half] = np.hstack(sums)
        return out

    def conclude(self, loaded: HeldOutSums, batches: Batches) -> dict[str, Findings]:
        observed = {
            "half" + half: terms.observed(*(loaded.arrays[name + half] for name in ("rows", "slots", "weights")))
            for half, terms in zip("01", loaded.terms, strict=True)
        }
        return self._findings(
            loaded,
            observed,
            batches,
            score_name=f"fall in held-out {self._loss_name} from this feature alone",
            effect_name=f"share of the {self._loss_name} removed",
            hypothesis="The feature, taken alone, is unrelated to the target.",
        )


@dataclass(frozen=True)
class RelianceStudy(EstimatorStudy):
    """Fit once, shuffle each feature in held-out rows, and flip the signs of the rows' changes in loss."""

    def parts(self, features: Sequence[str]) -> list[tuple[str, ...]]:
        return [tuple(features)]

    def prepare(self, X_part: pd.DataFrame, y: np.ndarray, groups: np.ndarray | None) -> Arrays:
        train, test = self._samples(X_part, y, groups, HELD_OUT_ROWS)
        n_features = X_part.shape[1]
        changes, rise = np.zeros((len(test.y), 1, n_features), np.int32), np.zeros(n_features)
        prior_loss = test.losses(train.prior(len(test.y))).mean()
        if train.varies:
            order = self._column_order(train.X)
            shuffle = seeds.generator(self.settings.seed, "feature test shuffle").permutation(len(test.y))
            with self._naming_failure("the reliance test"), models.global_seed(self._fit_seed):
                model = self._fit(train.X.iloc[:, order], train)
                X = test.X.iloc[:, order]
                loss = test.losses(model.predict(X))
                for place, feature in enumerate(order):
                    shuffled = X.copy(deep=False)
                    shuffled.isetitem(place, X.iloc[:, place].array.take(shuffle))
                    change = test.losses(model.predict(shuffled)) - loss
                    # Rounding alone, as from a change of memory layout, must not be standardised into a signal.
                    change[np.abs(change) <= 1e-12 * prior_loss] = 0
                    changes[:, 0, feature], rise[feature] = as_integers(change), change.mean()
        features = np.array([str(name) for name in X_part.columns])
        return {"features": features, "changes": changes, "score": rise, "effect": rise / (prior_loss or 1)}

    def _column_order(self, X: pd.DataFrame) -> list[int]:
        """Order columns by their content where that is safe, since a forest's fit depends on their order."""
        if not models.takes_any_columns(self.estimator):
            return list(range(X.shape[1]))
        keys = [(pd.util.hash_pandas_object(column).to_numpy().sum(), str(name)) for name, column in X.items()]
        return sorted(range(len(keys)), key=keys.__getitem__)

    def batches(self, n_rows: int, n_features: int) -> list[tuple[int, int]]:
        return self._ranges(2e-10 * min(n_rows / 2, HELD_OUT_ROWS) * (n_features + 2), n_features, BLOCK)

    def load(self, prepared: Sequence[Arrays]) -> HeldOutSums:
        arrays = {name: joined(prepared, name) for name in ("features", "score", "effect")}
        return HeldOutSums(arrays, [SumTerms([part["changes"] for part in prepared])])

    def permute(self, loaded: HeldOutSums, start: int, stop: int) -> Arrays:
        sums = [
            loaded.terms[0].flipped(draws, seeds.key(self.settings.seed, "feature test signs", index=index))[:, skip:]
            for index, skip, draws in blocks(start, stop, BLOCK)
        ]
        return {"change": np.hstack(sums)}

    def conclude(self, loaded: HeldOutSums, batches: Batches) -> dict[str, Findings]:
        (terms,) = loaded.terms
        rows = np.arange(terms.n_rows)
        total = terms.observed(rows, np.zeros_like(rows), np.ones(len(rows), np.int32))
        return self._findings(
            loaded,
            {"change": total},
            batches,
            score_name=f"rise in held-out {self._loss_name} when the feature is shuffled",
            effect_name=f"rise as a share of the {self._loss_name} with no features",
            hypothesis="Shuffling the feature does not make this fitted model worse on held-out rows.",
        )


def _is_constant(column: pd.DataFrame) -> bool:
    values = column.to_numpy().ravel()
    missing = pd.isna(values)
    return bool(missing.all() or (not missing.any() and (values == values[:1]).all()))


def _kept_classes(n_rows: int, n_classes: int) -> int:
    """Return the number of classes to keep apart. More are merged into that many in turn, to bound memory."""
    return min(n_classes, int(np.clip(PREDICTION_CELLS // n_rows, 8, 32)))


def _contrasts(predictions: np.ndarray) -> np.ndarray:
    """Return what a row adds to the sum under each class but the largest, whose rows then need not be drawn."""
    size = np.abs(predictions).max()
    if predictions.shape[1] > 1:
        kept = _kept_classes(*predictions.shape)
        merged = np.stack([predictions[:, slot::kept].sum(axis=1) for slot in range(kept)], axis=1)
        predictions = merged[:, 1:] - merged[:, :1]
    moves = np.ptp(predictions, axis=0).max() > 1e-13 * size  # by more than rounding
    return as_integers((predictions - predictions.mean(axis=0)) * moves)


def _terms(test: LabelledRows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the terms of the observed sum: each one's row, its column of the contrasts and its weight."""
    if not test.varies:
        return np.zeros(0, np.int64), np.zeros(0, np.uint16), np.zeros(0, np.int32)
    if test.classes is None:
        weights = as_integers(test.target - test.target.mean())
        return np.arange(len(weights)), np.zeros(len(weights), np.uint16), weights
    slots = test.target % _kept_classes(len(test.y), len(test.classes))
    rows = np.flatnonzero(slots)
    return rows, (slots[rows] - 1).astype(np.uint16), np.ones(len(rows), np.int32)
