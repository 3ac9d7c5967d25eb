"""The stage that compares the recommended algorithm with one other in each segment. It fits nothing."""

from dataclasses import dataclass, field
from functools import partial

from mcpbench import seeds
from mcpbench.analyses.segments.columns import levels_of
from mcpbench.analyses.segments.compare import conclude_segments, gathered
from mcpbench.analyses.segments.levels import Levels
from mcpbench.analyses.segments.units import Counts, MeasureSegments, Parts, count_values
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import Played, final_unit, segment_pair
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Runner
from mcpbench.execution.units import Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.partition.final_cut import FinalCut
from mcpbench.stats.intervals.folds import over_weighted_folds
from mcpbench.summary import Segment

STAGE = "Comparing by segment"


@dataclass(frozen=True)
class Segmented:
    """What the stage returns."""

    rows: list[Segment] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def compare_segments(experiment: Experiment, session: Session, played: Played | None) -> Segmented:
    """Compare the pair on every fold's stored predictions. Only counts and scores reach the driver."""
    cut, pair = experiment.final, segment_pair(experiment, played) if played else None
    if cut is None or played is None or pair is None:
        return _unchecked("that takes a final in which two algorithms have scores.")
    runner, metric, units = session.runner(STAGE), experiment.metric, []
    levels = _levels(experiment, cut, runner)
    for fold, split in enumerate(cut.splits.splits):
        fits = {name: final_unit(experiment, cut, experiment.algorithm(name), fold).name for name in pair}
        scores = {name: played.results[name][fold].tests[0].values[metric.name] for name in pair}
        folder = experiment.work / "fits"
        compute = MeasureSegments(cut.stored, split, experiment.scoring, metric.name, levels, folder, fits, scores)
        name = f"segments-{seeds.digest(list(fits.values()), metric.name, list(map(vars, levels.values())))}"
        units.append(Unit(experiment.work / "checks", name, Parts, compute))
    folds: dict[int, Parts] = {}
    for fold, outcome in sorted(runner.run([Submission(unit) for unit in units]), key=lambda found: found[0]):
        if isinstance(outcome, Failure):
            if outcome.kind != "algorithm":
                return _unchecked(f"the work failed ({outcome.cause}).")
            return _unchecked(
                f"the scorer {metric.name!r} needs more of a model than its stored predictions ({outcome.cause}). "
                "Use a built-in metric, or a scorer that only asks for the predictions on the rows that it is given."
            )
        folds[fold] = outcome
    measured = [
        segment
        for entry in cut.stored.schema.segments
        for segment in gathered(str(entry.column), levels[entry.role].labels, [f[entry.role] for f in folds.values()])
    ]
    judge = partial(over_weighted_folds, in_time=bool(cut.periods))
    return Segmented(*conclude_segments(measured, pair, experiment.rules, judge, fraction=metric.fraction))


def _levels(experiment: Experiment, cut: FinalCut, runner: Runner) -> dict[str, Levels]:
    units = [
        Unit(
            experiment.work / "checks",
            f"levels-{seeds.digest(experiment.key, cut.stored.store.name, vars(split))}",
            Counts,
            partial(count_values, cut.stored, split),
        )
        for split in cut.splits.splits
    ]
    folds = list(finish(units, runner.fan_out))
    return {entry.role: levels_of(entry, [fold[entry.role] for fold in folds]) for entry in cut.stored.schema.segments}


def _unchecked(why: str) -> Segmented:
    return Segmented(notices=[Notice(Code.CHECK_FAILED, f"The segments were not compared: {why}")])
