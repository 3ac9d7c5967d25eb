"""Fitting algorithms on lists of splits, and the stage that does so at the design's size and along the curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.roster import BASELINE, Algorithm
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.fit_unit import Extras, Fit, FitResult
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Runner
from mcpbench.execution.units import Unit
from mcpbench.partition.plan.splits import Split, Splits, design_splits
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.run_folder.tables import label
from mcpbench.stats.scores import Scores
from mcpbench.summary import Times

STAGE = "Fitting"


@dataclass(frozen=True)
class Fitted:
    """The fits at one training size."""

    splits: Splits
    results: Mapping[str, Sequence[FitResult]]  # for each algorithm that finished, one for each split
    failures: Mapping[str, Failure]

    @property
    def names(self) -> list[str]:
        return sorted(name for name in self.results if name != BASELINE)

    def matrix(self, name: str, metric: str) -> np.ndarray:
        """One algorithm's scores, in the splits' shape. NaN where the metric is undefined."""
        values = [test.values.get(metric, np.nan) for result in self.results[name] for test in result.tests]
        return np.reshape(values, self.splits.shape)

    def scores(self, metric: str) -> Scores:
        values = np.array([self.matrix(name, metric) for name in self.names])
        times = {name: median_times(self.results[name]) for name in self.names}
        seconds = {name: time["fit"] + time["predict"] for name, time in times.items()}
        labels = ([label(i) for i in range(values.shape[1])], [label(i) for i in range(values.shape[-1])])
        halves = {name: self._halves(name, metric) for name in self.names}
        results = self.results[self.names[0]]
        tests = results[0].tests if values.ndim == 3 else [result.tests[0] for result in results]
        sizes = [test.size for test in tests if test.size]
        return Scores(tuple(self.names), values, self.splits.train_rows, seconds, labels, halves, sizes)

    def _halves(self, name: str, metric: str) -> np.ndarray:
        measured = [result.tests[0].halves or ({}, {}) for result in self.results[name]]
        return np.array([[half.get(metric, np.nan) for half in both] for both in measured])


@dataclass(frozen=True)
class BlockFits:
    """What the stage returns. An algorithm that failed at the design's size has no results at any."""

    main: Fitted
    curve: Sequence[Fitted]


def median_times(results: Sequence[FitResult]) -> Times:
    """The typical CPU time of one of these fits, and of predicting one test set."""
    return {
        "fit": float(np.median([result.fit_seconds for result in results])),
        "predict": float(np.median([test.predict_seconds for result in results for test in result.tests])),
    }


def expected_times(results: Sequence[FitResult]) -> Times:
    """How long to wait for a like fit and prediction. A fit may take longer than its CPU time, as on a GPU."""
    return {**median_times(results), "fit": float(np.median([result.elapsed_seconds for result in results]))}


def fit_unit(
    experiment: Experiment, blocks: StoredBlocks, algorithm: Algorithm, split: Split, extras: Extras
) -> Unit[FitResult]:
    """The unit that fits one algorithm on one split of these blocks."""
    decides = (algorithm.name, algorithm.key, experiment.scoring.key, vars(split), vars(extras))
    fit = Fit(blocks, algorithm, experiment.scoring, split, extras)
    return Unit(experiment.work / "fits", seeds.digest(experiment.key, blocks.store.name, decides), FitResult, fit)


def design_extras(experiment: Experiment) -> Extras:
    """What the fits at the design's size give beside their scores."""
    blocks, shared = experiment.blocks, design_splits(experiment.design).share_tests
    return Extras(
        confusion=bool(blocks.schema.classes),
        halves=not shared and not experiment.config.data.group,  # two halves would share groups
        predictions=shared,
        period_ends=tuple(end for _, end in blocks.periods),
    )


def fit_blocks(experiment: Experiment, session: Session) -> BlockFits:
    """Fit every algorithm on every training set, at the design's size and along the curves."""
    # The longest fits start early, so that no worker is left with one at the very end.
    sizes = [design_splits(experiment.design), *reversed(experiment.curve)]
    algorithms = [*experiment.algorithms, experiment.baseline]
    main, *curve = fit_sizes(experiment, session.runner(STAGE), sizes, algorithms, design_extras(experiment))
    return BlockFits(main, curve[::-1])


def fit_sizes(
    experiment: Experiment, runner: Runner, sizes: Sequence[Splits], algorithms: Sequence[Algorithm], extras: Extras
) -> list[Fitted]:
    """Fit the algorithms at each size. Only the first has the baseline and the extras.

    An algorithm that fails at one size is given up there, and everywhere if that size is the first.
    """
    results: list[dict[str, dict[int, FitResult]]] = [{} for _ in sizes]
    failures: list[dict[str, Failure]] = [{} for _ in sizes]
    slots = [
        (size, algorithm, split)
        for size, splits in enumerate(sizes)
        for split in splits.splits
        for algorithm in algorithms
        if algorithm.name != BASELINE or size == 0
    ]

    def wanted(size: int, name: str) -> bool:
        return name not in failures[0] and name not in failures[size]

    tasks = [
        Submission(
            fit_unit(experiment, experiment.blocks.stored, algorithm, split, Extras() if size else extras),
            algorithm.entry.timeout,
            partial(wanted, size, algorithm.name),
            algorithm.name,
        )
        for size, algorithm, split in slots
    ]
    for position, outcome in runner.run(tasks):
        size, algorithm, split = slots[position]
        outcome = defined(outcome, experiment.metric.name)
        if isinstance(outcome, Failure):
            cause = f"{outcome.cause} (training set {split.place + 1})"
            failures[size].setdefault(algorithm.name, replace(outcome, cause=cause))
        else:
            results[size].setdefault(algorithm.name, {})[split.place] = outcome
    return [
        Fitted(
            splits,
            {name: [found[i] for i in sorted(found)] for name, found in results[size].items() if wanted(size, name)},
            failures[size],
        )
        for size, splits in enumerate(sizes)
    ]


def defined(outcome: FitResult | Failure, metric: str) -> FitResult | Failure:
    """The outcome, or a failure if it lacks a value of the deciding metric."""
    for test in () if isinstance(outcome, Failure) else outcome.tests:
        if metric not in test.values:
            return Failure("algorithm", f"{metric} is undefined or infinite on test block {test.place + 1}")
    return outcome
