"""The time that is left, and estimates of how long the stages will take, from the times of the trials."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from mcpbench.algorithms.for_metric.outputs import ThresholdSearch
from mcpbench.algorithms.for_metric.thresholds import ENOUGH_UNITS
from mcpbench.algorithms.settings import TrainingSet
from mcpbench.config.tuning import BudgetPlan
from mcpbench.execution.runner import OutOfTimeError, Runner
from mcpbench.partition.inner_splits import INNER_PARTS
from mcpbench.partition.partition import Partition
from mcpbench.partition.plan.splits import Split
from mcpbench.tuning.search_sets import EXPORT, SearchSets
from mcpbench.tuning.stage import tuned_form, within_plan
from mcpbench.tuning.trees import FINALIST_TREES, FOREST_TRIAL_TREES, relative_rate, trees_in
from mcpbench.tuning.trial import TrialResult
from mcpbench.tuning.tuner import Tuner

# What a unit costs beside its fit: sending and storing it, loading its rows, and measuring its predictions.
_UNIT_SECONDS = 0.04
_CELL_SECONDS = 6e-8
_TEST_ROW_SECONDS = 2e-6
_PROBE_SHARE = 1 / 6  # of a trial's rows
_PROBE_ROWS = 100_000
_PROBE_TREES = 100
_MEASURING_SHARE = 0.1  # of the time that is left, at most
_TIMED_FROM = 0.1  # seconds; a shorter fit is too noisy to show that its time grows faster than its rows


@dataclass
class Clock:
    """`end` is the time, by `time.monotonic`, by which the planned stages must be over."""

    end: float
    runner: Runner

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    def set_aside(self, seconds: float) -> None:
        self.end -= max(0, seconds)

    @contextmanager
    def at_most(self, seconds: float) -> Iterator[None]:
        """Cancel the block's trials, and end it, once so many seconds have passed."""
        self.runner.deadline = time.monotonic() + seconds
        try:
            with suppress(OutOfTimeError):
                yield
        finally:
            self.runner.deadline = None


