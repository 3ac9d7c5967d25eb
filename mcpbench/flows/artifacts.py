"""A run's progress and verdict, as Prefect artifacts."""

import contextvars
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact

from mcpbench.commands.run.job import Job
from mcpbench.execution.runner import Progress

_UPDATE_SECONDS = 5


def _key(job: Job, kind: str) -> str:
    """Return a key for the job's table and target. Prefect lists the artifacts of one key together, as a history."""
    return re.sub(r"[^a-z0-9]+", "-", f"mcpbench-{job.title}-{job.config.data.target}-{kind}".lower())


def publish_verdict(job: Job) -> None:
    report = job.out.folder.address("report.html")
    markdown = job.out.folder.read("report.md").decode()
    create_markdown_artifact(markdown, key=_key(job, "verdict"), description=f"The full report is {report}")


@contextmanager
def progress_artifact(job: Job, show: Progress) -> Iterator[Progress]:
    """Yield a callback that calls `show` and updates an artifact, in a thread so that a slow server delays no fit."""
    artifact: Any = create_progress_artifact(0.0, key=_key(job, "progress"), description="Starting")
    counts: dict[str, tuple[int, int]] = {}
    finished = threading.Event()

    def update(percent: float | None = None) -> None:
        stages = dict(counts)
        if percent is None:
            later = list(stages.values())[1:]  # the first stage ends before the others' totals are known
            percent = 100 * sum(done for done, _ in later) / (1 + sum(total for _, total in later))
        text = ", ".join(f"{stage} {done:,}/{total:,}" for stage, (done, total) in stages.items())
        with suppress(Exception):  # a lost update must not stop the run
            update_progress_artifact(artifact, percent, description=text or "Starting")

    def keep_updating() -> None:
        while not finished.wait(_UPDATE_SECONDS):
            update()

    def advance(stage: str, done: int, total: int) -> None:
        counts[stage] = (done, total)
        show(stage, done, total)

    updater = threading.Thread(target=contextvars.copy_context().run, args=(keep_updating,), daemon=True)
    updater.start()
    try:
        yield advance
    finally:
        finished.set()
        updater.join(_UPDATE_SECONDS)
    update(100.0)
