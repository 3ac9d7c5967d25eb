"""Running the flow from the command line or from `mcpbench.run`."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING

from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from mcpbench.errors import RunError
from mcpbench.flows.server import embedded_server
from mcpbench.pipeline.job import Job
from mcpbench.pipeline.quiet import silenced
from mcpbench.pipeline.redaction import one_line, redact

if TYPE_CHECKING:
    from mcpbench.pipeline.result import Result
    from mcpbench.pipeline.session import Progress


def run_as_flow(job: Job, progress: "Progress") -> "Result":
    with _server(), silenced(_console_handlers()):
        from mcpbench.flows.flow import run_prepared

        return run_prepared(job, progress)


@contextmanager
def _server() -> Iterator[None]:
    settings = get_current_settings()
    if settings.api.url:
        _check_reachable(settings.api.url)
        yield
        return
    with (
        embedded_server(settings.home, meanwhile=_load) as address,
        temporary_settings({PREFECT_API_URL: address}),
    ):
        try:
            yield
        finally:
            _flush()


def _load() -> None:
    for module in ("mcpbench.flows.flow", "mcpbench.pipeline.stages"):
        import_module(module)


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
