"""The first stage: count the table, settle the design, and cut the blocks."""

from dataclasses import dataclass, replace
from typing import Any

from mcpbench import seeds
from mcpbench.algorithms.column_types import check_selectors
from mcpbench.algorithms.identity import identify
from mcpbench.algorithms.roster import Algorithm, baseline, roster
from mcpbench.config.model import Config, FeatureTestConfig
from mcpbench.data.blocks import Blocks
from mcpbench.data.census import Census, survey
from mcpbench.data.partition import cut
from mcpbench.data.schema import Schema
from mcpbench.design.layout import Design
from mcpbench.design.plan import Plan
from mcpbench.errors import InputError, Notice, RunError, listing
from mcpbench.imports import resolve
from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.measure import Yardstick, best_constant, choose
from mcpbench.pipeline.environment import result_versions, versions
from mcpbench.pipeline.job import Job, check_champion, provisional_roster, user_code
from mcpbench.pipeline.session import Session
from mcpbench.pipeline.store import SIZES
from mcpbench.selection.study import check_settings
from mcpbench.stats.scores import Rules

STAGE = "Cutting blocks"


@dataclass(frozen=True)
class Experiment:
    """All that is fixed before the first fit."""

    config: Config
    blocks: Blocks
    plan: Plan
    algorithms: list[Algorithm]
    baseline: Algorithm
    metric: Metric
    yardstick: Yardstick
    rows: int
    class_counts: dict[str, int]
    notices: list[Notice]
    key: str  # a digest of the blocks' content and the library versions, which is part of every unit's name

    @property
    def design(self) -> Design:
        return self.blocks.design

    @property
    def rules(self) -> Rules:
        config = self.config
        return Rules(self.metric.higher_is_better, config.alpha, config.margin, config.comparison, self.design.power)


def partition(job: Job, session: Session) -> Experiment:
    config, fan_out = job.config, session.fan_out(STAGE)
    work = session.work / "data" / versions()["mcpbench"].replace("+", "-")  # a later version may read the table better
    provisional_roster(config)  # a wrong parameter is refused before a long scan
    census = survey(job.source, config.data, config.seed, work, fan_out)
    algorithms = roster(config, census.schema.task)
    metric, yardstick = choose(config, census.schema.task, census.class_counts, census.schema.classes)
    if yardstick.scorer:
        source = seeds.digest(identify(resolve(yardstick.scorer)))
        yardstick = replace(yardstick, scorer_key=source, scorer_positive=_native(yardstick.positive, census.schema))
    _check_code_unchanged(config, session)
    constant = best_constant(metric, yardstick, census.class_counts)
    _check_algorithms(config, algorithms, metric, census)
    plan = _plan(job, census, metric, len(algorithms))
    blocks = cut(census, plan.design, config.seed, work, fan_out)
    if job.source.has_changed(config.data.path):
        work.remove()  # its rows are filed under the old fingerprint
        raise RunError(f"The data at {config.data.path} changed while it was being read.")
    if metric.needs == "ranking":
        _check_two_classes(blocks, metric, yardstick.positive)
    shape = {name: size for name, size in plan.design.section().items() if name in (*SIZES, "kind", "stratify")}
    return Experiment(
        config=config,
        blocks=blocks,
        plan=plan,
        algorithms=algorithms,
        baseline=baseline(census.schema.task, metric.name, _native(constant, census.schema)),
        metric=metric,
        yardstick=yardstick,
        rows=census.rows,
        class_counts=census.class_counts,
        notices=list(dict.fromkeys([*census.notices, *blocks.notices, *plan.notices])),
        key=seeds.digest(census.name, shape, config.seed, result_versions()),
    )


def _check_code_unchanged(config: Config, session: Session) -> None:
    """The workers loaded it before the scan. After an edit, the old code's fits would be stored as the new code's."""
    now = user_code(config)[1]
    if edited := [module for module, digest in session.sources.items() if now.get(module) != digest]:
        raise RunError(f"The source code of {listing(edited)} changed during the run.")


def _native(label: str | None, schema: Schema) -> Any:
    """A label in the type that estimators get it in."""
    if label is None or schema.label_type == "text":
        return label
    return label == "true" if schema.label_type == "boolean" else int(label)


def _plan(job: Job, census: Census, metric: Metric, algorithms: int) -> Plan:
    table: dict[str, Any] = {
        "rows": census.rows,
        "columns": len(census.schema.features),
        "class_counts": census.class_counts,
        "metric": metric.name,
        "algorithms": algorithms,
        "groups": census.groups,
    }
    record = job.out.record()
    if record and record["left_out"] == left_out(job.config):
        # Chosen sizes depend on the margin and the number of algorithms. Keep them, so that changing those resumes.
        plan = job.plan(**table, **{key: record["planned"].get(key) for key in SIZES})
        return replace(plan, reasons=record["reasons"])
    plan = job.plan(**table)
    job.out.check_design(plan.design.section())
    return plan


def left_out(config: Config) -> list[str]:
    return [key for key in SIZES if getattr(config.design, key) is None]


def _check_algorithms(config: Config, algorithms: list[Algorithm], metric: Metric, census: Census) -> None:
    check_champion(config, [algorithm.name for algorithm in algorithms])
    methods = {"probabilities": ["predict_proba"], "ranking": ["predict_proba", "decision_function"]}.get(metric.needs)
    tests = config.feature_tests or FeatureTestConfig()
    kinds = {name: census.table.kinds[name] for name in census.schema.features}
    labels = {name for name, role in census.schema.features.items() if role != "numeric"}
    for algorithm in algorithms:
        estimator = algorithm.plain(config.seed)
        check_selectors(algorithm.name, estimator, kinds, labels)
        if methods and not any(hasattr(estimator, method) for method in methods):
            raise InputError(
                f"Algorithm {algorithm.name!r} has no {' or '.join(methods)}, which {metric.name} needs. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV, or choose another metric."
            )
        if config.feature_tests or algorithm.selection:
            check_settings(tests.permutations, config.alpha, tests.test, fitted=not hasattr(estimator, "feature_score"))


def _check_two_classes(blocks: Blocks, metric: Metric, positive: str | None) -> None:
    """The plan allows for this, but groups and time decide a block's classes only once it is cut."""
    for index, counts in enumerate(blocks.test_class_counts):
        present = [label for label, count in counts.items() if count]
        if len(present) < 2 or (positive is not None and positive not in present):
            design = blocks.design
            rarest = positive or min(counts, key=lambda label: sum(c.get(label, 0) for c in blocks.test_class_counts))
            seen = sum(block.get(rarest, 0) for block in blocks.test_class_counts)
            remedy = "Choose another metric."
            if seen:
                enough = 5 * design.test_blocks * design.test_rows // seen
                remedy = f"Test blocks of {enough:,} rows would each hold about five; or choose another metric."
            raise InputError(
                f"{metric.name} is undefined on test block {index + 1}, which holds only {listing(present)}. "
                f"All test blocks together hold {seen:,} of {rarest!r}. {remedy}"
            )
