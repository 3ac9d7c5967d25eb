"""Scoring candidates on the splits of a partition. Every fit that is scored on test blocks is submitted here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.blend import Blend
from mcpbench.algorithms.roster import BASELINE, Algorithm
from mcpbench.algorithms.settings import TrainingSet
from mcpbench.evaluation.blend_unit import BlendFit
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.fit_unit import Extras, Fit, FitResult
from mcpbench.evaluation.predictions import FOLDER, Predictions
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Runner
from mcpbench.execution.slots import Needs
from mcpbench.execution.units import Output, Unit
from mcpbench.metrics.metric import Metric
from mcpbench.partition.partition import Partition
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.run_folder.tables import label
from mcpbench.stats.scores import Scores
from mcpbench.summary import Times

_MEMBER = "\0"  # between the name and the key of a member that is not among a request's own candidates


@dataclass(frozen=True)
class Candidate:
    """Something that can predict a split's test rows. Nothing that reads its results needs to know how."""

    name: str
    key: str  # a digest of all that decides its predictions on a given split
    timeout: float | None
    # Given the blocks, the scoring, the split, the extras and any members' units, it returns what a worker calls.
    work: Callable[..., Callable[[], Output[FitResult]]]
    members: Sequence["Candidate"] = ()  # those whose stored predictions it reads
    variant: Callable[[TrainingSet], "Candidate"] | None = None  # if it differs from one training set to another
    needs: Callable[[int], Needs] = lambda cells: Needs()  # given the number of values in its training rows

    @staticmethod
    def of(algorithm: Algorithm) -> "Candidate":
        """Return the candidate that fits this algorithm on each split's training rows, or averages its members."""
        variant = (lambda rows: Candidate.of(algorithm.on(rows))) if algorithm.variants else None
        if isinstance(algorithm, Blend):
            members = [Candidate.of(member) for member in algorithm.members]
            return Candidate(algorithm.name, algorithm.key, None, partial(BlendFit, algorithm), members, variant)
        work = partial(Fit, algorithm)
        return Candidate(algorithm.name, algorithm.key, algorithm.timeout, work, (), variant, algorithm.needs)

    def on(self, stored: StoredBlocks, split: Split) -> "Candidate":
        return self.variant(TrainingSet(stored.store.name, split.train)) if self.variant else self


def by_name(algorithms: Iterable[Algorithm]) -> dict[str, Candidate]:
    return {algorithm.name: Candidate.of(algorithm) for algorithm in algorithms}


@dataclass(frozen=True)
class EvaluationRequest:
    """The candidates to score on a partition, under the names that their results are to have."""

    partition: Partition
    candidates: Mapping[str, Candidate]
    extras: Extras = field(default_factory=Extras)
    splits: Mapping[str, range] | None = None  # the indices of each candidate's splits; by default all
    where: str = ""  # added to the cause of a failure, with the split's number in place of `{}`

    def indices(self, name: str) -> range:
        """Return the indices of the splits on which a candidate is to be scored."""
        return range(len(self.partition.splits)) if self.splits is None else self.splits.get(name, range(0))


