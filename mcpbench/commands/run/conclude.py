"""The stage that gathers a run's evidence and decides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcpbench.algorithms.blend import Blend
from mcpbench.algorithms.roster import BASELINE
from mcpbench.evaluation.blocks import BlockFits
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import FinalEvaluation
from mcpbench.execution.failure import Failure
from mcpbench.notices import Notice
from mcpbench.stats.comparison import LearningCurve
from mcpbench.stats.race import Race
from mcpbench.stats.scores import Scores
from mcpbench.summary import Segment, Verdict
from mcpbench.verdict.decide import decide
from mcpbench.verdict.evidence import Evidence, LargerSize, pairwise_evidence
from mcpbench.verdict.from_blocks import block_evidence, larger_sizes


@dataclass(frozen=True)
class Conclusion:
    """A run's verdict, and what it was drawn from."""

    verdict: Verdict
    evidence: Evidence
    deciding: Evaluation  # the fits that the evidence is from
    curve: LearningCurve | None  # None if no algorithm has scores on the blocks
    final: Race | None  # None if there is no final, or no algorithm has scores in it
    failures: dict[str, Failure]  # why algorithms, or the baseline, are missing from the comparison that was to decide


def conclude_run(
    experiment: Experiment,
    fits: BlockFits,
    final: FinalEvaluation | None,
    audit: Sequence[Notice] = (),
    on_random_folds: Evidence | Notice | None = None,
    segments: Sequence[Segment] | None = (),
) -> Conclusion:
    """Decide by the final if it has scores, and otherwise by the blocks. `audit` has the warnings about the table."""
    curve = _learning_curve(experiment, fits)
    race = final.race if final and final.race.names else None
    failures = dict(fits.main.failures)
    if final:
        failures = {
            name: failure for name, failure in failures.items() if name not in (*final.results, *final.left_behind)
        }
        failures |= final.stopped(fits)
    failed = [name for name in failures if name != BASELINE]

    deciding: Evaluation = fits.main
    if final and race:
        deciding = final
        larger_blocks = _blocks_larger_than(final.train_rows, fits, curve, in_time=race.scores.in_time)
        evidence = replace(
            final.evidence,
            left_behind=final.left_behind,
            smaller_steps=[step.evidence for step in final.smaller],
            failed=dict.fromkeys(failed, ()),  # losing on small blocks does not show that it would lose at full size
            larger_sizes=[*larger_blocks, *filter(None, [final.failed_step])],
        )
    elif curve:
        evidence = block_evidence(curve, [name for name in failed if name not in fits.main.results])
        deciding = next(size for size in (fits.main, *fits.curve) if size.train_rows == evidence.train_rows)
        times = {name: deciding.times(name) for name in deciding.names}
        evidence = replace(
            evidence, times=times, final_failed=final is not None, test_rows=deciding.partition.test_rows
        )
    else:
        evidence = pairwise_evidence("blocks", fits.main.train_rows, 0, means={}, leads={})
        evidence = replace(evidence, failed=dict.fromkeys(failed, ()))
    warnings = [*evidence.warnings, *(_also_about_blend(notice, experiment) for notice in audit), *experiment.notices]
    if isinstance(on_random_folds, Notice):
        warnings.append(on_random_folds)
    else:
        evidence = replace(evidence, on_random_folds=on_random_folds)
    evidence = replace(evidence, baseline_failed=evidence.baseline is None, warnings=warnings, segments=segments)
    return Conclusion(decide(evidence, experiment.rules), evidence, deciding, curve, race, failures)


def _also_about_blend(notice: Notice, experiment: Experiment) -> Notice:
    """Return the warning with the blend among those that it concerns, if a member is. A leak would flatter both."""
    for blend in (algorithm for algorithm in experiment.algorithms if isinstance(algorithm, Blend)):
        if any(name in notice.about for form in (blend, *blend.variants.values()) for name in form.weights_by_name):
            return notice._replace(about=(*notice.about, blend.name))
    return notice


def _blocks_larger_than(
    train_rows: int, fits: BlockFits, curve: LearningCurve | None, *, in_time: bool
) -> list[LargerSize]:
    """Return the blocks' sizes above a final's. A backtest has other test rows, so only failures count against it."""
    sizes = larger_sizes(curve, train_rows) if curve else []
    if in_time:
        sizes = [size._replace(means={}, winners_over={}) for size in sizes]
    if fits.main.train_rows > train_rows:  # those that failed at the design's size are not on the curve
        sizes.insert(0, LargerSize(fits.main.train_rows, {}, {}, list(fits.main.failures)))
    return sizes


def _learning_curve(experiment: Experiment, fits: BlockFits) -> LearningCurve | None:
    main = fits.main
    metric = experiment.metric.name
    if not main.names:
        return None
    others = [size.scores(metric) if size.names else Scores((), np.empty(0), size.train_rows) for size in fits.curve]
    baseline = main.matrix(BASELINE, metric) if BASELINE in main.results else None
    return LearningCurve(main.scores(metric), experiment.rules, others, baseline)
