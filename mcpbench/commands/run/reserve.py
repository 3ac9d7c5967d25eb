"""The stage that scores the recommendation on rows that were not used to choose it.

The score that chose it may be optimistic.
"""

from mcpbench.evaluation.evaluate import EvaluationRequest, by_name, evaluate, undefined
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.session import Session
from mcpbench.summary import Reserved, Verdict

STAGE = "Scoring reserved rows"


def score_reserve(experiment: Experiment, session: Session, verdict: Verdict) -> Reserved | None:
    """Fit the recommended algorithm on the first of the splits that chose it, and score it on the reserve.

    Return None if nothing is recommended, or if a small table gave all its rows to the final. The user's own test
    rows have no reserve either.
    """
    if (name := verdict["recommended"]) is None or experiment.sides:
        return None
    if (partition := experiment.final) and verdict["basis"] == "final":
        if experiment.is_small:
            return None
    else:
        sizes = (experiment.blocks, *experiment.curve)
        partition = next(size for size in sizes if size.train_rows == verdict["train_rows"])
    rows = partition.reserved_rows
    metric = experiment.metric.name

    def reserved(value: float | None, reason: str | None) -> Reserved:
        return {"algorithm": name, "rows": rows, "train_rows": partition.train_rows, "value": value, "reason": reason}

    if experiment.final and experiment.final.periods and not rows:
        return reserved(None, "Every later row was tested in the backtest.")
    if len(partition.splits) == 1:
        return reserved(None, "The last step in size leaves no rows for that.")
    if not rows:
        return reserved(None, "The design left less than one test block of rows unused.")
    request = EvaluationRequest(partition.on_reserve(), by_name([experiment.algorithm(name)]))
    (evaluation,) = evaluate(experiment, session.runner(STAGE), request)
    if (failure := evaluation.failures.get(name)) is None:
        return reserved(evaluation.values(name, metric)[0], None)
    if failure == undefined(experiment.metric, 0):
        return reserved(None, f"{metric} is undefined on those rows.")
    return reserved(None, f"Its fit failed: {failure.cause}.")
