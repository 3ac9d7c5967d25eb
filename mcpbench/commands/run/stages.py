"""Run the stages that need the cluster, in order. Each takes what earlier ones returned, and changes none of it."""

import contextvars
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Protocol, TypeVar

from mcpbench.algorithms.compile_kernels import compiling_steps
from mcpbench.analyses.bias_variance import split_losses
from mcpbench.analyses.calibration import CalibrationCheck, check_calibration
from mcpbench.analyses.features import FeatureTests, test_features
from mcpbench.analyses.fewest_features.search import find_minimal_features
from mcpbench.analyses.importance import rank_features
from mcpbench.analyses.segments import SegmentComparison, compare_segments
from mcpbench.budget.budget import Budget
from mcpbench.budget.sizing import for_random_folds
from mcpbench.commands.run.conclude import Conclusion, conclude_run
from mcpbench.commands.run.job import Job
from mcpbench.commands.run.optional_stages import measure_gains, single_algorithms, test_features_in_time
from mcpbench.commands.run.profile import profile_table
from mcpbench.commands.run.random_folds import compare_on_random_folds
from mcpbench.commands.run.record import resolved_config, run_record
from mcpbench.commands.run.reserve import score_reserve
from mcpbench.commands.run.summarize import StageResults
from mcpbench.config.tuning import FEWEST_FEATURES, RANDOM_FOLDS, RESERVE
from mcpbench.evaluation.blocks import BlockFits, fit_blocks
from mcpbench.evaluation.session import CallStage, Session
from mcpbench.evaluation.steps import Step, run_folds, run_steps
from mcpbench.execution.cluster import Submission
from mcpbench.run_folder.record import RunRecord
from mcpbench.summary import main_algorithm
from mcpbench.tuning.stage import NO_PLAN, Tuned, needs_trials

T = TypeVar("T")
_MOST_AT_ONCE = 8


def run_stages(job: Job, session: Session, call: CallStage, start: float) -> tuple[RunRecord, StageResults]:
    """Run every stage, and return run.json's content and what the stages returned. Any budget counts from `start`."""
    budget = Budget(job.config, session, start)
    profile = call("profile", lambda: profile_table(job, session))
    untuned = call("partition", lambda: profile.cut(session))
    record = run_record(job, profile.split, untuned)
    if job.out.record() is None:
        job.out.bind(record)
    if job.scheduler is None:  # local workers share one cache, so they can share out the compiling
        steps = compiling_steps(job.config, untuned.blocks.schema.task)
        budget.exempt(lambda: list(session.cluster.stream(map(Submission, steps))))
    tuned = Tuned(untuned)
    if needs_trials(untuned):
        tuned = call("tune", lambda: budget.tune(untuned, profile.on_random_folds is not None))

    def optional(stage: str, name: str, work: Callable[[Session], T]) -> T | None:
        return call(stage, lambda: budget.if_time(name, work))

    def compare() -> tuple[BlockFits, Step, Step, SegmentComparison, Conclusion]:
        fits = call("fit", lambda: fit_blocks(tuned.experiment, session))
        folds = call("final", lambda: run_folds(tuned.experiment, session, fits))
        on_random = None
        if planned := profile.on_random_folds:
            plan = for_random_folds(budget.plan, tuned.tuner.spaces) if tuned.tuner and budget.is_limited else NO_PLAN
            work = partial(compare_on_random_folds, planned, folds.experiment, plan, fits.too_heavy)
            on_random = optional("random folds", RANDOM_FOLDS, work)
        last = call("steps", lambda: run_steps(folds, session, budget.attempt)) if folds.experiment.steps else folds
        segments = SegmentComparison()
        if job.config.data.segments:
            segments = call("segments", lambda: compare_segments(last.experiment, session, last.final))
        by_segment = None if job.config.data.segments and not segments.rows else segments.rows
        conclude = partial(conclude_run, last.experiment, fits, last.final, profile.notices, on_random, by_segment)
        return fits, folds, last, segments, call("analyze", conclude)

    testing: Future[FeatureTests] | None = None
    with _together(session) as begin:
        comparing = begin(compare)
        if not budget.is_limited:  # with a budget, the feature tests get the time that is left
            testing = begin(lambda: call("test features", lambda: test_features(untuned, session)))
        begin(lambda: import_module("mcpbench.report.html"))  # slow to load, and the driver is idle
    fits, folds, (experiment, final), segments, conclusion = comparing.result()
    tuned = replace(tuned, experiment=experiment)
    verdict = conclusion.verdict

    def analyse() -> StageResults:
        losses = call("bias and variance", lambda: split_losses(experiment, session, fits.main))
        importance = {}
        if conclusion.final and (name := main_algorithm(verdict)):
            importance = call(
                "importance", partial(rank_features, experiment, session, name, conclusion.deciding.predictions)
            )
        calibration = CalibrationCheck()
        if final:
            calibration = call("calibration", lambda: check_calibration(experiment, session, final))
        minimal = None
        if job.config.minimal_features:
            scored = folds.final.names if folds.final and conclusion.final else fits.main.names
            search = partial(find_minimal_features, experiment, recommended=verdict["recommended"], scored=scored)
            minimal = optional("fewest features", FEWEST_FEATURES, search)
        singles = single_algorithms(experiment, verdict)
        gains = {}
        if tuned.tuner and folds.final and conclusion.final and singles:
            on_folds = replace(tuned, experiment=folds.experiment)
            gains = call("gains", partial(measure_gains, on_folds, folds.final, conclusion, budget))
        in_time = partial(test_features_in_time, untuned, singles, budget)
        tests = testing.result() if testing else call("test features", in_time)
        return StageResults(
            tuned, fits, final, tests, conclusion, None, losses, calibration, segments, minimal, gains, importance
        )

    with _together(session) as begin:  # the reserve is a single fit, which would leave the other workers idle
        reserving = begin(lambda: optional("reserve", RESERVE, partial(score_reserve, experiment, verdict=verdict)))
        analysing = begin(analyse)
    record = record | {"config": resolved_config(job.config, untuned, tuned, budget.finish())}
    return record, replace(analysing.result(), reserved=reserving.result())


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
