"""The stage that finds the fewest features, and the most that it could cost, for `--dry-run`.

It orders the features on the search rows, and tests the sets on other folds.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from mcpbench import seeds
from mcpbench.algorithms.roster import Algorithm
from mcpbench.analyses.fewest_features.elimination import (
    FEW,
    MOST_SHUFFLES,
    REMEASURED,
    Features,
    NestedSets,
    most_sizes,
    nested_sets,
)
from mcpbench.analyses.fewest_features.search_units import SearchDesign, SearchFit, shuffled_rows
from mcpbench.analyses.fewest_features.testing import ALL, SOME, ScoredSets, SetLoss, smallest, walk
from mcpbench.evaluation.evaluate import Candidate, Evaluation, EvaluationRequest, evaluate
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import EXTRAS, measure_row_errors
from mcpbench.evaluation.search_rows import SMALL_SEARCH, Division
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Runner
from mcpbench.execution.units import Output, Unit
from mcpbench.metrics.search_loss import SearchLoss
from mcpbench.notices import Code, Notice
from mcpbench.partition.inner_splits import INNER_PARTS
from mcpbench.selection.models import takes_any_columns
from mcpbench.stats.intervals.fold_scores import FoldScores
from mcpbench.summary import FeatureSearch, MinimalSet, SearchStep
from mcpbench.utils.strict_json import strict

STAGE = "Dropping features"
T = TypeVar("T")


@dataclass(frozen=True)
class MinimalFeatures:
    """Each algorithm's smallest set of features, and the steps that led to it."""

    sets: Mapping[str, MinimalSet]
    searches: Mapping[str, FeatureSearch]
    notices: Sequence[Notice]


class _SearchError(Exception):
    """The search cannot go on. The message says why."""


def find_minimal_features(
    experiment: Experiment, session: Session, recommended: str | None, scored: Collection[str]
) -> MinimalFeatures:
    """Find a set for each algorithm that was asked for. A search that fails keeps what it has shown by then."""
    sets: dict[str, MinimalSet] = {}
    searches: dict[str, FeatureSearch] = {}
    notices = []
    rules = experiment.rules
    asked = experiment.config.minimal_features
    if not (asked and recommended and experiment.feature_folds and rules.margin):
        return MinimalFeatures(sets, searches, [])
    design = SearchDesign.of(experiment.feature_folds)
    runner = session.runner(STAGE)
    for name in (recommended,) if asked is True else asked:
        if name not in scored:
            notices.append(Notice(Code.CHECK_FAILED, f"{name!r} failed, so its fewest features were not sought."))
            continue
        search = _Search(experiment, design, experiment.algorithm(name), runner)
        tested: list[SetLoss] = []
        try:
            leading, rest = map(search.score, search.order())
            tested.extend(walk(leading, rest, rules.margin, rules.alpha, experiment.unseen_mistakes(design.tested)))
        except _SearchError as cause:
            outcome = "A smaller set than the one reported might do" if tested else "No set is reported"
            message = f"The search for the fewest features of {name!r} stopped: {cause}. {outcome}."
            notices.append(Notice(Code.CHECK_FAILED, f"{message} The verdict is not affected."))
            if not tested:
                continue
        chosen = smallest(search.features, tested)
        sets[name] = {"features": list(chosen.features), "loss": chosen.loss, "high": chosen.high}
        searches[name] = search.describe(tested)
    return MinimalFeatures(sets, searches, notices)


