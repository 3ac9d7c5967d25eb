"""A child process in which a worker runs its units.

A crash, a hang or a memory spike then costs one child: the worker and other people's tasks live on, and the cause is
known exactly. Each run gets new children, so a long-lived worker never uses a stale import of a user's module.
It isolates faults, not hostile code.
"""

import os
import pickle
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from typing import Any

import psutil

from mcpbench.execution.child_process import ChildProcess
from mcpbench.execution.failure import Failure
from mcpbench.execution.slots import Grant

_MAIN = "mcpbench.execution.sandbox_main"
_POLL_SECONDS = 0.1
_IDLE_SECONDS = 120  # a driver that was killed never says that its run is over
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


class Sandbox:
    """The worker's end of one child process."""

    def __init__(self) -> None:
        self._channel, child_end = Pipe()
        environment = os.environ | dict.fromkeys(_THREAD_SETTINGS, "1")  # a fit that was granted more sets its own
        # Dask sets this for its workers. It would make every large array a new memory mapping, which is slow.
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)
        with child_end:
            descriptors = [child_end.fileno()]
            self._child = ChildProcess(_MAIN, descriptors, environment, descriptors=descriptors)
        self._process = self._child.process
        self.closed = False
        self.idle_since = time.monotonic()

    def call(self, unit: bytes, timeout: float | None, grant: Grant, abandoned: Callable[[], bool]) -> Any:
        """Run a pickled unit and return its result. A unit that passes a limit or is abandoned ends the child."""
        try:
            self._channel.send(grant.threads)
            self._channel.send_bytes(unit)
            reply = self._receive(None, grant.memory, abandoned)  # the notice that the unit has been unpickled
            if not isinstance(reply, Failure):
                reply = self._receive(timeout, grant.memory, abandoned)
        except (EOFError, OSError, psutil.NoSuchProcess):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self.close()
            return Failure("process", _describe_exit(self._process.returncode))
        if isinstance(reply, Failure):
            self.close()
            return reply
        return pickle.loads(reply)

    def _receive(self, timeout: float | None, memory: int | None, abandoned: Callable[[], bool]) -> bytes | Failure:
        start = time.monotonic()
        process = psutil.Process(self._process.pid)
        while not self._channel.poll(_POLL_SECONDS):
            if self._process.poll() is not None:
                raise EOFError
            if timeout is not None and time.monotonic() - start > timeout:
                return Failure.timed_out(timeout)
            if memory and process.memory_info().rss > memory:
                return Failure.passed_memory(memory)
            if abandoned():
                return Failure("system", "was cancelled")
        return self._channel.recv_bytes()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._child.end()
            self._channel.close()


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"crashed: its process exited with code {code}"
    hint = ", as the system does when out of memory" if -code == signal.SIGKILL else ""
    return f"crashed: its process was killed by {signal.Signals(-code).name}{hint}"


_idle: dict[str, list[Sandbox]] = {}  # by run
_idle_lock = threading.Lock()


def run_unit(
    run: str, setup: bytes, unit: bytes | None, timeout: float | None, grant: Grant, abandoned: Callable[[], bool]
) -> Any:
    """Run a pickled unit in one of the run's sandboxes. `setup` is run first in every new one.

    A unit that fails gets a second try in a new sandbox, and only that one counts. An earlier unit may have filled the
    first one's memory or changed its libraries' settings, or the machine may have killed or starved it.
    """
    with _idle_lock:
        sandbox = _idle[run].pop() if _idle.get(run) else None
    for is_last_try in (False, True):
        result = None
        if sandbox is None:
            sandbox = Sandbox()
            if isinstance(failure := sandbox.call(setup, None, grant, abandoned), Failure):
                sandbox.close()
                result = replace(failure, kind="system")
        if unit is not None and result is None:
            result = sandbox.call(unit, timeout, grant, abandoned)
        if is_last_try or not isinstance(result, Failure) or result.kind == "input" or abandoned():
            if not sandbox.closed:
                _keep_idle(run, sandbox)
            break
        sandbox.close()
        sandbox = None
    return result


def release(run: str, idle_for: float = 0) -> None:
    """End the run's sandboxes that have been idle for at least `idle_for` seconds."""
    with _idle_lock:
        idle = _idle.pop(run, [])
        ending = [sandbox for sandbox in idle if time.monotonic() - sandbox.idle_since >= idle_for]
        if len(ending) < len(idle):
            _idle[run] = [sandbox for sandbox in idle if sandbox not in ending]
    for sandbox in ending:
        sandbox.close()


def _keep_idle(run: str, sandbox: Sandbox) -> None:
    sandbox.idle_since = time.monotonic()
    with _idle_lock:
        if run not in _idle:
            threading.Thread(target=_end_when_long_idle, args=(run,), daemon=True).start()
        _idle.setdefault(run, []).append(sandbox)


def _end_when_long_idle(run: str) -> None:
    while run in _idle:
        time.sleep(5)
        release(run, _IDLE_SECONDS)
