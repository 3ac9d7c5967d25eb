"""The flow. Its tasks are the stages; the units inside them are Dask futures, which Prefect never sees."""

import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from httpx import HTTPError
from prefect import Flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import PrefectException, TerminationSignal
from prefect.runtime import deployment, flow_run

from mcpbench.commands.result import Result
from mcpbench.commands.run.execute import execute
from mcpbench.commands.run.job import Job, prepare
from mcpbench.errors import InputError, RunError
from mcpbench.execution.cluster import address_of
from mcpbench.execution.runner import Progress
from mcpbench.flows.artifacts import progress_artifact, publish_verdict
from mcpbench.redaction import for_the_record, one_line, printable, redact
from mcpbench.report.sentences import plain
from mcpbench.report.shown import as_shown
from mcpbench.report.verdict.gate import gate_outcome
from mcpbench.storage.folder import is_url

T = TypeVar("T")
SCHEDULED_RUNS = 30  # a month of nightly runs


@dataclass
class _PreparedRun:
    """A job that is passed around the flow's parameters, which go to the server and so cannot hold live estimators."""

    job: Job
    progress: Progress
    result: Result | None = None
    error: Exception | None = field(default=None, repr=False)  # as it was raised; Prefect gets a redacted copy


_prepared: ContextVar[_PreparedRun | None] = ContextVar("prepared", default=None)


def _current() -> _PreparedRun | None:
    """Return the prepared run. The flow cannot name the ContextVar itself, since `serve` pickles its globals."""
    return _prepared.get()


class _RedactingFlow(Flow[..., Result]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Return the parameters to record on the server. A config given as a mapping may hold secrets anywhere."""
        return {name: _recorded(value) for name, value in parameters.items()}

    def with_options(self, **options: Any) -> Flow[..., Result]:
        copy = super().with_options(**options)
        copy.__class__ = type(self)  # Prefect always makes a plain Flow
        return copy


def _recorded(value: object) -> object:
    if isinstance(value, str | os.PathLike):
        return redact(os.fspath(value))
    return value if value is None or isinstance(value, int | float) else f"<{type(value).__name__}>"


# Prefect stores a failed run's exception whatever persist_result says, and by default as a pickle.
@partial(_RedactingFlow, name="mcpbench", persist_result=False, result_serializer="json")
def benchmark(
    config: str | dict[str, Any],
    out: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    retries: int = 0,
    retry_delay_seconds: float = 60,
) -> Result:
    """Compare the algorithms of a config, and publish the verdict as an artifact.

    Args:
        config: A config file's path, or its content as a mapping.
        out: The run folder. A deployment's runs each get a folder of their own inside it.
        seed: Overrides the config's seed.
        workers: Processes of a local Dask cluster.
        scheduler: The address of a running Dask scheduler.
        retries: How often to resume after a fault of the cluster or the storage. Bad input, a failed algorithm and a
            gate that is not passed fail the flow run at once, since they would only fail again.
        retry_delay_seconds: The wait before each retry.
    """
    prepared = _current()
    try:
        if prepared:
            prepared.result = result = _attempt(prepared.job, prepared.progress)
        else:
            out = _own_folder(out)

            def attempt() -> Result:
                job = prepare(config, {"seed": seed}, out=out, workers=workers, scheduler=scheduler)
                return _attempt(_as_scheduled(job) if deployment.id else job, lambda stage, done, total: None)

            result = _with_retries(attempt, retries, retry_delay_seconds)
    except Exception as error:
        if prepared:
            prepared.error = error
        raise for_the_record(error) from None
    if objection := _objection(result):
        where = "The report is in" if result._is_published else "The earlier results were kept in"
        raise RunError(printable(f"{objection} {where} {result.out}."))
    return result


def _as_scheduled(job: Job) -> Job:
    """Return the job with its gate's alpha shared among many runs, or a deployment would often fail by chance."""
    gate = job.config.gate
    if gate is None or gate.runs is not None:
        return job
    return replace(job, config=job.config.model_copy(update={"gate": gate.model_copy(update={"runs": SCHEDULED_RUNS})}))


def _own_folder(out: str | None) -> str | None:
    """Return the run folder. A deployment's run gets one of its own in `out`, which is the same on every retry."""
    if not deployment.id:
        return out
    if not out or not (is_url(out) or os.path.isabs(out)):
        raise InputError("A deployment needs an absolute `out`: a worker deletes its working folder.")
    return f"{out.rstrip('/')}/{flow_run.scheduled_start_time:%Y%m%dT%H%M%SZ}-{flow_run.id[-8:]}"


def run_prepared(job: Job, progress: Progress) -> Result:
    """Run the flow on a job. The result is returned even if the flow run fails on it: the caller reports that."""
    prepared = _PreparedRun(job, progress)
    token = _prepared.set(prepared)
    scheduler = address_of(job.scheduler) if job.scheduler else None
    try:
        benchmark(job.config.data.path, job.out.url, job.config.seed, job.workers, scheduler)
    except TerminationSignal:
        raise KeyboardInterrupt from None
    except (HTTPError, PrefectException) as error:
        prepared.error = prepared.error or error
    except (InputError, RunError):
        if not (prepared.error or prepared.result):
            raise
    finally:
        _prepared.reset(token)
    if isinstance(prepared.error, HTTPError | PrefectException):
        raise RunError(
            f"The Prefect server failed ({one_line(prepared.error)}). Finished work is kept in {job.out.url}; "
            "run the same command to resume, with --no-prefect if need be."
        )
    if prepared.error:
        raise prepared.error
    if prepared.result is None:
        raise RunError("The flow run was cancelled. Finished work is kept; run the same command to resume.")
    return prepared.result


def _with_retries(attempt: Callable[[], Result], retries: int, delay: float) -> Result:
    """Retry after a RunError. Prefect's own retries take no condition, so they would also retry a failed gate."""
    for left in range(retries, 0, -1):
        try:
            return attempt()
        except RunError as error:
            get_run_logger().warning("%s Retrying in %g s (%d left).", for_the_record(error), delay, left)
            time.sleep(delay)
    return attempt()


def _attempt(job: Job, progress: Progress) -> Result:
    with progress_artifact(job, progress) as advance:
        result = execute(job, advance, _as_task)
    if result._is_published:
        publish_verdict(job)
    get_run_logger().info("%s", repr(result))
    return result


def _as_task(name: str, stage: Callable[[], T]) -> T:
    """Run a stage as a Prefect task. Prefect records a redacted error, and the caller gets the original."""
    outcome = []
    errors = []

    # The run folder is the cache. The outcome bypasses Prefect, which would otherwise walk through every record.
    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run() -> None:
        try:
            outcome.append(stage())
        except Exception as error:
            errors.append(error)
            raise for_the_record(error) from None

    try:
        run()
    except (InputError, RunError):
        if not errors:
            raise
    if errors:
        raise errors[0]
    return outcome[0]


def _objection(result: Result) -> str | None:
    if failed := result.summary["failed"]:
        return "Left out: " + "; ".join(f"{name}: {cause}" for name, cause in failed.items()) + "."
    if (gate := result.summary["gate"]) and not gate["passed"]:
        return plain(gate_outcome(as_shown(result.summary), gate))
    return None
