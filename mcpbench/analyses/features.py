"""The stage that tests each algorithm's features, on training rows only."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from types import NoneType
from typing import TypeVar

from mcpbench import seeds
from mcpbench.algorithms.roster import Algorithm
from mcpbench.analyses import feature_units
from mcpbench.analyses.feature_units import StoredFindings
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.units import Output, Unit
from mcpbench.selection.study import Settings, Study, studies
from mcpbench.storage.folder import Folder

STAGE = "Testing features"
T = TypeVar("T")


@dataclass(frozen=True)
class FeatureTests:
    """What the stage returns, by algorithm."""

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

    @property
    def ranges(self) -> list[tuple[int, int]]:
        blocks = self.experiment.blocks
        return self.study.batches(sum(blocks.train_sizes[: blocks.design.pooled_blocks]), len(self.features))

    def preparing(self) -> list[Unit[None]]:
        prepare = partial(feature_units.prepare, self.study, self.experiment.blocks)
        return [self._unit(NoneType, partial(prepare, part), "prepare", part) for part in self.parts]

    def permuting(self) -> list[Unit[None]]:
        permute = partial(feature_units.permute, self._prepared())
        return [self._unit(NoneType, partial(permute, *span), "permute", span) for span in self.ranges]

    def concluding(self) -> list[Unit[dict[str, StoredFindings]]]:
        batches = [unit.name for unit in self.permuting()]
        conclude = partial(feature_units.conclude, self._prepared(), batches)
        return [
            self._unit(dict[str, StoredFindings], partial(conclude, study, keys), "conclude", study.names)
            for study, keys in self.study.split()
        ]

    def fit_timeout(self) -> float | None:
        """The timeout for preparing a part, which holds two fits for each of its features."""
        timeouts = [algorithm.entry.timeout for algorithm in self.algorithms if algorithm.entry.timeout]
        return 2 * len(self.parts[0]) * max(timeouts) if timeouts and self.study.fits_estimator else None

    def _prepared(self) -> feature_units.Prepared:
        return feature_units.Prepared(self.folder, tuple(unit.name for unit in self.preparing()), self.study)

    def _unit(self, returns: type[T], compute: Callable[[], Output[T]], *step: object) -> Unit[T]:
        study = (self.study.names, asdict(self.study.settings), self.experiment.design.pooled_blocks)
        return Unit(self.folder, seeds.digest(self.experiment.key, study, step), returns, compute)


def study_units(experiment: Experiment) -> list[StudyUnits]:
    """The run's studies. They know an algorithm by its plain form's key, so selected and renamed forms share one."""
    config, blocks = experiment.config, experiment.blocks
    if config.feature_tests is None:
        return []
    tests = config.feature_tests
    settings = Settings(
        blocks.schema.task, tests.test, tests.permutations, config.alpha, config.seed, blocks.design.train_rows
    )
    return [
        StudyUnits(study, [a for a in algorithms if a.plain_key in study.names], features, experiment)
        for features, algorithms in experiment.by_features().items()
        for study in studies(dict(sorted({a.plain_key: a.plain(config.seed) for a in algorithms}.items())), settings)
    ]


def test_features(experiment: Experiment, session: Session) -> FeatureTests:
    """Run every study's three steps. A study that fails at one is given up."""
    findings: dict[str, StoredFindings] = {}
    failures: dict[str, Failure] = {}
    everyone, runner = study_units(experiment), session.runner(STAGE)

    def wanted(one: StudyUnits) -> bool:
        return any(algorithm.name not in failures for algorithm in one.algorithms)

    def run(step: Callable[[StudyUnits], list[Submission[T]]]) -> list[tuple[Algorithm, T]]:
        work = [(one, task) for one in everyone if wanted(one) for task in step(one)]
        values = []
        tasks = [replace(task, wanted=partial(wanted, one), subject=one.algorithms[0].name) for one, task in work]
        for position, outcome in runner.run(tasks):
            for algorithm in work[position][0].algorithms:
                if isinstance(outcome, Failure):
                    failures.setdefault(algorithm.name, outcome)
                else:
                    values.append((algorithm, outcome))
        return values

    run(lambda one: [Submission(unit, one.fit_timeout()) for unit in one.preparing()])
    run(lambda one: list(map(Submission, one.permuting())))
    for algorithm, found in run(lambda one: list(map(Submission, one.concluding()))):
        if algorithm.plain_key in found:
            findings[algorithm.name] = found[algorithm.plain_key]
    return FeatureTests(findings, failures)
