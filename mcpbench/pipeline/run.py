"""A whole run: hold the folder, get a cluster, run the stages, publish.

Prefect and `--no-prefect` differ only in how a stage is called.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mcpbench.errors import RunError
from mcpbench.pipeline.cluster import open_cluster
from mcpbench.pipeline.environment import WorkerCheck, versions
from mcpbench.pipeline.job import Job, user_code
from mcpbench.pipeline.lock import locked
from mcpbench.pipeline.result import Result
from mcpbench.pipeline.session import Progress, Session, Stage
from mcpbench.pipeline.store import storage_errors
from mcpbench.storage import Folder


def directly(name: str, stage: Callable[[], Any]) -> Any:
    return stage()


def execute(job: Job, progress: Progress, call: Stage = directly) -> Result:
    with storage_errors():
        job.out.claim()
    with storage_errors(), locked(job.out.folder) as confirm_lock, _resumable(job):
        job.out.check_resumes(job.config, job.source.fingerprint)  # another run may have bound it since
        job = job.staged(job.out.work)
        with open_session(job, job.out.work, progress) as session:
            from mcpbench.pipeline.stages import run_stages  # loads scikit-learn, as the workers now do too

            record, summary, tables = run_stages(job, session, call)
        confirm_lock()
        call("report", lambda: job.out.publish(record, summary, tables))
    return Result(summary, tables, job.out.url)


@contextmanager
def _resumable(job: Job) -> Iterator[None]:
    try:
        with storage_errors():
            yield
    except RunError as error:
        error.args = (f"{error} Finished work is kept in {job.out.url}; run the same command to resume.",)
        raise


@contextmanager
def open_session(job: Job, work: Folder, progress: Progress) -> Iterator[Session]:
    """A cluster whose every worker has shown that it can do this run."""
    paths, sources = user_code(job.config)
    token = f"probe-{uuid.uuid4().hex}"
    work.write(token, b"")
    try:
        wanted = versions() if job.scheduler else {}  # local workers run from this very installation
        check = WorkerCheck(wanted, sources, paths, job.source.probe, work, token)
        with open_cluster(job.workers, job.scheduler, check) as cluster:
            yield Session(cluster, work, progress, sources)
    finally:
        with suppress(Exception):
            work.remove(token)
