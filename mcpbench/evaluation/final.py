"""The final: cross-validation or a backtest on the whole table, in rounds, so that poor algorithms can stop early."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.roster import BASELINE
from mcpbench.errors import TaskError
from mcpbench.evaluation.blocks import BlockFits
from mcpbench.evaluation.evaluate import Evaluation, EvaluationRequest, by_name, evaluate
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.fit_unit import Extras
from mcpbench.evaluation.fitted_models import compare_fitted_models
from mcpbench.evaluation.predictions import FoldPredictions, Predictions
from mcpbench.evaluation.session import Session
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Runner
from mcpbench.execution.units import Output, Unit, finish
from mcpbench.metrics.deviations import deviations, over_units, sample_size
from mcpbench.metrics.measure import Scoring
from mcpbench.partition.partition import Partition
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.stats.intervals.fold_scores import FoldScores, RowErrors, row_errors
from mcpbench.stats.intervals.sample_size import UnitWeights
from mcpbench.stats.race import FEWEST_UNITS_TO_RACE, Race
from mcpbench.stats.scores import TESTABLE_SETS
from mcpbench.verdict.choice import pair_to_compare
from mcpbench.verdict.evidence import Evidence, LargerSize
from mcpbench.verdict.from_folds import final_evidence
from mcpbench.verdict.gate import decide_gate

STAGE = "Fitting at full size"
EXTRAS = Extras(predictions=True, scorer_deviations=True)


@dataclass(frozen=True)
class FinalEvaluation(Evaluation):
    """The evaluation on the final's folds, baseline included. An algorithm that stopped early has only the first."""

    race: Race
    smaller: Sequence["FinalEvaluation"] = ()  # the steps before this one, of which the first is the folds
    left_behind: Mapping[str, int] = field(default_factory=dict)  # those not fitted here, and the last size of each
    failed_step: LargerSize | None = None  # the next step, if every algorithm that went on failed there

    @property
    def evidence(self) -> Evidence:
        """What the scores show, if some algorithm has any."""
        return final_evidence(self.race, self.train_rows, {name: self.times(name) for name in self.names})

    def stopped(self, fits: BlockFits) -> dict[str, Failure]:
        """Return the failures of those that might have won: they ran on the blocks, or only lacked time or memory."""
        return {
            name: failure
            for name, failure in self.failures.items()
            if name in fits.main.results or failure.kind == "process"
        }


def run_final(
    experiment: Experiment, session: Session, left_out: Collection[str], on_disjoint_sets: Mapping[str, np.ndarray]
) -> FinalEvaluation | None:
    """Fit rounds of folds until the race asks for no more. Return None if the run has no final.

    `on_disjoint_sets` has scores on smaller training sets, which bound how much one fit varies. A race needs them, and
    so does a final with only one split.
    """
    if (partition := experiment.final) is None:
        return None
    candidates = by_name(a for a in (*experiment.algorithms, experiment.baseline) if a.name not in left_out)
    runner = session.runner(STAGE)
    if on_disjoint_sets and len(partition.splits) > 1 and not _has_units_to_race(partition, runner):
        on_disjoint_sets = {}
    where = f" (at full size, with {partition.train_rows:,} training rows)"
    request = EvaluationRequest(partition, candidates, EXTRAS, splits={}, where=where)
    if experiment.sides:
        return _on_test_rows(experiment, runner, replace(request, splits=None))
    (evaluation,) = evaluate(experiment, runner, request)
    errors: dict[int, RowErrors] = {}
    while True:
        race = _race(experiment, evaluation, list(errors.values()), on_disjoint_sets)
        final = FinalEvaluation(**vars(evaluation), race=race)
        if not (folds := race.next_folds() or _folds_for_checks(experiment, final)):
            return final
        evaluation = evaluation.followed_by(*evaluate(experiment, runner, replace(request, splits=folds)))
        changed = [
            index
            for index, fold in enumerate(evaluation.predictions.folds)
            if index not in errors or not set(fold.units) <= set(errors[index].names)
        ]
        measured = measure_row_errors(experiment, runner, evaluation.predictions, changed)
        if isinstance(measured, Failure):
            raise TaskError(f"Comparing the full-size predictions {measured.cause}. Lower final.train_rows.")
        errors.update(zip(changed, measured, strict=True))


def _on_test_rows(experiment: Experiment, runner: Runner, request: EvaluationRequest) -> FinalEvaluation:
    """Fit each algorithm once, and compare the fitted models on the user's own test rows."""
    (evaluation,) = evaluate(experiment, runner, request)
    if not evaluation.names:
        return FinalEvaluation(**vars(evaluation), race=_race(experiment, evaluation, [], {}))
    race = compare_fitted_models(experiment, runner, evaluation)
    if isinstance(race, Failure):
        raise TaskError(f"Comparing the full-size predictions {race.cause}. Name fewer test rows or algorithms.")
    return FinalEvaluation(**vars(evaluation), race=race)


