"""Giving each trained model the rule that turns its scores into classes: a threshold, or the cheapest class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mcpbench import seeds
from mcpbench.config.model import SharedConfig
from mcpbench.errors import InputError
from mcpbench.metrics.arrays import ClassInfo, PredictionArrays
from mcpbench.metrics.catalog import METRICS
from mcpbench.metrics.decisions import ThresholdChoice, cheapest_class, choose_threshold, has_best_threshold
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import BuiltInMetric, Metric
from mcpbench.notices import Code, Notice
from mcpbench.portable.rules import Decision, Threshold
from mcpbench.portable.text import listing
from mcpbench.summary import Tuning
from mcpbench.table.counts import TableCounts
from mcpbench.trained.predictors import Predictor, ScoreColumn, without_unseen
from mcpbench.trained.stream import PredictedRows, Stream
from mcpbench.trained.survey import lay_out_periods
from mcpbench.trained.threshold_rows import ENOUGH_ROWS, ThresholdRows, ways_to_set_aside
from mcpbench.utils.shuffle import uniform

FEWEST_UNITS = 10  # rows or groups with each class, to choose a threshold on


@dataclass(frozen=True)
class Decisions:
    """The rule of each model that is not to keep its own predictions, and how those rules were found."""

    rules: Mapping[str, Decision] = field(default_factory=dict)
    chosen: bool = False
    set_aside: ThresholdRows | None = None
    rows: int = 0  # that were set aside
    regrets: Mapping[str, float] = field(default_factory=dict)  # as in ThresholdChoice
    notices: Sequence[Notice] = ()

    def describe(self, names: Sequence[str], sample: PredictedRows) -> dict[str, Tuning]:
        """Return the summary's entry for each model, or none if all keep their own predictions."""
        entries = {name: Tuning(params={}, trials=0, threshold=None) for name in names if self.rules}
        for name, rule in self.rules.items():
            if isinstance(rule, Threshold):
                on_margins = not sample.predictions[name].are_probabilities
                entries[name].update({"threshold": rule.value, "chosen": self.chosen, "on_margins": on_margins})
            else:
                entries[name]["cheapest_class"] = True
        return entries


def threshold_metric(config: SharedConfig, metric: Metric, scoring: Scoring) -> BuiltInMetric | None:
    """Return the built-in metric by which thresholds are to be chosen, or None if they are not."""
    own = METRICS.get(metric.name)
    return own if own and config.threshold == "auto" and has_best_threshold(own, scoring.class_info) else None


def decide_rules(
    config: SharedConfig, counts: TableCounts, models: Sequence[Predictor], scoring: Scoring, metric: Metric
) -> Decisions:
    """Return the rules that the config and the metric call for, reading some rows if thresholds must be chosen."""
    classes = scoring.class_info
    undecided = [model for model in models if model.gives_scores and not model.has_own_rule]
    with_probabilities = [model.name for model in undecided if model.gives_probabilities]
    if not isinstance(config.threshold, str):
        if not with_probabilities:
            raise InputError(
                f"{config.name_of('threshold')} {config.threshold:g} would have no effect: no model gives "
                "probabilities without a threshold of its own. Leave it out, or give columns of probabilities."
            )
        assert classes.positive is not None
        return Decisions(dict.fromkeys(with_probabilities, Threshold(classes.positive, config.threshold)))
    if undecided and (chosen_by := threshold_metric(config, metric, scoring)):
        return _choose(config, Stream(counts, undecided), chosen_by, scoring)
    if metric.needs_costs:
        return Decisions(dict.fromkeys(with_probabilities, cheapest_class(without_unseen(scoring))))
    return Decisions()


def choose_on(
    metric: BuiltInMetric, classes: ClassInfo, predictions: PredictionArrays, groups: np.ndarray | None
) -> ThresholdChoice:
    """Return a model's best threshold on these rows."""
    return choose_threshold(
        metric, classes, np.asarray(predictions.ranking)[:, classes.positive], predictions.actual == classes.positive,
        are_probabilities=predictions.are_probabilities, weights=predictions.weights, groups=groups,
    )  # fmt: skip


