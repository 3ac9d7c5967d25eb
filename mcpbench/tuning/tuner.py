"""Running every algorithm's searches on the cluster, step by step, so that a budget can decide how far each goes."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from mcpbench.algorithms.settings import TrainingSet
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.units import Output
from mcpbench.tuning.finalists import FEWEST_ROWS, best_finalist, next_finalist, with_larger_trees
from mcpbench.tuning.search import Choice, Search
from mcpbench.tuning.search_sets import EXPORT, SearchSets, divided, search_sets, training_sets
from mcpbench.tuning.spaces import Space, space_for
from mcpbench.tuning.trees import FINALIST_TREES
from mcpbench.tuning.trial import TOO_SLOW, Trial, TrialResult

STAGE = "Tuning"
_FEWER_LARGER_TREES = 0.7  # trees of twice the size reach their best in about this share of the number


def spaces_of(experiment: Experiment) -> dict[str, Space]:
    schema = experiment.blocks.schema
    rows = (experiment.final or experiment.blocks).train_rows
    has_categories = "nominal" in schema.features.values()
    return {own.name: space_for(own, experiment.config, rows, has_categories) for own in experiment.algorithms}


class Tuner:
    """The searches of a run. An algorithm that is not tuned has one trial, if a blend or a budget needs that."""

    def __init__(self, experiment: Experiment, session: Session) -> None:
        self.runner = session.runner(STAGE)
        self.spaces = spaces_of(experiment)
        self.experiment, self.sets = search_sets(experiment, self.runner.fan_out)
        self.shares_rows = len(self.sets) == 1  # one set of search rows chooses for every training set
        self.searches = {
            algorithm.name: {
                place: Search(self.experiment, algorithm, self.spaces[algorithm.name], rows)
                for place, rows in self.sets.items()
                if rows.division.splits or place == EXPORT
            }
            for algorithm in experiment.algorithms
        }
        # For each booster and forest, the finalists that each training set has tried.
        self.finalists: dict[str, dict[TrainingSet, list[Choice]]] = {}
        self.finalist_sets: SearchSets = {}
        self.too_slow: dict[str, set[int]] = {name: set() for name in self.searches}

    def main(self, name: str) -> Search:
        """Return the search that chooses the settings of the exported model."""
        return self.searches[name][EXPORT]

    def trials_done(self, name: str) -> int:
        return min(len(search.results) for search in self.searches[name].values())

    def screen(
        self, counts: Mapping[str, int], limits: Mapping[str, float] | None = None,
        is_too_slow: Callable[[Search, TrialResult], bool] = lambda search, result: False,
    ) -> None:  # fmt: skip
        """Screen settings until each of these algorithms has so many trials.

        A trial that passes its algorithm's limit in seconds, or that `is_too_slow`, counts as failed from then on.
        """
        searches = [(search, count) for name, count in counts.items() for search in self.searches[name].values()]
        while batch := [(search, number) for search, count in searches for number in search.next_numbers(count)]:
            slots = [(search, n) for search, n in batch if n not in self.too_slow[search.algorithm.name]]
            slots.sort(key=lambda slot: -max((own.seconds for own in slot[0].results), default=0))  # the longest first
            done: dict[tuple[Search, int], TrialResult] = {}
            try:
                for index, result in self._run([search.screening(number) for search, number in slots], limits or {}):
                    search, number = slots[index]
                    done[search, number] = result
                    if result is TOO_SLOW or is_too_slow(search, result):
                        self.too_slow[search.algorithm.name].add(number)
            finally:  # past a deadline, the trials that finished in order still count
                for search, number in batch:
                    is_slow = number in self.too_slow[search.algorithm.name]
                    if number == len(search.results) + 1 and (is_slow or (search, number) in done):
                        search.results.append(TOO_SLOW if is_slow else done[search, number])

    def confirm(self, names: Collection[str]) -> None:
        """End the screening of these algorithms, and confirm each one's best settings."""
        for name in names:
            count = self.trials_done(name)
            for search in self.searches[name].values():
                del search.results[count:]
        searches = [search for name in names for search in self.searches[name].values()]
        work = [(search, number, search.confirming(number)) for search in searches for number in search.to_confirm]
        results = iter(self.results([trial for *_, trials in work for trial in trials]))
        for search, number, trials in work:
            result = TrialResult.combined([next(results) for _ in trials])
            search.confirmed[number] = Choice(number, search.params(number), result, trials)

    def larger_sets(self, most_rows: int | None) -> SearchSets:
        """Return the final's training sets if they are far larger than the search rows, and so choose finalists."""
        final = self.experiment.final
        if final is None or not self._is_far_larger(final.train_rows):
            return {}
        sets = training_sets(final, most_rows or self.experiment.most_export_rows)
        return {place: own for place, own in divided(sets, self.runner.fan_out).items() if own.division.splits}

    def try_finalists(self, counts: Mapping[str, int], sets: SearchSets) -> None:
        """Try up to so many finalists of each of these algorithms, one after another, in each of these sets."""
        tried: dict[str, dict[TrainingSet, list[Choice]]] = {name: {} for name in counts}
        for step in range(max(counts.values(), default=0)):
            work = [
                (name, place, *finalist, self.main(name).trial(finalist[1], rows, (0,), None, FINALIST_TREES))
                for name, count in counts.items()
                for place, rows in sets.items()
                if step < count and (finalist := next_finalist(self.main(name), step, tried[name].get(place, ())))
            ]
            results = self.results([trial for *_, trial in work])
            for (name, place, number, params, trial), result in zip(work, results, strict=True):
                tried[name].setdefault(place, []).append(Choice(number, params, result, [trial]))
        self.finalist_sets = sets
        self.finalists |= tried

    def choice(self, name: str, place: TrainingSet) -> Choice | None:
        """Return the setting that was chosen for a training set, or None if every trial failed.

        A far larger training set that had no time for finalists takes trees of twice the size, and fewer of them.
        """
        if finalist := best_finalist(self.finalists.get(name, {}).get(place, ())):
            return finalist
        search = self.searches[name].get(EXPORT if self.shares_rows else place)
        choice = search.choice if search else None
        final = self.experiment.final
        if choice and final and self._is_far_larger(final.train_rows) and (place.blocks or place == EXPORT):
            larger = with_larger_trees(self.spaces[name], choice.params, 1)
            if larger != choice.params:
                result = replace(choice.result, trees_needed=choice.result.trees_needed * _FEWER_LARGER_TREES)
                return choice._replace(params=larger, result=result)
        return choice

    def _is_far_larger(self, rows: int) -> bool:
        return self.shares_rows and rows >= max(FEWEST_ROWS, 2 * self.sets[EXPORT].division.train_rows)

    def results(self, trials: Sequence[Trial]) -> list[TrialResult]:
        results = dict(self._run(trials, {}))
        return [results[index] for index in range(len(trials))]

    def _run(self, trials: Sequence[Trial], limits: Mapping[str, float]) -> Iterator[tuple[int, TrialResult]]:
        """Yield each trial's index and result. A failure is stored as its result, so that it is not run again."""
        indices: dict[str, list[int]] = {}
        for index, trial in enumerate(trials):
            indices.setdefault(trial.unit.name, []).append(index)
        distinct = [trials[same[0]] for same in indices.values()]
        tasks = []
        for trial in distinct:
            own = trial.algorithm.timeout and trial.algorithm.timeout * len(trial.splits)
            timeout = min(filter(None, [own, limits.get(trial.algorithm.name)]), default=None)
            subject = f"a trial of {trial.algorithm.name}"
            tasks.append(Submission(trial.unit, timeout, subject=subject, needs=trial.algorithm.needs()))
        for position, outcome in self.runner.run(tasks):
            trial = distinct[position]
            if isinstance(outcome, Failure):
                if outcome == Failure.timed_out(limits.get(trial.algorithm.name, 0)):
                    outcome = TOO_SLOW  # only by this budget's measure, so it is not stored
                else:
                    outcome = replace(trial.unit, compute=partial(Output, TrialResult(None, cause=outcome.cause)))()
            yield from ((index, outcome) for index in indices[trial.unit.name])
