"""What the stages of one run work with. None of it changes while they run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from mcpbench.execution.cluster import Cluster
from mcpbench.execution.runner import Progress, Runner
from mcpbench.storage.folder import Folder

T = TypeVar("T")


class CallStage(Protocol):
    """Calls a stage, given its name: directly, or as a Prefect task."""

    def __call__(self, name: str, stage: Callable[[], T]) -> T: ...


@dataclass(frozen=True)
class Session:
    cluster: Cluster
    work: Folder
    progress: Progress
    sources: Mapping[str, str]  # digests of the user's modules, as the workers loaded them

    def runner(self, stage: str) -> Runner:
        """A runner of units whose progress is shown under this name."""
        return Runner(self.cluster, stage, self.progress)
