"""Child processes that cannot outlive their parent, however it dies."""

import fcntl
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any


class ChildProcess:
    """A process that runs `python -m module PIPE ARGUMENTS...` in a process group of its own.

    PIPE is the descriptor of a pipe that the parent holds open. The module must call `die_with_parent`, which reads it.
    """

    def __init__(
        self,
        module: str,
        arguments: Sequence[object],
        environment: Mapping[str, str],
        *,
        descriptors: Sequence[int] = (),
        output: Any = subprocess.DEVNULL,
    ) -> None:
        read_end, self._write_end = os.pipe()
        search_path = os.pathsep.join(os.path.abspath(path) for path in sys.path)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(read_end), *map(str, arguments)],
            pass_fds=(read_end, *descriptors),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**environment, "PYTHONPATH": search_path},
            start_new_session=True,
        )
        os.close(read_end)

    def end(self, grace: float = 0) -> None:
        """Kill the process group. With `grace`, first send the child SIGTERM and wait up to that many seconds."""
        if grace:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(grace)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._write_end)


def die_with_parent() -> None:
    """Have this process's group killed when its parent ends, and remove PIPE from its arguments.

    Nothing is ever written to the pipe, so it becomes readable only when the parent is gone.
    """
    parent_pipe = int(sys.argv.pop(1))
    os.set_inheritable(parent_pipe, False)
    # On Linux the kernel's SIGIO ends the whole group even while compiled code holds the interpreter lock.
    fcntl.fcntl(parent_pipe, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(parent_pipe, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(parent_pipe, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
