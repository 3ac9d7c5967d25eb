"""The baseline for trained models: the constant, or the constant rate, that is best on the rows that are judged."""

import numpy as np
import pandas as pd

from mcpbench.algorithms.roster import BASELINE
from mcpbench.metrics import constants
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.partition.rules.keys import Keys
from mcpbench.partition.store.load import as_labels
from mcpbench.sources.scan import Batch
from mcpbench.table.counts import TableCounts
from mcpbench.trained.predictors import ConstantPredictor, plain_frame, without_unseen
from mcpbench.utils.shuffle import uniform

_SAMPLE_ROWS = 1_000_000  # for a quantile


class BaselineFinder:
    """Gathers what the baseline needs from each batch. If it is given none, it goes by the table's class counts."""

    def __init__(self, counts: TableCounts, scoring: Scoring, metric: Metric) -> None:
        self._counts = counts
        self._scoring = scoring
        self._metric = metric
        self.features = list(counts.schema.features) if scoring.scorer else []  # which a user's scorer gets
        self._class_weights = np.zeros(len(scoring.classes))
        self._rate_sums = np.zeros(2)  # of the weighted rates, and of their weights
        self._sample: list[np.ndarray] = []  # of targets, weights and exposures
        self._frames: list[pd.DataFrame] = []

    @property
    def needs_rows(self) -> bool:
        return not self._scoring.classes or bool(self._scoring.scorer or self._counts.weights)

    def add(self, batch: Batch, keys: Keys) -> None:
        ones = np.ones(len(keys.rows))
        weights = ones if keys.weight is None else keys.weight
        exposure = ones if keys.exposure is None else keys.exposure
        if self._scoring.scorer or self._metric.baseline_quantile is not None:
            most = constants.SAMPLE_ROWS if self._scoring.scorer else _SAMPLE_ROWS
            sampled = uniform(keys.position, 0) < most / self._counts.rows
            self._sample.append(np.stack([keys.target, weights, exposure])[:, sampled])
            self._frames += [plain_frame(batch, self.features, keys.rows[sampled])] if self._scoring.scorer else []
        if self._scoring.classes:
            self._class_weights += np.bincount(keys.target, weights, len(self._class_weights))
        else:
            weights = weights * exposure**self._metric.exposure_power
            self._rate_sums += (weights @ (keys.target / exposure), weights.sum())

    def baseline(self) -> ConstantPredictor:
        if not self._scoring.classes:
            return ConstantPredictor(BASELINE, [], self._best_rate(), None, self._counts.schema.exposure)
        totals = self._class_weights
        if not totals.any():
            totals = np.array([self._counts.class_counts.get(label, 0) for label in self._scoring.classes], float)
        code = self._best_class(totals)
        return ConstantPredictor(BASELINE, [], int(totals.argmax()) if code is None else code, totals / totals.sum())

    def _best_class(self, totals: np.ndarray) -> int | None:
        if not self._scoring.scorer:
            return self._metric.baseline_class(without_unseen(self._scoring), totals)
        schema = self._counts.schema
        X, codes, weights, _ = self._scorer_sample()
        labels = as_labels(schema, np.arange(len(schema.classes)))
        return constants.best_class(self._scoring, X, codes.astype(np.int64), weights, labels)

    def _best_rate(self) -> float:
        if self._scoring.scorer:
            return constants.best_number(self._scoring, *self._scorer_sample())
        if (quantile := self._metric.baseline_quantile) is None:
            return float(self._rate_sums[0] / self._rate_sums[1])
        targets, weights, exposure = np.hstack(self._sample)
        weights = weights * exposure**self._metric.exposure_power
        return float(np.quantile(targets / exposure, quantile, weights=weights, method="inverted_cdf"))

    def _scorer_sample(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | None, np.ndarray]:
        """Return the features, targets, weights and exposures. A scorer need not take weights if there are none."""
        targets, weights, exposure = np.hstack(self._sample)
        return pd.concat(self._frames, ignore_index=True), targets, weights if self._counts.weights else None, exposure
