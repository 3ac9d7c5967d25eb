"""The stage that scores the recommendation on rows that played no part in choosing it.

A winner's own score is biased by having won.
"""

from mcpbench.commands.run.conclude import Conclusions
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.fit_unit import Extras
from mcpbench.evaluation.fits import fit_unit
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.partition.plan.splits import design_splits, on_reserve
from mcpbench.summary import Reserved

STAGE = "Scoring the reserve"


def score_reserve(experiment: Experiment, session: Session, conclusions: Conclusions) -> Reserved | None:
    """Fit the recommended algorithm on the first of the splits that chose it, and score it on the reserve.

    None if nothing is recommended, or if a small table gave all its rows to the final.
    """
    if (cut := experiment.final) and conclusions.final:
        if experiment.is_small:
            return None
        name, blocks, at, rows = conclusions.final.recommended, cut.stored, cut.splits, cut.reserved_rows
    elif chosen := conclusions.blocks:
        name, blocks, rows = chosen.recommended, experiment.blocks.stored, experiment.blocks.reserved_rows
        sizes = (design_splits(experiment.design), *experiment.curve)
        at = next(splits for splits in sizes if splits.train_rows == chosen.recommendation["train_rows"])
    else:
        return None
    metric = experiment.metric.name

    def reserved(value: float | None, reason: str | None) -> Reserved:
        return {"algorithm": name, "rows": rows, "train_rows": at.train_rows, "value": value, "reason": reason}

    if cut and cut.periods and not rows:
        return reserved(None, "Every later row was tested in the backtest.")
    if not rows:
        return reserved(None, "The design left less than one test block of rows unused.")
    algorithm = experiment.algorithm(name)
    unit = fit_unit(experiment, blocks, algorithm, on_reserve(at.splits[0], len(blocks.sizes) - 1, rows), Extras())
    ((_, outcome),) = session.runner(STAGE).run([Submission(unit, algorithm.entry.timeout, subject=algorithm.name)])
    if isinstance(outcome, Failure):
        return reserved(None, f"Its fit failed: {outcome.cause}.")
    value = outcome.tests[0].values.get(metric)
    return reserved(value, f"{metric} is undefined on those rows." if value is None else None)
