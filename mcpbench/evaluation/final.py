"""The stage that plays the final: every algorithm on the same folds of the whole table, in rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.roster import BASELINE, Algorithm
from mcpbench.errors import RunError
from mcpbench.evaluation.error_unit import MeasureRowErrors, count_effective_units
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.fit_unit import Extras, FitResult
from mcpbench.evaluation.fits import BlockFits, defined, fit_unit, median_times
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Runner
from mcpbench.execution.units import Unit, finish
from mcpbench.partition.final_cut import FinalCut
from mcpbench.partition.plan.splits import Splits
from mcpbench.stats.final import Verdict, pair_to_compare
from mcpbench.stats.intervals.fold_scores import FoldScores, RowErrors
from mcpbench.stats.race import FEWEST_UNITS_TO_RACE, Race
from mcpbench.stats.scores import TESTABLE_SETS

STAGE = "Playing the final"
EXTRAS = Extras(predictions=True, scorer_deviations=True)


@dataclass(frozen=True)
class Played:
    """What the stage returns. The baseline is among the algorithms."""

    race: Race
    results: Mapping[str, Sequence[FitResult]]  # of the first folds, as many as each played
    failures: Mapping[str, Failure]

    def stopped(self, fits: BlockFits) -> dict[str, Failure]:
        """The failures of those that might have won: they ran on the blocks, or only lacked time or memory here."""
        return {
            name: failure
            for name, failure in self.failures.items()
            if name in fits.main.results or failure.kind == "process"
        }


def final_unit(experiment: Experiment, cut: FinalCut, algorithm: Algorithm, fold: int) -> Unit[FitResult]:
    """The unit that fits an algorithm for one fold. Its arrays are that fold's predictions; see `read_predictions`."""
    return fit_unit(experiment, cut.stored, algorithm, cut.splits.splits[fold], EXTRAS)


def errors_unit(experiment: Experiment, cut: FinalCut, players: Mapping[str, Algorithm], fold: int) -> Unit[RowErrors]:
    """The unit that measures the row errors among these algorithms, once each has been fitted for that fold."""
    fits = {name: final_unit(experiment, cut, algorithm, fold).name for name, algorithm in players.items()}
    metric, folder = experiment.metric.name, experiment.work / "fits"
    compute = MeasureRowErrors(cut.stored, cut.splits.splits[fold], experiment.scoring, metric, folder, fits)
    return Unit(experiment.work / "checks", f"errors-{seeds.digest(fits, metric)}", RowErrors, compute)


def play_final(experiment: Experiment, session: Session, fits: BlockFits) -> Played | None:
    """Play rounds until the race is over. None if the run has no final.

    An algorithm that raised on a block plays too, as it may only have needed more rows. One that crashed or ran out
    of time or memory there would do so here.
    """
    if (cut := experiment.final) is None:
        return None
    too_heavy = {name for name, failure in fits.main.failures.items() if failure.kind == "process"}
    players = {one.name: one for one in (*experiment.algorithms, experiment.baseline) if one.name not in too_heavy}
    runner, on_disjoint_sets = session.runner(STAGE), _on_disjoint_sets(experiment, fits)
    if on_disjoint_sets and not _has_units_to_race(cut, runner):
        on_disjoint_sets = {}
    rounds = _Rounds(experiment, cut, runner, players, on_disjoint_sets)
    while folds := rounds.race().next_folds() or _for_segments(experiment, rounds.played()):
        rounds.fit(folds)
        rounds.measure()
    return rounds.played()


def segment_pair(experiment: Experiment, played: Played) -> tuple[str, str] | None:
    """The two algorithms that are compared by segment. None if there are no segments, or not two with scores."""
    if not experiment.config.data.segments or not played.race.names:
        return None
    times = {name: median_times(played.results[name]) for name in played.race.names}
    seconds = {name: time["fit"] + time["predict"] for name, time in times.items()}
    return pair_to_compare(Verdict(played.race, None, seconds), experiment.champion)


def _for_segments(experiment: Experiment, played: Played) -> dict[str, range]:
    """The folds that racing spared that pair. A segment is a small share of each fold, so it needs them all."""
    race, pair = played.race, segment_pair(experiment, played) or ()
    return {name: left for name in pair if (left := range(race.played(name), race.scores.folds))}


