"""Keeping Ctrl-C from the LocalCluster's workers, which would print tracebacks. The driver stops them itself."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker


def dask_setup(worker: object) -> None:
    """Ignore SIGINT. Dask calls this in each worker, whose preload this module is."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Hold back SIGINT and SIGTERM while workers start. They inherit a blocked SIGINT; the driver's comes after."""
    resource_tracker.ensure_running()  # starting it would lift the block
    caught: list[int] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(before := signal.getsignal(number)):
                    signal.signal(number, lambda sent, frame: caught.append(sent))
                    stack.callback(signal.signal, number, before)
        stack.callback(
            signal.pthread_sigmask, signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        )
        yield
    if caught:
        signal.raise_signal(caught[0])
