"""The first stage: count the table, settle the design, and cut the blocks."""

from dataclasses import replace
from typing import Any

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.checks import check_on_table, unused_weights
from mcpbench.algorithms.identity import identify
from mcpbench.algorithms.roster import Algorithm, baseline, for_target, roster
from mcpbench.commands.run.job import Job, check_named_algorithms, provisional_roster, user_code
from mcpbench.config.model import SIZES, Config, FeatureTestConfig, FinalConfig
from mcpbench.errors import InputError, RunError, listing
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.session import Session
from mcpbench.limits import SMALL_TABLE
from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.choose import choose
from mcpbench.metrics.direction import check_direction, with_checked_scorer
from mcpbench.metrics.scorer import as_object
from mcpbench.notices import Code, Notice
from mcpbench.partition.cut import are_far_too_small, cut
from mcpbench.partition.final_cut import FinalCut, FinalCutter, NoFinal
from mcpbench.partition.plan.feature_search import FEWEST_TESTS
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.sizes import SizedDesign
from mcpbench.partition.sides import Blocks
from mcpbench.partition.store.load import as_labels
from mcpbench.routing import parts
from mcpbench.run_folder.store import data_folder
from mcpbench.selection.study import check_settings
from mcpbench.sources.schema import Schema
from mcpbench.table.counts import TableCounts, count_table
from mcpbench.versions import result_versions

STAGE = "Cutting blocks"


def partition(job: Job, session: Session) -> Experiment:
    """Count the table, check the config against it, settle the design, and cut the blocks and the final's folds."""
    config, fan_out = job.config, session.runner(STAGE).fan_out
    work = data_folder(session.work)
    # The roster is built first, so that a wrong parameter is refused before a long scan.
    whole_text = any(algorithm.reads_text for algorithm in provisional_roster(config))
    counts = count_table(job.source, config.data, config.seed, work, fan_out, whole_text=whole_text)
    algorithms = roster(config, counts.schema.task)
    metric, scoring = choose(config, counts.schema.task, counts.class_counts, counts.schema.classes)
    algorithms = for_target(algorithms, counts.schema, scoring.positive)
    if scoring.scorer:
        scoring = replace(scoring, scorer_key=seeds.digest(identify(as_object(config.metric))))
        scoring = with_checked_scorer(scoring, metric, _labels(counts.schema), counts.schema.features)
    _check_code_unchanged(config, session)
    constant = scoring.baseline_class(metric, counts.weights.by_label if counts.weights else counts.class_counts)
    _check_algorithms(config, algorithms, metric, counts)
    plan = _plan(job, counts, metric, len(algorithms))
    # Where the final decides, blocks of sizes that we chose must not keep it from giving its verdict.
    any_size = config.final is not None and config.design.train_rows is None and config.design.test_rows is None
    blocks = cut(counts, plan.design, config.seed, work, fan_out, any_size=any_size)
    came_out_small = any_size and any(notice.code == Code.SMALLER_BLOCKS for notice in blocks.notices)
    cutter = FinalCutter(counts, blocks, config.final or FinalConfig(), scoring.needed_classes(metric), work, fan_out)
    final, final_notices = _cut_final(config, cutter if config.final else None, plan.design)
    if metric.needs == "ranking" and not (final and (came_out_small or _blocks_are_optional(config, counts))):
        _check_two_classes(blocks, metric, scoring.positive)
    folds = _folds_for_features(final, cutter) if config.minimal_features else None
    if job.source.has_changed():
        work.remove()  # its rows are filed under the old fingerprint
        raise RunError(f"The data at {config.data.path} changed while it was being read.")
    shape = {name: size for name, size in plan.design.section().items() if name in (*SIZES, "kind", "stratify")}
    of_algorithms = [notice for algorithm in algorithms for notice in algorithm.notices]
    if config.data.weight is not None:
        of_algorithms += unused_weights(algorithms, config.data.weight, config.data.group is not None)
    return Experiment(
        config=config,
        work=session.work,
        blocks=blocks,
        final=final,
        folds=folds,
        plan=plan,
        algorithms=algorithms,
        baseline=baseline(counts.schema.task, metric.baseline_quantile, _native(constant, counts.schema)),
        metric=metric,
        scoring=scoring,
        rows=counts.rows,
        effective_rows=counts.weights.effective_rows if counts.weights else None,
        class_counts=counts.class_counts,
        notices=list(dict.fromkeys([*counts.notices, *blocks.notices, *plan.notices, *final_notices, *of_algorithms])),
        key=seeds.digest(counts.name, shape, config.seed, result_versions()),
    )


def _cut_final(config: Config, cutter: FinalCutter | None, planned: Design) -> tuple[FinalCut | None, list[Notice]]:
    """The final's cut and its warnings. A table that cannot fill one is refused, unless the blocks can decide."""
    try:
        return (final := cutter.cut(), final.notices) if cutter else (None, [])
    except NoFinal as fault:
        if "final" in config.model_fields_set:
            raise InputError(str(fault)) from None
        if cutter and are_far_too_small(cutter.blocks, planned):
            raise InputError(f"The groups or times are too uneven for blocks, and for a final. {fault}") from None
        if config.data.segments:
            raise InputError(f"data.segments are compared on the final, and this table has none. {fault}") from None
        return None, [Notice(Code.CHECK_FAILED, f"There is no final, so the verdict is from the blocks. {fault}")]


