"""The Dask adapter: connect to a cluster, run units on it, and notice when it stops answering."""

import asyncio
import concurrent.futures as futures
import logging
import pkgutil
import threading
import time
import uuid
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import cloudpickle
import dask
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker, get_worker

from mcpbench.errors import RunError
from mcpbench.execution import idle_imports, sandbox
from mcpbench.execution.cluster import Cluster, Scheduler, Submission, address_of, no_worker_has
from mcpbench.execution.failure import Failure, FailureLog
from mcpbench.execution.local_cluster import local_cluster
from mcpbench.execution.slots import Grant, Needs, Slots
from mcpbench.redaction import one_line, private_text, with_details
from mcpbench.utils.silence import silenced

T = TypeVar("T")
_PING_SECONDS = 1.0
_RESUBMISSIONS = 3
_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")
_slots: WeakKeyDictionary[Any, Slots] = WeakKeyDictionary()  # by worker; all the runs on one share them
_slots_lock = threading.Lock()


def _slots_of(worker: Any) -> Slots:
    with _slots_lock:
        return _slots.setdefault(worker, Slots(worker.state.nthreads, worker.memory_manager.memory_limit or None))


def _on_worker(run_id: str, setup: bytes, unit: bytes, timeout: float | None, needs: Needs) -> Any:
    """Run a pickled unit in one of this worker's sandboxes. This is the function that Dask is given.

    One that needs more than its share of the memory is run again with all of it.
    """
    worker = get_worker()
    key = worker.get_current_task()

    def abandoned() -> bool:
        return getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"

    slots = _slots_of(worker)
    with slots.held(needs, abandoned) as grant:
        if grant is None:
            return Failure("system", "was cancelled")
        result = sandbox.run_unit(run_id, setup, unit, timeout, grant, abandoned)
    if grant.memory and slots.memory and grant.memory < slots.memory and result == Failure.passed_memory(grant.memory):
        return _on_worker(run_id, setup, unit, timeout, replace(needs, memory=slots.memory))
    if isinstance(result, Failure) and result.kind == "system":
        return Failure("system", f"On worker {worker.name}: {result.cause}", result.detail)
    return result


async def _check_worker(run_id: str, setup: bytes, dask_worker: Any) -> Any:
    """Start a sandbox for each of the worker's slots, and return the failure of any one's set-up."""
    slots = _slots_of(dask_worker)
    start = partial(sandbox.run_unit, run_id, setup, None, None, Grant(1, slots.memory), lambda: False)
    return next(filter(None, await asyncio.gather(*(asyncio.to_thread(start) for _ in range(slots.count)))), None)


def _has(worker: Mapping[str, Any], resources: Mapping[str, float]) -> bool:
    return all(worker["resources"].get(name, 0) >= amount for name, amount in resources.items())


