"""`--dry-run`: the design, and what a small pilot says of its cost and its precision."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from mcpbench.analyses.features import prepare, study_units
from mcpbench.analyses.fewest_features.search import minimal_cost
from mcpbench.commands.run.execute import open_session
from mcpbench.commands.run.job import Job
from mcpbench.commands.run.profile import profile_table
from mcpbench.console.preview import FinalFacts, Preview, PreviewFacts, PreviewSummary
from mcpbench.evaluation.blocks import ON_TRAINING_SET
from mcpbench.evaluation.evaluate import Evaluation, EvaluationRequest, by_name, evaluate
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import can_race
from mcpbench.evaluation.search_rows import SMALL_SEARCH
from mcpbench.evaluation.session import Session
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Progress
from mcpbench.notices import ABOUT_BLOCKS
from mcpbench.partition.partition import DesignPartition, Partition
from mcpbench.partition.plan.splits import pilot_splits
from mcpbench.run_folder.dry_runs import dry_run_folder
from mcpbench.run_folder.store import storage_errors
from mcpbench.selection.study import Study
from mcpbench.stats.power import detectable_gap
from mcpbench.storage.folder import Folder
from mcpbench.storage.temporary import ScratchFolder
from mcpbench.tuning.search_sets import search_sets
from mcpbench.tuning.stage import needs_trials
from mcpbench.tuning.tuner import spaces_of
from mcpbench.verdict.summaries import warning_entries

PILOT_BLOCKS = 5
_PILOT_PERMUTATIONS = 512


def preview(job: Job, progress: Progress) -> Preview:
    """Cut the blocks in a scratch folder, time a few fits, and scale them up."""
    start = time.perf_counter()
    with storage_errors(), _scratch(job) as work, open_session(job := job.staged(work), work, progress) as session:
        profile = profile_table(job, session)
        experiment = profile.cut(session)
        setup_seconds = time.perf_counter() - start
        design = experiment.design
        algorithms = experiment.algorithms
        pilot_blocks = experiment.blocks.with_splits(pilot_splits(design, PILOT_BLOCKS))
        request = EvaluationRequest(pilot_blocks, by_name(algorithms), where=ON_TRAINING_SET)
        (pilot,) = evaluate(experiment, session.runner("Pilot"), request)
        partitions = [*filter(None, [experiment.blocks, *experiment.curve, experiment.final])]
        fits = len(algorithms) * sum(len(partition.splits) for partition in partitions)
        work_seconds = _fit_seconds(partitions, pilot) + _test_seconds(experiment, session, pilot)
        random_fits = 0
        if (planned := profile.on_random_folds) and planned.plan.config.final:
            other = planned.cut_like(experiment, session)
            partitions = [*filter(None, [other.final]), *(other.curve[-1:] if can_race(other) else ())]
            random_fits = len(algorithms) * sum(len(partition.splits) for partition in partitions)
            work_seconds += _fit_seconds(partitions, pilot)
        minimal = minimal_cost(experiment, pilot)
        trials, tuning_seconds = _tuning_cost(experiment, session, pilot)
        slots = max(session.cluster.slots, 1)
    gap = (
        detectable_gap(pilot.scores(experiment.metric.name), design.shape, experiment.rules)
        if pilot.names[1:]
        else None
    )
    final = experiment.final
    notices = [notice for notice in experiment.notices if not (experiment.is_small and notice.code in ABOUT_BLOCKS)]
    summary: PreviewSummary = {
        "metric": experiment.metric.name,
        "split": profile.split,
        "design": design.section(),
        "fits": fits + random_fits + minimal.fits + trials,
        "seconds": job.config.budget or setup_seconds + (work_seconds + minimal.seconds + tuning_seconds) / slots,
        "detectable_gap": {"typical": gap["typical"], "worst": gap["worst"]} if gap else None,
        "failed": {name: failure.cause for name, failure in pilot.failures.items()},
        "warnings": warning_entries([*profile.notices, *notices]),
    }
    facts = PreviewFacts(
        design=design,
        rows=experiment.rows,
        task=experiment.blocks.schema.task,
        alpha=experiment.config.alpha,
        reasons=experiment.explanation(gap_measured=gap is not None),
        algorithms=len(algorithms),
        curve_rows=[size.train_rows for size in experiment.curve],
        workers=slots,
        final=_final_facts(experiment, final) if final else None,
        minimal_fits=minimal.fits,
        random_fits=random_fits,
        trials=trials,
        has_budget=job.config.budget is not None,
    )
    return Preview(summary, facts)


def _final_facts(experiment: Experiment, final: Partition) -> FinalFacts:
    return FinalFacts(
        folds=len(final.splits),
        train_rows=final.train_rows,
        in_time=bool(final.periods),
        raced=can_race(experiment),
        own_test_rows=final.test_rows if experiment.sides else None,
        disjoint=final.disjoint,
        steps=experiment.steps,
    )


@contextmanager
def _scratch(job: Job) -> Iterator[Folder]:
    """Give a folder that is removed afterwards. It is in the run folder if the workers are remote."""
    if job.scheduler is None:
        with ScratchFolder() as path:
            yield Folder(path)
        return
    with dry_run_folder(job.out.folder) as scratch:
        yield scratch


def _fit_seconds(partitions: Sequence[Partition], pilot: Evaluation) -> float:
    """Estimate the time of all fits as proportional to rows, which overstates it where fixed costs dominate."""
    train_rows = sum(split.train_rows(own.stored.sizes) for own in partitions for split in own.splits)
    rows_per_test = pilot.partition.test_rows / math.prod(pilot.partition.shape)
    test_sets = sum(own.test_rows for own in partitions) / rows_per_test
    times = map(pilot.elapsed_times, pilot.names)
    return sum(each["fit"] * train_rows / pilot.train_rows + each["predict"] * test_sets for each in times)


def _tuning_cost(experiment: Experiment, session: Session, pilot: Evaluation) -> tuple[int, float]:
    """Return the trials, and their time if each took as long as the defaults do. A budget decides both for itself."""
    if experiment.config.budget or not needs_trials(experiment):
        return 0, 0.0
    sets = search_sets(experiment, session.runner("Pilot").fan_out)[1].values()
    divisions = [own.division for own in sets]
    rows = sum(own.train_rows * (own.splits if own.rows < SMALL_SEARCH else 1) for own in divisions)
    counts = {name: space.trials for name, space in spaces_of(experiment).items() if space.is_searched}
    seconds = sum(counts.get(name, 0) * pilot.elapsed_times(name)["fit"] for name in pilot.names)
    return len(divisions) * sum(counts.values()), seconds * rows / pilot.train_rows


def _test_seconds(experiment: Experiment, session: Session, pilot: Evaluation) -> float:
    """Estimate the time of the feature tests, from one part of each."""
    studies = [s for s in study_units(experiment) if any(a.name not in pilot.failures for a in s.algorithms)]
    tasks = [s.submission(partial(_time_part, s.study, experiment.blocks, s.parts[0])) for s in studies]
    return sum(
        seconds * len(studies[index].parts)
        for index, seconds in session.cluster.stream(tasks)
        if not isinstance(seconds, Failure)
    )


def _time_part(study: Study, blocks: DesignPartition, columns: tuple[str, ...]) -> float:
    few = min(_PILOT_PERMUTATIONS, study.settings.permutations)
    for _ in range(2):  # the first round pays for compiling
        start = time.perf_counter()
        plan = study.load([prepare(study, blocks, columns).arrays])
        prepared = time.perf_counter()
        study.permute(plan, 0, few)
    return prepared - start + (time.perf_counter() - prepared) * study.settings.permutations / few
