"""A Prefect server for the length of one run, when the user has none.

Prefect's own temporary server misses its start limit under load, hangs on Ctrl-C and outlives a killed driver.
"""

import fcntl
import http.client
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

from mcpbench.errors import RunError
from mcpbench.execution.child_process import ChildProcess
from mcpbench.flows import SETTINGS
from mcpbench.redaction import redact
from mcpbench.storage.temporary import ScratchFolder

Steps = Iterator[Callable[[], object]]
_START_SECONDS = 300
# This file marks a Prefect home as made by mcpbench, and names the version of Prefect that made it.
_MARKER = f"mcpbench-prefect-{version('prefect')}.lock"
# The user may since have added deployments to that home, so this server must not schedule, expire or trigger anything.
_IDLE_SERVICES = (
    "SCHEDULER", "LATE_RUNS", "FOREMAN", "PAUSE_EXPIRATIONS", "CANCELLATION_CLEANUP", "TRIGGERS", "REPOSSESSOR",
)  # fmt: skip


@contextmanager
def embedded_server(prefect_home: Path, meanwhile: Steps) -> Iterator[tuple[str, Path]]:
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
        try:
            connection.request("GET", "/api/health")
            if connection.getresponse().status == 200:
                return True
        except (OSError, http.client.HTTPException):
            pass
        finally:
            connection.close()
        next(meanwhile, partial(time.sleep, 0.1))()
    return False