def _folds_for_features(final: FinalCut | None, cutter: FinalCutter) -> FinalCut:
    try:
        folds = final or cutter.cut()
    except NoFinal as fault:
        raise InputError(f"minimal_features tests on the final's folds, and this table has none. {fault}") from None
    if not folds.periods and (count := len(folds.splits.splits)) <= FEWEST_TESTS:
        raise InputError(
            f"minimal_features needs one fold to order the features and {FEWEST_TESTS} to test them, but the final has "
            f"{count}. Raise final.folds."
        )
    return folds


def _check_code_unchanged(config: Config, session: Session) -> None:
    """Stop if the user's code was edited since the workers loaded it, lest old fits be stored as the new code's."""
    now = user_code(config)[1]
    if edited := [module for module, digest in session.sources.items() if now.get(module) != digest]:
        raise RunError(f"The source code of {listing(edited)} changed during the run.")


def _labels(schema: Schema) -> np.ndarray:
    """The classes in the type that the target has."""
    return as_labels(schema, np.arange(len(schema.classes)))


def _native(label: str | None, schema: Schema) -> Any:
    """A label in the type that the target has."""
    return None if label is None else _labels(schema).tolist()[schema.classes.index(label)]


def _blocks_are_optional(config: Config, counts: TableCounts) -> bool:
    """On a small table, blocks that nobody asked for must not keep the final from giving its verdict."""
    return bool(config.final) and counts.rows < SMALL_TABLE and config.design.test_rows is None


def _plan(job: Job, counts: TableCounts, metric: Metric, algorithms: int) -> SizedDesign:
    facts: dict[str, Any] = {
        "rows": counts.rows,
        "columns": len(counts.schema.features),
        "class_counts": counts.class_counts,
        "metric": metric,
        "algorithms": algorithms,
        "groups": counts.groups,
    }
    if metric.needs == "ranking" and _blocks_are_optional(job.config, counts):
        try:
            job.plan(**facts)
        except InputError:  # no test block can be sure of two classes
            facts["metric"] = replace(metric, needs="predictions")
    record = job.out.run_record()
    if record and record["left_out"] == left_out(job.config):
        # Chosen sizes depend on the margin and the number of algorithms. Keep them, so that changing those resumes.
        plan = job.plan(**facts, **{key: record["planned"].get(key) for key in SIZES})
        return replace(plan, reasons=record["reasons"])
    plan = job.plan(**facts)
    job.out.check_design(plan.design.section())
    return plan


def left_out(config: Config) -> list[str]:
    """The sizes that the config leaves to us."""
    return [key for key in SIZES if getattr(config.design, key) is None]


def _check_algorithms(config: Config, algorithms: list[Algorithm], metric: Metric, counts: TableCounts) -> None:
    """Refuse, before any training, an algorithm that cannot serve this counts, metric or feature test."""
    check_named_algorithms(config, [algorithm.name for algorithm in algorithms])
    methods = {"probabilities": ["predict_proba"], "ranking": ["predict_proba", "decision_function"]}.get(metric.needs)
    tests = config.feature_tests or FeatureTestConfig()
    for algorithm in algorithms:
        check_on_table(algorithm, counts.schema.features, counts.table.kinds, config.data.group is not None)
        estimator = algorithm.plain(config.seed)
        if methods and not any(hasattr(estimator, method) for method in methods):
            raise InputError(
                f"Algorithm {algorithm.name!r} has no {' or '.join(methods)}, which {metric.name} needs. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV, or choose another metric."
            )
        for part in parts(estimator):
            if callable(own_scorer := getattr(part, "scoring", None)):
                subject = f"In algorithm {algorithm.name!r}, the `scoring` of {type(part).__name__}"
                check_direction(subject, own_scorer, True, _labels(counts.schema), counts.schema.features)
        if config.feature_tests or algorithm.selection:
            check_settings(tests.permutations, config.alpha, tests.test, fitted=not hasattr(estimator, "feature_score"))


def _check_two_classes(blocks: Blocks, metric: Metric, positive: str | None) -> None:
    """Refuse a test block with one class. The sizes allow for it, but groups and time have the last word."""
    for index, classes in enumerate(blocks.test_class_counts):
        present = [label for label, count in classes.items() if count]
        if len(present) < 2 or (positive is not None and positive not in present):
            design = blocks.design
            rarest = min(classes, key=lambda label: sum(c.get(label, 0) for c in blocks.test_class_counts))
            if positive is not None and positive not in present:
                rarest = positive
            seen = sum(block.get(rarest, 0) for block in blocks.test_class_counts)
            remedy = "Choose another metric."
            if seen:
                enough = 5 * design.test_blocks * design.test_rows // seen
                remedy = f"Test blocks of {enough:,} rows would each hold about five; or choose another metric."
            raise InputError(
                f"{metric.name} is undefined on test block {index + 1}, which holds only {listing(present)}. "
                f"All test blocks together hold {seen:,} of {rarest!r}. {remedy}"
            )
