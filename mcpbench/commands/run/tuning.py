"""What a run set for each algorithm, as the summary and the table of trials show it and as the export is to use it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mcpbench.algorithms.blend import Blend
from mcpbench.algorithms.build import BUILT_IN, as_given
from mcpbench.algorithms.for_metric.outputs import ClassRule, ThresholdSearch
from mcpbench.algorithms.names import BOOSTERS
from mcpbench.algorithms.roster import Algorithm
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.portable.rules import CheapestClass
from mcpbench.redaction import documented_words, plain_parameters
from mcpbench.run_folder.tables import TrialRow
from mcpbench.summary import SearchFacts, Tuning
from mcpbench.tuning.gains import Gains
from mcpbench.tuning.search import Search
from mcpbench.tuning.search_sets import EXPORT
from mcpbench.tuning.stage import Tuned
from mcpbench.tuning.trial import TrialResult

_ABOUT_AS_MANY = 2  # times the training rows; with more, a model's scores may be on another scale


def for_export(algorithm: Algorithm, experiment: Experiment, deciding: Evaluation) -> Algorithm:
    """Return the algorithm with its trees fixed, and with the leaderboard's threshold in place of the search for one.

    If the export gets far more rows than the fits that chose it, the search stays, and prefers that threshold.
    """
    rows = min(experiment.rows, experiment.most_export_rows)
    final = experiment.final
    has_window = final and experiment.config.final and experiment.config.final.window
    algorithm = algorithm.at_size(final.train_rows if final and has_window else rows)
    search = algorithm.output
    if not isinstance(search, ThresholdSearch) or algorithm.name not in deciding.results:
        return algorithm
    threshold = deciding.threshold(algorithm.name)
    if threshold is None or rows > _ABOUT_AS_MANY * deciding.train_rows:
        return replace(algorithm, output=replace(search, preferred=threshold))
    return replace(algorithm, output=search.at(threshold))


def shown_words(algorithm: Algorithm, experiment: Experiment) -> set[str]:
    """Return the words that may be shared in an algorithm's settings: its own documented ones, and the report's."""
    schema = experiment.blocks.schema
    entry = algorithm.entry
    names = {*schema.features, *experiment.scoring.classes, *BUILT_IN[schema.task], *BOOSTERS}
    return names | documented_words(as_given(entry.estimator, entry.params, algorithm.task))


def describe_tuning(tuned: Tuned, deciding: Evaluation, gains: Mapping[str, Gains]) -> dict[str, Tuning]:
    """Return the summary's entry for each algorithm that has a score, or none if nothing was set for any."""
    algorithms = tuned.experiment.algorithms
    is_set = (own.objective or isinstance(own.output, ClassRule | ThresholdSearch) for own in algorithms)
    if not (tuned.tuner or any(is_set)):
        return {}
    described = {own.name: _tuning(own, tuned, deciding) for own in algorithms if own.name in deciding.results}
    for name, tuning in described.items():
        own = gains.get(name, Gains())
        if own.over_defaults:
            tuning["over_defaults"] = own.over_defaults
        if own.over_best:
            tuning["over_best"] = own.over_best
    return described


def describe_search(tuned: Tuned) -> SearchFacts | None:
    if tuned.tuner is None:
        return None
    has_finalists = any(len(own) > 1 for by_set in tuned.tuner.finalists.values() for own in by_set.values())
    rows = tuned.tuner.sets[EXPORT].division.rows
    return {"rows": rows, "in_each_training_set": not tuned.tuner.shares_rows, "has_finalists": has_finalists}


def _tuning(algorithm: Algorithm, tuned: Tuned, deciding: Evaluation) -> Tuning:
    name = algorithm.name
    exported = for_export(algorithm, tuned.experiment, deciding)
    params: dict[str, Any] = {
        key: value for key, value in algorithm.objective.items() if key not in algorithm.entry.params
    }
    tuning = Tuning(params=params, trials=0, threshold=deciding.threshold(name))
    if isinstance(algorithm, Blend):
        tuning["weights"] = algorithm.weights_by_name
    elif (tuner := tuned.tuner) and tuner.spaces[name].is_searched:
        params |= plain_parameters(exported.tuned.params, shown_words(algorithm, tuned.experiment))
        tuning["trials"] = tuner.trials_done(name)
        if choice := tuner.choice(name, EXPORT):
            tuning["best_trial"] = choice.number
            tuning["is_improving"] = tuner.main(name).is_improving
            tuning["few_trees"] = name in tuned.with_few_trees
    output = exported.output
    if tuning["threshold"] is not None:
        tuning["chosen"] = isinstance(algorithm.output, ThresholdSearch)
        tuning["on_margins"] = not algorithm.gives_probabilities
        if isinstance(output, ThresholdSearch):
            tuning["checked_on_export"] = True
    if isinstance(output, ClassRule) and isinstance(output.decision, CheapestClass):
        tuning["cheapest_class"] = True
    return tuning


def trial_rows(tuned: Tuned) -> Iterator[TrialRow]:
    """Yield a row for each trial of each search, and for each finalist that a training set tried."""
    if (tuner := tuned.tuner) is None:
        return
    for algorithm in tuned.experiment.algorithms:
        name = algorithm.name
        if isinstance(algorithm, Blend) or not tuner.spaces[name].is_searched:
            continue
        words = shown_words(algorithm, tuned.experiment)
        for search in tuner.searches[name].values():
            yield from _screened(search, words)
        for place, tried in tuner.finalists.get(name, {}).items():
            for own in tried:
                row = _row(tuner.main(name), own.number, own.params, own.result, words)
                yield row._replace(search=tuner.finalist_sets[place].label, chosen=own is tuner.choice(name, place))


def _screened(search: Search, words: set[str]) -> Iterator[TrialRow]:
    choice = search.choice
    for number, result in enumerate(search.results, 1):
        row = _row(search, number, search.params(number), result, words)
        if confirmed := search.confirmed.get(number):
            loss = confirmed.result.loss
            row = row._replace(confirmed=loss and search.loss.signed(loss), cause=confirmed.result.cause)
        yield row._replace(chosen=choice is not None and choice.number == number)


def _row(search: Search, number: int, params: Mapping[str, Any], result: TrialResult, words: set[str]) -> TrialRow:
    return TrialRow(
        search.algorithm.name, search.rows.label, number, json.dumps(plain_parameters(params, words)),
        search.loss.metric.name, result.loss and search.loss.signed(result.loss), None, False,
        result.train_rows or None, result.trees, result.seconds or None, result.cause,
    )  # fmt: skip
