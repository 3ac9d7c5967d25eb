"""Build a run's summary from the results of its stages. Nothing here starts work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mcpbench.algorithms.roster import BASELINE, twins
from mcpbench.analyses.bias_variance import LossParts
from mcpbench.analyses.blocks.advice import advise
from mcpbench.analyses.blocks.tables import add_block_tables, add_final_tables
from mcpbench.analyses.blocks.training_size import add_learning_curve, size_change, size_change_warnings
from mcpbench.analyses.blocks.warnings import block_warnings
from mcpbench.analyses.calibration import CalibrationCheck
from mcpbench.analyses.features import FeatureTests, StoredFindings
from mcpbench.analyses.fewest_features.search import MinimalFeatures
from mcpbench.analyses.grids import describe_grids
from mcpbench.analyses.over_time import leads_over_time
from mcpbench.analyses.segments import SegmentComparison
from mcpbench.commands.assemble import assemble
from mcpbench.commands.command_line import as_typed
from mcpbench.commands.run.conclude import Conclusion
from mcpbench.commands.run.job import Job
from mcpbench.commands.run.tuning import describe_search, describe_tuning
from mcpbench.evaluation.blocks import BlockFits
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import FinalEvaluation
from mcpbench.metrics.names import metric_named
from mcpbench.notices import ABOUT_BLOCKS, Code, Notice
from mcpbench.partition.plan.classes import rare_in_table_notices
from mcpbench.redaction import redact
from mcpbench.run_folder.history import history_of
from mcpbench.run_folder.record import RunRecord
from mcpbench.stats.comparison import BlockComparison
from mcpbench.summary import DataFacts, FeatureTest, Reserved, Summary
from mcpbench.tuning.gains import Gains
from mcpbench.tuning.stage import Tuned
from mcpbench.verdict.decide import decide


@dataclass(frozen=True)
class StageResults:
    """The results of all of a run's stages."""

    tuned: Tuned
    fits: BlockFits
    final: FinalEvaluation | None
    feature_tests: FeatureTests
    conclusion: Conclusion
    reserved: Reserved | None
    losses: Mapping[str, LossParts]
    calibration: CalibrationCheck
    segments: SegmentComparison
    minimal: MinimalFeatures | None
    gains: Mapping[str, Gains]
    importance: dict[str, float]

    @property
    def experiment(self) -> Experiment:
        return self.tuned.experiment

    @property
    def scored(self) -> list[str]:
        """The algorithms that have scores, on the blocks or in the final."""
        return sorted({*self.fits.main.names, *(self.final.race.names if self.final else ())})

    @property
    def findings(self) -> dict[str, StoredFindings]:
        """The feature tests of the algorithms that have scores."""
        findings = self.feature_tests.findings
        return {name: findings[name] for name in self.scored if name in findings}


def summarize(job: Job, record: RunRecord, stages: StageResults) -> Summary:
    """Return the whole of summary.json."""
    experiment = stages.experiment
    main = stages.fits.main
    conclusion = stages.conclusion
    verdict = conclusion.verdict
    curve = conclusion.curve
    test_failures = stages.feature_tests.failures
    untested = {name: test_failures[name].cause for name in stages.scored if name in test_failures}
    periods = experiment.final.periods if experiment.final and conclusion.final else ()
    # Periods have other test rows than the blocks, and a small table's blocks are too small to contradict anything.
    change = None
    if curve and not periods and not experiment.is_small:
        change = size_change(verdict, conclusion.evidence, curve)
    warnings = [
        *_warnings(stages),
        *(size_change_warnings(change, verdict, curve.design) if curve else ()),
        *_failed_checks(untested, stages),
    ]
    summary = assemble(
        experiment.metric.name,
        experiment.design.section(),
        experiment.rules,
        verdict,
        warnings,
        remedy=experiment.metric.remedy,
        title=job.title,
        command=job.command,
    )
    summary["split"] = record["split"]
    if on_random := conclusion.evidence.on_random_folds:
        means = dict(on_random.means)
        summary["random_split"] = {"leader": next(iter(means)), "means": means, "baseline": on_random.baseline}
    summary["reserved"] = stages.reserved
    summary["failed"] = {name: fault.cause for name, fault in sorted(conclusion.failures.items()) if name != BASELINE}
    summary["calibration"] = stages.calibration.calibration
    summary["deciles"] = stages.calibration.deciles
    summary["tuning"] = describe_tuning(stages.tuned, conclusion.deciding, stages.gains)
    steps = [decide(step, experiment.rules) for step in conclusion.evidence.smaller_steps]
    with_all = steps[0] if conclusion.evidence.left_behind else verdict  # the last size may lack most of a grid
    summary["grids"] = describe_grids(experiment.config, with_all, experiment.metric.higher_is_better)
    if (final := summary["final"]) and experiment.memory_limit:
        final["memory_limit"] = experiment.memory_limit
    if final and periods:
        final["least_train_rows"] = min(fit.train_rows for fit in conclusion.deciding.results[final["leader"]])
    if final and steps:
        final["steps"] = [{"train_rows": step["train_rows"], "means": step["means"]} for step in steps]
    if final and conclusion.evidence.exact:
        add_final_tables(final, BlockComparison(conclusion.deciding.scores(experiment.metric.name), experiment.rules))

    details = summary["details"]
    if curve:
        add_block_tables(summary, curve, twins(experiment.algorithms))
        add_learning_curve(summary, curve, conclusion.final, steps)
        details["size_change"] = change
        details["advice"] = advise(verdict, curve, experiment.design.test_rows, experiment.rows)
    if conclusion.final:
        details["over_time"] = leads_over_time(conclusion.final, verdict["recommended"], periods)
    details["started"] = record["started"]
    details["seed"] = job.config.seed
    details["config"] = record["config"]
    details["data"] = _data(experiment)
    details["search"] = describe_search(stages.tuned)
    details["plan"] = experiment.explanation()
    details["times"] = {name: main.times(name) for name in main.names}
    details["segments"] = stages.segments.rows
    details["metrics"] = _metrics(experiment, conclusion.deciding, list(verdict["means"]))
    details["metrics_decide"] = True
    details["importance"] = stages.importance
    if job.command is not None:
        details["out"] = redact(as_typed(job.out.url))
    details["gaps"] = [
        {"algorithm": name, "train_rows": fitted.train_rows, "cause": failure.cause}
        for fitted in stages.fits.curve
        for name, failure in sorted(fitted.failures.items())
        if name in main.results
    ]
    details["feature_tests"] = _feature_tests(experiment, stages.findings)
    details["feature_failures"] = untested
    details["selected"] = {
        name: [feature for feature, is_selected in zip(test.features, test.selected, strict=True) if is_selected]
        for name, test in stages.findings.items()
    }
    if minimal := stages.minimal:
        summary["minimal_features"] = dict(minimal.sets)
        details["minimal_features"] = dict(minimal.searches)
    details["history"] = history_of(job.out, record, summary)
    return summary


