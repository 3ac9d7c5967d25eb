"""Reading a job's table, planning the run, and cutting the table for that plan."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from mcpbench import seeds
from mcpbench.algorithms.checks import check_early_stopping, check_on_table, unused_weights
from mcpbench.algorithms.for_metric.adapt import adapt, exposure_for
from mcpbench.algorithms.identity import identify
from mcpbench.algorithms.roster import Algorithm, baseline, for_target, roster
from mcpbench.analyses.fewest_features.search_units import FEWEST_TESTS
from mcpbench.commands.run.job import Job, check_named_algorithms, provisional_roster, user_code
from mcpbench.config.model import SIZES, Config, FeatureTestConfig, FinalConfig
from mcpbench.errors import InputError, RunError
from mcpbench.evaluation.experiment import Experiment, RunPlan
from mcpbench.evaluation.session import Session
from mcpbench.execution.units import FanOut
from mcpbench.limits import SMALL_TABLE
from mcpbench.metrics.catalog import ROC_AUC
from mcpbench.metrics.choose import choose, cost_notices, prefers_roc_auc, task_of_metric
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.replay import check_direction, with_checked_scorer
from mcpbench.metrics.scorer import as_object
from mcpbench.notices import Code, Notice
from mcpbench.partition.cut import Cutter, are_far_too_small
from mcpbench.partition.cut_final import FinalCutter, NoFinalError
from mcpbench.partition.partition import DesignPartition, Partition
from mcpbench.partition.plan.layout import POOLED_ROWS
from mcpbench.partition.plan.sizes import SizedDesign
from mcpbench.partition.split_counts import shared_group_notices
from mcpbench.partition.store.load import class_labels
from mcpbench.portable.text import listing
from mcpbench.routing import parts
from mcpbench.run_folder.record import planned_split
from mcpbench.run_folder.store import data_folder
from mcpbench.selection.study import check_settings
from mcpbench.table.counts import TableCounts, count_table
from mcpbench.table.table import Table
from mcpbench.tuning.blending import can_blend
from mcpbench.tuning.spaces import space_for
from mcpbench.versions import result_versions

STAGE = "Cutting blocks"


def read_table(job: Job, session: Session, fan_out: FanOut) -> Table:
    """Settle the table's schema and count its rows. Its group and time columns are those that the job declares."""
    config = job.config
    # The algorithms are built first, so that a wrong parameter is refused before a long scan.
    whole_text = any(algorithm.reads_text for algorithm in provisional_roster(config))
    counts = count_table(
        job.source,
        config.data,
        config.seed,
        data_folder(session.work),
        fan_out,
        whole_text=whole_text,
        grouping=job.grouping,
        preferred_task=task_of_metric(config),
    )
    return Table(job.source, counts)


def plan_run(job: Job, session: Session, table: Table) -> RunPlan:
    """Check the config against the table, and choose the algorithms, the metric and the sizes."""
    config = job.config
    counts = table.counts
    schema = table.schema
    algorithms = roster(config, schema.task)
    metric, scoring = choose(config, schema.task, counts.class_counts, schema.classes, counts.least_target)
    algorithms = for_target(algorithms, schema, scoring.positive)
    if scoring.scorer:
        scoring = replace(scoring, scorer_key=seeds.digest(identify(as_object(config.metric))))
        scoring = with_checked_scorer(scoring, metric, class_labels(schema), schema.features)
    _check_code_unchanged(config, session)
    _check_algorithms(config, algorithms, metric, counts)
    plan = _plan_for(job, counts, algorithms, metric, scoring)
    if prefers_roc_auc(config, counts.class_weights) and all(algorithm.gives_scores for algorithm in algorithms):
        with suppress(InputError):  # the rare class may be too few for any test block
            plan = replace(_plan_for(job, counts, algorithms, ROC_AUC, scoring), fallback=plan)
    return plan


def _plan_for(job: Job, counts: TableCounts, algorithms: list[Algorithm], metric: Metric, scoring: Scoring) -> RunPlan:
    schema = counts.schema
    algorithms = [adapt(algorithm, metric, scoring, counts, job.config.threshold) for algorithm in algorithms]
    for algorithm in algorithms:
        space_for(algorithm, job.config, counts.rows, has_categories=True)  # it refuses a `tune` that cannot work
    label = scoring.baseline_class(metric, counts.sides.train.class_weights if counts.sides else counts.class_weights)
    constant = None if label is None else class_labels(schema).tolist()[schema.classes.index(label)]
    without_features = baseline(schema.task, metric.baseline_quantile, constant)
    without_features = replace(without_features, output=exposure_for(metric, counts))
    sizes = _choose_sizes(job, counts, metric, len(algorithms))
    return RunPlan(job.config, algorithms, without_features, metric, scoring, sizes, fallback=None)


