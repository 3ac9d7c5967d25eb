"""The stage that checks the final's probabilities. It fits nothing, and only histograms reach the driver."""

from dataclasses import dataclass, field

from mcpbench import seeds
from mcpbench.analyses.calibration.bins import THRESHOLDS, ProbabilityBins
from mcpbench.analyses.calibration.curves import calibration
from mcpbench.analyses.calibration.units import Binned, BinProbabilities
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import Played, final_unit
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.units import Unit
from mcpbench.notices import Code, Notice
from mcpbench.summary import Calibration

STAGE = "Checking calibration"


@dataclass(frozen=True)
class Checked:
    """What the stage returns."""

    calibration: Calibration | None = None
    notices: list[Notice] = field(default_factory=list)


def check_calibration(experiment: Experiment, session: Session, played: Played) -> Checked:
    """Each algorithm is judged on the folds that it played."""
    cut, scoring, names, units = experiment.final, experiment.scoring, played.race.names, []
    assert cut is not None
    for fold, split in enumerate(cut.splits.splits):
        players = [name for name in names if len(played.results[name]) > fold]
        if fits := {name: final_unit(experiment, cut, experiment.algorithm(name), fold).name for name in players}:
            compute = BinProbabilities(cut.stored, split, scoring, experiment.work / "fits", fits)
            name = f"probabilities-{seeds.digest(fits, scoring.positive, THRESHOLDS.tolist())}"
            units.append(Unit(experiment.work / "checks", name, Binned, compute))
    totals: dict[str, ProbabilityBins] = {}
    # In the folds' order, so that the sums are rounded alike in every run.
    for _, outcome in sorted(
        session.runner(STAGE).run([Submission(unit) for unit in units]), key=lambda found: found[0]
    ):
        if isinstance(outcome, Failure):
            return Checked(notices=[Notice(Code.CHECK_FAILED, f"Calibration was not checked: {outcome.cause}.")])
        for name, bins in outcome.items():
            if bins:
                totals[name] = totals.get(name, ProbabilityBins.empty()) + bins
    return Checked(calibration(scoring, experiment.metric.name, totals, experiment.rules.alpha))
