"""Running the flow from the command line or from `mcpbench.run`."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from prefect.settings import PREFECT_API_URL, PREFECT_LOCAL_STORAGE_PATH, get_current_settings, temporary_settings

from mcpbench.commands.run.job import Job
from mcpbench.errors import RunError
from mcpbench.flows.server import Steps, embedded_server
from mcpbench.redaction import one_line, redact
from mcpbench.task import Task
from mcpbench.utils.silence import silenced

if TYPE_CHECKING:
    from mcpbench.commands.result import Result
    from mcpbench.execution.runner import Progress


def run_as_flow(job: Job, progress: "Progress") -> "Result":
    with _loopback_unproxied(), _server(job), silenced(_console_handlers()):
        from mcpbench.flows.flow import run_prepared

        return run_prepared(job, progress)


@contextmanager
def _loopback_unproxied() -> Iterator[None]:
    """Exempt this machine from any proxy: Prefect's client would send it even the requests for our own server."""
    before = os.environ.get("no_proxy")
    exempt = os.environ.get("NO_PROXY", "") if before is None else before
    if exempt != "*":
        os.environ.update(no_proxy=f"{exempt},127.0.0.1,localhost".lstrip(","))
    try:
        yield
    finally:
        os.environ.pop("no_proxy", None)
        if before is not None:
            os.environ.update(no_proxy=before)


@contextmanager
def _server(job: Job) -> Iterator[None]:
    settings = get_current_settings()
    if settings.api.url:
        _check_reachable(settings.api.url)
        yield
        return
    with (
        embedded_server(settings.home, meanwhile=_preparations(job)) as (address, home),
        temporary_settings({PREFECT_API_URL: address, PREFECT_LOCAL_STORAGE_PATH: home / "storage"}),
    ):
        try:
            yield
        finally:
            _flush()


def _preparations(job: Job) -> Steps:
    """What the run will need, to be done on the core that the server's start leaves idle."""
    for module in ("mcpbench.flows.flow", "mcpbench.commands.run.stages"):
        yield partial(import_module, module)
    if job.scheduler is None:  # so the workers share this machine's cache
        from mcpbench.algorithms.compile_kernels import compiling_steps

        yield from compiling_steps(job.config, job.config.data.task or Task.CLASSIFICATION)


def _check_reachable(address: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise RunError(
                f"Cannot reach the Prefect server at {redact(address)} ({one_line(error)}). "
                "Start it, unset PREFECT_API_URL, or use --no-prefect."
            )


def _flush() -> None:
    """Task states and logs are sent in the background, and would be lost with the server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    # Under a notebook's event loop, drain_all would return a coroutine and not wait. A new thread has no loop.
    with ThreadPoolExecutor(1) as thread:
        for worker in (APILogWorker, EventsWorker):
            with suppress(Exception):
                thread.submit(worker.drain_all, timeout=10).result()


def _console_handlers() -> list[logging.Handler]:
    """Only these are silenced, so Prefect's logs still reach its server."""
    from prefect.logging.handlers import PrefectConsoleHandler

    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = [handler for logger in loggers for handler in getattr(logger, "handlers", ())]
    return [handler for handler in handlers if isinstance(handler, PrefectConsoleHandler)]
