"""A run's summary, from what its stages returned. Nothing here starts work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcpbench.algorithms.roster import BASELINE
from mcpbench.analyses.bias_variance import LossParts
from mcpbench.analyses.calibration import CalibrationCheck
from mcpbench.analyses.features import FeatureTests, StoredFindings
from mcpbench.analyses.fewest_features.search import MinimalFeatures
from mcpbench.analyses.segments import SegmentComparison
from mcpbench.commands.assemble import assemble
from mcpbench.commands.run.conclude import Conclusions
from mcpbench.commands.run.grids import grids
from mcpbench.commands.run.job import Job
from mcpbench.evaluation.blocks import BlockFits
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import FinalEvaluation
from mcpbench.execution.failure import Failure
from mcpbench.notices import ABOUT_BLOCKS, Code, Notice
from mcpbench.partition.plan.classes import rare_in_table_notices
from mcpbench.run_folder.history import history_of
from mcpbench.run_folder.record import RunRecord
from mcpbench.summary import DataFacts, FeatureTest, Reserved, Summary


@dataclass(frozen=True)
class Outcomes:
    """What each stage returned."""

    experiment: Experiment
    fits: BlockFits
    played: FinalEvaluation | None
    feature_tests: FeatureTests
    audit: Sequence[Notice]
    conclusions: Conclusions
    reserved: Reserved | None
    losses: Mapping[str, LossParts]
    probabilities: CalibrationCheck
    segments: SegmentComparison
    minimal: MinimalFeatures | None

    @property
    def failures(self) -> dict[str, Failure]:
        """Why algorithms are missing from the comparison that decides."""
        if self.played is None:
            return dict(self.fits.main.failures)
        on_blocks = {name: fault for name, fault in self.fits.main.failures.items() if name not in self.played.results}
        return {**on_blocks, **self.played.stopped(self.fits)}

    @property
    def scored(self) -> list[str]:
        """The algorithms that have scores, on the blocks or in the final."""
        return sorted({*self.fits.main.names, *(self.played.race.names if self.played else ())})

    @property
    def findings(self) -> dict[str, StoredFindings]:
        """The feature tests of the algorithms that have scores."""
        found = self.feature_tests.findings
        return {name: found[name] for name in self.scored if name in found}


def summarize(job: Job, record: RunRecord, outcomes: Outcomes) -> Summary:
    """The whole of summary.json."""
    experiment, main = outcomes.experiment, outcomes.fits.main
    failures = outcomes.feature_tests.failures
    untested = {name: failures[name].cause for name in outcomes.scored if name in failures}
    blocks, final = outcomes.conclusions.blocks, outcomes.conclusions.final
    pick = decided.recommended if (decided := final or blocks) else None
    audit = [one._replace(mild=True) if one.about and pick not in one.about else one for one in outcomes.audit]
    notices = [*outcomes.segments.notices, *audit, *experiment.notices, *_failed_checks(untested, outcomes)]
    notices += outcomes.minimal.notices if outcomes.minimal else []
    notices += outcomes.probabilities.notices
    if final and experiment.is_small:
        blocks = blocks and replace(blocks, notices=[])
        notices = [notice for notice in notices if notice.code not in ABOUT_BLOCKS]
        notices += rare_in_table_notices(experiment.class_counts)
    else:
        notices += _missing_from_blocks(outcomes)
    metric, rules, design = experiment.metric.name, experiment.rules, experiment.design.section()
    summary = assemble(metric, rules, design, blocks, notices, title=job.title, command=job.command, final=final)
    all_failed = not final and (outcomes.played is not None or not blocks)  # at the size that was to decide
    if all_failed and (champion := experiment.champion):
        summary["gate"] = {"champion": champion, "passed": False, "beaten_by": [], "train_rows": main.train_rows}
    if summary["recommendation"] and pick and experiment.algorithm(pick).is_frozen:
        summary["recommendation"]["proven"] = False  # no test row is known to be new to it
    if all_failed and summary["recommendation"]:
        summary["recommendation"]["proven"], summary["details"]["advice"] = False, None
    summary["reserved"] = outcomes.reserved
    summary["failed"] = {name: failure.cause for name, failure in sorted(outcomes.failures.items()) if name != BASELINE}

    details = summary["details"]
    details["started"], details["seed"], details["config"] = record["started"], job.config.seed, record["config"]
    details["data"], details["plan"] = _data(experiment), experiment.explanation()
    details["times"] = {name: main.times(name) for name in main.names}
    details["segments"] = outcomes.segments.rows
    details["calibration"] = outcomes.probabilities.calibration
    details["metrics"] = _metrics(main)
    details["gaps"] = [
        {"algorithm": name, "train_rows": fitted.train_rows, "cause": failure.cause}
        for fitted in outcomes.fits.curve
        for name, failure in sorted(fitted.failures.items())
        if name in main.results
    ]
    details["feature_tests"], details["feature_failures"] = _feature_tests(experiment, outcomes.findings), untested
    details["selected"] = {
        name: [feature for feature, kept in zip(found.features, found.selected, strict=True) if kept]
        for name, found in outcomes.findings.items()
    }
    details["grids"] = grids(experiment.config, summary)
    if minimal := outcomes.minimal:
        summary["minimal_features"], details["minimal_features"] = dict(minimal.sets), dict(minimal.searches)
    details["history"] = history_of(job.out, record, summary)
    return summary


def _failed_checks(untested: Mapping[str, str], outcomes: Outcomes) -> Iterator[Notice]:
    for name, cause in untested.items():
        yield Notice(
            Code.CHECK_FAILED,
            f"The feature test of {name!r} failed ({cause}); its scores are not affected. The association test fits it "
            "on one feature at a time. If it needs them all, set feature_tests.test to `reliance`.",
        )
    if fault := outcomes.failures.get(BASELINE):
        message = f"The baseline could not be scored ({fault.cause}), so nothing shows that the features help at all."
        yield Notice(Code.CHECK_FAILED, f"{message} Larger blocks may mend it.")


def _missing_from_blocks(outcomes: Outcomes) -> Iterator[Notice]:
    for name, failure in sorted(outcomes.fits.main.failures.items()):
        if name != BASELINE and name not in outcomes.failures:
            message = f"{name!r} is missing from the tables of the blocks, where it failed: {failure.cause}."
            yield Notice(Code.CHECK_FAILED, f"{message} The final scored it, so the verdict is not affected.")


def _data(experiment: Experiment) -> DataFacts:
    schema, data = experiment.blocks.schema, experiment.config.data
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
        "group": data.group,
        "time": data.time,
        "cutoff": experiment.blocks.cutoff,
    }
    if data.weight is not None and experiment.effective_rows:
        facts["weight"] = {"column": data.weight, "effective_rows": experiment.effective_rows}
    return facts


def _metrics(main: Evaluation) -> dict[str, dict[str, float]]:
    """The mean of every metric that was measured, for each algorithm that has it on every block."""
    measured = dict.fromkeys(metric for name in main.names for metric in main.results[name][0].tests[0].values)
    return {
        metric: {name: float(mean) for name in main.names if np.isfinite(mean := main.matrix(name, metric).mean())}
        for metric in measured
    }


def _feature_tests(experiment: Experiment, findings: Mapping[str, StoredFindings]) -> dict[str, FeatureTest]:
    settings = experiment.config.feature_tests
    return {
        name: {
            "permutations": settings.permutations,
            "test": settings.test,
            "rows": found.rows,
            "score_name": found.score_name,
            "effect_name": found.effect_name,
            "hypothesis": found.hypothesis,
            "critical": found.critical,
            "null_max": {"edges": found.null_max["edges"], "counts": list(map(int, found.null_max["counts"]))},
            "z": dict(zip(found.features, found.z, strict=True)),
        }
        for name, found in findings.items()
        if settings
    }
