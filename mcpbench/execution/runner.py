"""Running a stage's units: skip what is finished, send the rest to the cluster, and show how far it is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from mcpbench.execution.cluster import Cluster, Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.units import Unit, stored_outputs

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # a stage's name, and its units done and known so far


@dataclass
class Runner:
    """Runs one stage's units, and counts them under the stage's name."""

    cluster: Cluster
    stage: str
    progress: Progress
    _done: int = field(default=0, init=False)
    _known: int = field(default=0, init=False)

    def run(self, tasks: Sequence[Submission[T]]) -> Iterator[tuple[int, T | Failure]]:
        """Run the unfinished tasks, and yield each task's index and outcome, stored ones first. Each holds a Unit."""
        stored = list(stored_outputs([cast(Unit[T], task.unit) for task in tasks]))
        missing = [index for index, output in enumerate(stored) if output is None]
        self._count(len(tasks) - len(missing), len(tasks))
        yield from ((index, output.value) for index, output in enumerate(stored) if output is not None)
        left = len(missing)
        for position, outcome in self.cluster.stream(tasks[index] for index in missing):
            left -= 1
            self._count(1, 0)
            yield missing[position], outcome
        self._count(0, -left)

    def run_in_order(self, tasks: Sequence[Submission[T]]) -> list[T | Failure]:
        """Run the unfinished tasks, and return every task's outcome in the order of the tasks."""
        outcomes = dict(self.run(tasks))
        return [outcomes[index] for index in range(len(tasks))]

    def fan_out(self, units: Sequence[Callable[[], Any]]) -> list[Any]:
        """Run the units and return their results in order. Any failure ends the run."""
        self._count(0, len(units))
        return self.cluster.map(units, lambda: self._count(1, 0))

    def _count(self, done: int, known: int) -> None:
        self._done += done
        self._known += known
        if self._known:
            self.progress(self.stage, self._done, self._known)
