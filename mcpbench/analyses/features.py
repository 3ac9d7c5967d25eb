"""The stage that tests each algorithm's features, on training rows only."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from types import NoneType
from typing import Any, TypeVar

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.for_metric.outputs import standardised_rates
from mcpbench.algorithms.roster import Algorithm, by_features
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure, blame_algorithm
from mcpbench.execution.slots import Needs
from mcpbench.execution.units import Output, Unit, read_arrays
from mcpbench.partition.partition import DesignPartition
from mcpbench.selection.study import Settings, Study, studies
from mcpbench.storage.folder import Folder
from mcpbench.utils.strict_json import strict

STAGE = "Testing features"
T = TypeVar("T")


@dataclass(frozen=True)
class StoredFindings:
    """The fields of `selection.Findings` as plain values, with None for what is undefined."""

    features: list[str]
    score: list[float | None]
    effect_size: list[float | None]
    p_raw: list[float]
    p: list[float]
    at_floor: list[bool]
    selected: list[bool]
    z: list[float]
    rows: int
    null_max: dict[str, list[float]]
    critical: float
    score_name: str
    effect_name: str
    hypothesis: str


@dataclass(frozen=True)
class FeatureTests:
    """Each algorithm's findings, or the reason that it has none."""

    findings: Mapping[str, StoredFindings]
    failures: Mapping[str, Failure]


@dataclass(frozen=True)
class StudyUnits:
    """A study's units, and the algorithms that wait on them."""

    study: Study
    algorithms: list[Algorithm]
    features: tuple[str, ...]  # that each of them gets
    experiment: Experiment

    @property
    def folder(self) -> Folder:
        return self.experiment.work / "features"

    @property
    def parts(self) -> list[tuple[str, ...]]:
        return self.study.parts(self.features)

    def preparing(self) -> list[Unit[None]]:
        compute = partial(prepare, self.study, self.experiment.blocks)
        return [self._unit(NoneType, partial(compute, part), "prepare", part) for part in self.parts]

    def permuting(self) -> list[Unit[None]]:
        blocks = self.experiment.blocks
        ranges = self.study.batches(sum(blocks.train_sizes[: blocks.design.pooled_blocks]), len(self.features))
        compute = partial(_permute, self._prepared())
        return [self._unit(NoneType, partial(compute, *span), "permute", span) for span in ranges]

    def concluding(self) -> list[Unit[dict[str, StoredFindings]]]:
        batches = [unit.name for unit in self.permuting()]
        compute = partial(_conclude, self._prepared(), batches)
        return [
            self._unit(dict[str, StoredFindings], partial(compute, study, keys), "conclude", study.names)
            for study, keys in self.study.split()
        ]

    def submission(self, preparing: Callable[[], T]) -> Submission[T]:
        """Return the task of preparing a part, which may hold two fits for each of its features."""
        if not self.study.fits_estimator:
            return Submission(preparing)
        timeouts = [algorithm.entry.timeout for algorithm in self.algorithms if algorithm.entry.timeout]
        timeout = 2 * len(self.parts[0]) * max(timeouts) if timeouts else None
        return Submission(preparing, timeout, needs=Needs(resources=self.algorithms[0].entry.resources))

    def _prepared(self) -> "_PreparedStudy":
        return _PreparedStudy(self.folder, tuple(unit.name for unit in self.preparing()), self.study)

    def _unit(self, returns: type[T], compute: Callable[[], Output[T]], *step: object) -> Unit[T]:
        study = (self.study.names, asdict(self.study.settings), self.experiment.design.pooled_blocks)
        return Unit(self.folder, seeds.digest(self.experiment.key, study, step), returns, compute)


def study_units(experiment: Experiment) -> list[StudyUnits]:
    """Return the run's studies. They name an algorithm by its `plain_key`, so selected and renamed forms share one."""
    config = experiment.config
    blocks = experiment.blocks
    if (tests := config.feature_tests) is None:
        return []
    settings = Settings(
        blocks.schema.task, tests.test, tests.permutations, config.alpha, config.seed, blocks.design.train_rows
    )
    return [
        StudyUnits(study, [a for a in algorithms if a.plain_key in study.names], features, experiment)
        for features, algorithms in by_features(experiment.algorithms, experiment.blocks.schema.features).items()
        for study in studies(dict(sorted({a.plain_key: a.plain(config.seed) for a in algorithms}.items())), settings)
    ]


def test_features(experiment: Experiment, session: Session) -> FeatureTests:
    """Run every study's three steps. A study that fails at one skips the rest."""
    findings: dict[str, StoredFindings] = {}
    failures: dict[str, Failure] = {}
    all_units = study_units(experiment)
    runner = session.runner(STAGE)

    def wanted(units: StudyUnits) -> bool:
        return any(algorithm.name not in failures for algorithm in units.algorithms)

    def run(step: Callable[[StudyUnits], list[Submission[T]]]) -> list[tuple[Algorithm, T]]:
        work = [(units, task) for units in all_units if wanted(units) for task in step(units)]
        values = []
        tasks = [replace(task, wanted=partial(wanted, u), subject=u.algorithms[0].name) for u, task in work]
        for position, outcome in runner.run(tasks):
            for algorithm in work[position][0].algorithms:
                if isinstance(outcome, Failure):
                    failures.setdefault(algorithm.name, outcome)
                else:
                    values.append((algorithm, outcome))
        return values

    run(lambda units: list(map(units.submission, units.preparing())))
    run(lambda units: list(map(Submission, units.permuting())))
    for algorithm, by_key in run(lambda units: list(map(Submission, units.concluding()))):
        if algorithm.plain_key in by_key:
            findings[algorithm.name] = by_key[algorithm.plain_key]
    return FeatureTests(findings, failures)


def prepare(study: Study, blocks: DesignPartition, columns: tuple[str, ...]) -> Output[None]:
    """Do the work on these columns that all permutations share."""
    rows = blocks.stored.load(range(blocks.design.pooled_blocks), columns=columns)
    y = rows.y if rows.exposure is None else standardised_rates(rows.y, rows.exposure)
    np.random.seed(study.settings.seed % 2**32)  # for estimators that draw from the global generator
    with blame_algorithm() if study.fits_estimator else nullcontext():
        return Output(None, study.prepare(rows.X, y, rows.group))


@dataclass(frozen=True)
class _PreparedStudy:
    """The location of a study's prepared parts. It is compared by their names alone, as the key of a cache."""

    folder: Folder
    parts: tuple[str, ...]
    study: Study = field(compare=False)


@lru_cache(maxsize=1)
def _loaded(prepared: _PreparedStudy) -> Any:
    return prepared.study.load([read_arrays(prepared.folder, name) for name in prepared.parts])


def _permute(prepared: _PreparedStudy, start: int, stop: int) -> Output[None]:
    """Score every feature under a range of permutations."""
    return Output(None, prepared.study.permute(_loaded(prepared), start, stop))


def _conclude(
    prepared: _PreparedStudy, batches: list[str], study: Study, keys: list[str] | None
) -> Output[dict[str, StoredFindings]]:
    """Return the findings for each of the study's algorithms, from the stored permutations."""
    by_key = study.conclude(_loaded(prepared), lambda: (read_arrays(prepared.folder, name, keys) for name in batches))
    _loaded.cache_clear()
    return Output({name: StoredFindings(**strict(asdict(findings))) for name, findings in by_key.items()})
