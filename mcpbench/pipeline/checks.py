"""Units that look at a run from the side: the audit, the reserved score, and bias and variance."""

from functools import partial
from typing import Any

import numpy as np

from mcpbench import seeds
from mcpbench.data.audit import audit
from mcpbench.data.blocks import Blocks
from mcpbench.errors import Notice
from mcpbench.pipeline.cluster import Task
from mcpbench.pipeline.experiment import Experiment
from mcpbench.pipeline.fits import Fitted, fit_task, work_at
from mcpbench.pipeline.outcome import Failure
from mcpbench.pipeline.session import Session
from mcpbench.pipeline.units import Arrays, Record, Unit, read_arrays
from mcpbench.stats.bias_variance import decompose
from mcpbench.storage import Folder

STAGE = "Checking"


def audit_data(experiment: Experiment, session: Session) -> list[Notice]:
    declared = (*experiment.config.data.categorical, *experiment.config.data.ordinal)
    unit = Unit(session.work / "checks", f"audit-{experiment.key}", partial(_audit, experiment.blocks, declared))
    ((_, outcome),) = session.run(STAGE, [Task(unit)])
    if isinstance(outcome, Failure):
        message = f"The audit for leaks, ids, duplicates and drift {outcome.cause}. Check for these yourself."
        return [Notice("check_failed", message)]
    return [Notice(*notice) for notice in outcome["notices"]]


def _audit(blocks: Blocks, declared: tuple[str, ...]) -> tuple[Record, Arrays]:
    schema = blocks.schema
    notices = audit(
        partial(blocks.load, "train"),
        partial(blocks.load, "test"),
        task=schema.task,
        features=schema.features,
        target=schema.target,
        train_blocks=blocks.design.train_blocks,
        test_blocks=blocks.design.test_blocks,
        table_rows=blocks.table_rows,
        seed=blocks.seed,
        has_time=schema.time is not None,
        has_group=schema.group is not None,
        declared=declared,
    )
    return {"notices": [list(notice) for notice in notices]}, {}


def reserved_score(experiment: Experiment, session: Session, name: str, at: Fitted) -> dict[str, Any]:
    """The winner's own score is biased by having won. These rows played no part in choosing it."""
    rows, metric = experiment.blocks.reserved_rows, experiment.metric.name
    result = {"algorithm": name, "rows": rows, "train_rows": at.size.train_rows, "value": None, "reason": None}
    if not rows:
        return result | {"reason": "The design left less than one test block of rows unused."}
    algorithm = next(algorithm for algorithm in experiment.algorithms if algorithm.name == name)
    task = fit_task(experiment, session, algorithm, train=at.size.sets[0], tests=(0,), side="reserved")
    ((_, outcome),) = session.run(STAGE, [task])
    if isinstance(outcome, Failure):
        return result | {"reason": f"Its fit failed: {outcome.cause}."}
    value = outcome["tests"][0]["values"].get(metric)
    return result | {"value": value, "reason": f"{metric} is undefined on those rows." if value is None else None}


def bias_variance(experiment: Experiment, session: Session, main: Fitted) -> list[dict[str, Any]]:
    """Needs several models' predictions for the same rows, which only the crossed design has."""
    if not main.size.crossed:
        return []
    blocks = experiment.blocks
    probabilistic = experiment.metric.needs in ("probabilities", "ranking")
    probabilistic &= all("brier" in main.records[name][0]["tests"][0]["values"] for name in main.names)
    loss = "squared" if not blocks.schema.classes else "brier" if probabilistic else "error"
    algorithms = [algorithm for algorithm in experiment.algorithms if algorithm.name in main.records]
    tasks = []
    for algorithm in algorithms:
        work = [work_at(main.size, index, blocks.design) for index in range(len(main.size.sets))]
        fits: list[Any] = [fit_task(experiment, session, algorithm, **one).unit for one in work]
        names = [fit.name for fit in fits]
        compute = partial(_decompose, fits[0].folder, names, blocks.design.test_blocks, loss)
        tasks.append(Task(Unit(session.work / "checks", f"bias-{seeds.digest(names, loss)}", compute)))
    outcomes = dict(session.run(STAGE, tasks))
    return [
        {"algorithm": algorithm.name, "metric": "mse" if loss == "squared" else loss, **outcome}
        for index, algorithm in enumerate(algorithms)
        if not isinstance(outcome := outcomes[index], Failure)
    ]


def _decompose(folder: Folder, fits: list[str], test_blocks: int, loss: Any) -> tuple[Record, Arrays]:
    parts = []
    for block in range(test_blocks):
        actual, predicted = f"actual{block}", f"{'probabilities' if loss == 'brier' else 'predicted'}{block}"
        stored = [read_arrays(folder, name, [actual, predicted]) for name in fits]
        parts.append(decompose(np.stack([arrays[predicted] for arrays in stored]), stored[0][actual], loss))
    means = {key: float(np.mean([part[key] for part in parts])) for key in parts[0]}
    return {key: value if np.isfinite(value) else None for key, value in means.items()}, {}