def _warnings(stages: StageResults) -> list[Notice]:
    """Return the stages' warnings. Where a final decided on a small table, those about its blocks are left out."""
    conclusion = stages.conclusion
    warnings = [*stages.segments.notices, *conclusion.evidence.warnings, *stages.calibration.notices]
    if stages.minimal:
        warnings += stages.minimal.notices
    if conclusion.final and stages.experiment.is_small:
        kept = [warning for warning in warnings if warning.code not in ABOUT_BLOCKS]
        return [*kept, *rare_in_table_notices(stages.experiment.class_counts)]
    return [*(block_warnings(conclusion.curve) if conclusion.curve else ()), *warnings, *_missing_from_blocks(stages)]


def _failed_checks(untested: Mapping[str, str], stages: StageResults) -> Iterator[Notice]:
    for name, cause in untested.items():
        yield Notice(
            Code.CHECK_FAILED,
            f"The feature test of {name!r} failed ({cause}); its scores are not affected. The association test fits it "
            "on one feature at a time. If it needs them all, set feature_tests.test to `reliance`.",
        )
    if fault := stages.conclusion.failures.get(BASELINE):
        message = f"The baseline could not be scored ({fault.cause}), so nothing shows that the features help at all."
        yield Notice(Code.CHECK_FAILED, f"{message} Larger blocks may mend it.")


def _missing_from_blocks(stages: StageResults) -> Iterator[Notice]:
    for name, failure in sorted(stages.fits.main.failures.items()):
        if name != BASELINE and name not in stages.conclusion.failures:
            message = f"{name!r} is missing from the tables of the blocks, where it failed: {failure.cause}."
            yield Notice(Code.CHECK_FAILED, f"{message} It has a score at full size.")


def _data(experiment: Experiment) -> DataFacts:
    schema = experiment.blocks.schema
    data = experiment.config.data
    facts: DataFacts = {
        "path": data.path,
        "target": data.target,
        "task": schema.task,
        "task_inferred": schema.task_inferred,
        "rows": experiment.rows,
        "features": len(schema.features),
        "columns": list(schema.features),
        "classes": experiment.class_counts,
        "positive": experiment.scoring.positive,
        "group": None if data.group is None else schema.group,
        "time": data.time,
        "cutoff": experiment.blocks.cutoff,
    }
    if data.weight is not None and experiment.effective_rows:
        facts["weight"] = {"column": data.weight, "effective_rows": experiment.effective_rows}
    if data.exposure is not None:
        facts["exposure"] = data.exposure
    if experiment.config.metric is None and not experiment.config.costs:
        facts["metric_inferred"] = True
    if sides := experiment.sides:
        scored = experiment.final.test_rows if experiment.final else None
        facts["test"] = {"train_rows": sides.train.rows, "test_rows": sides.test.rows, "scored_rows": scored}
    return facts


def _metrics(experiment: Experiment, deciding: Evaluation, ranked: Sequence[str]) -> dict[str, dict[str, float]]:
    """Return the mean of every metric at the size that decided, for each algorithm that has it on every test set.

    As on the leaderboard, an algorithm that was dropped early is placed by its gap to the leader, since folds differ
    in difficulty.
    """
    means: dict[str, dict[str, float]] = {}
    for metric in dict.fromkeys(metric for name in ranked for metric in deciding.results[name][0].tests[0].values):
        values = {name: own for name in ranked if np.isfinite(own := np.array(deciding.values(name, metric))).all()}
        longest = max(values.values(), key=len, default=np.empty(0))
        bounds = metric_named(metric, experiment.metric.higher_is_better).score_range(experiment.scoring.class_info)
        for name, own in values.items():
            mean = own.mean() + (longest.mean() - longest[: len(own)].mean())
            means.setdefault(metric, {})[name] = float(np.clip(mean, *bounds))
    return means


def _feature_tests(experiment: Experiment, findings: Mapping[str, StoredFindings]) -> dict[str, FeatureTest]:
    settings = experiment.config.feature_tests
    return {
        name: {
            "permutations": settings.permutations,
            "test": settings.test,
            "rows": result.rows,
            "score_name": result.score_name,
            "effect_name": result.effect_name,
            "hypothesis": result.hypothesis,
            "critical": result.critical,
            "null_max": {"edges": result.null_max["edges"], "counts": list(map(int, result.null_max["counts"]))},
            "z": dict(zip(result.features, result.z, strict=True)),
        }
        for name, result in findings.items()
        if settings
    }
