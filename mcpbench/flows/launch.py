"""Running the flow from the command line or from `mcpbench.run`, on an embedded Prefect server if the user has none.

Prefect's own temporary server misses its start limit under load, hangs on Ctrl-C and outlives a killed driver.
"""

import fcntl
import http.client
import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from prefect.settings import PREFECT_API_URL, PREFECT_LOCAL_STORAGE_PATH, get_current_settings, temporary_settings

from mcpbench.commands.run.job import Job
from mcpbench.errors import RunError
from mcpbench.execution.child_process import ChildProcess
from mcpbench.flows import SETTINGS
from mcpbench.redaction import one_line, redact
from mcpbench.storage.temporary import ScratchFolder
from mcpbench.task import Task
from mcpbench.utils.silence import silenced

if TYPE_CHECKING:
    from mcpbench.commands.result import Result
    from mcpbench.execution.runner import Progress

Steps = Iterator[Callable[[], object]]
_START_SECONDS = 300
# This file marks a Prefect home as made by mcpbench, and names the version of Prefect that made it.
_MARKER = f"mcpbench-prefect-{version('prefect')}.lock"
# The user may since have added deployments to that home, so this server must not schedule, expire or trigger anything.
_IDLE_SERVICES = (
    "SCHEDULER", "LATE_RUNS", "FOREMAN", "PAUSE_EXPIRATIONS", "CANCELLATION_CLEANUP", "TRIGGERS", "REPOSSESSOR",
)  # fmt: skip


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
        _embedded_server(settings.home, meanwhile=_preparations(job)) as (address, home),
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


@contextmanager
def _embedded_server(prefect_home: Path, meanwhile: Steps) -> Iterator[tuple[str, Path]]:
    """Start a server, and yield its API address and its home. Steps are taken from `meanwhile` until it is up.

    A server migrates the database in its home, after which an older Prefect cannot start on it. So the user's Prefect
    home is used only if it is empty, or was when this same Prefect first used it. Next comes a folder in the user's
    cache, and last a temporary one. No two runs share a home: their servers would race in the migration.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "mcpbench" / Path(_MARKER).stem
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(ScratchFolder()))
        log = stack.enter_context((scratch / "server.log").open("w+"))
        for home in (prefect_home, cache, scratch):
            if home == scratch or _reserve(home, stack):
                port = _free_port()
                server = ChildProcess("mcpbench.flows.server_main", [port], _environment(home), output=log)
                stack.callback(server.end, grace=10)
                if _comes_up(server, port, meanwhile):
                    yield f"http://127.0.0.1:{port}/api", home
                    return
        log.seek(0)
        log_tail = redact(" ".join(log.read().split())[-300:])
        raise RunError(f"The embedded Prefect server did not start ({log_tail}). --no-prefect runs without it.")


def _reserve(home: Path, stack: ExitStack) -> bool:
    """Lock the folder until the stack closes. Return False if it is not ours, or is in use."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        if any(home.iterdir()) and not (home / _MARKER).exists():
            return False
        fcntl.flock(stack.enter_context((home / _MARKER).open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _environment(home: Path) -> dict[str, str]:
    """Return the server's environment, without the user's Prefect settings, which may name a database or a broker."""
    return {
        **{name: value for name, value in os.environ.items() if not name.upper().startswith("PREFECT_")},
        **SETTINGS,
        **{f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in _IDLE_SERVICES},
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home}/prefect.db",  # outranks a prefect.toml
    }


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _comes_up(server: ChildProcess, port: int, meanwhile: Steps) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while server.process.poll() is None and time.monotonic() < deadline:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
        with closing(connection), suppress(OSError, http.client.HTTPException):
            connection.request("GET", "/api/health")
            if connection.getresponse().status == 200:
                return True
        next(meanwhile, partial(time.sleep, 0.1))()
    return False
