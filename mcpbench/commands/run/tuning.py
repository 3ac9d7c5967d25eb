"""What a run set for each algorithm, as the summary shows it and as the export is to use it."""

from dataclasses import replace

from mcpbench.algorithms.for_metric.outputs import ClassRule, ThresholdSearch
from mcpbench.algorithms.roster import Algorithm
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.metrics.decisions import CheapestClass
from mcpbench.summary import Tuning

_ABOUT_AS_MANY = 2  # times the training rows; with more, a model's scores may be on another scale


def for_export(algorithm: Algorithm, experiment: Experiment, deciding: Evaluation) -> Algorithm:
    """Return the algorithm with the threshold that the leaderboard shows, in place of the search for one.

    If the export gets far more rows than the fits that chose it, the search stays, and prefers that threshold.
    """
    search = algorithm.output
    if not isinstance(search, ThresholdSearch) or algorithm.name not in deciding.results:
        return algorithm
    threshold = deciding.threshold(algorithm.name)
    if threshold is None or min(experiment.rows, experiment.most_export_rows) > _ABOUT_AS_MANY * deciding.train_rows:
        return replace(algorithm, output=replace(search, preferred=threshold))
    return replace(algorithm, output=search.at(threshold))


def describe_tuning(experiment: Experiment, deciding: Evaluation) -> dict[str, Tuning]:
    """Return the summary's entry for each algorithm that has a score, or none if nothing was set for any."""
    algorithms = experiment.algorithms
    if not any(own.objective or isinstance(own.output, ClassRule | ThresholdSearch) for own in algorithms):
        return {}
    return {own.name: _tuning(own, experiment, deciding) for own in algorithms if own.name in deciding.results}


def _tuning(algorithm: Algorithm, experiment: Experiment, deciding: Evaluation) -> Tuning:
    params = {name: value for name, value in algorithm.objective.items() if name not in algorithm.entry.params}
    tuning = Tuning(params=params, trials=0, threshold=deciding.threshold(algorithm.name))
    output = for_export(algorithm, experiment, deciding).output
    if tuning["threshold"] is not None:
        tuning["chosen"] = isinstance(algorithm.output, ThresholdSearch)
        tuning["on_margins"] = not algorithm.gives_probabilities
        if isinstance(output, ThresholdSearch):
            tuning["checked_on_export"] = True
    if isinstance(output, ClassRule) and isinstance(output.decision, CheapestClass):
        tuning["cheapest_class"] = True
    return tuning
