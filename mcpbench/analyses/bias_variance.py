"""The stage that splits each algorithm's loss into bias and variance, from its stored predictions."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from mcpbench import seeds
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.predictions import Predictions
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.units import Output, Unit
from mcpbench.metrics.catalog import BRIER
from mcpbench.stats.bias_variance import decompose
from mcpbench.utils.strict_json import strict

STAGE = "Bias and variance"
Loss = Literal["error", "brier", "squared"]


@dataclass(frozen=True)
class LossParts:
    """A mean loss, and the bias and variance that add up to it."""

    metric: str
    loss: float | None
    bias: float | None
    variance: float | None


def split_losses(experiment: Experiment, session: Session, main: Evaluation) -> dict[str, LossParts]:
    """Return each algorithm's parts. There are none unless several of its models predicted the same rows."""
    if not main.partition.shares_tests:
        return {}
    probabilistic = experiment.metric.needs in ("probabilities", "ranking")
    probabilistic &= all(BRIER.name in main.results[name][0].tests[0].values for name in main.names)
    loss: Loss = "squared" if not experiment.scoring.classes else "brier" if probabilistic else "error"
    names = [name for name in main.results if name in main.names]
    tasks = []
    for name in names:
        unit_name = f"bias-{seeds.digest(main.predictions.fits[name], loss)}"
        compute = partial(_decompose, main.predictions.only([name]), name, loss)
        tasks.append(Submission(Unit(experiment.work / "checks", unit_name, LossParts, compute)))
    outcomes = zip(names, session.runner(STAGE).run_in_order(tasks), strict=True)
    return {name: parts for name, parts in outcomes if not isinstance(parts, Failure)}


def _decompose(predictions: Predictions, name: str, loss: Loss) -> Output[LossParts]:
    test_sets = predictions.by_test_set(name, probabilities=loss == "brier")
    parts = [decompose(stacked, actual, loss, weights) for stacked, actual, weights in test_sets]
    means = strict([float(np.mean([part[key] for part in parts])) for key in ("loss", "bias", "variance")])
    return Output(LossParts("mse" if loss == "squared" else loss, *means))
