"""Choosing a blend's members and weights, from their trials' predictions for held-out rows."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.algorithms.for_metric.outputs import ClassRule, ThresholdSearch
from mcpbench.algorithms.roster import Algorithm
from mcpbench.evaluation.blend_unit import KnownPredictions
from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Output, Unit, read_arrays
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.search_loss import SearchLoss
from mcpbench.task import Task
from mcpbench.tuning.search import is_clear_gain
from mcpbench.tuning.trial import Trial

MOST_MEMBERS = 4
_STEPS = 20  # so each weight is a multiple of 5%


def can_blend(algorithms: Sequence[Algorithm]) -> list[Algorithm]:
    """Return those that predict numbers or probabilities, and leave it to the run to turn the latter into classes."""
    eligible = [own for own in algorithms if own.task == Task.REGRESSION or own.gives_probabilities]
    return [own for own in eligible if isinstance(own.output, ClassRule | ThresholdSearch)] or eligible


def greedy_weights(names: Sequence[str], loss: Callable[[Mapping[str, int]], float]) -> dict[str, float]:
    """Return weights by ensemble selection: start from the best two, and keep adding the one that helps most.

    `loss` is that of the average in which each algorithm counts so many times. A tie goes to the one with the least
    weight, so that equal members get equal weights.
    """
    ranked = sorted(names, key=lambda name: loss({name: 1}))
    counts = Counter(ranked[:2])
    while counts.total() < _STEPS:
        allowed = ranked if len(counts) < MOST_MEMBERS else [name for name in ranked if name in counts]
        counts[min(allowed, key=lambda name: (float(f"{loss(counts + Counter([name])):.10e}"), counts[name]))] += 1
    return {name: count / _STEPS for name, count in counts.most_common()}


@dataclass(frozen=True)
class WeightSearch:
    """A call that chooses the weights. It uses the inner splits that every algorithm's trials have predicted."""

    trials: Mapping[str, Sequence[Trial]]
    loss: SearchLoss
    preferred: Mapping[str, float] | None = None  # weights to keep, unless others are clearly better

    @property
    def unit(self) -> Unit[dict[str, float]]:
        names = {name: [trial.unit.name for trial in trials] for name, trials in self.trials.items()}
        digest = seeds.digest(names, self.loss.metric.name, self.preferred)
        return Unit(self._first.folder, digest, dict[str, float], self)

    @property
    def _first(self) -> Trial:
        return next(iter(self.trials.values()))[0]

    def __call__(self) -> Output[dict[str, float]]:
        stored = self._first.rows.stored
        features = stored.schema.features
        inputs = dict.fromkeys(name for trials in self.trials.values() for name in trials[0].algorithm.inputs(features))
        rows, masks = self._first.rows.load(list(inputs) if self.loss.scoring.scorer else [])
        by_split = {
            name: {key: a for trial in trials for key, a in read_arrays(trial.folder, trial.unit.name).items()}
            for name, trials in self.trials.items()
        }
        splits = sorted(set.intersection(*map(set, by_split.values())))
        scored = rows.take(np.concatenate([np.flatnonzero(masks[1, int(split)]) for split in splits]))
        predictions = {name: np.concatenate([own[s] for s in splits], dtype=float) for name, own in by_split.items()}
        labels = stored.class_labels
        actual = pd.Index(labels).get_indexer(scored.y) if len(labels) else scored.y

        def loss(counts: Mapping[str, float]) -> float:
            average = np.average([predictions[name] for name in counts], 0, list(counts.values()))
            if self.loss.scoring.scorer:
                model = KnownPredictions(scored.X, average, labels)
                value = self.loss.by_scorer(model, scored.X, scored.y, scored.weight)
            elif len(labels):
                arrays = PredictionArrays(actual, average.argmax(1), average, True, scored.weight)
                value = self.loss.of_predictions(arrays)
            else:
                value = self.loss.of_predictions(PredictionArrays(actual, average, weights=scored.weight))
            return value if np.isfinite(value) else np.inf

        with blame_algorithm():
            weights = greedy_weights(list(predictions), loss)
            if self.preferred and not is_clear_gain(loss(self.preferred), loss(weights)):
                weights = dict(self.preferred)
        return Output(weights)


def redivided(weights: Mapping[str, float], among: Collection[str], new: Mapping[str, float]) -> dict[str, float]:
    """Return the weights with the share of those `among` divided in proportion to `new`, the largest first."""
    scale = sum(weights[name] for name in among) / sum(new.values())
    changed = {name: scale * new.get(name, 0) if name in among else own for name, own in weights.items()}
    return {name: round(changed[name], 6) for name in sorted(changed, key=lambda name: -changed[name]) if changed[name]}
