"""Setting each algorithm up for the metric that decides: its objective, its exposure, or its rule for classes."""

import math
from dataclasses import replace

from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from mcpbench.algorithms.for_metric.objectives import objective_for
from mcpbench.algorithms.for_metric.outputs import ClassRule, Exposure, ThresholdSearch
from mcpbench.algorithms.roster import Algorithm, naming
from mcpbench.errors import InputError
from mcpbench.metrics.catalog import METRICS
from mcpbench.metrics.decisions import cheapest_class, has_best_threshold
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.scorer import FITTED_AS
from mcpbench.notices import Code, Notice
from mcpbench.partition.store.load import class_labels
from mcpbench.portable.rules import Threshold
from mcpbench.routing import parts
from mcpbench.table.counts import TableCounts


def adapt(
    algorithm: Algorithm, metric: Metric, scoring: Scoring, counts: TableCounts, threshold: float | str
) -> Algorithm:
    """Return the algorithm as it is to be fitted for this metric. `threshold` is the config's."""
    if scoring.classes:
        fitted_for = METRICS[FITTED_AS[metric.name]] if metric.name in FITTED_AS else metric
        return replace(algorithm, output=_class_rule(algorithm, fitted_for, scoring, counts, threshold))
    params, instead = objective_for(algorithm.entry.estimator, algorithm.entry.params, metric)
    notices = algorithm.notices
    if instead:
        effect = "It predicts the mean, and not the quantile." if metric.quantile else "It may be at a disadvantage."
        message = f"{algorithm.name!r} has no objective for {metric.name}, so it minimises {instead}. {effect}"
        notices += (Notice(Code.NO_OBJECTIVE, message),)
    algorithm = replace(algorithm, objective=params, output=exposure_for(metric, counts), notices=notices)
    if params:
        with naming(algorithm.name):  # its own params may not suit the objective
            algorithm.estimator(seed=0, index=0)
    return algorithm


def exposure_for(metric: Metric, counts: TableCounts) -> Exposure | None:
    """Return the step that makes predictions proportional to the table's exposure, if it has one."""
    if (column := counts.schema.exposure) is None or counts.total_exposure is None:
        return None
    return Exposure(column, 10.0 ** round(math.log10(counts.total_exposure / counts.rows)), metric.exposure_power)


def _class_rule(
    algorithm: Algorithm, metric: Metric, scoring: Scoring, counts: TableCounts, threshold: float | str
) -> ClassRule | ThresholdSearch | None:
    """Return the rule or the search for one, or None if the algorithm's own `predict` is to decide."""
    estimator = algorithm.plain(seed=0)
    if any(isinstance(part, FixedThresholdClassifier | TunedThresholdClassifierCV) for part in parts(estimator)):
        return None
    labels = tuple(class_labels(counts.schema).tolist())
    classes = scoring.class_info
    if not isinstance(threshold, str):
        assert classes.positive is not None
        if not algorithm.gives_probabilities:
            raise InputError(
                f"Algorithm {algorithm.name!r} has no predict_proba, so threshold {threshold:g} cannot be applied to "
                "it. Wrap it in sklearn.calibration.CalibratedClassifierCV, or leave the threshold out."
            )
        return ClassRule(labels, Threshold(classes.positive, threshold))
    if has_best_threshold(metric, classes) and algorithm.gives_scores:
        assert classes.positive is not None
        return ThresholdSearch(labels, metric.name, classes.positive, cheapest_class(classes).costs)
    if metric.needs_costs and algorithm.gives_probabilities:
        return ClassRule(labels, cheapest_class(classes))
    return None
