"""The final in steps: its folds, and then larger and larger training sets for the algorithms that could still lead."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from mcpbench.algorithms.blend import Blend
from mcpbench.algorithms.roster import Algorithm
from mcpbench.algorithms.settings import TREE_GROWTH, TrainingSet
from mcpbench.config.tuning import STEP_TO
from mcpbench.errors import TaskError
from mcpbench.evaluation.blocks import BlockFits
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import FinalEvaluation, run_final, scores_for_race, segment_pair
from mcpbench.evaluation.memory import NoMemoryError, check_memory, has_memory_to_spare, with_memory_use, within_memory
from mcpbench.evaluation.session import Session
from mcpbench.notices import Code, Notice
from mcpbench.partition.cut import Cutter
from mcpbench.partition.cut_final import FinalCutter, NoFinalError
from mcpbench.partition.partition import Partition
from mcpbench.run_folder.store import data_folder
from mcpbench.stats.steps import Size, could_still_lead
from mcpbench.verdict.evidence import LargerSize

T = TypeVar("T")
_TREND_SHARE = 1 / 4  # of the folds' training rows, for the size that shows how the gaps are moving
_CELL_SECONDS = 1e-7  # to read the table again and load the rows


class Attempt(Protocol):
    """A function that runs a named stage, or returns None if a budget lacks the time. `seconds` has each fit's."""

    def __call__(self, name: str, stage: Callable[[Session], T], seconds: list[float]) -> T | None: ...


class Step(NamedTuple):
    """The experiment with its final at one size, and the evaluation there. That is None if it has no final."""

    experiment: Experiment
    final: FinalEvaluation | None


def run_folds(experiment: Experiment, session: Session, fits: BlockFits) -> Step:
    """Run the final on its folds or periods, at a size that the workers can hold."""
    experiment = within_memory(experiment, session, [fits.main, *fits.curve], fits.too_heavy)
    on_disjoint_sets = scores_for_race(experiment, fits.curve[-1] if fits.curve else None)
    return Step(experiment, run_final(experiment, session, fits.too_heavy, on_disjoint_sets))


def run_steps(first: Step, session: Session, attempt: Attempt) -> Step:
    """Go on from the folds through the experiment's steps, and return the last one that was made.

    If the user did not ask for all the rows, a step that fails or lacks memory only ends the steps.
    """
    experiment, folds = first
    if folds is None or not folds.names or not experiment.steps:
        return first
    top_rows = experiment.steps[-1]
    seconds = _seconds(experiment, folds, [folds.race.leader], experiment.steps[0])
    seconds += [_TREND_SHARE * own for own in folds.seconds().values()] * len(folds.partition.splits)
    smaller = attempt(_name(experiment.steps[0]), partial(_on_fewer_rows, experiment, folds), seconds)
    if smaller is None:
        return first
    is_asked = experiment.config.final is not None and experiment.config.final.train_rows == "all"
    has_time_limit = bool(experiment.config.budget or experiment.config.budget_plan)
    before, now = smaller, folds
    experiment = with_memory_use(experiment, [smaller, folds])
    for rows in experiment.steps:
        names = _to_take_along(experiment, before, now, top_rows)
        is_alone = len(names) == 1 and not has_time_limit
        if is_alone and rows != top_rows and has_memory_to_spare(experiment, session, names, top_rows):
            continue  # with no rival left and ample memory, a smaller step would show nothing
        stage = partial(_step, experiment, folds, names, rows)
        try:
            step = attempt(_name(rows), stage, _seconds(experiment, now, names, rows))
        except (NoMemoryError, NoFinalError, TaskError) as error:
            if is_asked:
                raise
            return Step(_with_warning(experiment, rows, str(error)), now)
        if step is None or step.final is None:
            break
        if step.final.failures and not (is_asked and step.final.names):
            name, failure = next(iter(step.final.failures.items()))
            failed = LargerSize(step.final.train_rows, {}, {}, list(step.final.failures))
            experiment = _with_warning(experiment, rows, f"{name!r} failed there: {failure.cause}.")
            return Step(experiment, replace(now, failed_step=failed if is_asked else None))
        left_behind = {**now.left_behind, **{name: now.train_rows for name in now.names if name not in names}}
        failures = {**now.failures, **step.final.failures}
        before, now = now, replace(step.final, failures=failures, smaller=(*now.smaller, now), left_behind=left_behind)
        most_export_rows = experiment.rows if rows == top_rows else rows
        experiment = replace(with_memory_use(step.experiment, [now]), most_export_rows=most_export_rows)
    return Step(experiment, now)


