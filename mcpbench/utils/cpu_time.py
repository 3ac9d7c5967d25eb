"""Measuring what an algorithm costs in CPU time, which unlike wall time does not grow while other work runs."""

import multiprocessing
import os
import time
from contextlib import suppress

import psutil


def cpu_seconds() -> float:
    """Return the CPU time so far of this process and its children, such as those of an estimator with `n_jobs`."""
    children = multiprocessing.active_children()  # first, since it hands any that have ended over to os.times
    finished = os.times()
    seconds = time.process_time() + finished.children_user + finished.children_system
    for child in children:
        with suppress(psutil.NoSuchProcess):
            running = psutil.Process(child.pid).cpu_times()
            seconds += running.user + running.system
    return seconds
