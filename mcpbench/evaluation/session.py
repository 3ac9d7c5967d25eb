"""The cluster, work folder and progress display that the stages of one run share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from mcpbench.execution.cluster import Cluster
from mcpbench.execution.runner import Progress, Runner
from mcpbench.storage.folder import Folder

T = TypeVar("T")


class CallStage(Protocol):
    """A function that calls a named stage: directly, or as a Prefect task."""

    def __call__(self, name: str, stage: Callable[[], T]) -> T: ...


@dataclass(frozen=True)
class Session:
    cluster: Cluster
    work: Folder
    progress: Progress
    sources: Mapping[str, str]  # digests of the user's modules, as the workers loaded them
    shared_runner: Runner | None = None
    deadline: float | None = None  # by `time.monotonic`; a stage that passes it raises OutOfTimeError

    def runner(self, stage: str) -> Runner:
        """Return a runner of units whose progress is shown under this name."""
        return self.shared_runner or Runner(self.cluster, stage, self.progress, self.deadline)

    def as_one_stage(self, stage: str) -> "Session":
        """Return a session in which all progress is shown under this one name."""
        return replace(self, shared_runner=self.runner(stage))