def cut_table(table: Table, plan: RunPlan, session: Session) -> Experiment:
    """Cut the design's blocks and the final's folds, for the plan or, if they cannot be scored, for its fallback."""
    if plan.fallback is None:
        return _cut(table, plan, session)
    with suppress(InputError):
        experiment = _cut(table, plan, session)
        if experiment.final or not plan.config.final:
            return experiment
    return _cut(table, plan.fallback, session)


def _cut(table: Table, plan: RunPlan, session: Session) -> Experiment:
    config = plan.config
    counts = table.counts
    cutter = Cutter(counts, config.seed, data_folder(session.work), session.runner(STAGE).fan_out)
    # Where the final decides, blocks of sizes that we chose must not keep it from giving its verdict.
    any_size = config.final is not None and config.design.train_rows is None and config.design.test_rows is None
    blocks = cutter.blocks(plan.sizes.design, any_size=any_size)
    came_out_small = any_size and any(notice.code == Code.SMALLER_BLOCKS for notice in blocks.notices)
    final_cutter = FinalCutter(cutter, blocks, config.final or FinalConfig(), plan.scoring.needed_classes(plan.metric))
    most_rows, steps = _final_sizes(config, final_cutter)
    cut_final = partial(final_cutter.at, most_rows)
    notices = [*counts.notices, *blocks.notices, *plan.sizes.notices]
    final = None
    try:
        if config.final:
            final = cut_final()
            notices += final.notices
    except NoFinalError as fault:
        notices.append(_without_final(plan, blocks, fault))
    if plan.metric.needs == "ranking" and not (final and (came_out_small or _blocks_are_optional(config, counts))):
        _check_two_classes(blocks, plan.metric, plan.scoring.positive)
    notices += shared_group_notices(final or blocks, cutter.fan_out)
    feature_folds = _feature_folds(final, cut_final) if config.minimal_features else None
    if table.source.has_changed():
        cutter.work.remove()  # its rows are filed under the old fingerprint
        raise RunError(f"The data at {config.data.path} changed while it was being read.")

    notices += [notice for algorithm in plan.algorithms for notice in algorithm.notices]
    notices += unused_weights(plan.algorithms, config.data.weight, table.schema.group is not None)
    notices += cost_notices(plan.scoring)
    shape = {name: size for name, size in plan.sizes.design.section().items() if name in (*SIZES, "kind", "stratify")}
    return Experiment(
        **vars(plan),
        work=session.work,
        blocks=blocks,
        final=final,
        feature_folds=feature_folds,
        rows=counts.rows,
        effective_rows=counts.weights.effective_rows if counts.weights else None,
        class_counts=counts.class_counts,
        sides=counts.sides,
        notices=list(dict.fromkeys(notices)),
        key=seeds.digest(counts.name, shape, config.seed, result_versions()),
        counts=counts,
        most_export_rows=most_rows,
        steps=steps if final else (),
    )


def _final_sizes(config: Config, cutter: FinalCutter) -> tuple[int, tuple[int, ...]]:
    """Return the most rows of a fit, and the steps beyond them that a far larger table has with `all` or a budget."""
    design = cutter.blocks.design
    if config.final is None:
        return design.max_pooled_rows, ()
    if config.final.set_rows:
        return config.final.set_rows, ()
    usual = config.design.max_pooled_rows or max(design.train_rows, POOLED_ROWS)
    is_asked = config.final.train_rows == "all"
    steps = cutter.steps_beyond(usual) if is_asked or config.budget or config.budget_plan else ()
    return max(usual, cutter.cutter.counts.rows) if is_asked and not steps else usual, steps


def _without_final(plan: RunPlan, blocks: DesignPartition, fault: NoFinalError) -> Notice:
    """Return the warning for a table that cannot fill a final, or refuse it if the blocks cannot decide instead."""
    if "final" in plan.config.model_fields_set:
        raise InputError(str(fault)) from None
    if are_far_too_small(blocks, plan.sizes.design):
        raise InputError(f"The groups or times are too uneven for blocks, and for folds. {fault}") from None
    if plan.config.data.segments:
        raise InputError(f"data.segments need a full-size comparison, and this table has none. {fault}") from None
    return Notice(Code.CHECK_FAILED, f"There is no full-size comparison, so the blocks decide. {fault}")


def _feature_folds(final: Partition | None, cut_final: Callable[[], Partition]) -> Partition:
    try:
        folds = final or cut_final()
    except NoFinalError as fault:
        raise InputError(f"minimal_features tests on full-size folds, and this table has none. {fault}") from None
    if not folds.periods and len(folds.splits) <= FEWEST_TESTS:
        raise InputError(
            f"minimal_features needs one fold to order the features and {FEWEST_TESTS} to test them, but the run has "
            f"{len(folds.splits)}. Raise final.folds."
        )
    return folds


