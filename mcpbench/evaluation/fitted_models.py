"""Comparing the final's fitted models on the user's own test rows, by the rule that `compare` uses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from mcpbench.algorithms.roster import BASELINE
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.predictions import FoldPredictions
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Runner
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.subsets import SubsetScorer, SubsetScores
from mcpbench.stats.intervals.fixed_models import ModelScores, clipped_name, has_outlier
from mcpbench.stats.intervals.fold_scores import NONE_UNSEEN, UnseenMistakes, row_errors
from mcpbench.stats.intervals.folds import Part
from mcpbench.stats.intervals.sample_size import SampleSize
from mcpbench.stats.race import Race


@dataclass(frozen=True)
class _ModelGaps:
    """All that the driver needs to know of the models' predictions."""

    size: SampleSize
    parts: dict[str, dict[str, Part]]  # of each pair, in one order only
    clipped: dict[str, str]  # as in ModelScores
    unseen: UnseenMistakes

    def between(self, a: str, b: str) -> list[Part]:
        if b in self.parts[a]:
            return [self.parts[a][b]]
        part = self.parts[b][a]
        return [replace(part, scores=part.scores and part.scores[::-1])]


def compare_fitted_models(experiment: Experiment, runner: Runner, evaluation: Evaluation) -> Race | Failure:
    """Return the comparison of an evaluation that has one split, on which at least one algorithm has a score."""
    metric = experiment.metric
    values = {name: evaluation.values(name, metric.name) for name in evaluation.results}
    measure = partial(_measure_gaps, experiment.scoring, metric, {name: own[0] for name, own in values.items()})
    measured = evaluation.predictions.map(runner, measure, _ModelGaps, "model gaps", metric.name)
    if isinstance(measured, Failure):
        return measured
    (gaps,) = measured
    rules = experiment.rules
    scores = ModelScores(values, [row_errors({}, gaps.size)], 1, rules.sign, parts=gaps.between, clipped=gaps.clipped)
    return Race(scores, rules, BASELINE, gaps.unseen)


def _measure_gaps(scoring: Scoring, metric: Metric, values: Mapping[str, float], fold: FoldPredictions) -> _ModelGaps:
    """Score the models one at a time, so that only one's predictions are in memory, and then measure each pair."""
    groups = fold.groups()
    labels = fold.blocks.class_labels
    by_model: dict[str, SubsetScores] = {}

    def score(name: str, own: PredictionArrays) -> None:
        measured = {name: (values[name], fold.read_scorer_deviations(name))} if scoring.scorer else {}
        scorer = SubsetScorer(scoring, metric.name, {name: own}, groups, False, pd.DataFrame(), labels, True, measured)
        by_model[name] = scorer.score(np.arange(len(own.actual)))

    clipped = {}
    for name in fold.units:
        score(name, predictions := fold.read(name))
        if (
            name != BASELINE
            and not (scoring.classes or scoring.scorer)
            and has_outlier(by_model[name].deviations[name])
        ):
            clipped[name] = clipped_name(name)
            actual = predictions.actual
            least, most = metric.clipping_range(actual)
            within_range = np.clip(predictions.predicted, np.minimum(least, actual), most)
            score(clipped[name], replace(predictions, predicted=within_range))
    scores = SubsetScores.joined(list(by_model.values()))
    parts: dict[str, dict[str, Part]] = {name: {} for name in by_model}
    for a, b in combinations(by_model, 2):
        parts[a][b] = scores.part(a, b)
    # The sign test's interval already allows for mistakes that are too rare to show.
    unseen = NONE_UNSEEN if scores.counts_errors else _unseen_mistakes(scoring, metric, predictions)
    return _ModelGaps(scores.size, parts, clipped, unseen)


def _unseen_mistakes(scoring: Scoring, metric: Metric, predictions: PredictionArrays) -> UnseenMistakes:
    codes, counts = np.unique(predictions.actual, return_counts=True) if scoring.classes else ((), ())
    class_counts = {scoring.classes[code]: int(count) for code, count in zip(codes, counts, strict=True)}
    weights = np.ones(len(predictions.actual)) if predictions.weights is None else predictions.weights
    return scoring.unseen_mistakes(metric, class_counts, weights.sum() ** 2 / (weights @ weights))
