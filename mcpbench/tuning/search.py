"""One algorithm's trials on one set of search rows.

Optuna's TPE sampler proposes the settings, in an order that depends only on the seed and the earlier losses. Every
setting is screened: on one inner split, with few trees, and on a sample if the rows are many. The best few are then
confirmed on all the rows and more splits, and the best of those is chosen.
"""

import itertools
import logging
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from mcpbench import seeds
from mcpbench.algorithms.for_metric.outputs import ThresholdSearch
from mcpbench.algorithms.roster import Algorithm
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.search_rows import SMALL_SEARCH
from mcpbench.limits import FEWEST_TRIALS
from mcpbench.metrics.search_loss import SearchLoss
from mcpbench.tuning.search_sets import SearchSet
from mcpbench.tuning.spaces import Space
from mcpbench.tuning.trees import TRIAL_TREES, for_trial
from mcpbench.tuning.trial import Trial, TrialResult
from mcpbench.utils.silence import silenced

_BATCH = 4  # the fewest settings that are proposed together, and so can be tried at the same time
_RANDOM_TRIALS = 8  # with the short list, before the sampler learns from the losses
_FEW_SETTINGS = 64  # a space with no more is gone through in random order, so that none is proposed twice
_CONFIRMED_ONE_IN = 6
_MOST_CONFIRMED = 5
_SCREENED_ROWS = (2_000, 20_000)
_SCREENED_CELLS = 1_000_000
_ONE_SPLIT_FROM = 50_000  # search rows; with so many, one split is enough to confirm a setting
_CLEAR_GAIN = 0.002  # of the loss