@dataclass(frozen=True)
class Evaluation:
    """Candidates' scores, times, failures and predictions on one partition."""

    partition: Partition
    results: Mapping[str, Sequence[FitResult]]  # for each candidate that has not failed, one for each of its splits
    failures: Mapping[str, Failure]
    predictions: Predictions  # readable only if the request's extras asked for them

    @property
    def names(self) -> list[str]:
        """The candidates that have not failed, without the baseline."""
        return sorted(name for name in self.results if name != BASELINE)

    @property
    def train_rows(self) -> int:
        return self.partition.train_rows

    def values(self, name: str, metric: str) -> list[float]:
        """Return a candidate's score on each test set of each of its splits, or NaN where the metric is undefined."""
        return [test.values.get(metric, np.nan) for result in self.results[name] for test in result.tests]

    def matrix(self, name: str, metric: str) -> np.ndarray:
        """Return a candidate's scores in the partition's shape."""
        return np.reshape(self.values(name, metric), self.partition.shape)

    def times(self, name: str) -> Times:
        """Return the median CPU time of one fit, and of predicting one test set."""
        results = self.results[name]
        return {
            "fit": float(np.median([result.fit_seconds for result in results])),
            "predict": float(np.median([test.predict_seconds for result in results for test in result.tests])),
        }

    def elapsed_times(self, name: str) -> Times:
        """Return `times` with the fit's wall-clock time, which can be longer than its CPU time, as on a GPU."""
        return {**self.times(name), "fit": float(np.median([result.elapsed_seconds for result in self.results[name]]))}

    def seconds(self) -> dict[str, float]:
        """Return each candidate's median CPU time to fit and predict."""
        return {name: (times := self.times(name))["fit"] + times["predict"] for name in self.names}

    def threshold(self, name: str) -> float | None:
        """Return the median of a candidate's thresholds or, in a backtest, the latest. None if it has none."""
        thresholds = [result.threshold for result in self.results[name] if result.threshold is not None]
        if not thresholds:
            return None
        return thresholds[-1] if self.partition.periods else float(np.median(thresholds))

    def scores(self, metric: str) -> Scores:
        """Return the scores as the statistics of blocks take them."""
        values = np.array([self.matrix(name, metric) for name in self.names])
        labels = ([label(i) for i in range(values.shape[1])], [label(i) for i in range(values.shape[-1])])
        halves = {name: self._halves(name, metric) for name in self.names}
        results = self.results[self.names[0]]
        tests = results[0].tests if values.ndim == 3 else [result.tests[0] for result in results]
        sizes = [test.size for test in tests if test.size]
        return Scores(tuple(self.names), values, self.train_rows, self.seconds(), labels, halves, sizes)

    def followed_by(self, later: "Evaluation") -> "Evaluation":
        """Join this with an evaluation of the same candidates on their next splits."""
        names = [name for name in self.results if name not in later.failures]
        results = {name: [*self.results[name], *later.results[name]] for name in names}
        fits = {name: self.predictions.fits[name] + later.predictions.fits[name] for name in names}
        failures = {**self.failures, **later.failures}
        return Evaluation(self.partition, results, failures, replace(self.predictions, fits=fits))

    def _halves(self, name: str, metric: str) -> np.ndarray:
        measured = [result.tests[0].halves or ({}, {}) for result in self.results[name]]
        return np.array([[half.get(metric, np.nan) for half in both] for both in measured])


def evaluate(experiment: Experiment, runner: Runner, *requests: EvaluationRequest) -> list[Evaluation]:
    """Score each request's candidates on its splits. Requests are submitted together, so that no worker is idle.

    A candidate that fails on a split, or lacks the deciding metric there, is dropped from that request. If that is the
    first request, it is dropped from all of them.
    """
    results: list[dict[tuple[str, int], FitResult]] = [{} for _ in requests]
    failures: list[dict[str, Failure]] = [{} for _ in requests]
    work = {
        (number, name, index): scheduled
        for number, request in enumerate(requests)
        for (name, index), scheduled in _schedule(experiment, request).items()
    }

    def failure_of(number: int, name: str) -> Failure | None:
        return failures[0].get(name) or failures[number].get(name)

    def is_wanted(number: int, name: str) -> bool:
        return failure_of(number, name) is None

    def run(slots: Sequence[tuple[int, str, int]]) -> None:
        tasks = [replace(work[slot].task, wanted=partial(is_wanted, *slot[:2])) for slot in slots]
        metric = experiment.metric
        for position, outcome in runner.run(tasks):
            number, name, index = slots[position]
            if not isinstance(outcome, Failure):
                results[number][name, index] = outcome
                lacking = (test.place for test in outcome.tests if metric.name not in test.values)
                outcome = next((undefined(metric, place) for place in lacking), outcome)
            if isinstance(outcome, Failure):
                cause = outcome.cause + requests[number].where.format(index + 1)
                failures[number].setdefault(name, replace(outcome, cause=cause))

    run([slot for slot in work if not work[slot].members])
    if derived := [slot for slot in work if work[slot].members]:
        for number, name, index in derived:
            for member in work[number, name, index].members:
                if failure := failure_of(number, member):
                    cause = f"its member {member.partition(_MEMBER)[0]!r} failed"
                    failures[number].setdefault(name, replace(failure, cause=cause))
        run(derived)

    evaluations = []
    for number, request in enumerate(requests):
        partition = request.partition
        names = [name for name in request.candidates if is_wanted(number, name)]
        done = {name: [i for i in request.indices(name) if (name, i) in results[number]] for name in names}
        by_candidate = {name: [results[number][name, index] for index in done[name]] for name in names}
        fits = {name: [work[number, name, index].unit.name for index in done[name]] for name in names}
        own_failures = {name: fault for name, fault in failures[number].items() if name in request.candidates}
        predictions = Predictions(partition.stored, partition.splits, fits, experiment.work / FOLDER)
        evaluations.append(Evaluation(partition, by_candidate, own_failures, predictions))
    return evaluations


