"""The Dask adapter: connect to a cluster, run units on it, and notice when it stops answering."""

import asyncio
import concurrent.futures as futures
import logging
import pickle
import pkgutil
import time
import uuid
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import cloudpickle
import dask
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker, get_worker

from mcpbench.errors import InputError, RunError
from mcpbench.execution import idle_imports, sandbox
from mcpbench.execution.failure import Failure, FailureLog
from mcpbench.execution.local_cluster import local_cluster
from mcpbench.execution.scheduler import Scheduler, address_of
from mcpbench.redaction import one_line, private_text, with_details
from mcpbench.utils.silence import silenced

T = TypeVar("T")
_PING_SECONDS = 1.0
_RESUBMISSIONS = 3
_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")


@dataclass(frozen=True)
class Submission(Generic[T]):
    """A unit to send to the cluster, with its timeout and a test of whether it is still wanted."""

    unit: Callable[[], T]
    timeout: float | None = None
    wanted: Callable[[], bool] = lambda: True
    subject: str = ""  # whose work it is, to head its failure in the log


def _memory_share(worker: Any) -> int | None:
    limit = worker.memory_manager.memory_limit
    return limit // worker.state.nthreads if limit else None


def _on_worker(run: str, setup: bytes, unit: bytes, timeout: float | None) -> Any:
    """Run a pickled unit in one of this worker's sandboxes. This is the function that Dask is given."""
    worker = get_worker()
    key = worker.get_current_task()

    def abandoned() -> bool:
        return getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"

    result = sandbox.run_unit(run, setup, unit, timeout, _memory_share(worker), abandoned)
    if isinstance(result, Failure) and result.kind == "system":
        return Failure("system", f"On worker {worker.name}: {result.cause}", result.detail)
    return result


async def _check_worker(run: str, setup: bytes, dask_worker: Any) -> Any:
    return await asyncio.to_thread(sandbox.run_unit, run, setup, None, None, _memory_share(dask_worker), lambda: False)


