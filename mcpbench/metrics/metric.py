"""What a metric is, and the forms in which one can be defined.

Each form derives the value on rows in memory and the streamed sums from one formula, so the two cannot disagree.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from mcpbench.metrics.arrays import ClassCounts, ClassInfo, MetricInput, PredictionArrays, RankCounts
from mcpbench.metrics.sums import COARSE_BINS, ClassSums, RowSums, Sums
from mcpbench.task import Task

Bounds = tuple[float, float]
Needs = Literal["predictions", "ranking", "probabilities", "model"]
UsesPositive = Literal["never", "beyond two classes", "always"]
_LEAST_OF_MEAN = 0.01


class ClassMix(NamedTuple):
    """What a table's class counts say about how much a score will vary."""

    disagreement: float  # a guess at the share of rows that just one of two models gets right
    rarest: float  # the rarest class's share of the rows
    imbalance: float  # the mean over classes of 1 / share, divided by their number


@dataclass(frozen=True)
class Metric:
    """A metric's facts, range and baseline. A user's scorer has only these; a `BuiltInMetric` has a formula too."""

    name: str
    label: str  # as the report writes it
    task: Task | None  # None for a user's scorer
    higher_is_better: bool
    _: KW_ONLY
    needs: Needs = "predictions"
    needs_costs: bool = False
    bounds: Bounds | Callable[[ClassInfo], Bounds] = (-math.inf, math.inf)  # no interval reaches beyond them
    fraction: bool = False  # it runs from 0 to 1, whatever `bounds` says
    percent: bool = False  # it is shown in percent, and its gaps in points
    share_of_rows: bool = False  # its row loss is 0 or 1, so its sampling error is binomial
    by_class: bool = False  # it compares classes, so it is undefined on rows of a single class
    uses_positive: UsesPositive = "never"  # when its value depends on which class is the positive one
    # The best prediction without features. For classes, `prior` is the majority class, with the classes' shares as
    # probabilities. For numbers it is this quantile of the target, or the mean if there is none.
    baseline: Literal["prior", "positive", "cheapest"] = "prior"
    baseline_quantile: float | None = None
    tweedie_power: float | None = None  # if it is a Tweedie deviance: 1 for Poisson and 2 for gamma
    quantile: float | None = None  # if it is a pinball loss
    top_share: float | None = None  # if it scores only that share of the rows, those with the highest scores
    tunes_threshold: bool = False  # when it decides, each model gets the threshold that is best by it
    on_request: bool = False  # it is measured only when it decides
    # A rule of thumb for the variance of the gap between two models on one test row. None if its units are unknown.
    row_variance: Callable[[ClassMix], float] | None = None

    def depends_on_positive(self, n_classes: int) -> bool:
        """Return whether the value depends on which of that many classes is the positive one."""
        return self.uses_positive == "always" or (self.uses_positive == "beyond two classes" and n_classes > 2)

    @property
    def exposure_power(self) -> float:
        """The power of a row's exposure that weights it in a fit to rates, so that the fit minimises this metric.

        Multiplying a row's target and prediction by some factor multiplies its loss by that power of the factor.
        """
        if self.tweedie_power is not None:
            return 2 - self.tweedie_power
        return 1.0 if self.baseline_quantile is not None or self.needs == "model" else 2.0

    @property
    def needs_positive_predictions(self) -> bool:
        return bool(self.tweedie_power)

    def can_score(self, predictions: PredictionArrays) -> bool:
        """Return whether the predictions hold the scores or probabilities that the metric needs."""
        if self.needs == "probabilities":
            return predictions.are_probabilities
        return self.needs != "ranking" or predictions.ranking is not None

    def score_range(self, classes: ClassInfo) -> Bounds:
        """Return the lowest and the highest value that a score can have."""
        if self.fraction:
            return 0.0, 1.0
        return self.bounds(classes) if callable(self.bounds) else self.bounds

    def clipping_range(self, actual: np.ndarray) -> Bounds:
        """Return the range of sane predictions. To a deviance, one near 0 is wild even if a target is 0."""
        least = actual.min()
        if least == 0 and self.needs_positive_predictions:
            least = _LEAST_OF_MEAN * actual.mean()
        return least, actual.max()

    def loss_matrix(self, classes: ClassInfo) -> np.ndarray:
        """Return the loss of one row, by its actual class (rows) and predicted class (columns)."""
        return 1 - np.eye(classes.n_classes)

    def baseline_class(self, classes: ClassInfo, class_weights: np.ndarray) -> int | None:
        """Return the code of the class that the baseline always predicts, or None if that is the majority class."""
        if self.baseline == "cheapest":
            return int(np.argmin(class_weights @ self.loss_matrix(classes)))
        return classes.positive if self.baseline == "positive" else None

    @property
    def remedy(self) -> str:
        """What to try, besides checking the columns, when no algorithm beats the baseline by this metric."""
        if self.quantile is not None:
            return "An algorithm must be fitted for that quantile, as most built-in ones are."
        if self.tweedie_power:
            return "Rare events need simple models: regularise them more."
        if self.baseline_quantile == 0.5:
            return "If most targets are alike, use an estimator that minimises absolute error."
        if self.task is Task.REGRESSION:
            return "If the target has extreme values, try mae or its logarithm; or regularise the models more."
        if self.needs_costs:
            return "With these costs, one decision for every row may be hard to beat; check them."
        if self.needs == "probabilities":
            return "If the models are overconfident, calibrate them, or try roc_auc."
        return "If one class is rare, try roc_auc." if self.needs == "predictions" else ""