def _race(
    experiment: Experiment, evaluation: Evaluation, errors: list[RowErrors], on_disjoint_sets: Mapping[str, np.ndarray]
) -> Race:
    partition = evaluation.partition
    values = {name: evaluation.values(name, experiment.metric.name) for name in evaluation.results}
    in_time = bool(partition.periods)
    scores = FoldScores(
        values, errors, len(partition.splits), experiment.rules.sign, on_disjoint_sets, in_time, partition.disjoint
    )
    return Race(scores, experiment.rules, BASELINE, experiment.unseen_mistakes(partition))


def measure_row_errors(
    experiment: Experiment, runner: Runner, predictions: Predictions, folds: Sequence[int] | None = None
) -> list[RowErrors] | Failure:
    """Measure how far the choice of test rows moves each pair's gap, on each fold or on those listed.

    This is separate from the fits, so that changing the deciding metric refits nothing.
    """
    metric = experiment.metric.name
    measure = partial(_row_errors, experiment.scoring, metric)
    return predictions.map(runner, measure, RowErrors, "row errors", metric, folds=folds)


def _row_errors(scoring: Scoring, metric: str, fold: FoldPredictions) -> RowErrors:
    groups = fold.groups()

    def deviations_of(name: str) -> np.ndarray:
        if scoring.scorer:
            return fold.read_scorer_deviations(name)
        return over_units(
            partial(deviations, scoring, metric, fold.read(name)), scoring, groups, recur=fold.split.apart
        )

    size = sample_size(scoring, metric, fold.read(next(iter(fold.units))), groups, recur=fold.split.apart)
    return row_errors({name: deviations_of(name) for name in fold.units}, size)


def segment_pair(experiment: Experiment, final: FinalEvaluation) -> tuple[str, str] | None:
    """Return the two algorithms that are compared by segment, or None without segments or two that have scores."""
    if not experiment.config.data.segments or not final.names:
        return None
    return pair_to_compare(final.evidence, experiment.rules)


def _folds_for_checks(experiment: Experiment, final: FinalEvaluation) -> dict[str, range]:
    """Return the skipped folds that the segments or the gate need.

    A segment is a small share of each fold. A challenger may have been dropped for trailing a third algorithm, and a
    champion at a level that a gate over many runs does not accept.
    """
    rules = experiment.rules
    names = list(segment_pair(experiment, final) or ())
    if rules.challenger is not None:
        names += experiment.in_gate
    elif rules.runs > 1 and rules.champion in final.names and (gate := decide_gate(final.evidence, rules)):
        names += [rules.champion, final.race.leader] if gate["passed"] and final.race.leader != rules.champion else []
    scored = [name for name in names if name in final.names]
    return {name: rest for name in scored if (rest := range(len(final.results[name]), len(final.partition.splits)))}


def can_race(experiment: Experiment) -> bool:
    """Return whether algorithms may stop early. That is so only in a cross-validation that no steps follow.

    It takes a bound on how much a fit varies, from the curve's largest size. That must have enough disjoint training
    sets, and they must be no larger than the final's.
    """
    final = experiment.final
    if not (final and experiment.config.final and experiment.config.final.race and experiment.curve) or final.periods:
        return False
    if experiment.sides or final.disjoint or experiment.steps:
        return False
    largest = experiment.curve[-1]
    return largest.shares_tests and len(largest.splits) >= TESTABLE_SETS and largest.train_rows <= final.train_rows


def fit_largest_size(experiment: Experiment, session: Session, too_heavy: Collection[str]) -> Evaluation | None:
    """Fit the one size of the curve that a race needs, for a final whose other blocks are not fitted."""
    if not can_race(experiment):
        return None
    candidates = by_name(algorithm for algorithm in experiment.algorithms if algorithm.name not in too_heavy)
    return evaluate(experiment, session.runner(STAGE), EvaluationRequest(experiment.curve[-1], candidates))[0]


def scores_for_race(experiment: Experiment, largest: Evaluation | None) -> dict[str, np.ndarray]:
    """Return each algorithm's mean score on each of the curve's largest training sets, or nothing without a race."""
    if largest is None or not can_race(experiment):
        return {}
    means = {name: largest.matrix(name, experiment.metric.name).mean(axis=1) for name in largest.names}
    baseline = np.zeros(len(largest.partition.splits))  # a constant hardly depends on its training set
    return means and means | {BASELINE: baseline}


def _has_units_to_race(partition: Partition, runner: Runner) -> bool:
    """Return whether no fold depends on a few groups or heavy rows, so that the first folds represent the rest."""
    stored = partition.stored
    if stored.schema.group is None and stored.schema.weight is None:
        return True
    folder = stored.store.folder / "units"
    units = [Unit(folder, seeds.digest(vars(s)), float, partial(_effective_size, stored, s)) for s in partition.splits]
    return min(finish(units, runner.fan_out)) >= FEWEST_UNITS_TO_RACE


def _effective_size(blocks: StoredBlocks, split: Split) -> Output[float]:
    """Return the effective sample size of a split's test rows, given their groups and weights."""
    rows = blocks.load_test(split, [])
    units = np.arange(len(rows.y)) if rows.group is None else np.unique(rows.group, return_inverse=True)[1]
    return Output(UnitWeights.of(np.bincount(units, rows.weight)).effective_count)