def _name(rows: int) -> str:
    return f"{STEP_TO}{rows:,} training rows"


def _with_warning(experiment: Experiment, rows: int, cause: str) -> Experiment:
    notice = Notice(Code.CHECK_FAILED, f"The verdict does not include {_name(rows)}. {cause}")
    return replace(experiment, notices=[*experiment.notices, notice])


def _on_fewer_rows(experiment: Experiment, folds: FinalEvaluation, session: Session) -> FinalEvaluation | None:
    fewer = folds.partition.capped(max(2, int(_TREND_SHARE * folds.train_rows)))
    return run_final(replace(experiment, final=fewer), session, _others(experiment, folds.names), {})


def _others(experiment: Experiment, names: Collection[str]) -> list[str]:
    return [algorithm.name for algorithm in experiment.algorithms if algorithm.name not in names]


def _to_take_along(experiment: Experiment, before: FinalEvaluation, now: FinalEvaluation, top_rows: int) -> list[str]:
    """Return those that could still lead, with those of the gate, the segments' pair, and a blend's members."""
    able = could_still_lead(Size(before.train_rows, before.race), Size(now.train_rows, now.race), top_rows)
    names = {*able, *experiment.in_gate, *(segment_pair(experiment, now) or ())}
    for algorithm in experiment.algorithms:
        if isinstance(algorithm, Blend) and algorithm.name in names:
            names |= algorithm.weights_by_name.keys()
    return [name for name in now.names if name in names]


def _seconds(experiment: Experiment, now: FinalEvaluation, names: Sequence[str], rows: int) -> list[float]:
    """Estimate the time of a step's cut and of each of its fits. A tuned booster's trees grow with its rows."""
    row_seconds = _CELL_SECONDS * len(now.partition.schema.features)
    fits = [
        now.seconds()[own.name] * (rows / now.train_rows) ** (1.1 + TREE_GROWTH * bool(own.tuned.trees))
        for own in map(experiment.algorithm, names)
        if not isinstance(own, Blend)
    ]
    return [
        experiment.rows * row_seconds,
        *[fit + rows * row_seconds for fit in fits] * (len(now.partition.periods) or 1),
    ]


def _step(experiment: Experiment, folds: FinalEvaluation, names: Sequence[str], rows: int, session: Session) -> Step:
    """Fit these algorithms on so many rows. Their spread over the `folds` bounds how much one fit varies."""
    session = session.as_one_stage(f"Fitting on {rows:,} rows")
    singles = [name for name in names if not isinstance(experiment.algorithm(name), Blend)]
    check_memory(experiment, session, singles, rows)
    assert experiment.config.final is not None
    cutter = Cutter(experiment.counts, experiment.config.seed, data_folder(session.work), session.runner("").fan_out)
    needed = experiment.scoring.needed_classes(experiment.metric)
    most_rows = experiment.rows if rows == experiment.steps[-1] else rows
    partition = FinalCutter(cutter, experiment.blocks, experiment.config.final, needed).step(folds.partition, most_rows)
    algorithms = [_with_settings_for(algorithm, folds.partition, partition) for algorithm in experiment.algorithms]
    assert experiment.final is not None
    notices = [*(own for own in experiment.notices if own not in experiment.final.notices), *partition.notices]
    experiment = replace(experiment, final=partition, algorithms=algorithms, notices=notices, memory_limit=None)
    on_folds = {name: np.array(scores) for name, scores in folds.race.scores.values.items()}
    variation = on_folds if len(partition.splits) == 1 else {}
    return Step(experiment, run_final(experiment, session, _others(experiment, names), variation))


def _with_settings_for(algorithm: Algorithm, folds: Partition, step: Partition) -> Algorithm:
    """Return the algorithm with settings for a step, which none of its test rows chose.

    Each period keeps its own. One test set gets the export's, since it avoids the rows that chose those.
    """
    if not algorithm.variants:
        return algorithm
    store = step.stored.store.name
    added = {TrainingSet(store): replace(algorithm, variants={})}
    if step.periods:
        first = folds.stored.store.name
        added = {TrainingSet(store, own.train): algorithm.on(TrainingSet(first, own.train)) for own in step.splits}
    return replace(algorithm, variants={**algorithm.variants, **added})
