"""The interface through which stages run their units, and an implementation of it that needs no other process."""

import gc
import pickle
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import cloudpickle

from mcpbench.errors import InputError, RunError
from mcpbench.execution.failure import Failure, FailureLog
from mcpbench.execution.slots import Needs
from mcpbench.redaction import with_details

T = TypeVar("T")
Scheduler = Any  # an address, a Dask Client, or a Dask cluster object; naming those types would import Dask


@dataclass(frozen=True)
class Submission(Generic[T]):
    """A unit to send to the cluster, with its timeout and a test of whether it is still wanted."""

    unit: Callable[[], T]
    timeout: float | None = None
    wanted: Callable[[], bool] = lambda: True
    subject: str = ""  # the heading of its failure in the log, such as an algorithm's name
    needs: Needs = field(default_factory=Needs)


class Cluster(ABC):
    """A place where units run. It is safe to use from several threads at once."""

    slots = 0  # the number of units that can run at the same time

    def __init__(self, log: FailureLog) -> None:
        self._log = log
        self._stop_reason: str | None = None

    @abstractmethod
    def stream(self, tasks: Iterable[Submission[T]]) -> Iterator[tuple[int, T | Failure]]:
        """Run the tasks, and yield each one's index and result or Failure as it finishes. Skip unwanted tasks."""

    @abstractmethod
    def require(self, name: str, resources: Mapping[str, float]) -> None:
        """Raise InputError unless some worker has the resources that the algorithm of this name needs."""

    def memory(self, resources: Mapping[str, float]) -> int | None:
        """Return the bytes that a unit can count on in any worker with these resources, or None for no limit."""
        return None

    def stop(self, reason: str = "The run was stopped.") -> None:
        """Make every stream raise RunError, in whichever thread it is."""
        self._stop_reason = self._stop_reason or reason

    def _raise_if_stopped(self) -> None:
        if self._stop_reason:
            raise RunError(self._stop_reason)

    def _outcome(self, reply: bytes | Failure, subject: str) -> Any:
        """Return a unit's unpickled result or its Failure. Raise if the data or the system is at fault."""
        if not isinstance(reply, Failure):
            return pickle.loads(reply)
        failure = self._log.keep(reply, subject)  # every failure passes here, so no caller sees private text
        if failure.kind == "input":
            raise InputError(failure.cause)
        if failure.kind == "system":
            raise with_details(RunError(f"{failure.cause.rstrip('.')}."), reply.detail)
        return failure


class InProcessCluster(Cluster):
    """A cluster for tests, which runs each unit in the calling thread. Pass the class itself as `scheduler`.

    Units and results are pickled as they are for Dask, but nothing is isolated: a crash ends this process, memory has
    no limit, and a timeout is reported only once the unit has finished.
    """

    slots = 1
    _one_at_a_time = threading.Lock()  # units seed the global random generators and share a cache of rows

    def __init__(self, setup: Callable[[], None], log: FailureLog) -> None:
        super().__init__(log)
        self._outcome(self._run(cloudpickle.dumps(setup), None), "")

    def stream(self, tasks: Iterable[Submission[T]]) -> Iterator[tuple[int, T | Failure]]:
        for index, task in enumerate(tasks):
            self._raise_if_stopped()
            if task.wanted():
                with self._one_at_a_time:
                    reply = self._run(cloudpickle.dumps(task.unit), task.timeout)
                yield index, self._outcome(reply, task.subject)

    def require(self, name: str, resources: Mapping[str, float]) -> None:
        raise no_worker_has(name, resources)

    def _run(self, pickled_unit: bytes, timeout: float | None) -> bytes | Failure:
        gc.disable()  # collecting the whole process's garbage would count as the algorithm's CPU time
        try:
            unit = pickle.loads(pickled_unit)
            start = time.monotonic()
            reply = pickle.dumps(unit())
        except Exception as error:
            return Failure.of(error)
        finally:
            gc.enable()
        return Failure.timed_out(timeout) if timeout is not None and time.monotonic() - start > timeout else reply


def no_worker_has(name: str, resources: Mapping[str, float]) -> InputError:
    """Return the error for resources that no worker declares. Dask itself would wait for such a worker for ever."""
    amounts = " ".join(f"{resource}={amount:g}" for resource, amount in resources.items())
    return InputError(
        f"Algorithm {name!r} needs the resources {amounts!r}, and no worker declares them. Start one with "
        f"`dask worker ADDRESS --resources {amounts!r}` and give --scheduler ADDRESS, or remove its `resources`."
    )


def open_cluster(
    workers: int | None, scheduler: Scheduler, setup: Callable[[], None], log: FailureLog, preload: Sequence[str] = ()
) -> AbstractContextManager[Cluster]:
    """Join the scheduler, or start a local Dask cluster if there is none.

    Every new sandbox runs `setup` first, and imports the modules in `preload` while it has nothing else to do.
    """
    if scheduler is InProcessCluster:
        return nullcontext(InProcessCluster(setup, log))
    from mcpbench.execution.dask_cluster import open_dask_cluster  # Dask is slow to import

    return open_dask_cluster(workers, scheduler, setup, log, preload)


def address_of(scheduler: Scheduler) -> str:
    """Return the address of what the user gave as `scheduler`. Raise InputError if it has none."""
    if scheduler is InProcessCluster:
        return "in-process"
    if isinstance(scheduler, str):
        return scheduler
    client_connection = getattr(scheduler, "scheduler", None)
    address = getattr(scheduler, "scheduler_address", None) or getattr(client_connection, "address", None)
    if not isinstance(address, str):
        raise InputError(
            f"`scheduler` must be an address, an open Dask Client or a Dask cluster; this {type(scheduler).__name__} "
            "has no scheduler."
        )
    return address