class BuiltInMetric(Metric, ABC):
    """A metric that is computed from predictions, in memory or streamed."""

    @abstractmethod
    def value(self, given: MetricInput) -> float:
        """Return the metric of these rows, or NaN if it is undefined on them."""

    @abstractmethod
    def sums(self, sample: PredictionArrays, classes: ClassInfo, bins: int) -> Sums:
        """Return the streamed form. `sample` holds some of the model's rows, and `bins` bounds those of its scores."""

    def row_losses(self, predictions: PredictionArrays, classes: ClassInfo) -> np.ndarray | None:
        """Return a number for each row whose weighted mean varies as the metric does, or None to use the jackknife."""
        return None

    def of_tables(self, tables: np.ndarray, classes: ClassInfo) -> np.ndarray:
        """Return a metric of predicted classes for confusion tables, which are shaped (actual, predicted, ...)."""
        return np.tensordot(self.loss_matrix(classes), tables) / tables.sum(axis=(0, 1))


@dataclass(frozen=True, kw_only=True)
class MeanLoss(BuiltInMetric):
    """The weighted mean of a loss for each row."""

    # Takes the actual and the predicted values. If the metric needs probabilities, it gets those instead of the latter.
    loss: Callable[[np.ndarray, np.ndarray], np.ndarray]
    transform: Callable[[float], float] | None = None  # of the mean, such as a square root

    def value(self, given: MetricInput) -> float:
        return self._transformed(np.average(self._losses(given.predictions), weights=given.predictions.weights))

    def sums(self, sample: PredictionArrays, classes: ClassInfo, bins: int) -> Sums:
        return RowSums(1, lambda batch: [self._losses(batch)], lambda sums, weight: self._transformed(sums[0] / weight))

    def row_losses(self, predictions: PredictionArrays, classes: ClassInfo) -> np.ndarray | None:
        return None if self.transform else self._losses(predictions)

    def loss_matrix(self, classes: ClassInfo) -> np.ndarray:
        actual, predicted = np.indices((classes.n_classes, classes.n_classes)).reshape(2, -1)
        return self._losses(PredictionArrays(actual, predicted)).reshape(classes.n_classes, -1)

    def _losses(self, predictions: PredictionArrays) -> np.ndarray:
        output = np.asarray(predictions.ranking) if self.needs == "probabilities" else predictions.predicted
        return np.asarray(self.loss(predictions.actual, output), float)

    def _transformed(self, mean: float) -> float:
        return self.transform(mean) if self.transform else mean


