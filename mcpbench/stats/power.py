"""Power analysis: the smallest gap that a design can detect, given the observed variance of a pair's gap."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mcpbench import seeds
from mcpbench.stats.intervals.blocks import Differences, all_pairs
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores

DRAWS = 4_000


class Noise(NamedTuple):
    """The variance of one pair's gap by source, in units of `scale` squared. Blocked scores have only `train`."""

    train: float
    test: float
    residual: float
    scale: float


def noise(differences: Differences) -> list[Noise]:
    """Return each pair's variance components by moments. A negative one is set to zero, and the total is kept."""
    parts = np.stack([differences.train, differences.test, differences.residual]).reshape(3, -1)
    if differences.crossed:
        r, c = differences.shape
        raw = np.stack([(parts[0] - parts[2]) / c, (parts[1] - parts[2]) / r, parts[2]])
        parts = np.maximum(raw, 0)
        parts *= np.maximum(raw.sum(axis=0), 0) / np.where(parts.any(axis=0), parts.sum(axis=0), 1)
    return [Noise(*column) for column in np.vstack([parts, differences.scale.reshape(1, -1)]).T.tolist()]


@lru_cache(maxsize=4)
def _draws(shape: tuple[int, ...], purpose: str, count: int) -> list[np.ndarray]:
    """Draw a standard normal, then the train, test and residual mean squares as ratios to their expected values."""
    rng = seeds.generator(0, purpose)
    r, c = shape[0] - 1, shape[-1] - 1
    return [rng.standard_normal(count), *(rng.chisquare(df, count) / df for df in (r, c, r * c))]


def least_gaps(pair: Noise, shape: tuple[int, ...], alpha: float, *, purpose: str, count: int) -> np.ndarray:
    """Return the least true gap that each of `count` simulated runs would detect, in units of the pair's scale.

    `shape` is (blocks,) or (training blocks, test blocks), and `purpose` names the random stream. The crossed rule has
    no closed form, so the mean squares are simulated and put through the rule itself.
    """
    train, test, residual, _ = pair
    if len(shape) == 1:
        expected = (train + test + residual, 0.0, 0.0)
    else:
        expected = (shape[1] * train + residual, shape[0] * test + residual, residual)
    normal, *shares = _draws(shape, purpose, count)
    error = normal * np.sqrt((expected[0] + expected[1] - expected[2]) / np.prod(shape))
    runs = Differences(shape, error, np.ones(1), *(ms * share for ms, share in zip(expected, shares, strict=True)))
    return runs.critical(alpha) * runs.se + error


def smallest_gap(pair: Noise, shape: tuple[int, ...], alpha: float, power: float) -> float:
    """Return the smallest gap that a design of this shape detects with this power."""
    return pair.scale * float(np.quantile(least_gaps(pair, shape, alpha, purpose="power", count=DRAWS), power))


def detectable_gap(pilot: Scores, shape: tuple[int, ...], rules: Rules) -> dict[str, float]:
    """Return the median and the worst pair's detectable gap in a design with blocks as large as the pilot's."""
    pilot = pilot.checked()
    pairs = noise(all_pairs(pilot.values, crossed=pilot.crossed))
    gaps = [smallest_gap(pair, shape, rules.alpha / len(pairs), rules.power) for pair in pairs]
    return {"typical": float(np.median(gaps)), "worst": max(gaps)}
