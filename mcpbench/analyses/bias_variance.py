"""The stage that splits each algorithm's loss into bias and variance, from its stored predictions."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from mcpbench import seeds
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.fits import Fitted, design_extras, fit_unit
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.units import Output, Unit, read_arrays
from mcpbench.stats.bias_variance import decompose
from mcpbench.storage.folder import Folder
from mcpbench.utils.strict_json import strict

STAGE = "Bias and variance"
_BYTES_AT_ONCE = 200_000_000
Loss = Literal["error", "brier", "squared"]


@dataclass(frozen=True)
class LossParts:
    metric: str
    loss: float | None
    bias: float | None
    variance: float | None


def split_losses(experiment: Experiment, session: Session, main: Fitted) -> dict[str, LossParts]:
    """Each algorithm's parts. Empty unless several of its models predicted the same rows."""
    if not main.splits.share_tests:
        return {}
    probabilistic = experiment.metric.needs in ("probabilities", "ranking")
    probabilistic &= all("brier" in main.results[name][0].tests[0].values for name in main.names)
    loss: Loss = "squared" if not experiment.scoring.classes else "brier" if probabilistic else "error"
    algorithms = [algorithm for algorithm in experiment.algorithms if algorithm.name in main.results]
    extras, tasks = design_extras(experiment), []
    weighted = experiment.blocks.stored.schema.weight is not None
    for algorithm in algorithms:
        fits = [fit_unit(experiment, experiment.blocks.stored, algorithm, s, extras) for s in main.splits.splits]
        names = [fit.name for fit in fits]
        compute = partial(_decompose, fits[0].folder, names, main.splits.shape[-1], loss, weighted)
        tasks.append(
            Submission(Unit(experiment.work / "checks", f"bias-{seeds.digest(names, loss)}", LossParts, compute))
        )
    outcomes = dict(session.runner(STAGE).run(tasks))
    return {
        algorithm.name: outcome
        for index, algorithm in enumerate(algorithms)
        if not isinstance(outcome := outcomes[index], Failure)
    }


def _decompose(folder: Folder, fits: list[str], test_blocks: int, loss: Loss, weighted: bool) -> Output[LossParts]:
    """Read as many test blocks at a time as memory allows: each opening of a fit's file lists all of its blocks."""
    kind = "probabilities" if loss == "brier" else "predicted"
    of_rows = ("actual", "weights") if weighted else ("actual",)
    block_bytes = len(fits) * read_arrays(folder, fits[0], [f"{kind}0"])[f"{kind}0"].nbytes
    together = max(1, _BYTES_AT_ONCE // block_bytes)
    parts = []
    for first in range(0, test_blocks, together):
        blocks = range(first, min(first + together, test_blocks))
        rows = read_arrays(folder, fits[0], [f"{key}{block}" for block in blocks for key in of_rows])
        stored = [read_arrays(folder, name, [f"{kind}{block}" for block in blocks]) for name in fits]
        for block in blocks:
            predictions = np.stack([arrays.pop(f"{kind}{block}") for arrays in stored])
            parts.append(decompose(predictions, rows[f"actual{block}"], loss, rows.get(f"weights{block}")))
    means = strict([float(np.mean([part[key] for part in parts])) for key in ("loss", "bias", "variance")])
    return Output(LossParts("mse" if loss == "squared" else loss, *means))
