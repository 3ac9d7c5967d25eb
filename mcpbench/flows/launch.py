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
    old_value = os.environ.get("no_proxy")
    exempt = os.environ.get("NO_PROXY", "") if old_value is None else old_value
    if exempt != "*":
        os.environ.update(no_proxy=f"{exempt},127.0.0.1,localhost".lstrip(","))
    try:
        yield
    finally:
        os.environ.pop("no_proxy", None)
        if old_value is not None:
            os.environ.update(no_proxy=old_value)


@contextmanager
def _server(job: Job) -> Iterator[None]:
    """Use the Prefect server of the user's settings, or else an embedded one."""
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
    """Yield imports and compilations that the run will need, to be done while the server starts."""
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
    """Wait until task states and logs have been sent. They go in the background, and the server is about to end."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    # Under a notebook's event loop, drain_all would return a coroutine and not wait. A new thread has no loop.
    with ThreadPoolExecutor(1) as thread:
        for worker in (APILogWorker, EventsWorker):
            with suppress(Exception):
                thread.submit(worker.drain_all, timeout=10).result()


def _console_handlers() -> list[logging.Handler]:
    """Return Prefect's console handlers. Only these are silenced, so that its logs still reach the server."""
    from prefect.logging.handlers import PrefectConsoleHandler

    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = [handler for logger in loggers for handler in getattr(logger, "handlers", ())]
    return [handler for handler in handlers if isinstance(handler, PrefectConsoleHandler)]
