"""Running a stage's units: skip what is finished, send the rest to the cluster, and report the progress."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

from mcpbench.errors import TaskError
from mcpbench.execution.cluster import Cluster, Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.units import Unit, stored_outputs

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # a stage's name, and its units done and known so far


class OutOfTimeError(Exception):
    """A stage passed its deadline. Its units were cancelled, and those that had finished are stored."""


def with_idle_cores(tasks: Sequence[Submission[T]], slots: int) -> list[Submission[T]]:
    """Return the tasks with all the slots divided among the last large ones, if those are too few to fill them."""
    large = [index for index, task in enumerate(tasks) if task.needs.patience is not None]
    last = large[len(large) - len(large) % max(1, slots) :]
    return [
        replace(task, needs=replace(task.needs, most_threads=slots // len(last))) if index in last else task
        for index, task in enumerate(tasks)
    ]


@dataclass
class Runner:
    """A cluster as one stage uses it, with a count of that stage's units."""

    cluster: Cluster
    stage: str
    progress: Progress
    deadline: float | None = None  # by `time.monotonic`
    _done: int = field(default=0, init=False)
    _known: int = field(default=0, init=False)

    def run(self, tasks: Sequence[Submission[T]]) -> Iterator[tuple[int, T | Failure]]:
        """Yield each task's index and outcome, stored ones first, and run the rest. Every task must hold a Unit."""
        stored = list(stored_outputs([cast(Unit[T], task.unit) for task in tasks]))
        missing = [index for index, output in enumerate(stored) if output is None]
        self._count(len(tasks) - len(missing), len(tasks))
        yield from ((index, output.value) for index, output in enumerate(stored) if output is not None)
        n_pending = len(missing)
        to_run = with_idle_cores([tasks[index] for index in missing], self.cluster.slots)
        for position, outcome in self.cluster.stream(map(self._until_deadline, to_run)):
            n_pending -= 1
            self._count(1, 0)
            yield missing[position], outcome
        self._count(0, -n_pending)  # these were no longer wanted
        if n_pending and self._is_late():
            raise OutOfTimeError

    def run_in_order(self, tasks: Sequence[Submission[T]]) -> list[T | Failure]:
        """Run the unfinished tasks, and return every task's outcome in the order of the tasks."""
        outcomes = dict(self.run(tasks))
        return [outcomes[index] for index in range(len(tasks))]

    def fan_out(self, units: Sequence[Callable[[], object]]) -> None:
        """Run the units, and raise TaskError if any fails."""
        if self._is_late():
            raise OutOfTimeError
        self._count(0, len(units))
        for _, result in self.cluster.stream(map(Submission, units)):
            if isinstance(result, Failure):
                raise TaskError(f"A worker's task {result.cause}. Smaller blocks need less memory.", result.cause)
            self._count(1, 0)

    def _until_deadline(self, task: Submission[T]) -> Submission[T]:
        return replace(task, wanted=lambda: task.wanted() and not self._is_late())

    def _is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline

    def _count(self, done: int, known: int) -> None:
        self._done += done
        self._known += known
        if self._known:
            self.progress(self.stage, self._done, self._known)
