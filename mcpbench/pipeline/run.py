"""A whole run, stage by stage. Prefect and `--no-prefect` differ only in how a stage is called."""

import contextvars
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from mcpbench.algorithms.identity import identify
from mcpbench.errors import RunError
from mcpbench.imports import resolve
from mcpbench.metrics.catalog import is_import_path
from mcpbench.pipeline import checks, features, fits
from mcpbench.pipeline.cluster import open_cluster
from mcpbench.pipeline.environment import WorkerCheck, versions
from mcpbench.pipeline.experiment import partition
from mcpbench.pipeline.job import Job, provisional_roster
from mcpbench.pipeline.lock import locked
from mcpbench.pipeline.record import run_record
from mcpbench.pipeline.result import Result
from mcpbench.pipeline.session import Progress, Session
from mcpbench.pipeline.store import storage_errors
from mcpbench.pipeline.summary import summarize
from mcpbench.storage import Folder

Stage = Callable[[str, Callable[[], Any]], Any]  # calls a stage, given its name


def directly(name: str, stage: Callable[[], Any]) -> Any:
    return stage()


def execute(job: Job, progress: Progress, call: Stage = directly) -> Result:
    with storage_errors():
        job.out.claim()
    with storage_errors(), locked(job.out.folder) as confirm_lock, _resumable(job):
        job.out.check_resumes(job.config, job.source.fingerprint)  # another run may have bound it since
        job = job.staged(job.out.work)
        with open_session(job, job.out.work, progress) as session:
            experiment = call("partition", lambda: partition(job, session))
            record = run_record(job, experiment)
            if job.out.record() is None:
                job.out.bind(record)
            sizes, tests, audit = _together(
                session,
                lambda: call("fit", lambda: fits.fit_all(experiment, session)),
                lambda: call("test features", lambda: features.test_features(experiment, session)),
                lambda: call("audit", lambda: checks.audit_data(experiment, session)),
            )
            (summary, tables), _ = _together(
                session,
                lambda: call("analyze", lambda: summarize(job, experiment, session, sizes, tests, audit)),
                lambda: import_module("mcpbench.report.html"),  # slow to load, and a core is free for the last fit
            )
        confirm_lock()
        _keep_tracebacks(session)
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
    algorithms = provisional_roster(job.config)
    sources = {module: digest for algorithm in algorithms for module, digest in algorithm.sources.items()}
    named = [job.config.metric, *(algorithm.entry.estimator for algorithm in algorithms)]
    paths = tuple(name for name in named if isinstance(name, str) and is_import_path(name))
    for path in paths:
        sources |= identify(resolve(path))[1]
    token = f"probe-{uuid.uuid4().hex}"
    work.write(token, b"")
    try:
        wanted = versions() if job.scheduler else {}  # local workers run from this very installation
        check = WorkerCheck(wanted, sources, paths, job.source.probe, work, token)
        with open_cluster(job.workers, job.scheduler, check) as cluster:
            yield Session(cluster, work, progress)
    finally:
        with suppress(Exception):
            work.remove(token)


def _together(session: Session, *stages: Callable[[], Any]) -> list[Any]:
    """Run stages at once. The first to fail, or an interrupt, stops the others."""
    with ThreadPoolExecutor(len(stages)) as pool:
        running = [pool.submit(contextvars.copy_context().run, stage) for stage in stages]
        try:
            for done in wait(running, return_when=FIRST_EXCEPTION).done:
                done.result()
        except BaseException:
            session.cluster.stop()
            raise
    return [future.result() for future in running]


def _keep_tracebacks(session: Session) -> None:
    text = "".join(f"== {name}: {fault.cause}\n{fault.detail}\n" for name, fault in sorted(session.failed.items()))
    if text:
        session.work.write("failures.txt", text.encode())
    else:
        session.work.remove("failures.txt")
