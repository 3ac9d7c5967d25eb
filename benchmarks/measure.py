"""Timing a command, and the peak memory of every process that it starts."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # of all its processes
    driver_mb: float
    others_mb: float  # the largest of its descendants


def measure(*arguments: object) -> Cost:
    """Run Python with these arguments. Peaks are the kernel's own high-water marks, so this needs Linux."""
    peaks: dict[int, float] = {}
    cpu: dict[int, float] = {}
    start, before = time.perf_counter(), _reaped_seconds()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=environment)
    while True:
        with suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    cpu[member.pid] = sum(member.cpu_times()[:2])
                    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
                    peaks[member.pid] = max(peak, peaks.get(member.pid, 0))  # each fit resets its process's mark
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.25):
                raise SystemExit(f"{arguments} failed")
            # Polling misses each process's last moments, and the kernel's count misses those that nobody waited for.
            used = max(sum(cpu.values()), _reaped_seconds() - before)
            return Cost(time.perf_counter() - start, used, peaks.pop(process.pid), max(peaks.values(), default=0))


def _reaped_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(config: dict[str, object], out: Path, *flags: object) -> Cost:
    path = out.with_suffix(".yaml")
    path.write_text(json.dumps(config))
    return measure("-m", "mcpbench", "run", path, "--out", out, *flags)
