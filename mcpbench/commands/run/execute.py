"""A whole run: lock the folder, open a cluster, run the stages, publish.

Prefect and `--no-prefect` differ only in how a stage is called.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from mcpbench.commands.result import Result
from mcpbench.commands.run.job import Job, user_code
from mcpbench.commands.run.worker_check import checked_cluster
from mcpbench.errors import RunError
from mcpbench.evaluation.session import CallStage, Session
from mcpbench.execution.failure import Failure, FailureLog
from mcpbench.execution.runner import Progress
from mcpbench.redaction import is_ours
from mcpbench.run_folder.record import RunRecord
from mcpbench.run_folder.store import storage_errors
from mcpbench.storage.folder import Folder

if TYPE_CHECKING:
    from mcpbench.commands.run.summarize import StageResults

T = TypeVar("T")


def directly(name: str, stage: Callable[[], T]) -> T:
    return stage()


def execute(job: Job, progress: Progress, call: CallStage = directly) -> Result:
    """Do the job, or what is left of it, and publish its run folder."""
    with storage_errors(), job.out.held("run") as confirm_lock, _resumable(job):
        job.out.check_resumes(job.config, job.source.fingerprint)  # another run may have bound it since
        start = time.monotonic()
        job = job.staged(job.out.work)
        staging_seconds = time.monotonic() - start
        with open_session(job, job.out.work, progress) as session:
            from mcpbench.commands.run.stages import run_stages  # loads scikit-learn, as the workers now do too

            record, stages = run_stages(job, session, call, time.monotonic() - staging_seconds)
        confirm_lock()
        return call("report", lambda: _publish(job, record, stages))


def _publish(job: Job, record: RunRecord, stages: "StageResults") -> Result:
    from mcpbench.commands.run.record import finished_run
    from mcpbench.commands.run.summarize import summarize
    from mcpbench.commands.run.tabulate import tabulate

    summary = summarize(job, record, stages)
    tables = tabulate(summary, stages)
    finished = finished_run(job, stages.experiment, stages.final, stages.conclusion)
    is_published = job.out.publish(record, summary, tables, finished.manifest.to_json())
    return Result(summary, tables, job.out.url, finished, is_published)


@contextmanager
def _resumable(job: Job) -> Iterator[None]:
    """Add to a RunError that the run can be resumed."""
    try:
        with storage_errors():
            yield
    except RunError as error:
        # A default folder is named after the snapshot, so it is found again only until the table changes.
        how = "run the same command" + (", with that as --out," if "snapshot" in job.source.fingerprint else "")
        error.args = (f"{error} Finished work is kept in {job.out.url}; {how} to resume.",)
        raise


@contextmanager
def _logging_errors(log: FailureLog) -> Iterator[None]:
    """Move the text of an unexpected exception in the driver to the log, since it may quote a secret or a row."""
    try:
        with storage_errors():
            yield
    except Exception as error:
        if is_ours(error):
            raise
        raise RunError(f"The run stopped: {log.keep(Failure.of(error)).cause}.") from error


@contextmanager
def open_session(job: Job, work: Folder, progress: Progress) -> Iterator[Session]:
    """Open a cluster whose every worker has shown that it can do this run."""
    paths, sources = user_code(job.config)
    log = FailureLog(work)
    with (
        _logging_errors(log),
        warnings.catch_warnings(action="ignore"),  # the stages build estimators, whose warnings may quote params
        checked_cluster(job.workers, job.scheduler, job.source.probe, log, (paths, sources)) as cluster,
    ):
        for name, entry in (job.config.algorithms or {}).items():
            if entry.resources:
                cluster.require(name, entry.resources)
        yield Session(cluster, work, progress, sources)