def racing_size(experiment: Experiment) -> Splits | None:
    """The curve's largest disjoint training sets, which bound how much a fit varies. None if there can be no race.

    They are a bound only if they are no larger than the final's. Periods are never raced.
    """
    cut, settings, curve = experiment.final, experiment.config.final, experiment.curve
    if not (cut and settings and settings.race and curve) or cut.periods:
        return None
    largest = curve[-1]
    enough = largest.share_tests and len(largest.splits) >= TESTABLE_SETS
    return largest if enough and largest.train_rows <= cut.splits.train_rows else None


def _on_disjoint_sets(experiment: Experiment, fits: BlockFits) -> dict[str, np.ndarray]:
    """Each algorithm's mean score on each of those sets. Empty if there is no race."""
    if (splits := racing_size(experiment)) is None:
        return {}
    largest = fits.curve[-1]
    means = {name: largest.matrix(name, experiment.metric.name).mean(axis=1) for name in largest.names}
    return means and means | {BASELINE: np.zeros(len(splits.splits))}  # a constant hardly depends on its training set


def _has_units_to_race(cut: FinalCut, runner: Runner) -> bool:
    """Whether no fold rests on a few groups or heavy rows, so that the first folds can speak for the rest."""
    stored = cut.stored
    if stored.schema.group is None and stored.schema.weight is None:
        return True
    units = [
        Unit(
            stored.store.folder / "units",
            seeds.digest(vars(split)),
            float,
            partial(count_effective_units, stored, split),
        )
        for split in cut.splits.splits
    ]
    return min(finish(units, runner.fan_out)) >= FEWEST_UNITS_TO_RACE


@dataclass
class _Rounds:
    """The fits and the row errors so far."""

    experiment: Experiment
    cut: FinalCut
    runner: Runner
    players: Mapping[str, Algorithm]
    on_disjoint_sets: Mapping[str, np.ndarray]
    failures: dict[str, Failure] = field(default_factory=dict)
    _results: dict[tuple[str, int], FitResult] = field(default_factory=dict)
    _errors: dict[int, RowErrors] = field(default_factory=dict)

    def results(self) -> dict[str, list[FitResult]]:
        folds = range(len(self.cut.splits.splits))
        return {
            name: [self._results[name, fold] for fold in folds if (name, fold) in self._results]
            for name in self.players
            if name not in self.failures
        }

    def played(self) -> Played:
        return Played(self.race(), self.results(), self.failures)

    def race(self) -> Race:
        metric, rules = self.experiment.metric.name, self.experiment.rules
        values = {name: [one.tests[0].values[metric] for one in found] for name, found in self.results().items()}
        errors = [self._errors[fold] for fold in sorted(self._errors)]
        folds, in_time = len(self.cut.splits.splits), bool(self.cut.periods)
        scores = FoldScores(values, errors, folds, rules.sign, self.on_disjoint_sets, in_time)
        return Race(scores, rules, BASELINE, self.experiment.unseen_mistakes(self.cut, range(folds)))

    def fit(self, folds: Mapping[str, range]) -> None:
        """Play these folds. An algorithm that fails on one is given up."""
        slots = sorted((fold, name == BASELINE, name) for name, own in folds.items() for fold in own)
        tasks = [
            Submission(self._unit(name, fold), self.players[name].entry.timeout, partial(self._is_in, name), name)
            for fold, _, name in slots
        ]
        for position, outcome in self.runner.run(tasks):
            fold, _, name = slots[position]
            if isinstance(outcome := defined(outcome, self.experiment.metric.name), Failure):
                where = f"in the final, at {self.cut.splits.train_rows:,} training rows"
                self.failures.setdefault(name, replace(outcome, cause=f"{outcome.cause} ({where})"))
            else:
                self._results[name, fold] = outcome

    def measure(self) -> None:
        """Measure the row errors of each fold that has gained a player."""
        results, units = self.results(), {}
        for fold in range(len(self.cut.splits.splits)):
            played = {name: self.players[name] for name, found in results.items() if len(found) > fold}
            if not set(played) <= set(self._errors[fold].names if fold in self._errors else ()):
                units[fold] = errors_unit(self.experiment, self.cut, played, fold)
        folds = list(units)
        for position, outcome in self.runner.run([Submission(unit) for unit in units.values()]):
            if isinstance(outcome, Failure):
                raise RunError(f"Comparing the final's predictions {outcome.cause}. Lower final.train_rows.")
            self._errors[folds[position]] = outcome

    def _unit(self, name: str, fold: int) -> Unit[FitResult]:
        return final_unit(self.experiment, self.cut, self.players[name], fold)

    def _is_in(self, name: str) -> bool:
        return name not in self.failures
