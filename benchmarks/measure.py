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
    driver_mb: float
    others_mb: float  # the largest of its descendants


def measure(*arguments: object) -> Cost:
    """Run Python with these arguments. Peaks are the kernel's own high-water marks, so this needs Linux."""
    peaks: dict[int, float] = {}
    start = time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=environment)
    while True:
        with suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    peaks[member.pid] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.25):
                raise SystemExit(f"{arguments} failed")
            return Cost(time.perf_counter() - start, peaks.pop(process.pid), max(peaks.values(), default=0))


def run(config: dict[str, object], out: Path, *flags: object) -> Cost:
    path = out.with_suffix(".yaml")
    path.write_text(json.dumps(config))
    return measure("-m", "mcpbench", "run", path, "--out", out, *flags)
