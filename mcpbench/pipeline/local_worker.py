"""A Dask preload for the LocalCluster's workers."""

import signal


def dask_setup(worker: object) -> None:
    """Ctrl-C reaches every process on the terminal. The driver stops its workers; they would print tracebacks."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
