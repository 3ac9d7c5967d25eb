"""The Dask adapter: start or join a cluster, run units on it, and notice when it stops answering."""

import asyncio
import concurrent.futures as futures
import logging
import pkgutil
import sys
import time
import uuid
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import cloudpickle
import dask
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker, LocalCluster, get_worker
from distributed.system import MEMORY_LIMIT

from mcpbench.errors import InputError, RunError
from mcpbench.pipeline import sandbox
from mcpbench.pipeline.local_worker import interrupts_deferred
from mcpbench.pipeline.outcome import Failure
from mcpbench.pipeline.quiet import SILENT, silenced
from mcpbench.pipeline.redaction import one_line

T = TypeVar("T")
_WORKER_MEMORY = 1_500_000_000  # the least that a default local worker is given
_PING_SECONDS = 1.0
_RESUBMISSIONS = 3
_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")
_LOCAL_SETTINGS = {
    "distributed.deploy.lost-worker-timeout": "1d",  # else a worker that is slow to restart is dropped for good
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",
    # These timers only feed a dashboard or watch results that we never hold, and take cores from the fits.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "5s",
    "distributed.scheduler.active-memory-manager.start": False,
}


@dataclass(frozen=True)
class Task:
    """A unit, with what only the driver needs to know of it."""

    unit: Callable[[], Any]
    timeout: float | None = None
    wanted: Callable[[], bool] = lambda: True


def _memory_share(worker: Any) -> int | None:
    limit = worker.memory_manager.memory_limit
    return limit // worker.state.nthreads if limit else None


def _on_worker(run: str, setup: bytes, unit: bytes, timeout: float | None) -> Any:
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
    """Safe to use from several threads at once. No call waits on Dask without watching the scheduler."""

    def __init__(self, client: Client, setup: Callable[[], None]) -> None:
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
        while not self.slots:
            self._check()
            time.sleep(0.05)
        found = self._on_each(pkgutil.resolve_name, "mcpbench:__version__")
        faults = {worker: "cannot import mcpbench" for worker, got in found.items() if isinstance(got, ImportError)}
        if not faults:
            checked = self._on_each(_check_worker, self._run, self._setup)
            faults = {worker: got.cause for worker, got in checked.items() if isinstance(got, Failure)}
            faults |= {
                w: f"failed its check ({one_line(got)})" for w, got in checked.items() if isinstance(got, Exception)
            }
        if faults:
            lines = [f"worker {self._names.get(worker, worker)} ({worker}) {fault}" for worker, fault in faults.items()]
            raise RunError(f"Not every worker can do this run: {'; '.join(lines)}.")

    def stream(self, tasks: Iterable[Task]) -> Iterator[tuple[int, Any]]:
        """Each task's index and its result or Failure, as they finish. Unwanted tasks give nothing.

        Only a few tasks a worker are submitted at a time, so that stages which run together share the workers.
        """
        waiting = enumerate(tasks)
        running: dict[futures.Future[Any], tuple[int, Task]] = {}
        try:
            while True:
                self._check()
                while len(running) < 2 + 2 * self.slots and (entry := next(waiting, None)):
                    if entry[1].wanted():
                        running[self._start(self._compute(cloudpickle.dumps(entry[1].unit), entry[1].timeout))] = entry
                if not running:
                    return
                for done in futures.wait(running, 0.2, futures.FIRST_COMPLETED).done:
                    yield running.pop(done)[0], self._result(done)
                for unwanted in [future for future, (_, task) in running.items() if not task.wanted()]:
                    unwanted.cancel()
                    del running[unwanted]
        finally:
            for future in running:
                future.cancel()

    def map(self, units: Sequence[Callable[[], T]], advance: Callable[[], None] = lambda: None) -> list[T]:
        """The units' results in order. Any failure ends the run."""
        results: dict[int, T] = {}
        for index, result in self.stream(map(Task, units)):
            if isinstance(result, Failure):
                raise RunError(f"A worker's task {result.cause}. Smaller blocks need less memory.")
            results[index] = result
            advance()
        return [results[index] for index in range(len(units))]

    def stop(self, reason: str = "The run was stopped.") -> None:
        """Make every stream end, in whichever thread it is."""
        self._stopped = self._stopped or reason

    def close(self) -> None:
        self.stop()
        if not self._watcher.done():
            self._watcher.cancel()
            with suppress(Exception):  # idle sandboxes also end by themselves
                self._start(self._broadcast(sandbox.release, self._run)).result(5)

    def _check(self) -> None:
        if self._stopped:
            raise RunError(self._stopped)

    def _start(self, coroutine: Coroutine[Any, Any, T]) -> futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    def _result(self, future: futures.Future[Any]) -> Any:
        try:
            result = future.result()
        except (Exception, futures.CancelledError) as error:
            self._check()
            gone = getattr(error, "reason", None) == "scheduler-connection-lost"
            fault = "has gone away" if gone else f"lost a task ({one_line(error)})"
            raise RunError(f"The Dask scheduler at {self._address} {fault}.") from None
        if isinstance(result, Failure) and result.kind == "input":
            raise InputError(result.cause)
        if isinstance(result, Failure) and result.kind == "system":
            failure = RunError(f"{result.cause.rstrip('.')}.")
            failure.add_note(result.detail)
            raise failure
        return result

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
        """A killed scheduler raises, but a frozen one only stays silent."""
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
def open_cluster(workers: int | None, scheduler: str | None, setup: Callable[[], None]) -> Iterator[Cluster]:
    """Join the scheduler, or start a LocalCluster on loopback. TLS comes from Dask's own settings."""
    with ExitStack() as stack:
        stack.enter_context(silenced(map(logging.getLogger, _LOGGERS)))
        target = scheduler or stack.enter_context(_local_cluster(workers))
        try:
            client = _Client(target, set_as_default=False)
        except Exception as error:
            raise RunError(f"Cannot reach the Dask scheduler at {scheduler}: {one_line(error)}.") from None
        stack.callback(client.close)
        cluster = Cluster(client, setup)
        stack.callback(cluster.close)
        cluster.preflight()
        yield cluster


class _Client(Client):
    def close(self, timeout: Any = None) -> None:
        """A lost scheduler cannot be told, and Dask would wait a minute for it each time, at exit too."""
        try:
            super().close(timeout=3)
        except Exception:
            self.status = "closed"


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[LocalCluster]:
    count = workers or max(1, min(CPU_COUNT, MEMORY_LIMIT // _WORKER_MEMORY))
    with dask.config.set(_LOCAL_SETTINGS), _main_script_hidden(), ExitStack() as stack:
        with interrupts_deferred():
            cluster = LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                processes=True,
                memory_limit=MEMORY_LIMIT // count,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=SILENT,
                preload=["mcpbench.pipeline.local_worker"],
            )
            stack.callback(_close, cluster)
        yield cluster


def _close(cluster: LocalCluster) -> None:
    with suppress(Exception):
        cluster.close(timeout=20)


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """A spawned worker would run the user's script again, so one with no main guard would start clusters for ever."""
    namespace = vars(sys.modules["__main__"])
    saved: dict[str, Any] = {name: namespace[name] for name in ("__file__", "__spec__") if name in namespace}
    namespace.pop("__file__", None)
    namespace["__spec__"] = None
    try:
        yield
    finally:
        namespace.update(saved)