@dataclass(frozen=True, kw_only=True)
class ConfusionMetric(BuiltInMetric):
    """A function of the confusion table's diagonal and totals. One that weighs each of its cells is a `MeanLoss`."""

    formula: Callable[[ClassCounts], Any]  # with `tunes_threshold`, the counts may have more axes after the class
    by_class: bool = True

    def value(self, given: MetricInput) -> float:
        return float(self.of_tables(given.confusion, given.classes))

    def of_tables(self, tables: np.ndarray, classes: ClassInfo) -> np.ndarray:
        correct = np.einsum("ii...->i...", tables)
        return self.formula(ClassCounts(correct, tables.sum(axis=1), tables.sum(axis=0), classes.positive))

    def sums(self, sample: PredictionArrays, classes: ClassInfo, bins: int) -> Sums:
        return ClassSums(self.formula, classes)


@dataclass(frozen=True, kw_only=True)
class RankingMetric(BuiltInMetric):
    """A function of how the scores rank the positive class. With no positive class, its one-vs-rest macro average."""

    formula: Callable[[RankCounts], float]
    influences: Callable[[PredictionArrays, int | None], np.ndarray] | None = None  # gets the positive class too
    needs: Needs = "ranking"
    by_class: bool = True
    uses_positive: UsesPositive = "always"

    def value(self, given: MetricInput) -> float:
        values = [self.formula(counts) for counts in given.rank_counts]
        return float(np.mean(values)) if values else np.nan

    def sums(self, sample: PredictionArrays, classes: ClassInfo, bins: int) -> Sums:
        from mcpbench.metrics.binned import BinnedSums, bin_edges  # loads numba

        bins = bins if len(classes.ranked) <= 10 else COARSE_BINS
        scores = np.asarray(sample.ranking)
        edges = {code: bin_edges(scores[:, code], sample.actual == code, bins) for code in classes.ranked}
        return BinnedSums(self.formula, edges)

    def row_losses(self, predictions: PredictionArrays, classes: ClassInfo) -> np.ndarray | None:
        return self.influences(predictions, classes.positive) if self.influences else None


class MeanCost(BuiltInMetric):
    """The mean of the config's cost for each pair of actual and predicted class."""

    def value(self, given: MetricInput) -> float:
        return float(self.of_tables(given.confusion, given.classes))

    def sums(self, sample: PredictionArrays, classes: ClassInfo, bins: int) -> Sums:
        return RowSums(1, lambda batch: [self.row_losses(batch, classes)], lambda sums, weight: sums[0] / weight)

    def row_losses(self, predictions: PredictionArrays, classes: ClassInfo) -> np.ndarray:
        return classes.costs[predictions.actual, predictions.predicted]

    def loss_matrix(self, classes: ClassInfo) -> np.ndarray:
        return classes.costs


class RSquared(BuiltInMetric):
    """One minus the mean squared error over the target's variance."""

    def value(self, given: MetricInput) -> float:
        actual = given.predictions.actual
        weights = given.predictions.weights
        variance = np.average((actual - np.average(actual, weights=weights)) ** 2, weights=weights)
        squared_error = np.average((given.predictions.predicted - actual) ** 2, weights=weights)
        return 1 - squared_error / variance if np.ptp(actual) > 0 else np.nan

    def sums(self, sample: PredictionArrays, classes: ClassInfo, bins: int) -> Sums:
        centre = float(sample.actual.mean())  # squares about a typical target lose no precision

        def terms(batch: PredictionArrays) -> list[np.ndarray]:
            centred = batch.actual - centre
            return [(batch.predicted - batch.actual) ** 2, centred, centred**2]

        def formula(sums: np.ndarray, weight: float) -> float:
            spread = sums[2] - sums[1] ** 2 / weight
            return 1 - sums[0] / spread if spread > 1e-12 * sums[2] else np.nan

        return RowSums(3, terms, formula)
