"""What a run set for each algorithm, as the summary shows it and as the export is to use it."""

from dataclasses import replace

from mcpbench.algorithms.for_metric.outputs import ClassRule, ThresholdSearch, threshold_of
from mcpbench.algorithms.roster import Algorithm
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.metrics.decisions import CheapestClass
from mcpbench.summary import Tuning


def as_scored(algorithm: Algorithm, deciding: Evaluation) -> Algorithm:
    """Return the algorithm with the threshold that the leaderboard shows, in place of the search for one."""
    if isinstance(search := algorithm.output, ThresholdSearch) and algorithm.name in deciding.results:
        threshold = deciding.threshold(algorithm.name)
        return algorithm if threshold is None else replace(algorithm, output=search.at(threshold))
    return algorithm


def describe_tuning(algorithms: list[Algorithm], deciding: Evaluation) -> dict[str, Tuning]:
    """Return the summary's entry for each algorithm that has a score, or none if nothing was set for any."""
    if not any(own.objective or isinstance(own.output, ClassRule | ThresholdSearch) for own in algorithms):
        return {}
    return {own.name: _tuning(own, deciding) for own in algorithms if own.name in deciding.results}


def _tuning(algorithm: Algorithm, deciding: Evaluation) -> Tuning:
    output = as_scored(algorithm, deciding).output
    params = {name: value for name, value in algorithm.objective.items() if name not in algorithm.entry.params}
    tuning = Tuning(params=params, trials=0, threshold=threshold_of(output))
    if tuning["threshold"] is not None:
        tuning["chosen"] = isinstance(algorithm.output, ThresholdSearch)
        tuning["on_margins"] = not algorithm.gives_probabilities
    if isinstance(output, ClassRule) and isinstance(output.decision, CheapestClass):
        tuning["cheapest_class"] = True
    return tuning
