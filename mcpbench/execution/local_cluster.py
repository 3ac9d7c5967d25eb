"""Starting and closing a Dask cluster on this machine."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker

import dask
from dask.system import CPU_COUNT
from distributed import LocalCluster
from distributed.system import MEMORY_LIMIT

from mcpbench.utils.silence import SILENT

_WORKER_MEMORY = 1_500_000_000  # the fewest bytes for each fit at a time, when their number is not given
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
    """Start a cluster on loopback that runs so many fits at a time: by default one for each core, as memory allows.

    It has one Dask worker, so that a large fit can have all the cores and memory. Each fit has a process of its own.
    """
    count = workers or max(1, min(CPU_COUNT, MEMORY_LIMIT // _WORKER_MEMORY))
    with dask.config.set(_SETTINGS), _main_script_hidden(), ExitStack() as stack:
        with _interrupts_deferred():
            cluster = LocalCluster(
                n_workers=1,
                threads_per_worker=count,
                processes=True,
                memory_limit=MEMORY_LIMIT,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=SILENT,
                preload=[__name__],
            )
            stack.callback(_close, cluster)
        yield cluster


def dask_setup(worker: object) -> None:
    """Ignore Ctrl-C in a worker, which would print a traceback. Dask calls this, as the module is the preload."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _close(cluster: LocalCluster) -> None:
    with suppress(Exception):
        cluster.close(timeout=20)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Delay SIGINT and SIGTERM until the workers have started. They inherit a blocked SIGINT."""
    resource_tracker.ensure_running()  # starting it later would unblock the signal
    caught: list[int] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(old_handler := signal.getsignal(number)):
                    signal.signal(number, lambda sent, frame: caught.append(sent))
                    stack.callback(signal.signal, number, old_handler)
        old_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, old_mask)
        yield
    if caught:
        signal.raise_signal(caught[0])


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep spawned workers from running the user's script: with no main guard, it would start clusters for ever."""
    namespace = vars(sys.modules["__main__"])
    saved: dict[str, object] = {name: namespace[name] for name in ("__file__", "__spec__") if name in namespace}
    namespace.pop("__file__", None)
    namespace["__spec__"] = None
    try:
        yield
    finally:
        namespace.update(saved)
