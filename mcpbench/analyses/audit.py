"""The stage that audits the data for leaks, ids, duplicates and drift."""

from functools import partial

from mcpbench import seeds
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.units import Output, Unit
from mcpbench.notices import Code, Notice
from mcpbench.partition.partition import DesignPartition
from mcpbench.table.profile.checks import audit

STAGE = "Auditing"


def audit_data(experiment: Experiment, session: Session) -> list[Notice]:
    """Return the audit's warnings, or one that says why there was no audit."""
    users = {features: [a.name for a in algorithms] for features, algorithms in experiment.by_features().items()}
    compute = partial(_audit, experiment.blocks, experiment.table_rows, users)
    name = seeds.digest(experiment.key, sorted(users.items()) if len(users) > 1 else list(users))
    unit = Unit(experiment.work / "checks", f"audit-{name}", list[Notice], compute)
    (outcome,) = session.runner(STAGE).run_in_order([Submission(unit)])
    if isinstance(outcome, Failure):
        message = f"The audit for leaks, ids, duplicates and drift {outcome.cause}. Check for these yourself."
        return [Notice(Code.CHECK_FAILED, message)]
    return outcome


def _audit(blocks: DesignPartition, table_rows: int, users: dict[tuple[str, ...], list[str]]) -> Output[list[Notice]]:
    """Audit the features that some algorithm gets. `users` names the algorithms that get each set of them."""
    schema = blocks.schema
    used = set().union(*users)
    features = [name for name in schema.features if name in used]
    notices = audit(
        partial(blocks.load, "train", columns=features),
        partial(blocks.load, "test", columns=features),
        task=schema.task,
        features=features,
        target=schema.target,
        train_blocks=blocks.design.train_blocks,
        test_blocks=blocks.design.test_blocks,
        table_rows=table_rows,
        seed=blocks.stored.seed,
        has_time=schema.time is not None,
        has_group=schema.group is not None,
        declared=schema.declared,
        users=users,
    )
    return Output(notices)