def undefined(metric: Metric, place: int) -> Failure:
    """Return the failure of a candidate that lacks the deciding metric on the test set at this place."""
    why = ", as it needs predictions above 0" if metric.needs_positive_predictions else ""
    return Failure("algorithm", f"{metric.name} is undefined or infinite on test block {place + 1}{why}")


class _Scheduled(NamedTuple):
    """One candidate's unit on one split."""

    unit: Unit[FitResult]
    candidate: Candidate
    members: list[str]  # the names under which the units that it reads are scheduled
    needs: Needs

    @property
    def task(self) -> Submission[FitResult]:
        return Submission(self.unit, self.candidate.timeout, subject=self.candidate.name, needs=self.needs)


def _schedule(experiment: Experiment, request: EvaluationRequest) -> dict[tuple[str, int], _Scheduled]:
    """Return the units by candidate and split. A member has one wherever it is read, even if it is not scored there."""
    stored = request.partition.stored
    scheduled: dict[tuple[str, int], _Scheduled] = {}
    for index, split in enumerate(request.partition.splits):
        candidates = {name: candidate.on(stored, split) for name, candidate in request.candidates.items()}
        name_of = {_identity(candidate): name for name, candidate in candidates.items()}
        unit = partial(_unit, experiment, stored, split)
        needs = partial(_needs, experiment, split.train_rows(stored.sizes))
        with_predictions = replace(request.extras, predictions=True)
        read = {_identity(member) for candidate in candidates.values() for member in candidate.members}
        for name, candidate in candidates.items():
            if index not in request.indices(name):
                continue
            members = {name_of.get(_identity(own), _identity(own)): own for own in candidate.members}
            for member_name, member in members.items():
                scheduled[member_name, index] = _Scheduled(unit(member, with_predictions), member, [], needs(member))
            extras = with_predictions if _identity(candidate) in read else request.extras
            units = [scheduled[member_name, index].unit for member_name in members]
            scheduled[name, index] = _Scheduled(
                unit(candidate, extras, units), candidate, list(members), needs(candidate)
            )
    return scheduled


def _needs(experiment: Experiment, rows: int, candidate: Candidate) -> Needs:
    needs = candidate.needs(rows * len(experiment.blocks.schema.features))
    use = experiment.memory.get(candidate.name)
    return replace(needs, memory=use.at(rows)) if use and not candidate.members else needs


def _identity(candidate: Candidate) -> str:
    return f"{candidate.name}{_MEMBER}{candidate.key}"


def _unit(
    experiment: Experiment, stored: StoredBlocks, split: Split, candidate: Candidate, extras: Extras,
    members: Sequence[Unit[FitResult]] = (),
) -> Unit[FitResult]:  # fmt: skip
    decides = (candidate.name, candidate.key, experiment.scoring.key, vars(split), vars(extras))
    work = candidate.work(stored, experiment.scoring, split, extras, *([members] if members else []))
    return Unit(experiment.work / FOLDER, seeds.digest(experiment.key, stored.store.name, decides), FitResult, work)
