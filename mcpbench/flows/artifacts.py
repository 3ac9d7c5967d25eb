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
    """Prefect lists the artifacts of one key together, so each table and target has a history of its own."""
    return re.sub(r"[^a-z0-9]+", "-", f"mcpbench-{job.title}-{job.config.data.target}-{kind}".lower())


def publish_verdict(job: Job) -> None:
    report = job.out.folder.address("report.html")
    markdown = job.out.folder.read("report.md").decode()
    create_markdown_artifact(markdown, key=_key(job, "verdict"), description=f"The full report is {report}")


@contextmanager
def progress_artifact(job: Job, also: Progress) -> Iterator[Progress]:
    """Updated from a thread of its own, so that a slow server never holds up the fits."""
    artifact: Any = create_progress_artifact(0.0, key=_key(job, "progress"), description="Starting")
    counts: dict[str, tuple[int, int]] = {}
    finished = threading.Event()

    def update(percent: float | None = None) -> None:
        stages = dict(counts)
        if percent is None:
            done, total = (sum(column) for column in zip((0, 1), *list(stages.values())[1:], strict=True))
            percent = 100 * done / total
        text = ", ".join(f"{stage} {done:,}/{total:,}" for stage, (done, total) in stages.items())
        with suppress(Exception):  # progress is a courtesy
            update_progress_artifact(artifact, percent, description=text or "Starting")

    def keep_updating() -> None:
        while not finished.wait(_UPDATE_SECONDS):
            update()

    def advance(stage: str, done: int, total: int) -> None:
        counts[stage] = (done, total)
        also(stage, done, total)

    updater = threading.Thread(target=contextvars.copy_context().run, args=(keep_updating,), daemon=True)
    updater.start()
    try:
        yield advance
    finally:
        finished.set()
        updater.join(_UPDATE_SECONDS)
    update(100.0)
