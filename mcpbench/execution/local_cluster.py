"""Starting and closing a Dask cluster on this machine."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import LocalCluster
from distributed.system import MEMORY_LIMIT

from mcpbench.execution.local_worker import interrupts_deferred
from mcpbench.utils.silence import SILENT

_WORKER_MEMORY = 1_500_000_000  # the least that a default worker is given
_SETTINGS = {
    "distributed.deploy.lost-worker-timeout": "1d",  # else a worker that is slow to restart is dropped for good
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",
    # These timers only feed a dashboard or watch results that we never hold, and take cores from the fits.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "5s",
    "distributed.scheduler.active-memory-manager.start": False,
}


@contextmanager
def local_cluster(workers: int | None) -> Iterator[LocalCluster]:
    """Start single-threaded workers on loopback: by default one for each core, as far as memory allows."""
    count = workers or max(1, min(CPU_COUNT, MEMORY_LIMIT // _WORKER_MEMORY))
    with dask.config.set(_SETTINGS), _main_script_hidden(), ExitStack() as stack:
        with interrupts_deferred():
            cluster = LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                processes=True,
                memory_limit=MEMORY_LIMIT // count,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=SILENT,
                preload=["mcpbench.execution.local_worker"],
            )
            stack.callback(_close, cluster)
        yield cluster


def _close(cluster: LocalCluster) -> None:
    with suppress(Exception):
        cluster.close(timeout=20)


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Hide the user's script from spawned workers.

    They would run it again, so one with no main guard would start clusters for ever.
    """
    namespace = vars(sys.modules["__main__"])
    saved: dict[str, Any] = {name: namespace[name] for name in ("__file__", "__spec__") if name in namespace}
    namespace.pop("__file__", None)
    namespace["__spec__"] = None
    try:
        yield
    finally:
        namespace.update(saved)
