"""`--dry-run`: the design, and what a small pilot says of its cost and its precision."""

import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcpbench.data.blocks import Blocks
from mcpbench.design.sizes import Size, curve_sizes
from mcpbench.pipeline import feature_units
from mcpbench.pipeline.cluster import Task
from mcpbench.pipeline.experiment import Experiment, partition
from mcpbench.pipeline.features import inquiries
from mcpbench.pipeline.fits import Fitted, design_size, fit_sizes
from mcpbench.pipeline.job import Job
from mcpbench.pipeline.outcome import Failure
from mcpbench.pipeline.run import open_session
from mcpbench.pipeline.session import Progress, Session
from mcpbench.pipeline.store import storage_errors
from mcpbench.selection.study import Study
from mcpbench.stats.power import detectable_gap
from mcpbench.storage import Folder

PILOT_BLOCKS = 5
_PILOT_PERMUTATIONS = 512


@dataclass(frozen=True, repr=False)
class Preview:
    """`summary` has `design`, `fits`, `seconds`, `detectable_gap`, `failed` and `warnings`."""

    summary: dict[str, Any]
    _lines: list[str]

    def __repr__(self) -> str:
        return "\n".join(self._lines)


def preview(job: Job, progress: Progress) -> Preview:
    start = time.perf_counter()
    with storage_errors(), _scratch(job) as work, open_session(job := job.staged(work), work, progress) as session:
        experiment = partition(job, session)
        setup_seconds = time.perf_counter() - start
        design = experiment.design
        # Crossed, whatever the design: many test blocks a model measure the noise well from few fits.
        size = Size(design.train_rows, design_size(design).sets[:PILOT_BLOCKS], None, True)
        pilot = Fitted(size, gaps=session.failed)
        fit_sizes(experiment, session, [pilot], experiment.algorithms, "Pilot")
        sizes = [design_size(design), *curve_sizes(design)]
        work_seconds = _fit_seconds(pilot, sizes, design.test_blocks) + _test_seconds(experiment, session)
        slots = max(session.cluster.slots, 1)
    gap = None
    if len(pilot.names) > 1:
        gap = detectable_gap(pilot.scores(experiment.metric.name), design, experiment.rules)
    summary = {
        "metric": experiment.metric.name,
        "design": design.section(),
        "fits": len(experiment.algorithms) * sum(len(size.sets) for size in sizes),
        "seconds": setup_seconds + work_seconds / slots,
        "detectable_gap": gap,
        "failed": {name: failure.cause for name, failure in session.failed.items()},
        "warnings": [notice._asdict() for notice in experiment.notices],
    }
    return Preview(summary, list(_describe(summary, experiment, sizes, slots)))


@contextmanager
def _scratch(job: Job) -> Iterator[Folder]:
    """A dry run leaves nothing. Remote workers cannot see a local temporary folder, so they use the run folder's."""
    if job.scheduler is None:
        with tempfile.TemporaryDirectory(prefix="mcpbench-") as path:
            yield Folder(path)
        return
    scratch = job.out.folder / f"dry-run-{uuid.uuid4().hex[:8]}"
    try:
        yield scratch
    finally:
        scratch.remove()


def _fit_seconds(pilot: Fitted, sizes: list[Size], test_blocks: int) -> float:
    """Takes fit time to be proportional to rows, which overstates it where fixed costs dominate."""
    blocks = sum(len(size.sets) * size.train_rows for size in sizes) / pilot.size.train_rows
    cells = sum(len(size.sets) * (test_blocks if size.crossed else 1) for size in sizes)
    return sum(times["fit"] * blocks + times["predict"] * cells for times in map(pilot.times, pilot.names))


def _test_seconds(experiment: Experiment, session: Session) -> float:
    everyone = [
        i for i in inquiries(experiment, session.work) if any(a.name not in session.failed for a in i.algorithms)
    ]
    tasks = [Task(partial(_time_part, i.study, experiment.blocks, i.parts[0]), i.fit_timeout()) for i in everyone]
    return sum(
        seconds * len(everyone[index].parts)
        for index, seconds in session.cluster.stream(tasks)
        if not isinstance(seconds, Failure)
    )


def _time_part(study: Study, blocks: Blocks, columns: tuple[str, ...]) -> float:
    few = min(_PILOT_PERMUTATIONS, study.settings.permutations)
    for _ in range(2):  # the first round pays for compiling
        start = time.perf_counter()
        plan = study.load([feature_units.prepare(study, blocks, columns)[1]])
        prepared = time.perf_counter()
        study.permute(plan, 0, few)
    return prepared - start + (time.perf_counter() - prepared) * study.settings.permutations / few


def _describe(summary: dict[str, Any], experiment: Experiment, sizes: list[Size], slots: int) -> Iterator[str]:
    design, gap = experiment.design, summary["detectable_gap"]
    yield (
        f"Design: {design.kind}, {design.train_blocks} training blocks of {design.train_rows:,} rows and "
        f"{design.test_blocks} test blocks of {design.test_rows:,}, from {experiment.rows:,} usable rows "
        f"({experiment.blocks.schema.task}, scored by {summary['metric']})."
    )
    # A remark that refers to the dry run is a guess at the gap that is measured below.
    remarks = [remark for remark in experiment.plan.remarks if not (gap and "--dry-run" in remark)]
    yield from (f"  {reason}" for reason in experiment.plan.reasons + remarks)
    at_design = len(experiment.algorithms) * design.train_blocks
    others = ", ".join(f"{size.train_rows:,}" for size in sizes[1:])
    curves = f": {at_design:,} at the design's size, the rest for learning curves at {others} rows" if others else ""
    yield f"Fits: {summary['fits']:,}{curves}."
    seconds = summary["seconds"]
    expected = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    yield f"Expected time: about {expected} on {slots} worker{'s' * (slots > 1)}, scaled up from a pilot."
    if gap:
        yield (
            f"Smallest detectable gap in {summary['metric']}: {gap['typical']:.2g} for a typical pair and "
            f"{gap['worst']:.2g} for the noisiest, with {design.power:.0%} power at alpha {experiment.config.alpha:g}."
        )
    yield from (f"{name} failed in the pilot: {cause}" for name, cause in summary["failed"].items())
    yield from (f"Warning ({notice.code}): {notice.message}" for notice in experiment.notices)
