"""Sharing a worker's cores and memory among its units. A slot is one of its threads, with that share of its memory."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Needs:
    """What a unit needs of a worker."""

    threads: int = 1
    memory: float = 0  # in bytes
    resources: Mapping[str, float] = field(default_factory=dict)  # as Dask's workers declare them
    # If it can use idle cores: the seconds that it is worth waiting for them, which is a small share of its own time.
    patience: float | None = None
    most_threads: int = 1  # that it takes if they are idle


class Grant(NamedTuple):
    """What a unit was given."""

    threads: int
    memory: int | None  # its limit in bytes, if the worker has one


class Slots:
    """One worker's slots. Units get them in the order in which they ask, so that a large one is never passed over."""

    def __init__(self, count: int, memory: int | None) -> None:
        self.count = count
        self.memory = memory
        self._free = count
        self._queue: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def held(self, needs: Needs, abandoned: Callable[[], bool]) -> Iterator[Grant | None]:
        """Wait for the slots that a unit needs, and hold them. Yield None if it is abandoned before it gets them."""
        for_memory = math.ceil(needs.memory * self.count / self.memory) if self.memory else 1
        least = min(self.count, max(needs.threads, for_memory))
        taken = self._take(least, min(self.count, max(least, needs.most_threads)), needs.patience or 0, abandoned)
        try:
            threads = min(taken, needs.threads) if needs.patience is None else taken
            yield Grant(threads, self.memory and self.memory * taken // self.count) if taken else None
        finally:
            with self._changed:
                self._free += taken
                self._changed.notify_all()

    def _take(self, least: int, most: int, patience: float, abandoned: Callable[[], bool]) -> int:
        deadline = time.monotonic() + patience
        with self._changed:
            self._queue.append(ticket := object())
            try:
                while self._queue[0] is not ticket or self._free < (most if time.monotonic() < deadline else least):
                    if abandoned():
                        return 0
                    self._changed.wait(_POLL_SECONDS)
                taken = min(self._free, most)
                self._free -= taken
                return taken
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