def _choose(config: SharedConfig, stream: Stream, metric: BuiltInMetric, scoring: Scoring) -> Decisions:
    """Choose thresholds on rows that are set aside, if both they and the others have enough of each class."""
    counts = stream.counts
    classes = scoring.class_info
    assert classes.positive is not None
    positives = counts.class_counts[scoring.classes[classes.positive]]
    by_side = np.array([counts.rows - positives, positives])
    for part in ways_to_set_aside(counts, int(by_side.min())):
        if part.before is not None and len(lay_out_periods(config, counts, part)[0]) < 2:
            continue
        own = replace(stream, keeps=part.holds)
        sample, read = _sample(own, classes.positive, part.share * by_side)
        if sample and _has_enough(sample, classes.positive) and (by_side - read).min() >= FEWEST_UNITS:
            groups = sample.carried.get("group")
            choices = {name: choose_on(metric, classes, rows, groups) for name, rows in sample.predictions.items()}
            return Decisions(
                {name: Threshold(classes.positive, choice.value) for name, choice in choices.items()},
                chosen=True,
                set_aside=part,
                rows=int(read.sum()) + own.missing.rows,
                regrets={name: choice.regret for name, choice in choices.items()},
            )
    sample = _sample(stream, classes.positive, by_side)[0]
    return _as_if_calibrated(config, stream, sample, metric, classes) if sample else Decisions()


def _sample(stream: Stream, positive: int, expected: np.ndarray) -> tuple[PredictedRows | None, np.ndarray]:
    """Return the stream's rows, and how many are of the other classes and of the positive one.

    Where far more of one side are `expected` than are needed, only some are kept, and they get a greater weight.
    """
    kept_shares = np.minimum(1, ENOUGH_ROWS / np.maximum(expected, 1))
    read = np.zeros(2, np.int64)
    parts = []
    for rows in stream.batches():
        sides = (rows.actual == positive).astype(np.intp)
        read += np.bincount(sides, minlength=2)
        draws = uniform(rows.carried["position"], seeds.key(0, "threshold sample"))
        parts.append(rows.take(np.flatnonzero(draws < kept_shares[sides])))
    if not any(parts):
        return None, read
    sample = PredictedRows.join(parts).completed(stream.predictors)
    weights = sample.carried.get("weight", 1) / kept_shares[(sample.actual == positive).astype(np.intp)]
    weighted = {name: replace(own, weights=weights) for name, own in sample.predictions.items()}
    return replace(sample, predictions=weighted), read


def _has_enough(rows: PredictedRows, positive: int) -> bool:
    units = rows.carried.get("group", rows.carried["position"])
    is_positive = rows.actual == positive
    return all(len(np.unique(units[side])) >= FEWEST_UNITS for side in (is_positive, ~is_positive))


def _as_if_calibrated(
    config: SharedConfig, stream: Stream, sample: PredictedRows, metric: BuiltInMetric, classes: ClassInfo
) -> Decisions:
    """Give each model the threshold that would be best if its probabilities were right, which needs no target."""
    assert classes.positive is not None
    schema = stream.counts.schema
    flag = config.name_of("threshold")
    shortage = (
        f"Too few {'early ' if schema.time else ''}{'groups' if schema.group else 'rows'} can be set aside to choose "
        f"thresholds on. That takes {FEWEST_UNITS} with each class and with every model's prediction, in a third of "
        f"the table{', and two periods after them' if schema.time else ''}."
    )
    margins = [model for model in stream.predictors if not sample.predictions[model.name].are_probabilities]
    if columns := [model.name for model in margins if isinstance(model, ScoreColumn)]:
        raise InputError(
            f"{shortage} The scores in {listing(columns)} are not probabilities, so they predict no class without "
            f"one. Give predicted classes, or probabilities and {flag}, or use --metric roc_auc."
        )
    rules = {}
    for name, own in sample.predictions.items():
        if own.are_probabilities:
            # Each row counts once for each side, with that side's probability as its weight.
            scores = np.asarray(own.ranking)[:, classes.positive]
            side, row = np.indices((2, len(scores))).reshape(2, -1)
            weights = np.concatenate([1 - scores, scores]) * np.asarray(own.weights)[row]
            choice = choose_threshold(
                metric, classes, scores[row], side == 1, are_probabilities=True, weights=weights, groups=row
            )
            rules[name] = Threshold(classes.positive, choice.value)
    message = f"{shortage} So all rows were judged."
    if margins:
        message += f" No threshold was chosen for {listing(model.name for model in margins)}, without probabilities."
    if rules:
        message += (
            f" The threshold of {listing(rules)} is the one that is best for calibrated probabilities, which is unfair "
            f"to a model that is not calibrated. To fix one yourself, give {flag}."
        )
    return Decisions(rules, chosen=True, notices=[Notice(Code.NO_THRESHOLD_ROWS, message)])