@dataclass
class _Search:
    """The search for one algorithm. `losses` and `shuffle_costs` are those of `elimination.SearchScorer`."""

    experiment: Experiment
    design: SearchDesign
    algorithm: Algorithm
    runner: Runner
    holds_constant: bool = field(default=False, init=False)  # a dropped feature keeps its column, with one value

    @cached_property
    def features(self) -> Features:
        return tuple(self.algorithm.features(self.design.tested.schema.features))

    @cached_property
    def division(self) -> Division:
        return _value(*self.runner.run_in_order([Submission(self.design.searched.unit, subject=self.algorithm.name)]))

    def order(self) -> NestedSets:
        if len(self.features) < 2:
            return NestedSets([], iter(()))
        if not self.division.splits:
            raise _SearchError(f"its {self.division.rows:,} search rows cannot be divided for fitting and scoring")
        self.holds_constant = self._needs_its_columns()
        compute = partial(self.design.copies, self.features)
        copies = self._task(self._trial(self.features), list[Features], compute, 1, "copies")
        return nested_sets(self.features, _value(*self.runner.run_in_order([copies])), self)

    def score(self, sets: Iterable[Features]) -> ScoredSets:
        """Yield each set with its scores on the tested folds. As many are fitted at a time as keep the workers busy."""
        experiment = self.experiment
        tested = self.design.tested
        for batch in _in_batches(sets, max(1, self.runner.cluster.slots // len(tested.splits))):
            # With all its features, the algorithm's fits are those that the final has stored.
            algorithms = {ALL: self.algorithm} | {str(i): self._with_only(features) for i, features in enumerate(batch)}
            candidates = {name: Candidate.of(algorithm) for name, algorithm in algorithms.items()}
            (evaluation,) = evaluate(experiment, self.runner, EvaluationRequest(tested, candidates, EXTRAS))
            for index, features in enumerate(batch):
                pair = {ALL: ALL, SOME: str(index)}
                _value(evaluation.failures.get(str(index)) or evaluation.failures.get(ALL))
                values = {role: evaluation.values(name, experiment.metric.name) for role, name in pair.items()}
                fits = {role: evaluation.predictions.fits[name] for role, name in pair.items()}
                errors = _value(measure_row_errors(experiment, self.runner, replace(evaluation.predictions, fits=fits)))
                scores = FoldScores(values, errors, len(errors), experiment.rules.sign, in_time=bool(tested.periods))
                yield features, scores

    def losses(self, sets: Sequence[Features]) -> list[float]:
        tasks = [self._task(trial, float, trial.refit, INNER_PARTS) for trial in map(self._trial, sets)]
        outcomes = self.runner.run_in_order(tasks)
        if all(isinstance(outcome, Failure) for outcome in outcomes):
            _value(outcomes[0])
        return [math.inf if isinstance(o, Failure) and o.kind == "algorithm" else _value(o) for o in outcomes]

    def shuffle_costs(self, features: Features, bundles: Sequence[Features], step: int) -> list[list[float]]:
        trial = self._trial(features)
        task = self._task(trial, list[list[float]], partial(trial.shuffle, bundles, step), len(bundles), bundles, step)
        return _value(*self.runner.run_in_order([task]))

    def describe(self, tested: Sequence[SetLoss]) -> FeatureSearch:
        steps = []
        for before, step in zip([self.features, *(step.features for step in tested)], tested, strict=False):
            kept = set(step.features)
            dropped = [name for name in before if name not in kept]
            steps.append(SearchStep(dropped=dropped, loss=step.loss, low=step.low, high=step.high, passed=step.passed))
        return {
            "features": len(self.features),
            "steps": strict(steps),
            "search_rows": self.division.rows,
            "train_rows": self.design.tested.train_rows,
            "folds": len(self.design.tested.splits),
            "in_time": bool(self.design.tested.periods),
            "held_constant": self.holds_constant,
        }

    def _needs_its_columns(self) -> bool:
        """Return whether the estimator may name or count its columns, and does fail on the first or the last alone."""
        if takes_any_columns(self.algorithm.plain(self.experiment.config.seed)):
            return False
        trials = map(self._trial, (self.features[:1], self.features[-1:]))
        tasks = [self._task(trial, bool, trial.can_fit, 1, "can fit") for trial in trials]
        return not all(map(_value, self.runner.run_in_order(tasks)))

    def _with_only(self, features: Features) -> Algorithm:
        if features == self.features:
            return self.algorithm
        if self.holds_constant:
            return self.algorithm.holding_constant(sorted(set(self.features) - set(features)))
        return self.algorithm.including(features)

    def _trial(self, features: Features) -> SearchFit:
        loss = SearchLoss(self.experiment.scoring, self.experiment.metric)
        return SearchFit(self.design.searched, self._with_only(features), loss)

    def _task(
        self, trial: SearchFit, returns: type[T], compute: Callable[[], Output[T]], fits: int, *step: object
    ) -> Submission[T]:
        """Return a task of the search, whose timeout is that of this many fits."""
        experiment = self.experiment
        scoring = (experiment.scoring.key, experiment.metric.name)
        name = seeds.digest(experiment.key, trial.rows.name, trial.algorithm.key, scoring, step)
        timeout = self.algorithm.timeout
        unit = Unit(experiment.work / "search", name, returns, compute)
        return Submission(unit, timeout and timeout * fits, subject=self.algorithm.name, needs=self.algorithm.needs())


def _in_batches(sets: Iterable[Features], size: int) -> Iterator[list[Features]]:
    """Yield the sets in batches. If the search fails, those so far are still yielded, so `size` changes no result."""
    batch = []
    try:
        for features in sets:
            batch.append(features)
            if len(batch) == size:
                yield batch
                batch = []
    except _SearchError:
        yield from [batch] if batch else []
        raise
    yield from [batch] if batch else []


def _value(outcome: T | Failure) -> T:
    """Return the outcome, or stop the search if it is a failure."""
    if isinstance(outcome, Failure):
        raise _SearchError(outcome.cause.rstrip("."))
    return outcome


class SearchCost(NamedTuple):
    fits: int
    seconds: float


def minimal_cost(experiment: Experiment, pilot: Evaluation) -> SearchCost:
    """Return the cost if every set passes. Nothing is recommended yet, so the slowest algorithm is assumed."""
    asked = experiment.config.minimal_features
    if not (asked and experiment.feature_folds):
        return SearchCost(0, 0)
    design = SearchDesign.of(experiment.feature_folds)
    costs = [_cost(experiment, design, pilot, name) for name in pilot.names if asked is True or name in asked]
    if asked is True:
        return max(costs, key=lambda cost: cost.seconds, default=SearchCost(0, 0))
    return SearchCost(sum(cost.fits for cost in costs), sum(cost.seconds for cost in costs))


def _cost(experiment: Experiment, design: SearchDesign, pilot: Evaluation, name: str) -> SearchCost:
    """Estimate one algorithm's cost, taking time as proportional to rows times features."""
    sizes = design.tested.stored.sizes
    features = len(experiment.algorithm(name).features(design.tested.schema.features))
    searched = design.searched.source.train_rows(sizes)
    scored = searched // INNER_PARTS
    inner = INNER_PARTS if searched < SMALL_SEARCH and not design.tested.periods else 1
    folds = [(split.train_rows(sizes), split.test_rows(sizes)) for split in design.tested.splits]
    work = []  # fits, and for each its features, training rows and predicted rows
    sets = most_sizes(features)
    for before, size in zip([features, *sets], sets, strict=False):
        work += [(1, size, *fold) for fold in folds]
        if before > FEW:
            work.append((inner, size, searched - scored, scored))
            bundles = min(before, MOST_SHUFFLES)
            most = shuffled_rows(searched, bundles)
            predicted = (bundles + 1) * (min(scored, most) + min(searched - scored, most // 2))
            work.append((1, before, searched - scored, predicted))
        else:
            refits = before + 1 if before == min(features, FEW) else min(before, REMEASURED)
            work.append((refits * inner, size, searched - scored, scored))
    if experiment.final is None and sets:
        work += [(1, features, *fold) for fold in folds]
    times = pilot.elapsed_times(name)
    fit = times["fit"] / pilot.train_rows
    predict = times["predict"] / experiment.design.test_rows
    seconds = sum(fits * size / features * (fit * trained + predict * tested) for fits, size, trained, tested in work)
    return SearchCost(sum(fits for fits, *_ in work), seconds)
