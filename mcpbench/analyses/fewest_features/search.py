"""The stage that finds the fewest features: it orders them on the search rows, and tests the sets on other folds."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import TypeVar

from mcpbench import seeds
from mcpbench.algorithms.roster import Algorithm
from mcpbench.analyses.fewest_features.elimination import Features, NestedSets, nested_sets
from mcpbench.analyses.fewest_features.search_units import Divide, Divided, Trial
from mcpbench.analyses.fewest_features.testing import ALL, SOME, Scored, SetLoss, smallest, walk
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import errors_unit, final_unit
from mcpbench.evaluation.fits import defined
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Runner
from mcpbench.execution.units import Output, Unit
from mcpbench.notices import Code, Notice
from mcpbench.partition.final_cut import FinalCut
from mcpbench.partition.plan.feature_search import PARTS, SearchDesign, search_design
from mcpbench.selection.models import takes_any_columns
from mcpbench.stats.intervals.fold_scores import FoldScores
from mcpbench.summary import FeatureSearch, MinimalSet, SearchStep
from mcpbench.utils.strict_json import strict

STAGE = "Dropping features"
T = TypeVar("T")


@dataclass(frozen=True)
class MinimalFeatures:
    """What the stage returns, by algorithm."""

    sets: Mapping[str, MinimalSet]
    searches: Mapping[str, FeatureSearch]
    notices: Sequence[Notice]


class _Stopped(Exception):
    """The search cannot go on. The message says why."""


def find_minimal_features(
    experiment: Experiment, session: Session, recommended: str | None, scored: Collection[str]
) -> MinimalFeatures:
    """Find a set for each algorithm that was asked for. A search that fails keeps what it has shown by then."""
    sets: dict[str, MinimalSet] = {}
    searches: dict[str, FeatureSearch] = {}
    notices, runner, rules = [], session.runner(STAGE), experiment.rules
    asked = experiment.config.minimal_features
    if not (asked and recommended and experiment.folds and rules.margin):
        return MinimalFeatures(sets, searches, [])
    for name in (recommended,) if asked is True else asked:
        if name not in scored:
            notices.append(Notice(Code.CHECK_FAILED, f"{name!r} failed, so its fewest features were not sought."))
            continue
        search = _Search(experiment, experiment.folds, experiment.algorithm(name), runner)
        tested: list[SetLoss] = []
        try:
            leading, rest = map(search.scored, search.ordered())
            unseen = experiment.unseen_mistakes(search.cut, search.design.tested)
            tested.extend(walk(leading, rest, rules.margin, rules.alpha, unseen))
        except _Stopped as cause:
            outcome = "A smaller set than the one reported might do" if tested else "No set is reported"
            message = f"The search for the fewest features of {name!r} stopped: {cause}. {outcome}."
            notices.append(Notice(Code.CHECK_FAILED, f"{message} The verdict is not affected."))
            if not tested:
                continue
        chosen = smallest(search.features, tested)
        sets[name] = {"features": list(chosen.features), "loss": chosen.loss, "high": chosen.high}
        searches[name] = search.described(tested)
    return MinimalFeatures(sets, searches, notices)


@dataclass
class _Search:
    """Runs the units for one algorithm."""

    experiment: Experiment
    cut: FinalCut
    algorithm: Algorithm
    runner: Runner
    holds_constant: bool = field(default=False, init=False)

    @cached_property
    def features(self) -> Features:
        return tuple(self.algorithm.features(self.cut.stored.schema.features))

    @cached_property
    def design(self) -> SearchDesign:
        return search_design(self.cut.splits, self.cut.stored.sizes, in_time=bool(self.cut.periods))

    @cached_property
    def divided(self) -> Divided:
        return _value(self._run([Submission(self._dividing)])[0])

    def ordered(self) -> NestedSets:
        if len(self.features) < 2:
            return NestedSets([], iter(()))
        if not self.divided.splits:
            raise _Stopped(f"its {self.divided.rows:,} search rows cannot be divided for fitting and scoring")
        self.holds_constant = self._needs_its_columns()
        return nested_sets(self.features, self.divided.copies, self)

    def scored(self, sets: Iterable[Features]) -> Scored:
        """Yield each set with its scores. As many are fitted at a time as keep the workers busy."""
        for some in _in_batches(sets, max(1, self.runner.cluster.slots // len(self.design.tested))):
            for features, scores in zip(some, self._fold_scores(list(map(self._on, some))), strict=True):
                yield features, self._paired(features, _value(scores))

    def losses(self, sets: Sequence[Features]) -> list[float]:
        outcomes = self._refit(sets)
        if all(isinstance(outcome, Failure) for outcome in outcomes):
            _value(outcomes[0])
        return [math.inf if _raised(outcome) else _value(outcome) for outcome in outcomes]

    def shuffle_costs(self, features: Features, bundles: Sequence[Features], step: int) -> list[list[float]]:
        trial = self._trial(features)
        task = self._task(trial, list[list[float]], partial(trial.shuffle, bundles, step), len(bundles), bundles, step)
        return _value(self._run([task])[0])

    def described(self, tested: Sequence[SetLoss]) -> FeatureSearch:
        steps, before = [], self.features
        for one in tested:
            kept = set(one.features)
            dropped, before = [name for name in before if name not in kept], one.features
            steps.append(SearchStep(dropped=dropped, loss=one.loss, low=one.low, high=one.high, passed=one.passed))
        return {
            "features": len(self.features),
            "steps": strict(steps),
            "search_rows": self.divided.rows,
            "train_rows": self.cut.splits.train_rows,
            "folds": len(self.design.tested),
            "in_time": bool(self.cut.periods),
            "held_constant": self.holds_constant,
        }

    def _needs_its_columns(self) -> bool:
        """Whether the estimator may name or count its columns, and does fail on the first or the last alone."""
        if takes_any_columns(self.algorithm.plain(self.experiment.config.seed)):
            return False
        trials = map(self._trial, (self.features[:1], self.features[-1:]))
        tasks = [self._task(trial, bool, trial.can_fit, 1, "can fit") for trial in trials]
        return not all(map(_value, self._run(tasks)))

    def _on(self, features: Features) -> Algorithm:
        if features == self.features:
            return self.algorithm
        if self.holds_constant:
            return self.algorithm.holding_constant(sorted(set(self.features) - set(features)))
        return self.algorithm.including(features)

    def _fold_scores(self, algorithms: Sequence[Algorithm]) -> list[list[float] | Failure]:
        """Each one's score on every tested fold."""
        metric, folds = self.experiment.metric.name, self.design.tested
        units = [final_unit(self.experiment, self.cut, one, fold) for one in algorithms for fold in folds]
        outcomes = (
            defined(one, metric) for one in self._run([Submission(u, self.algorithm.entry.timeout) for u in units])
        )
        scores: list[list[float] | Failure] = []
        while own := list(islice(outcomes, len(folds))):
            failure = next((one for one in own if isinstance(one, Failure)), None)
            scores.append(failure or [_value(one).tests[0].values[metric] for one in own])
        return scores

    @cached_property
    def _with_all(self) -> list[float]:
        """The scores with all features, which are the final's own fits."""
        return _value(self._fold_scores([self.algorithm])[0])

    def _paired(self, features: Features, own: list[float]) -> FoldScores:
        scores, both = {ALL: self._with_all, SOME: own}, {ALL: self.algorithm, SOME: self._on(features)}
        tasks = [Submission(errors_unit(self.experiment, self.cut, both, fold)) for fold in self.design.tested]
        errors, sign = list(map(_value, self._run(tasks))), self.experiment.rules.sign
        return FoldScores(scores, errors, len(errors), sign, in_time=bool(self.cut.periods))

    def _refit(self, sets: Sequence[Features]) -> list[float | Failure]:
        return self._run([self._task(trial, float, trial.refit, PARTS) for trial in map(self._trial, sets)])

    @cached_property
    def _dividing(self) -> Unit[Divided]:
        stored, searched = self.cut.stored, self.design.searched
        tested = [self.cut.splits.splits[fold] for fold in self.design.tested]
        decides = (stored.store.name, self.features, [vars(split) for split in (searched, *tested)])
        name = seeds.digest(self.experiment.key, decides)
        return Unit(self.experiment.work / "search", name, Divided, Divide(stored, searched, tested, self.features))

    def _trial(self, features: Features) -> Trial:
        where = self.cut.stored, self.design.searched, self._dividing.folder, self._dividing.name
        return Trial(*where, self._on(features), self.experiment.scoring, self.experiment.metric)

    def _task(
        self, trial: Trial, returns: type[T], compute: Callable[[], Output[T]], fits: int, *step: object
    ) -> Submission[T]:
        """A task of the search, which may take as long as that many fits."""
        name = seeds.digest(trial.divided, trial.algorithm.key, trial.scoring.key, trial.metric.name, step)
        timeout = self.algorithm.entry.timeout
        return Submission(Unit(trial.folder, name, returns, compute), timeout and timeout * fits)

    def _run(self, tasks: Sequence[Submission[T]]) -> list[T | Failure]:
        named = [replace(task, subject=self.algorithm.name) for task in tasks]
        outcomes = dict(self.runner.run(named))
        return [outcomes[position] for position in range(len(tasks))]


def _in_batches(sets: Iterable[Features], size: int) -> Iterator[list[Features]]:
    """If the search stops, the sets before that are still given, so that the size of a batch changes no result."""
    batch = []
    try:
        for features in sets:
            batch.append(features)
            if len(batch) == size:
                yield batch
                batch = []
    except _Stopped:
        yield batch
        raise
    yield batch


def _raised(outcome: object) -> bool:
    return isinstance(outcome, Failure) and outcome.kind == "algorithm"


def _value(outcome: T | Failure) -> T:
    if isinstance(outcome, Failure):
        raise _Stopped(outcome.cause.rstrip("."))
    return outcome
