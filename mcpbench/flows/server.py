"""A Prefect server for the length of one run, when the user has none.

Prefect's own temporary server misses its start limit under load, hangs on Ctrl-C and outlives a killed driver.
"""

import fcntl
import http.client
import os
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mcpbench.errors import RunError
from mcpbench.pipeline.lifeline import Child
from mcpbench.pipeline.redaction import redact

_START_SECONDS = 300
# The database may be the user's own, so this server must not schedule, expire or trigger anything in it.
_IDLE_SERVICES = (
    "SCHEDULER", "LATE_RUNS", "FOREMAN", "PAUSE_EXPIRATIONS", "CANCELLATION_CLEANUP", "TRIGGERS", "REPOSSESSOR",
)  # fmt: skip


@contextmanager
def embedded_server(home: Path, meanwhile: Callable[[], object]) -> Iterator[str]:
    """The server's API address. Runs are recorded in Prefect's home, so `prefect server start` shows them later.

    If another run has that database, or it cannot be used, this one gets a temporary database: two servers on one
    SQLite file race in its migration.
    """
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mcpbench-prefect-")))
        log = stack.enter_context((scratch / "server.log").open("w+"))
        private = {
            "PREFECT_HOME": str(scratch),
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{scratch}/prefect.db",
        }
        for database in [{}, private] if _reserve(home, stack) else [private]:
            port = _free_port()
            idle = {f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in _IDLE_SERVICES}
            server = Child("mcpbench.flows.server_main", [port], {**os.environ, **idle, **database}, output=log)
            stack.callback(server.end, grace=10)
            meanwhile()
            if _comes_up(server, port):
                yield f"http://127.0.0.1:{port}/api"
                return
        log.seek(0)
        last = redact(" ".join(log.read().split())[-300:])
        raise RunError(f"The embedded Prefect server did not start ({last}). --no-prefect runs without it.")


def _reserve(home: Path, stack: ExitStack) -> bool:
    try:
        home.mkdir(parents=True, exist_ok=True)
        fcntl.flock(stack.enter_context((home / "mcpbench.lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _comes_up(server: Child, port: int) -> bool:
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
        time.sleep(0.1)
    return False
