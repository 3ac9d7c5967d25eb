"""The stages that need the cluster, in their order."""

import contextvars
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from importlib import import_module
from typing import Any

from pandas import DataFrame

from mcpbench.pipeline import checks, features, fits
from mcpbench.pipeline.experiment import partition
from mcpbench.pipeline.job import Job
from mcpbench.pipeline.record import run_record
from mcpbench.pipeline.session import Session, Stage
from mcpbench.pipeline.summary import summarize


def run_stages(job: Job, session: Session, call: Stage) -> tuple[dict[str, Any], dict[str, Any], dict[str, DataFrame]]:
    """run.json, the summary and the tables."""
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
    _keep_tracebacks(session)
    (summary, tables), _ = _together(
        session,
        lambda: call("analyze", lambda: summarize(job, experiment, session, sizes, tests, audit)),
        lambda: import_module("mcpbench.report.html"),  # slow to load, and a core is free for the last fit
    )
    return record, summary, tables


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
