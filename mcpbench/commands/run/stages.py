"""Run the stages that need the cluster, in order. Each takes what earlier ones returned, and changes none of it."""

import contextvars
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib import import_module
from typing import Protocol, TypeVar

from mcpbench.algorithms.compile_kernels import compiling_steps
from mcpbench.analyses.bias_variance import split_losses
from mcpbench.analyses.calibration import CalibrationCheck, check_calibration
from mcpbench.analyses.deciles import check_deciles
from mcpbench.analyses.features import test_features
from mcpbench.analyses.fewest_features.search import find_minimal_features
from mcpbench.analyses.segments import SegmentComparison, compare_segments
from mcpbench.commands.run.conclude import Conclusion, conclude_run
from mcpbench.commands.run.job import Job
from mcpbench.commands.run.profile import profile_table
from mcpbench.commands.run.random_folds import compare_on_random_folds
from mcpbench.commands.run.record import run_record
from mcpbench.commands.run.reserve import score_reserve
from mcpbench.commands.run.summarize import StageResults
from mcpbench.evaluation.blocks import BlockFits, fit_blocks
from mcpbench.evaluation.final import FinalEvaluation, run_final
from mcpbench.evaluation.session import CallStage, Session
from mcpbench.execution.cluster import Submission
from mcpbench.run_folder.record import RunRecord
from mcpbench.summary import Reserved

T = TypeVar("T")
_MOST_AT_ONCE = 8


def run_stages(job: Job, session: Session, call: CallStage) -> tuple[RunRecord, StageResults]:
    """Run every stage, and return run.json's content and what the stages returned."""
    profile = call("profile", lambda: profile_table(job, session))
    experiment = call("partition", lambda: profile.cut(session))
    record = run_record(job, profile.split, experiment)
    if job.out.record() is None:
        job.out.bind(record)
    if job.scheduler is None:  # local workers share one cache, so they can share out the compiling
        list(session.cluster.stream(map(Submission, compiling_steps(job.config, experiment.blocks.schema.task))))

    def compare() -> tuple[BlockFits, FinalEvaluation | None, Conclusion, Reserved | None]:
        fits = call("fit", lambda: fit_blocks(experiment, session))
        final = call(
            "final", lambda: run_final(experiment, session, fits.too_heavy, fits.curve[-1] if fits.curve else None)
        )
        on_random = None
        if planned := profile.on_random_folds:
            on_random = call(
                "random folds", lambda: compare_on_random_folds(planned, experiment, session, fits.too_heavy)
            )
        conclusion = call("analyze", lambda: conclude_run(experiment, fits, final, profile.notices, on_random))
        return fits, final, conclusion, call("reserve", lambda: score_reserve(experiment, session, conclusion.verdict))

    with _together(session) as start:
        comparing = start(compare)
        testing = start(lambda: call("test features", lambda: test_features(experiment, session)))
        start(lambda: import_module("mcpbench.report.html"))  # slow to load, and the driver is idle
    fits, final, conclusion, reserved = comparing.result()
    losses = call("bias and variance", lambda: split_losses(experiment, session, fits.main))
    calibration = CalibrationCheck()
    if final:
        check = check_calibration if experiment.scoring.classes else check_deciles
        calibration = call("calibration", lambda: check(experiment, session, final))
    segments = SegmentComparison()
    if job.config.data.segments:
        segments = call("segments", lambda: compare_segments(experiment, session, final))
    minimal = None
    if job.config.minimal_features:
        recommended = conclusion.verdict["recommended"]
        scored = conclusion.final.names if conclusion.final else fits.main.names
        minimal = call("fewest features", lambda: find_minimal_features(experiment, session, recommended, scored))
    return record, StageResults(
        experiment,
        fits,
        final,
        testing.result(),
        conclusion,
        reserved,
        losses,
        calibration,
        segments,
        minimal,
    )


class _Start(Protocol):
    def __call__(self, stage: Callable[[], T]) -> Future[T]: ...


@contextmanager
def _together(session: Session) -> Iterator[_Start]:
    """Yield a function that starts a stage, then wait for all. The first to fail, or an interrupt, stops the rest."""
    running: list[Future] = []
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:

        def start(stage: Callable[[], T]) -> Future[T]:
            running.append(pool.submit(contextvars.copy_context().run, stage))
            return running[-1]

        try:
            yield start
            for done in wait(running, return_when=FIRST_EXCEPTION).done:
                done.result()
        except BaseException:
            session.cluster.stop()
            raise
