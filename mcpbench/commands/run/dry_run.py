"""`--dry-run`: the design, and what a small pilot says of its cost and its precision."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from mcpbench.analyses import feature_units
from mcpbench.analyses.features import study_units
from mcpbench.analyses.fewest_features.cost import minimal_cost
from mcpbench.commands.assemble import entries
from mcpbench.commands.run.execute import open_session
from mcpbench.commands.run.job import Job
from mcpbench.commands.run.setup import partition
from mcpbench.console.preview import FinalFacts, Preview, PreviewFacts, PreviewSummary
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import racing_size
from mcpbench.evaluation.fit_unit import Extras
from mcpbench.evaluation.fits import Fitted, expected_times, fit_sizes
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Progress
from mcpbench.notices import ABOUT_BLOCKS
from mcpbench.partition.final_cut import FinalCut
from mcpbench.partition.plan.folds import train_rows
from mcpbench.partition.plan.splits import Splits, design_splits, pilot_splits
from mcpbench.partition.sides import Blocks
from mcpbench.run_folder.dry_runs import dry_run_folder
from mcpbench.run_folder.store import storage_errors
from mcpbench.selection.study import Study
from mcpbench.stats.power import detectable_gap
from mcpbench.storage.folder import Folder
from mcpbench.storage.temporary import ScratchFolder

PILOT_BLOCKS = 5
_PILOT_PERMUTATIONS = 512


def preview(job: Job, progress: Progress) -> Preview:
    """Cut the blocks in a scratch folder, time a few fits, and scale them up."""
    start = time.perf_counter()
    with storage_errors(), _scratch(job) as work, open_session(job := job.staged(work), work, progress) as session:
        experiment = partition(job, session)
        setup_seconds = time.perf_counter() - start
        design, algorithms = experiment.design, experiment.algorithms
        (pilot,) = fit_sizes(
            experiment, session.runner("Pilot"), [pilot_splits(design, PILOT_BLOCKS)], algorithms, Extras()
        )
        sizes = [design_splits(design), *experiment.curve]
        final = [experiment.final.splits] if experiment.final else []
        work_seconds = _fit_seconds(pilot, sizes, experiment.final, design.test_rows) + _test_seconds(
            experiment, session, pilot
        )
        minimal = minimal_cost(experiment, pilot)
        slots = max(session.cluster.slots, 1)
    gap = detectable_gap(pilot.scores(experiment.metric.name), design, experiment.rules) if pilot.names[1:] else None
    summary: PreviewSummary = {
        "metric": experiment.metric.name,
        "design": design.section(),
        "fits": len(algorithms) * sum(len(size.splits) for size in (*sizes, *final)) + minimal.fits,
        "seconds": setup_seconds + (work_seconds + minimal.seconds) / slots,
        "detectable_gap": {"typical": gap["typical"], "worst": gap["worst"]} if gap else None,
        "failed": {name: failure.cause for name, failure in pilot.failures.items()},
        "warnings": entries(
            [one for one in experiment.notices if not (experiment.is_small and one.code in ABOUT_BLOCKS)]
        ),
    }
    facts = PreviewFacts(
        design=design,
        rows=experiment.rows,
        task=experiment.blocks.schema.task,
        alpha=experiment.config.alpha,
        reasons=experiment.explanation(gap_measured=gap is not None),
        algorithms=len(algorithms),
        curve_rows=[size.train_rows for size in sizes[1:]],
        workers=slots,
        final=_final_facts(experiment),
        minimal_fits=minimal.fits,
    )
    return Preview(summary, facts)


def _final_facts(experiment: Experiment) -> FinalFacts | None:
    if (cut := experiment.final) is None:
        return None
    return FinalFacts(
        len(cut.splits.splits), cut.splits.train_rows, bool(cut.periods), racing_size(experiment) is not None
    )


@contextmanager
def _scratch(job: Job) -> Iterator[Folder]:
    """A folder that is removed after: in the run folder if the workers are remote, and else a temporary one."""
    if job.scheduler is None:
        with ScratchFolder() as path:
            yield Folder(path)
        return
    with dry_run_folder(job.out.folder) as scratch:
        yield scratch


def _fit_seconds(pilot: Fitted, sizes: list[Splits], final: FinalCut | None, test_rows: int) -> float:
    """The time of all these fits, taken as proportional to rows, which overstates it where fixed costs dominate."""
    blocks = sum(len(size.splits) * size.train_rows for size in sizes) / pilot.splits.train_rows
    cells: float = sum(math.prod(size.shape) for size in sizes)
    if final:
        rows, splits = final.stored.sizes, final.splits.splits
        blocks += sum(train_rows(split, rows) for split in splits) / pilot.splits.train_rows
        cells += sum(rows[block] for split in splits for block in split.tests[0].blocks) / test_rows
    times = [expected_times(pilot.results[name]) for name in pilot.names]
    return sum(one["fit"] * blocks + one["predict"] * cells for one in times)


def _test_seconds(experiment: Experiment, session: Session, pilot: Fitted) -> float:
    """The time of the feature tests, from one part of each."""
    everyone = [i for i in study_units(experiment) if any(a.name not in pilot.failures for a in i.algorithms)]
    tasks = [Submission(partial(_time_part, i.study, experiment.blocks, i.parts[0]), i.fit_timeout()) for i in everyone]
    return sum(
        seconds * len(everyone[index].parts)
        for index, seconds in session.cluster.stream(tasks)
        if not isinstance(seconds, Failure)
    )


def _time_part(study: Study, blocks: Blocks, columns: tuple[str, ...]) -> float:
    few = min(_PILOT_PERMUTATIONS, study.settings.permutations)
    for _ in range(2):  # the first round pays for compiling
        start = time.perf_counter()
        plan = study.load([feature_units.prepare(study, blocks, columns).arrays])
        prepared = time.perf_counter()
        study.permute(plan, 0, few)
    return prepared - start + (time.perf_counter() - prepared) * study.settings.permutations / few