@dataclass
class Costs:
    """Estimates in seconds on the wall clock. They follow the tuner's best settings so far."""

    tuner: Tuner
    slots: int
    _powers: dict[str, float] = field(default_factory=dict)  # the power of its rows that each one's time grows as
    _at_size: dict[str, TrialResult] = field(default_factory=dict)  # a few trees of its choice, on a whole training set

    def measure_growth(self, names: Iterable[str]) -> None:
        """Repeat each algorithm's first trial on fewer rows, to see how its time depends on them."""
        searches = [search for name in names if (search := self.tuner.main(name)).results[0].loss is not None]
        firsts = [search.results[0] for search in searches]
        probes = [
            replace(search.screening(1), most_rows=max(50, int(_PROBE_SHARE * first.train_rows)), splits=(0,))
            for search, first in zip(searches, firsts, strict=True)
        ]
        for search, first, probe in zip(searches, firsts, self.tuner.results(probes), strict=True):
            name = search.algorithm.name
            if probe.loss is not None and probe.train_rows < first.train_rows:
                ratio = (first.fit_seconds / self._trees(name, first)) / (probe.fit_seconds / self._trees(name, probe))
                power = math.log(ratio) / math.log(first.train_rows / probe.train_rows)
                self._powers[name] = min(max(power, 0), 2.5 if first.fit_seconds > _TIMED_FROM else 1)

    def measure_trees(self, names: Iterable[str], most_rows: int | None, clock: Clock) -> None:
        """Time a few trees of each booster's choice on far more rows, since the growth so far says little of that."""
        tuner = self.tuner
        choices = {name: own for name in names if tuner.spaces[name].boosting and (own := tuner.choice(name, EXPORT))}
        with clock.at_most(_MEASURING_SHARE * clock.left):
            if choices and (rows := tuner.larger_sets(most_rows).get(EXPORT)):
                probes = [
                    tuner.main(name).trial(choice.params, rows, (0,), _PROBE_ROWS, _PROBE_TREES)
                    for name, choice in choices.items()
                ]
                for name, probe in zip(choices, tuner.results(probes), strict=True):
                    self._at_size |= {} if probe.loss is None else {name: probe}

    def verdict(self, plan: BudgetPlan) -> float:
        """Return the time of the blocks, the curve and the final."""
        experiment = within_plan(self.tuner.experiment, plan)
        names = [algorithm.name for algorithm in experiment.algorithms]
        blocks = [experiment.blocks, *experiment.curve]
        overheads = 1 + experiment.config.blends  # the baseline and the blend
        on_blocks = [
            seconds for size in blocks for name in names for seconds in self._fits(name, size, plan.most_trees)
        ]
        on_blocks += [self._overhead(size, split) for size in blocks for split in size.splits] * overheads
        return self.in_parallel(on_blocks) + self.final(plan)

    def final(self, plan: BudgetPlan) -> float:
        experiment = within_plan(self.tuner.experiment, plan)
        if (final := experiment.final) is None:
            return 0.0
        fits = [self._fits(algorithm.name, final, plan.most_trees) for algorithm in experiment.algorithms]
        others = [self._overhead(final, split) for split in final.splits] * (3 + len(fits))  # the baseline and checks
        return self.in_parallel([*(seconds for own in fits for seconds in own), *others])

    def share_of(self, name: str, plan: BudgetPlan) -> float:
        """Return the time that one algorithm's fits in the final take on one worker."""
        experiment = within_plan(self.tuner.experiment, plan)
        return sum(self._fits(name, experiment.final or experiment.blocks, plan.most_trees))

    def rate(self, name: str, plan: BudgetPlan) -> float:
        """Return an algorithm's `relative_rate` in the final."""
        final = self.tuner.experiment.final
        rows = final.capped(plan.train_rows).train_rows if final else None
        form = tuned_form(self.tuner, self.tuner.experiment.algorithm(name), EXPORT, rows, plan.most_trees)
        return relative_rate(self.tuner.spaces[name], form.tuned)

    def confirming(self, names: Iterable[str]) -> float:
        """Return the time to confirm the best settings so far."""
        seconds = []
        for name in names:
            for search in self.tuner.searches[name].values():
                for number in [] if search.confirmed else search.to_confirm:
                    result = search.results[number - 1]
                    rows = search.rows.division.train_rows
                    one = self._seconds(name, result, rows, search.rows.division.rows - rows, None)
                    is_screened = result.train_rows >= rows
                    seconds += [one * len(trial.splits) for trial in search.confirming(number)[is_screened:]]
        return self.in_parallel(seconds)

    def finalists(self, name: str, count: int, sets: SearchSets) -> float:
        """Return the time to try an algorithm's finalists up to this many, in all these training sets."""
        if tried := self.tuner.finalists.get(name):  # larger trees take longer
            return 1.5 * self.in_parallel([max(one.result.seconds for one in own) for own in tried.values()])
        if (choice := self.tuner.main(name).choice) is None:
            return math.inf
        seconds = []
        for rows in (own.division.train_rows for own in sets.values()):
            trees = min(FINALIST_TREES, self._trees(name, choice.result) * (rows / choice.result.train_rows) ** 0.6)
            is_boosted = choice.result.trees is not None
            seconds.append(1.2 * self._seconds(name, choice.result, rows, rows // 5, trees if is_boosted else None))
        return self.in_parallel(seconds * count)

    def with_defaults(self, name: str, rows: int, fits: int) -> float:
        """Return the time of so many fits of an algorithm with its default number of trees."""
        if (choice := self.tuner.main(name).choice) is None:
            return 0.0
        space = self.tuner.spaces[name]
        trees = space.default_trees if space.trees else None
        return self.in_parallel([self._seconds(name, choice.result, rows, 0, trees)] * fits)

    def in_parallel(self, seconds: list[float]) -> float:
        """Return the time of these units on all the workers, of which the others are idle for part of the longest."""
        longest = max(seconds, default=0)
        return max(longest, sum(seconds) / self.slots + 0.7 * longest * (1 - 1 / self.slots))

    def _fits(self, name: str, partition: Partition, most_trees: Mapping[str, int]) -> list[float]:
        """Return the time of each of an algorithm's units on a partition."""
        tuner = self.tuner
        algorithm = tuner.experiment.algorithm(name)
        stored = partition.stored
        is_final = stored.store.name != tuner.experiment.blocks.stored.store.name
        seconds = []
        for split in partition.splits:
            rows = split.train_rows(stored.sizes)
            place = TrainingSet(stored.store.name, split.train if is_final else ())
            own = 0.0
            if choice := tuner.choice(name, place):
                settings = tuned_form(tuner, algorithm, place, rows if is_final else None, most_trees).tuned
                trees = trees_in(tuner.spaces[name], settings, rows)
                own = self._seconds(name, choice.result, rows, split.test_rows(stored.sizes), trees)
            seconds.append(own * self._for_threshold(name, rows) + self._overhead(partition, split))
        return seconds

    def _seconds(self, name: str, trial: TrialResult, rows: int, test_rows: int, trees: float | None) -> float:
        """Scale a trial's times to other rows and trees. Time that grows less than the rows is partly a fixed cost."""
        if trees and rows > 2 * trial.train_rows and name in self._at_size:
            trial = self._at_size[name]
        power = self._powers.get(name, 1.0)
        ratio = rows / trial.train_rows
        if power > 1:
            by_rows = ratio**power if ratio > 1 else ratio
        elif ratio < 1:
            by_rows = ratio**power
        else:
            fixed = (_PROBE_SHARE**power - _PROBE_SHARE) / (1 - _PROBE_SHARE)
            fixed *= min(1, self.tuner.main(name).results[0].train_rows / trial.train_rows)
            by_rows = fixed + (1 - fixed) * ratio
        by_trees = 1 if trees is None else trees / self._trees(name, trial)
        # A model that keeps its training rows, as nearest neighbours do, predicts more slowly with more of them.
        by_model = 1 if self.tuner.spaces[name].is_built_in else max(1, ratio)
        predicting = trial.predict_seconds * test_rows / trial.scored_rows * by_model
        slots_held = min(self.slots, self.tuner.experiment.algorithm(name).needs().threads)
        return (trial.fit_seconds * by_rows + predicting) * by_trees * slots_held

    def _trees(self, name: str, trial: TrialResult) -> int:
        """Return the trees that a trial grew."""
        if trial.trees_grown:
            return trial.trees_grown
        return FOREST_TRIAL_TREES if self.tuner.spaces[name].trees else 1

    def _for_threshold(self, name: str, rows: int) -> float:
        """Return how many times as long a fit takes for choosing its threshold, where its trials chose none."""
        experiment = self.tuner.experiment
        search = self.tuner.searches[name][EXPORT]
        if not (isinstance(search.algorithm.output, ThresholdSearch) and search.loss.uses_brier):
            return 1.0
        rarest = rows * min(experiment.class_counts.values()) / experiment.rows
        inner_fits = min(INNER_PARTS, math.ceil(ENOUGH_UNITS * INNER_PARTS / max(rarest, 1)))
        return 1 + inner_fits * (1 - 1 / INNER_PARTS)

    def _overhead(self, partition: Partition, split: Split) -> float:
        sizes = partition.stored.sizes
        test_rows = split.test_rows(sizes)
        cells = (split.train_rows(sizes) + test_rows) * len(partition.schema.features)
        return _UNIT_SECONDS + _CELL_SECONDS * cells + _TEST_ROW_SECONDS * test_rows