def _check_code_unchanged(config: Config, session: Session) -> None:
    """Stop if the user's code was edited since the workers loaded it, or old fits would pass for the new code's."""
    now = user_code(config)[1]
    if edited := [module for module, digest in session.sources.items() if now.get(module) != digest]:
        raise RunError(f"The source code of {listing(edited)} changed during the run.")


def _blocks_are_optional(config: Config, counts: TableCounts) -> bool:
    """Return whether blocks of default size that lack a class must not keep the final from deciding.

    That is so where test rows may be few, and where the user did not ask for the metric that needs both classes.
    """
    return (
        bool(config.final)
        and (counts.rows < SMALL_TABLE or counts.sides is not None or config.metric is None)
        and config.design.test_rows is None
    )


def _choose_sizes(job: Job, counts: TableCounts, metric: Metric, algorithms: int) -> SizedDesign:
    facts: dict[str, Any] = {
        "rows": counts.rows,
        "columns": len(counts.schema.features),
        "class_counts": counts.class_counts,
        "metric": metric,
        "algorithms": algorithms,
        "groups": counts.groups,
        "sides": counts.sides,
    }
    if metric.needs == "ranking" and _blocks_are_optional(job.config, counts):
        try:
            job.plan(**facts)
        except InputError:  # no test block can be sure of two classes
            facts["metric"] = replace(metric, needs="predictions")
    record = job.out.run_record()
    data = job.config.data
    if record and (planned_split(record) != data.split_choice or data.has_groups != (counts.groups is not None)):
        record = None  # its sizes are for another split, or for groups that the profile has yet to give
    if record and record["left_out"] == left_out(job.config):
        # Chosen sizes depend on the margin and the number of algorithms. Keep them, so that changing those resumes.
        plan = job.plan(**facts, **{key: record["planned"].get(key) for key in SIZES})
        return replace(plan, reasons=record["reasons"])
    plan = job.plan(**facts)
    if record:
        job.out.check_design(record, plan.design.section())
    return plan


def left_out(config: Config) -> list[str]:
    """Return the sizes that the config leaves to us."""
    return [key for key in SIZES if getattr(config.design, key) is None]


def _check_algorithms(config: Config, algorithms: list[Algorithm], metric: Metric, counts: TableCounts) -> None:
    """Refuse, before any training, an algorithm that cannot serve this table, metric or feature test."""
    check_named_algorithms(config, [algorithm.name for algorithm in algorithms])
    methods = {"probabilities": ["predict_proba"], "ranking": ["predict_proba", "decision_function"]}.get(metric.needs)
    tests = config.feature_tests or FeatureTestConfig()
    if config.blend and len(can_blend(algorithms)) < 2:
        raise InputError("`blend: true` needs at least two algorithms that have predict_proba.")
    for algorithm in algorithms:
        check_on_table(algorithm, counts.schema.features, counts.table.kinds, config.data.has_groups)
        if config.data.has_groups or config.data.time is not None:
            check_early_stopping(algorithm)
        estimator = algorithm.plain(config.seed)
        if methods and not any(hasattr(estimator, method) for method in methods):
            raise InputError(
                f"Algorithm {algorithm.name!r} has no {' or '.join(methods)}, which {metric.name} needs. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV, or choose another metric."
            )
        for part in parts(estimator):
            if callable(own_scorer := getattr(part, "scoring", None)):
                subject = f"In algorithm {algorithm.name!r}, the `scoring` of {type(part).__name__}"
                check_direction(subject, own_scorer, True, class_labels(counts.schema), counts.schema.features)
        if config.feature_tests or algorithm.selection:
            check_settings(tests.permutations, config.alpha, tests.test, fitted=not hasattr(estimator, "feature_score"))


def _check_two_classes(blocks: DesignPartition, metric: Metric, positive: str | None) -> None:
    """Refuse a test block with one class. The sizes allow for it, but groups and time can still cause one."""
    by_block = blocks.test_class_counts
    totals = {label: sum(counts[label] for counts in by_block) for label in blocks.schema.classes}
    for index, counts in enumerate(by_block):
        present = [label for label, count in counts.items() if count]
        lacking = positive if positive not in present else None
        if len(present) < 2 or lacking is not None:
            rarest = min(totals, key=totals.__getitem__) if lacking is None else lacking
            remedy = "Choose another metric."
            if totals[rarest]:
                enough = 5 * blocks.design.test_blocks * blocks.design.test_rows // totals[rarest]
                remedy = f"Test blocks of {enough:,} rows would each hold about five; or choose another metric."
            raise InputError(
                f"{metric.name} is undefined on test block {index + 1}, which holds only {listing(present)}. "
                f"All test blocks together hold {totals[rarest]:,} of {rarest!r}. {remedy}"
            )