class Cluster:
    """Runs units on a Dask cluster.

    It is safe to use from several threads at once. No call waits on Dask without watching the scheduler.
    """

    def __init__(self, client: Client, setup: Callable[[], None], log: FailureLog) -> None:
        self._log = log
        self._client: Any = client
        self._address = client.scheduler.address
        self._run = uuid.uuid4().hex
        self._setup = cloudpickle.dumps(setup)
        self._stopped: str | None = None
        self._patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.tcp"))
        self._names: dict[str, str] = {}
        self.slots = 0
        self._watcher = self._start(self._watch())

    def preflight(self) -> None:
        """Have every worker run the set-up check now, and name each one that fails it."""
        self._wait_for_a_worker()
        found = self._on_each(pkgutil.resolve_name, "mcpbench:__version__")
        faults = {worker: "cannot import mcpbench" for worker, got in found.items() if isinstance(got, ImportError)}
        if not faults:
            checked = self._on_each(_check_worker, self._run, self._setup)
            for worker, got in checked.items():
                if isinstance(got, Failure):
                    faults[worker] = self._log.keep(got, worker).cause
                elif isinstance(got, Exception) and not isinstance(got, OSError):  # else the worker has just left
                    faults[worker] = f"failed its check ({one_line(got)})"
        if faults:
            lines = [f"worker {self._names.get(worker, worker)} ({worker}) {fault}" for worker, fault in faults.items()]
            raise RunError(f"Not every worker can do this run: {'; '.join(lines)}.")

    def stream(self, tasks: Iterable[Submission[T]]) -> Iterator[tuple[int, T | Failure]]:
        """Run the tasks, and yield each one's index and result or Failure as it finishes. Unwanted tasks give nothing.

        Only a few tasks a worker are submitted at a time, so that stages which run together share the workers.
        """
        waiting = enumerate(tasks)
        running: dict[futures.Future[Any], tuple[int, Submission[T]]] = {}
        try:
            while True:
                self._check()
                while len(running) < 2 + 2 * self.slots and (entry := next(waiting, None)):
                    if entry[1].wanted():
                        running[self._start(self._compute(cloudpickle.dumps(entry[1].unit), entry[1].timeout))] = entry
                if not running:
                    return
                for done in futures.wait(running, 0.2, futures.FIRST_COMPLETED).done:
                    index, task = running.pop(done)
                    yield index, self._result(done, task.subject)
                for unwanted in [future for future, (_, task) in running.items() if not task.wanted()]:
                    unwanted.cancel()
                    del running[unwanted]
        finally:
            for future in running:
                future.cancel()

    def map(self, units: Sequence[Callable[[], T]], advance: Callable[[], None] = lambda: None) -> list[T]:
        """Run the units and return their results in order. Any failure ends the run."""
        results: dict[int, T] = {}
        for index, result in self.stream(map(Submission, units)):
            if isinstance(result, Failure):
                raise RunError(f"A worker's task {result.cause}. Smaller blocks need less memory.")
            results[index] = result
            advance()
        return [results[index] for index in range(len(units))]

    def stop(self, reason: str = "The run was stopped.") -> None:
        """Make every stream end, in whichever thread it is."""
        self._stopped = self._stopped or reason

    def close(self) -> None:
        """Stop, and ask the workers to end this run's sandboxes."""
        self.stop()
        if not self._watcher.done():
            self._watcher.cancel()
            with suppress(Exception):  # idle sandboxes also end by themselves
                self._start(self._broadcast(sandbox.release, self._run)).result(5)

    def _wait_for_a_worker(self) -> None:
        """Wait with a task submitted, since an adaptive cluster starts workers only for tasks."""
        task = self._client.submit(int, key=f"mcpbench-{uuid.uuid4().hex}")
        try:
            while not self.slots and not task.done():
                self._check()
                time.sleep(0.05)
        finally:
            task.release()

    def _check(self) -> None:
        if self._stopped:
            raise RunError(self._stopped)

    def _start(self, coroutine: Coroutine[Any, Any, T]) -> futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    def _result(self, future: futures.Future[Any], subject: str = "") -> Any:
        try:
            result = future.result()
        except (Exception, futures.CancelledError) as error:
            self._check()
            gone = getattr(error, "reason", None) == "scheduler-connection-lost"
            fault = "has gone away" if gone else f"lost a task ({one_line(error)})"
            raise RunError(f"The Dask scheduler at {self._address} {fault}.") from None
        if not isinstance(result, Failure):
            return pickle.loads(result) if isinstance(result, bytes) else result
        failure = self._log.keep(result, subject)  # every failure comes this way, so no caller sees private text
        if failure.kind == "input":
            raise InputError(failure.cause)
        if failure.kind == "system":
            raise with_details(RunError(f"{failure.cause.rstrip('.')}."), result.detail)
        return failure

    async def _compute(self, unit: bytes, timeout: float | None) -> Any:
        for attempt in range(_RESUBMISSIONS + 1):
            key = f"mcpbench-{uuid.uuid4().hex}"
            future = self._client.submit(_on_worker, self._run, self._setup, unit, timeout, key=key)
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
        future = self._start(self._broadcast(function, *arguments))
        while not futures.wait([future], 0.2).done:
            self._check()
        return self._result(future)

    async def _watch(self) -> None:
        """Keep asking the scheduler for its workers, and stop the run if it is gone, silent or long without any.

        A killed scheduler raises, but a frozen one only stays silent.
        """
        workerless = parse_timedelta(dask.config.get("distributed.scheduler.no-workers-timeout", None) or "10m")
        last_worker = time.monotonic()
        while True:
            try:
                asking = self._client.scheduler.identity(n_workers=-1)
                workers = (await asyncio.wait_for(asking, self._patience))["workers"]
            except TimeoutError:
                return self.stop(f"The Dask scheduler at {self._address} has not answered for {self._patience:g} s.")
            except Exception:
                return self.stop(f"The Dask scheduler at {self._address} has gone away.")
            self._names = {address: str(worker["name"]) for address, worker in workers.items()}
            self.slots = sum(worker["nthreads"] for worker in workers.values())
            if workers:
                last_worker = time.monotonic()
            elif time.monotonic() - last_worker > workerless:
                return self.stop(f"The Dask scheduler at {self._address} has had no workers for {workerless:g} s.")
            await asyncio.sleep(_PING_SECONDS)


@contextmanager
def open_cluster(
    workers: int | None, scheduler: Scheduler, setup: Callable[[], None], log: FailureLog, preload: Sequence[str] = ()
) -> Iterator[Cluster]:
    """Join the scheduler, or start a LocalCluster on loopback.

    A given Client is left as it is: ours joins the same scheduler, with its TLS settings or else with Dask's own.
    Every new sandbox runs `setup` first, and imports the modules in `preload` while it has nothing else to do.
    """
    with ExitStack() as stack:
        stack.enter_context(silenced(map(logging.getLogger, _LOGGERS)))
        target = address_of(scheduler) if scheduler else stack.enter_context(local_cluster(workers))
        try:
            client = _Client(target, set_as_default=False, security=getattr(scheduler, "security", None))
        except Exception as error:
            message = f"Cannot reach the Dask scheduler at {address_of(target)}: {one_line(error)}."
            raise with_details(RunError(message), private_text(error)) from None
        stack.callback(client.close)
        cluster = Cluster(client, partial(idle_imports.set_up, setup, tuple(preload)), log)
        stack.callback(cluster.close)
        cluster.preflight()
        yield cluster


class _Client(Client):
    def close(self, timeout: Any = None) -> None:
        """Close within seconds. Dask would wait a minute for a lost scheduler each time, at exit too."""
        try:
            super().close(timeout=3)
        except Exception:
            self.status = "closed"
