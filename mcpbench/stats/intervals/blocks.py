"""The interval and p-value of a mean difference, from its own variance. Any leading axes are carried along.

blocked:  SE = sd(d) / sqrt(n)                  crit(a) = t(n - 1, a)
crossed:  SE = sqrt(max(A + B - E, A, B) / rc)  crit(a) = sqrt((A t(r - 1, a)^2 + B t(c - 1, a)^2) / (A + B))
folds:    SE = sd(d) sqrt(1/n + 1/(K - 1))      crit(a) = t(n - 1, a)

A, B and E are the mean squares of d for training sets, test sets and the residual. The rule for n scores from K
overlapping folds is Nadeau and Bengio's corrected resampled t.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import special

from mcpbench.stats.intervals.sample_size import pooling_factor, pooling_shift
from mcpbench.stats.rules import NOISE, Rules
from mcpbench.stats.scores import TINY, Scores


@dataclass(frozen=True, eq=False)
class Differences:
    """The mean of a difference and its mean squares.

    These are in units of `scale` squared, so that no score is too large or too small to square.
    """

    shape: tuple[int, ...]  # (n,) or (r, c)
    mean: np.ndarray
    scale: np.ndarray
    train: np.ndarray  # A; for a blocked design, the variance over blocks
    test: np.ndarray  # B; zero if blocked
    residual: np.ndarray  # E; zero if blocked
    folds: int | None = None  # K, if the blocks are overlapping folds
    # With uneven weights: the factor on the standard error, and how far the mean over blocks is from that over rows.
    factor: float = 1.0
    shift: float | np.ndarray = 0.0

    @property
    def crossed(self) -> bool:
        return len(self.shape) == 2

    @property
    def constant(self) -> np.ndarray:
        return self.train + self.test == 0

    @property
    def se(self) -> np.ndarray:
        term = np.maximum(self.train + self.test - self.residual, np.maximum(self.train, self.test))
        overlap = term / (self.folds - 1) if self.folds else 0.0
        return self.factor * self.scale * np.sqrt(term / np.prod(self.shape) + overlap)

    @property
    def sign_test_p(self) -> float:
        """The p-value of a difference that never varies. Cells that share a training or a test set count as one."""
        return max(2.0 ** (1 - (self.folds or min(self.shape))), TINY)

    def critical(self, alpha: float | np.ndarray) -> np.ndarray:
        weight = self.test / np.where(self.constant, 1, self.train + self.test)
        by_train, by_test = (special.stdtrit(n - 1, alpha / 2) for n in (self.shape[0], self.shape[-1]))
        return np.hypot(np.sqrt(1 - weight) * by_train, np.sqrt(weight) * by_test)

    def half_width(self, alpha: float) -> np.ndarray:
        """Return the half-width. A constant difference's interval reaches zero unless the sign test excludes it."""
        if_constant = 0.0 if self.sign_test_p < alpha else np.abs(self.mean)
        return np.where(self.constant, if_constant, self.critical(alpha) * self.se + self.shift)

    def p_raw(self) -> np.ndarray:
        """Return the level at which the interval just reaches zero. It is between the p-values of the two t tests."""
        t = np.maximum(np.abs(self.mean) - self.shift, 0) / np.where(self.constant, 1, self.se)
        low, high = (np.log(np.maximum(2 * special.stdtr(n - 1, -t), TINY)) for n in (max(self.shape), min(self.shape)))
        for _ in range(0 if min(self.shape) == max(self.shape) else 40):
            middle = (low + high) / 2
            too_small = ~(self.critical(np.exp(middle)) <= t)
            low = np.where(too_small, middle, low)
            high = np.where(too_small, high, middle)
        p = np.where(self.constant, self.sign_test_p, np.maximum(np.exp(high), TINY))
        return np.where(self.mean == 0, 1.0, p)


def differences(a: np.ndarray, b: np.ndarray, *, crossed: bool) -> Differences:
    """Summarise a - b over the last axis, or over the last two if crossed."""
    axes = (-2, -1) if crossed else (-1,)
    scale = np.maximum(np.abs(a).max(axis=axes, keepdims=True), np.abs(b).max(axis=axes, keepdims=True)) + TINY
    d = (a - b) / scale
    scale = scale.squeeze(axes)
    mean = np.where(np.abs(d.mean(axis=axes)) > NOISE, (a - b).mean(axis=axes), 0.0)
    if not crossed:
        zero = np.zeros_like(mean)
        return Differences(d.shape[-1:], mean, scale, _denoised(d.var(axis=-1, ddof=1)), zero, zero)
    r, c = d.shape[-2:]
    by_train = d.mean(axis=-1, keepdims=True)
    by_test = d.mean(axis=-2, keepdims=True)
    rest = d - by_train - by_test + d.mean(axis=axes, keepdims=True)
    train = _denoised(c * by_train.var(axis=axes, ddof=1))
    test = _denoised(r * by_test.var(axis=axes, ddof=1))
    residual = _denoised((rest**2).sum(axis=axes) / ((r - 1) * (c - 1)))
    # Coarse scores can vary while every row and column mean agrees. The residual is then the only measure of noise.
    flat = train + test == 0
    return Differences((r, c), mean, scale, np.where(flat, residual, train), np.where(flat, residual, test), residual)


def all_pairs(values: np.ndarray, *, crossed: bool) -> Differences:
    """Summarise every pair of algorithms along a last axis, in the order of itertools.combinations."""
    rows = np.moveaxis(values, -3 if crossed else -2, 0)
    parts = [differences(rows[i], rows[i + 1 :], crossed=crossed) for i in range(len(rows) - 1)]
    joined = {
        field: np.moveaxis(np.concatenate([getattr(part, field) for part in parts]), 0, -1)
        for field in ("mean", "scale", "train", "test", "residual")
    }
    return Differences(parts[0].shape, **joined, folds=None, factor=1.0)


def pair_differences(scores: Scores) -> Differences:
    """Summarise every pair of algorithms, allowing for the overlap of folds and for uneven weights."""
    pairs = replace(all_pairs(scores.values, crossed=scores.crossed), folds=scores.folds)
    if not scores.sizes:
        return pairs
    by_test = scores.values.mean(axis=1) if scores.crossed else scores.values
    gaps = np.array([first - second for first, second in combinations(by_test, 2)])
    shift = pooling_shift(gaps, gaps.mean(axis=1), scores.sizes)
    return replace(pairs, factor=pooling_factor(scores.sizes), shift=shift)


def pair_intervals(values: np.ndarray, alpha: float, *, crossed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return bounds that hold for all pairs at once, by Bonferroni."""
    pairs = all_pairs(values, crossed=crossed)
    half = pairs.half_width(alpha / pairs.mean.shape[-1])
    return pairs.mean - half, pairs.mean + half


def mean_intervals(scores: Scores, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Return bounds for each algorithm's own mean, one at a time."""
    own = replace(differences(scores.values, np.zeros_like(scores.values), crossed=scores.crossed), folds=scores.folds)
    half = own.critical(rules.alpha) * own.se
    return np.maximum(own.mean - half, rules.score_range[0]), np.minimum(own.mean + half, rules.score_range[1])


def _denoised(variance: np.ndarray) -> np.ndarray:
    return np.where(variance > NOISE**2, variance, 0.0)
