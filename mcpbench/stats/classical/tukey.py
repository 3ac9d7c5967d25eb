"""Tukey's honestly significant difference, on the error term that tests the algorithms.

It needs the upper tail of the studentized range, for thousands of values at once. scipy integrates the distribution
function for each value and subtracts it from one, which is slow and gives zero in the far tail. Here the tail itself is
integrated, in logarithms:

    P(Q > q) = E[R(q s)],  s^2 ~ chi2(df) / df
    R(w) = k * integral of phi(z) (Phi(z)^(k-1) - (Phi(z) - Phi(z - w))^(k-1)) dz
"""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq

from mcpbench.stats.classical.anova import algorithm_error
from mcpbench.stats.results import PairTest
from mcpbench.stats.scores import TINY, Scores

WIDEST = 60.0  # R is below the smallest float from here on
NODES = 400


def tukey(scores: Scores, alpha: float) -> list[PairTest]:
    """Return a row for each pair. Everything but `diff` is NaN where the error term is not positive."""
    k = len(scores.names)
    means = scores.means
    names = list(combinations(scores.names, 2))
    diffs = np.array([means[a] - means[b] for a, b in names])
    ms, df = algorithm_error(scores.values)
    unit = math.sqrt(ms / scores.values[0].size)
    half = unit * critical_range(alpha, k, df) if 0 < unit < math.inf else math.nan
    p = p_raw = np.full(len(names), math.nan)
    if math.isfinite(half):
        p, p_raw = (range_tail(np.abs(diffs) / unit, means_compared, df) for means_compared in (k, 2))
    else:
        half = math.nan
    se = unit * math.sqrt(2)
    return [
        {"a": a, "b": b, "diff": diff, "se": se, "low": diff - half, "high": diff + half, "p_raw": raw, "p": adjusted}
        for (a, b), diff, raw, adjusted in zip(names, diffs.tolist(), p_raw.tolist(), p.tolist(), strict=True)
    ]


@lru_cache(maxsize=8)
def _log_tail_spline(k: int) -> CubicSpline:
    """Return a spline of log R(w), where R is the probability that k standard normal values span more than w."""
    w = np.concatenate([np.arange(0, 10, 0.02), np.arange(10, WIDEST + 0.1, 0.25)])[:, None]
    step = 0.1
    z = w / 2 + np.arange(-9, 9, step)
    log_below = special.log_ndtr(z)
    ratio = np.minimum(np.exp(special.log_ndtr(z - w) - log_below), 1)
    with np.errstate(divide="ignore"):
        log_outside = np.log(-np.expm1((k - 1) * np.log1p(-ratio)))
    terms = -(z**2) / 2 + (k - 1) * log_below + log_outside
    return CubicSpline(w[:, 0], special.logsumexp(terms, axis=1) + np.log(k * step / np.sqrt(2 * np.pi)))


def range_tail(q: np.ndarray | float, k: int, df: float) -> np.ndarray:
    """Return P(Q > q) for k means. It is never zero."""
    q = np.asarray(q, dtype=float)[..., None]
    # Nodes in u = log s crowd around the integrand's peak, and thin out along its long left tail.
    width = min(0.7, (2 * df) ** -0.5)
    t, step = np.linspace(-np.arcsinh(max(14, 40 / (df * width))), np.arcsinh(14), NODES, retstep=True)
    u = width * np.sinh(t) - np.log(np.hypot(1, q / np.sqrt(2 * max(df, 1))))
    half = df / 2
    log_density = np.log(2) + half * np.log(half) - special.gammaln(half) + df * u - half * np.exp(2 * u)
    terms = log_density + _log_tail_spline(k)(np.minimum(q * np.exp(u), WIDEST)) + np.log(width * np.cosh(t) * step)
    return np.where(q[..., 0] > 0, np.clip(np.exp(terms).sum(axis=-1), TINY, 1), 1.0)


def critical_range(alpha: float, k: int, df: float) -> float:
    """Return the q with P(Q > q) = alpha, or infinity if the degrees of freedom are too near zero for any."""
    largest = 200.0
    if range_tail(np.exp(largest), k, df) > alpha:
        return np.inf
    return float(np.exp(brentq(lambda x: np.log(range_tail(np.exp(x), k, df) / alpha), -10, largest, xtol=1e-12)))
