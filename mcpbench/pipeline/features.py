"""The stage that tests each algorithm's features, on training rows only."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial

from mcpbench import seeds
from mcpbench.algorithms.roster import Algorithm
from mcpbench.pipeline import feature_units
from mcpbench.pipeline.cluster import Task
from mcpbench.pipeline.experiment import Experiment
from mcpbench.pipeline.outcome import Failure
from mcpbench.pipeline.session import Session
from mcpbench.pipeline.units import Arrays, Record, Unit
from mcpbench.selection.study import Settings, Study, studies
from mcpbench.storage import Folder

STAGE = "Testing features"


@dataclass
class FeatureTests:
    findings: dict[str, Record] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)


@dataclass
class Inquiry:
    """A study, the algorithms that wait on it, and its units."""

    study: Study
    algorithms: list[Algorithm]
    experiment: Experiment
    folder: Folder

    @property
    def parts(self) -> list[tuple[str, ...]]:
        return self.study.parts(list(self.experiment.blocks.schema.features))

    @property
    def ranges(self) -> list[tuple[int, int]]:
        blocks = self.experiment.blocks
        return self.study.batches(sum(blocks.train_sizes[: blocks.design.pooled_blocks]), len(blocks.schema.features))

    def preparing(self) -> list[Unit]:
        prepare = partial(feature_units.prepare, self.study, self.experiment.blocks)
        return [self._unit(partial(prepare, part), "prepare", part) for part in self.parts]

    def permuting(self) -> list[Unit]:
        permute = partial(feature_units.permute, self._prepared())
        return [self._unit(partial(permute, *span), "permute", span) for span in self.ranges]

    def concluding(self) -> list[Unit]:
        batches = [unit.name for unit in self.permuting()]
        conclude = partial(feature_units.conclude, self._prepared(), batches)
        return [
            self._unit(partial(conclude, study, keys), "conclude", study.names) for study, keys in self.study.split()
        ]

    def fit_timeout(self) -> float | None:
        """An algorithm's timeout is for one fit, and a part holds two for each of its features."""
        timeouts = [algorithm.entry.timeout for algorithm in self.algorithms if algorithm.entry.timeout]
        return 2 * len(self.parts[0]) * max(timeouts) if timeouts and self.study.fits_estimator else None

    def _prepared(self) -> feature_units.Prepared:
        return feature_units.Prepared(self.folder, tuple(unit.name for unit in self.preparing()), self.study)

    def _unit(self, compute: Callable[[], tuple[Record, Arrays]], *step: object) -> Unit:
        study = (self.study.names, asdict(self.study.settings), self.experiment.design.pooled_blocks)
        return Unit(self.folder, seeds.digest(self.experiment.key, study, step), compute)


def inquiries(experiment: Experiment, work: Folder) -> list[Inquiry]:
    """Studies know an algorithm by its plain form's key, so a selected form and a renamed one share its test."""
    config, blocks = experiment.config, experiment.blocks
    if config.feature_tests is None:
        return []
    tests = config.feature_tests
    settings = Settings(
        blocks.schema.task, tests.test, tests.permutations, config.alpha, config.seed, blocks.design.train_rows
    )
    estimators = {algorithm.plain_key: algorithm.plain(config.seed) for algorithm in experiment.algorithms}
    return [
        Inquiry(study, [a for a in experiment.algorithms if a.plain_key in study.names], experiment, work / "features")
        for study in studies(dict(sorted(estimators.items())), settings)
    ]


def test_features(experiment: Experiment, session: Session) -> FeatureTests:
    result = FeatureTests()
    everyone = inquiries(experiment, session.work)

    def wanted(inquiry: Inquiry) -> bool:
        return any(a.name not in session.failed and a.name not in result.failures for a in inquiry.algorithms)

    for step in (Inquiry.preparing, Inquiry.permuting, Inquiry.concluding):
        work = [(inquiry, unit) for inquiry in everyone if wanted(inquiry) for unit in step(inquiry)]
        tasks = [
            Task(unit, inquiry.fit_timeout() if step is Inquiry.preparing else None, partial(wanted, inquiry))
            for inquiry, unit in work
        ]
        for position, outcome in session.run(STAGE, tasks):
            for algorithm in work[position][0].algorithms:
                if isinstance(outcome, Failure):
                    result.failures.setdefault(algorithm.name, outcome)
                elif algorithm.plain_key in outcome:
                    result.findings[algorithm.name] = outcome[algorithm.plain_key]
    return result
