"""Proposing settings with Optuna's TPE sampler, in an order that depends only on the seed and the earlier losses."""

import itertools
import logging
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from mcpbench.tuning.spaces import Space
from mcpbench.utils.silence import silenced

_BATCH = 4  # the fewest settings that are proposed together, and so can be tried at the same time
_RANDOM_TRIALS = 8  # with the short list, before the sampler learns from the losses
_FEW_SETTINGS = 64  # a space with no more is gone through in random order, so that none is proposed twice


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
