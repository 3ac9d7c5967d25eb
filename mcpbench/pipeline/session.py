"""Running a stage's units: skip what is finished, send the rest to the cluster, and show how far it is."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from mcpbench.pipeline.cluster import Cluster, Task
from mcpbench.pipeline.outcome import Failure
from mcpbench.pipeline.units import Record, Unit
from mcpbench.storage import Folder

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # a stage's name, and its units done and known so far
Stage = Callable[[str, Callable[[], Any]], Any]  # calls a stage, given its name


@dataclass
class Session:
    cluster: Cluster
    work: Folder
    progress: Progress
    sources: dict[str, str] = field(default_factory=dict)  # digests of the user's modules, as the workers loaded them
    failed: dict[str, Failure] = field(default_factory=dict)  # algorithms left out; stages that run together share it
    _counts: dict[str, list[int]] = field(default_factory=dict)

    def run(self, stage: str, tasks: Sequence[Task]) -> Iterator[tuple[int, Record | Failure]]:
        """Each task's index and outcome. Every task's unit is a Unit."""
        units = [cast(Unit, task.unit) for task in tasks]
        listed = {folder: folder.sizes() for folder in {unit.folder for unit in units}}
        with ThreadPoolExecutor(8) as pool:
            stored = list(pool.map(lambda u: u.finished() if f"{u.name}.json" in listed[u.folder] else None, units))
        missing = [index for index, record in enumerate(stored) if record is None]
        self._count(stage, len(tasks) - len(missing), len(tasks))
        yield from ((index, record) for index, record in enumerate(stored) if record is not None)
        left = len(missing)
        for position, outcome in self.cluster.stream(tasks[index] for index in missing):
            left -= 1
            self._count(stage, 1, 0)
            yield missing[position], outcome
        self._count(stage, 0, -left)

    def fan_out(self, stage: str) -> Callable[[Sequence[Callable[[], Any]]], list[Any]]:
        """For the data layer, which keeps track of its own finished work."""

        def run(units: Sequence[Callable[[], T]]) -> list[T]:
            self._count(stage, 0, len(units))
            return self.cluster.map(units, lambda: self._count(stage, 1, 0))

        return run

    def _count(self, stage: str, done: int, known: int) -> None:
        counts = self._counts.setdefault(stage, [0, 0])
        counts[0] += done
        counts[1] += known
        if counts[1]:
            self.progress(stage, *counts)