class Proposals:
    """The settings proposed so far. They come in batches, so the number of workers has no effect on them."""

    def __init__(self, space: Space, seed: int) -> None:
        self.settings: list[dict[str, Any]] = []
        self._space = space
        self._distributions = {name: _distribution(values) for name, values in space.values.items()}
        self._waiting: list[optuna.Trial] = []
        first: Sequence[Mapping[str, Any]] = [self._encoded(setting) for setting in space.first]
        if space.size <= _FEW_SETTINGS:
            every = list(itertools.product(*(range(len(values)) for values in space.values.values())))
            order = np.random.default_rng(seed).permutation(len(every))
            first = [dict(zip(space.values, every[index], strict=True)) for index in order]
        with _quietly():
            sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, multivariate=True, seed=seed)
            self._study = optuna.create_study(sampler=sampler)
            for setting in first:
                self._study.enqueue_trial(dict(setting))

    def add_batch(self, losses: Sequence[float | None]) -> None:
        """Propose more settings, given the loss of each one so far. A failure counts as the worst."""
        with _quietly():
            for trial, loss in zip(self._waiting, losses[len(losses) - len(self._waiting) :], strict=True):
                self._study.tell(trial, math.inf if loss is None else loss)
            size = max(_BATCH, len(self.settings) // 8)
            self._waiting = [self._study.ask(self._distributions) for _ in range(size)]
        self.settings += [self._decoded(trial.params) for trial in self._waiting]

    def _encoded(self, setting: Mapping[str, Any]) -> dict[str, Any]:
        values = self._space.values
        return {
            name: values[name].index(own) if isinstance(values[name], list) else own for name, own in setting.items()
        }

    def _decoded(self, drawn: Mapping[str, Any]) -> dict[str, Any]:
        return {name: _value(values, drawn[name]) for name, values in self._space.values.items()}


def _distribution(values: list[Any] | Mapping[str, Any]) -> BaseDistribution:
    """Return the distribution of a parameter. Choices are drawn by index, since Optuna takes only plain values."""
    if isinstance(values, list):
        return CategoricalDistribution(range(len(values)))
    return (IntDistribution if isinstance(values["low"], int) else FloatDistribution)(**values)


def _value(values: list[Any] | Mapping[str, Any], drawn: Any) -> Any:
    """Return the drawn value. A float is rounded to what a person would type, if its range is wide enough for that."""
    if isinstance(values, list):
        return values[drawn]
    if isinstance(values["low"], int):
        return int(drawn)
    rounded = float(f"{drawn:.3g}")
    low, high = values["low"], values["high"]
    return rounded if low <= rounded <= high and abs(rounded - drawn) < (high - low) / 200 else float(drawn)


@contextmanager
def _quietly() -> Iterator[None]:
    with silenced([logging.getLogger("optuna")]), warnings.catch_warnings(action="ignore"):
        yield


def is_clear_gain(before: float, after: float) -> bool:
    return after < before - _CLEAR_GAIN * abs(before)


class Choice(NamedTuple):
    """A setting that was chosen, and the trials that chose it."""

    number: int  # of its trial, from 1
    params: Mapping[str, Any]
    result: TrialResult
    trials: list[Trial]


class Search:
    """The settings tried so far, with their results, in the order in which they were proposed."""

    def __init__(self, experiment: Experiment, algorithm: Algorithm, space: Space, rows: SearchSet) -> None:
        self.experiment = experiment
        self.algorithm = algorithm
        self.space = space
        self.rows = rows
        self.results: list[TrialResult] = []
        self.confirmed: dict[int, Choice] = {}  # by number

    @cached_property
    def _proposals(self) -> Proposals:
        # Each training set's search has its own draws, so that luck in them shows in the spread over the folds.
        return Proposals(self.space, seeds.random_state(self.experiment.config.seed, "tune", self.rows.label))

    @cached_property
    def loss(self) -> SearchLoss:
        """The loss. The Brier score stands in only where no setting can change how probabilities become classes."""
        algorithm = self.algorithm
        metric = self.experiment.metric
        is_likeliest = algorithm.is_known_estimator or self.space.is_built_in or not self.space.values
        follows = algorithm.output is not None or (is_likeliest and not metric.by_class)
        return SearchLoss(self.experiment.scoring, metric, follows and algorithm.gives_probabilities)

    def params(self, number: int) -> Mapping[str, Any]:
        return self._proposals.settings[number - 1] if self.space.values else {}

    def next_numbers(self, count: int) -> range:
        """Return the numbers of the trials that can be run now, on the way to this many."""
        done = len(self.results)
        if done < count and self.space.values and done == len(self._proposals.settings):
            self._proposals.add_batch([result.loss for result in self.results])
        return range(done + 1, min(count, len(self._proposals.settings) if self.space.values else 1) + 1)

    def screening(self, number: int) -> Trial:
        division = self.rows.division
        splits = range(max(1, division.splits) if division.rows < SMALL_SEARCH else 1)
        return self.trial(self.params(number), self.rows, tuple(splits), self._screened_rows)

    def confirming(self, number: int) -> list[Trial]:
        """Return the trials that confirm a setting. Its screening is one of them, unless that was on a sample."""
        division = self.rows.division
        first = replace(self.screening(number), most_rows=None, stores_predictions=self.experiment.config.blends)
        # A booster that is still improving at its last tree has much to learn, so chance matters little beside that.
        is_clear = division.rows >= _ONE_SPLIT_FROM or not self.results[self.ranked()[0] - 1].has_stopped
        rest = () if is_clear or len(self.to_confirm) == 1 else tuple(range(len(first.splits), division.splits))
        return [first, replace(first, splits=rest)] if rest else [first]

    def trial(
        self, params: Mapping[str, Any], rows: SearchSet, splits: tuple[int, ...], most_rows: int | None,
        most_trees: int = TRIAL_TREES,
    ) -> Trial:  # fmt: skip
        experiment = self.experiment
        algorithm = replace(self.algorithm, tuned=for_trial(self.space, params, most_trees))
        if isinstance(algorithm.output, ThresholdSearch) and self.loss.uses_brier:
            algorithm = replace(algorithm, output=None)  # its threshold would change no loss here
        is_stored = experiment.config.blends and most_rows is None
        limit = most_trees if self.space.boosting else None
        folder = experiment.work / "trials"
        return Trial(folder, experiment.key, rows.rows, algorithm, self.loss, splits, most_rows, limit, is_stored)

    def ranked(self) -> list[int]:
        """Return the numbers of the trials that have a loss, best first, and without repeated settings."""
        losses = {number: own.loss for number, own in enumerate(self.results, 1) if own.loss is not None}
        first = {repr(self.params(number)): number for number in reversed(losses)}
        return sorted(first.values(), key=lambda number: (losses[number], number))

    @property
    def to_confirm(self) -> list[int]:
        return self.ranked()[: min(_MOST_CONFIRMED, math.ceil(len(self.results) / _CONFIRMED_ONE_IN))]

    @property
    def choice(self) -> Choice | None:
        """The best of the confirmed settings or, before any is, of those screened. None if all have failed."""
        if confirmed := [own for own in self.confirmed.values() if own.result.loss is not None]:
            return min(confirmed, key=lambda own: (own.result.loss, own.number))
        if self.confirmed or not (ranked := self.ranked()):
            return None
        return Choice(ranked[0], self.params(ranked[0]), self.results[ranked[0] - 1], [])

    @property
    def is_improving(self) -> bool:
        """Whether a trial in the latest third was clearly better than all before it, or there are too few to say."""
        if len(self.results) >= self.space.size:
            return False
        losses = [math.inf if result.loss is None else result.loss for result in self.results]
        earlier = losses[: len(losses) * 2 // 3]
        if len(losses) < FEWEST_TRIALS or not math.isfinite(min(earlier, default=math.inf)):
            return True
        return is_clear_gain(min(earlier), min(losses))

    @property
    def _screened_rows(self) -> int | None:
        """The most rows on each side of a screening, or None for all. Without trees to spare, it spares rows."""
        fewest, most = _SCREENED_ROWS
        available = self.rows.division.train_rows
        rows = min(most, _SCREENED_CELLS // len(self.rows.rows.stored.schema.features))
        if self.space.values and not self.space.is_built_in and available >= 3 * fewest:
            rows = min(rows, available // 3)
        return max(rows, fewest) if max(rows, fewest) < available else None
