"""The time that a planner has left, and limits on the trials that it runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from mcpbench.execution.runner import OutOfTimeError, Runner


@dataclass
class Clock:
    """`end` is the time, by `time.monotonic`, by which the planned stages must be over."""

    end: float
    runner: Runner

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    def set_aside(self, seconds: float) -> None:
        self.end -= max(0, seconds)

    @contextmanager
    def at_most(self, seconds: float) -> Iterator[None]:
        """Cancel the block's trials, and end it, once so many seconds have passed."""
        self.runner.deadline = time.monotonic() + seconds
        try:
            with suppress(OutOfTimeError):
                yield
        finally:
            self.runner.deadline = None
