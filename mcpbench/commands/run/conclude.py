"""The stage that runs the statistics on the fits' scores."""

from dataclasses import dataclass

from mcpbench.algorithms.roster import BASELINE, twins
from mcpbench.evaluation.blocks import BlockFits
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import FinalEvaluation
from mcpbench.stats.conclude import Conclusion, conclude
from mcpbench.stats.conclude_final import FinalConclusion, conclude_final


@dataclass(frozen=True)
class Conclusions:
    """What the stage returns. Each is None if no algorithm has scores there."""

    blocks: Conclusion | None
    final: FinalConclusion | None


def conclude_run(experiment: Experiment, fits: BlockFits, played: FinalEvaluation | None) -> Conclusions:
    blocks = _conclude_blocks(experiment, fits)
    if played is None or experiment.final is None or not played.race.names:
        return Conclusions(blocks, None)
    final = conclude_final(
        played.race,
        experiment.final.train_rows,
        {name: played.times(name) for name in played.race.names},
        failed=sorted(set(played.stopped(fits)) - {BASELINE}),
        champion=experiment.champion,
        periods=experiment.final.periods,
        points=blocks.curve if blocks else (),
        design_rows=None if experiment.is_small else experiment.design.train_rows,
        remedy=experiment.metric.remedy,
    )
    return Conclusions(blocks, final)


def _conclude_blocks(experiment: Experiment, fits: BlockFits) -> Conclusion | None:
    main, metric = fits.main, experiment.metric.name
    if not main.names:
        return None
    return conclude(
        main.scores(metric),
        experiment.rules,
        baseline=main.matrix(BASELINE, metric) if BASELINE in main.results else None,
        curve=[fitted.scores(metric) for fitted in fits.curve if fitted.names],
        twins=twins(experiment.algorithms),
        champion=experiment.champion,
        test_rows=experiment.design.test_rows,
        table_rows=experiment.rows,
        remedy=experiment.metric.remedy,
    )
