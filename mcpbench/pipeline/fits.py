"""The stage that fits every algorithm on every training set, at the design's size and along the curves."""

from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.roster import BASELINE, Algorithm
from mcpbench.design.layout import Design
from mcpbench.design.sizes import Size, curve_sizes
from mcpbench.pipeline.cluster import Task
from mcpbench.pipeline.experiment import Experiment
from mcpbench.pipeline.fit_unit import Fit
from mcpbench.pipeline.outcome import Failure
from mcpbench.pipeline.session import Session
from mcpbench.pipeline.tables import label
from mcpbench.pipeline.units import Record, Unit
from mcpbench.stats.scores import Scores

STAGE = "Fitting"


@dataclass
class Fitted:
    """The records at one training size: for each algorithm that finished there, one for each training set."""

    size: Size
    records: dict[str, list[Record]] = field(default_factory=dict)
    gaps: dict[str, Failure] = field(default_factory=dict)

    def matrix(self, name: str, metric: str) -> np.ndarray:
        """Shaped (blocks,), or (training sets, test blocks) if crossed. NaN where the metric is undefined."""
        values = np.array([[t["values"].get(metric, np.nan) for t in r["tests"]] for r in self.records[name]])
        return values if self.size.crossed else values[:, 0]

    def times(self, name: str) -> dict[str, float]:
        records = self.records[name]
        return {
            "fit": float(np.median([record["fit_seconds"] for record in records])),
            "predict": float(np.median([test["predict_seconds"] for record in records for test in record["tests"]])),
        }

    @property
    def names(self) -> list[str]:
        return sorted(name for name in self.records if name != BASELINE)

    def scores(self, metric: str) -> Scores:
        values = np.array([self.matrix(name, metric) for name in self.names])
        seconds = {name: sum(self.times(name).values()) for name in self.names}
        labels = ([label(i) for i in range(values.shape[1])], [label(i) for i in range(values.shape[-1])])
        halves = {name: self._halves(name, metric) for name in self.names}
        return Scores(tuple(self.names), values, self.size.train_rows, seconds, labels, halves)

    def _halves(self, name: str, metric: str) -> np.ndarray:
        measured = [record["tests"][0].get("halves", [{}, {}]) for record in self.records[name]]
        return np.array([[half.get(metric, np.nan) for half in both] for both in measured])


def design_size(design: Design) -> Size:
    return Size(design.train_rows, tuple((i,) for i in range(design.train_blocks)), None, design.kind == "crossed")


def fit_task(experiment: Experiment, session: Session, algorithm: Algorithm, **work: Any) -> Task:
    """`work` names the training and test blocks, as Fit takes them."""
    fit = Fit(experiment.blocks, algorithm, experiment.yardstick, experiment.config.seed, **work)
    name = seeds.digest(experiment.key, algorithm.name, algorithm.key, asdict(experiment.yardstick), work)
    return Task(Unit(session.work / "fits", name, fit), algorithm.entry.timeout)


def work_at(size: Size, index: int, design: Design) -> dict[str, Any]:
    return {
        "train": size.sets[index],
        "tests": tuple(range(design.test_blocks)) if size.crossed else (index,),
        "prefix": size.prefix,
        "detailed": size == design_size(design),
    }


def fit_all(experiment: Experiment, session: Session) -> list[Fitted]:
    """The design's size comes first. An algorithm that fails there is left out; one that fails elsewhere has a gap."""
    main = Fitted(design_size(experiment.design), gaps=session.failed)
    curve = [Fitted(size) for size in curve_sizes(experiment.design)]
    # The longest fits start early, so that no worker is left with one at the very end.
    fit_sizes(experiment, session, [main, *reversed(curve)], [*experiment.algorithms, experiment.baseline], STAGE)
    return [main, *curve]


def fit_sizes(
    experiment: Experiment, session: Session, sizes: list[Fitted], algorithms: list[Algorithm], stage: str
) -> None:
    """Fill in each size's records and gaps. The baseline is fitted at the first size only."""
    slots = [
        (fitted, algorithm, index)
        for fitted in sizes
        for index in range(len(fitted.size.sets))
        for algorithm in algorithms
        if algorithm.name != BASELINE or fitted is sizes[0]
    ]

    def wanted(fitted: Fitted, name: str) -> bool:
        return name not in session.failed and name not in fitted.gaps

    tasks = [
        replace(
            fit_task(experiment, session, algorithm, **work_at(fitted.size, index, experiment.design)),
            wanted=partial(wanted, fitted, algorithm.name),
        )
        for fitted, algorithm, index in slots
    ]
    for position, outcome in session.run(stage, tasks):
        fitted, algorithm, index = slots[position]
        outcome = outcome if isinstance(outcome, Failure) else _defined(outcome, experiment.metric.name)
        if isinstance(outcome, Failure):
            fitted.gaps.setdefault(
                algorithm.name, replace(outcome, cause=f"{outcome.cause} (training set {index + 1})")
            )
        else:
            fitted.records.setdefault(algorithm.name, [{}] * len(fitted.size.sets))[index] = outcome
    for fitted in sizes:
        for name in {*session.failed, *fitted.gaps}:
            fitted.records.pop(name, None)


def _defined(record: Record, metric: str) -> Record | Failure:
    for test in record["tests"]:
        if metric not in test["values"]:
            return Failure("algorithm", f"{metric} is undefined or infinite on test block {test['block'] + 1}")
    return record