class DaskCluster(Cluster):
    """A connection to a Dask cluster. Every wait also watches the scheduler, so that no call hangs if it is lost."""

    def __init__(self, client: Client, setup: Callable[[], None], log: FailureLog) -> None:
        super().__init__(log)
        self._client: Any = client
        self._address = client.scheduler.address
        self._run_id = uuid.uuid4().hex
        self._setup = cloudpickle.dumps(setup)
        self._workers: dict[str, Any] = {}  # as the scheduler describes them, by address
        self._required: list[Mapping[str, float]] = []  # the resources that some algorithm needs
        self._watcher = self._start(self._watch())

    def preflight(self) -> None:
        """Have every worker run the set-up check now, and name each one that fails it."""
        self._wait_for_a_worker()
        imports = self._on_each(pkgutil.resolve_name, "mcpbench:__version__")
        faults = {worker: "cannot import mcpbench" for worker in imports if isinstance(imports[worker], ImportError)}
        if not faults:
            for worker, reply in self._on_each(_check_worker, self._run_id, self._setup).items():
                if isinstance(reply, Failure):
                    faults[worker] = self._log.keep(reply, worker).cause
                elif isinstance(reply, Exception) and not isinstance(reply, OSError):  # an OSError: the worker has left
                    faults[worker] = f"failed its check ({one_line(reply)})"
        if faults:
            names = {address: worker["name"] for address, worker in self._workers.items()}
            lines = [f"worker {names.get(worker, worker)} ({worker}) {fault}" for worker, fault in faults.items()]
            raise RunError(f"Not every worker can do this run: {'; '.join(lines)}.")

    def require(self, name: str, resources: Mapping[str, float]) -> None:
        if not any(_has(worker, resources) for worker in self._workers.values()):
            raise no_worker_has(name, resources)
        self._required.append(resources)

    def memory(self, resources: Mapping[str, float]) -> int | None:
        limits = (worker["memory_limit"] for worker in self._workers.values() if _has(worker, resources))
        return min(filter(None, limits), default=None)

    def stream(self, tasks: Iterable[Submission[T]]) -> Iterator[tuple[int, T | Failure]]:
        """Submit only a few tasks per worker at a time, so that stages which run together share the workers."""
        waiting = enumerate(tasks)
        running: dict[futures.Future[Any], tuple[int, Submission[T]]] = {}
        try:
            while True:
                self._raise_if_stopped()
                while len(running) < 2 + 2 * self.slots and (entry := next(waiting, None)):
                    _, task = entry
                    if task.wanted():
                        running[self._start(self._compute(cloudpickle.dumps(task.unit), task))] = entry
                if not running:
                    return
                for done in futures.wait(running, 0.2, futures.FIRST_COMPLETED).done:
                    index, task = running.pop(done)
                    yield index, self._outcome(self._result(done), task.subject)
                for unwanted in [future for future, (_, task) in running.items() if not task.wanted()]:
                    unwanted.cancel()
                    del running[unwanted]
        finally:
            for future in running:
                future.cancel()

    def close(self) -> None:
        """Stop, and ask the workers to end this run's sandboxes."""
        self.stop()
        if not self._watcher.done():
            self._watcher.cancel()
            with suppress(Exception):  # idle sandboxes also end by themselves
                self._start(self._broadcast(sandbox.release, self._run_id)).result(5)

    def _wait_for_a_worker(self) -> None:
        """Wait with a task submitted, since an adaptive cluster starts workers only for tasks."""
        task = self._client.submit(int, key=f"mcpbench-{uuid.uuid4().hex}")
        try:
            while not self._workers:
                self._raise_if_stopped()
                time.sleep(0.05)
        finally:
            task.release()

    def _start(self, coroutine: Coroutine[Any, Any, T]) -> futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    def _result(self, future: futures.Future[Any]) -> Any:
        try:
            return future.result()
        except (Exception, futures.CancelledError) as error:
            self._raise_if_stopped()
            gone = getattr(error, "reason", None) == "scheduler-connection-lost"
            fault = "has gone away" if gone else f"lost a task ({one_line(error)})"
            raise RunError(f"The Dask scheduler at {self._address} {fault}.") from None

    async def _compute(self, unit: bytes, task: Submission[T]) -> Any:
        arguments = (self._run_id, self._setup, unit, task.timeout, task.needs)
        for attempt in range(_RESUBMISSIONS + 1):
            key = f"mcpbench-{uuid.uuid4().hex}"
            future = self._client.submit(_on_worker, *arguments, key=key, resources=dict(task.needs.resources) or None)
            try:
                return await future
            except KilledWorker:  # units run in a sandbox, so the unit is not what killed its workers
                if attempt == _RESUBMISSIONS:
                    raise
            finally:
                future.release()

    async def _broadcast(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        with self._client.as_current():
            return await self._client.run(function, *arguments, on_error="return")

    def _on_each(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """Call the function on every worker, and return its result or exception by the worker's address."""
        future = self._start(self._broadcast(function, *arguments))
        while not futures.wait([future], 0.2).done:
            self._raise_if_stopped()
        return self._result(future)

    async def _watch(self) -> None:
        """Poll the scheduler for its workers. Stop the run if it is gone, does not answer, or long has no workers.

        The poll needs a timeout, since a killed scheduler causes an error but a frozen one does not.
        """
        answer_limit = parse_timedelta(dask.config.get("distributed.comm.timeouts.tcp"))
        empty_limit = parse_timedelta(dask.config.get("distributed.scheduler.no-workers-timeout", None) or "10m")
        last_worker = time.monotonic()
        while True:
            try:
                request = self._client.scheduler.identity(n_workers=-1)
                workers = (await asyncio.wait_for(request, answer_limit))["workers"]
            except TimeoutError:
                return self.stop(f"The Dask scheduler at {self._address} has not answered for {answer_limit:g} s.")
            except Exception:
                return self.stop(f"The Dask scheduler at {self._address} has gone away.")
            self.slots = sum(worker["nthreads"] for worker in workers.values())
            self._workers = workers or self._workers  # while there are none, those that come back will be like these
            if workers and all(any(_has(one, needed) for one in workers.values()) for needed in self._required):
                last_worker = time.monotonic()
            elif time.monotonic() - last_worker > empty_limit:
                which = " with the resources that the run needs" if workers else ""
                return self.stop(
                    f"The Dask scheduler at {self._address} has had no workers{which} for {empty_limit:g} s."
                )
            await asyncio.sleep(_PING_SECONDS)


@contextmanager
def open_dask_cluster(
    workers: int | None, scheduler: Scheduler, setup: Callable[[], None], log: FailureLog, preload: Sequence[str]
) -> Iterator[Cluster]:
    """Join the scheduler, or start a LocalCluster on loopback, and check every worker.

    A given Client is left as it is: ours joins the same scheduler, with its TLS settings or else with Dask's own.
    """
    with ExitStack() as stack:
        stack.enter_context(silenced(map(logging.getLogger, _LOGGERS)))
        target = address_of(scheduler) if scheduler else stack.enter_context(local_cluster(workers))
        try:
            client = _QuickClosingClient(target, set_as_default=False, security=getattr(scheduler, "security", None))
        except Exception as error:
            message = f"Cannot reach the Dask scheduler at {address_of(target)}: {one_line(error)}."
            raise with_details(RunError(message), private_text(error)) from None
        stack.callback(client.close)
        cluster = DaskCluster(client, partial(idle_imports.set_up, setup, tuple(preload)), log)
        stack.callback(cluster.close)
        cluster.preflight()
        yield cluster


class _QuickClosingClient(Client):
    def close(self, timeout: Any = None) -> None:
        """Close within seconds. Dask would wait a minute for a lost scheduler each time, at exit too."""
        try:
            super().close(timeout=3)
        except Exception:
            self.status = "closed"
