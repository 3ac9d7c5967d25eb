"""Measuring how much memory a piece of work adds to this process."""

import ctypes
import re
from contextlib import suppress
from pathlib import Path

import psutil


class PeakMemory:
    """The growth of the resident memory since this object was made. Only Linux shows a peak that has passed."""

    def __init__(self) -> None:
        with suppress(AttributeError):  # only glibc has it
            ctypes.CDLL(None).malloc_trim(0)  # else the work would reuse what earlier work freed, and not show
        self._has_peak = False
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # resets the kernel's high-water mark
            self._has_peak = True
        self._start = psutil.Process().memory_info().rss

    def growth(self) -> int:
        """Return the most bytes by which the memory has grown."""
        peak = re.search(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes()) if self._has_peak else None
        return max(0, (1024 * int(peak[1]) if peak else psutil.Process().memory_info().rss) - self._start)
