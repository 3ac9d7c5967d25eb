"""Tests of the ANOVA's assumptions. A statistic that the scores leave undefined is NaN."""

import math
import warnings

import numpy as np
from scipy import special, stats

from mcpbench.stats.classical.anova import anova, effect, f_tail
from mcpbench.stats.results import Assumptions, Bartlett, BlockedAssumptions, Shapiro, Sphericity, SpreadTest
from mcpbench.stats.rules import NOISE
from mcpbench.stats.scores import TINY, Scores


def assumptions(scores: Scores) -> Assumptions | BlockedAssumptions:
    """Test normality and equal variances, and for a blocked design sphericity."""
    # No test here depends on the units, and scipy's own checks for constant input are absolute.
    values = scores.values / (np.abs(scores.values).max() + TINY)
    groups = values.reshape(len(values), -1)
    centred = groups - groups.mean(axis=1, keepdims=True)
    centred[np.ptp(groups, axis=1) <= NOISE * np.abs(groups).max(axis=1)] = 0
    tests: Assumptions = {
        "shapiro": {name: _shapiro(group) for name, group in zip(scores.names, centred, strict=True)},
        "shapiro_residuals": _shapiro(effect(values, tuple(range(values.ndim))).ravel(), NOISE),
        "bartlett": _bartlett(centred),
        "levene": _one_way(np.abs(centred)),
        "brown_forsythe": _one_way(np.abs(centred - np.median(centred, axis=1, keepdims=True))),
        "obrien": _one_way(_obrien(centred)),
    }
    return tests if scores.crossed else BlockedAssumptions(**tests, sphericity=_sphericity(values))


def _shapiro(sample: np.ndarray, noise: float = 0.0) -> Shapiro:
    if len(sample) < 3 or np.ptp(sample) <= noise:
        return {"w": math.nan, "p": math.nan}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # past 5,000 values p is approximate, as the docs say
        w, p = stats.shapiro(sample / np.ptp(sample))
    return {"w": w, "p": max(p, TINY)}


def _bartlett(centred: np.ndarray) -> Bartlett:
    statistic, p = stats.bartlett(*centred) if centred.var(axis=1).all() else (math.nan, math.nan)
    return {"statistic": statistic, "df": len(centred) - 1, "p": np.maximum(p, TINY)}


def _obrien(centred: np.ndarray) -> np.ndarray:
    """Apply O'Brien's transform, whose group means are the group variances."""
    n, squares = centred.shape[1], centred**2
    if n < 3:
        return np.zeros_like(centred)
    return ((n - 1.5) * n * squares - 0.5 * squares.sum(axis=1, keepdims=True)) / ((n - 1) * (n - 2))


def _one_way(spreads: np.ndarray) -> SpreadTest:
    """Run a one-way ANOVA on a measure of spread, as Levene's, Brown and Forsythe's and O'Brien's tests all do."""
    k, n = spreads.shape
    varies = np.ptp(spreads, axis=1).max() > 1e-6 * np.abs(spreads).max()
    f = n * spreads.mean(axis=1).var(ddof=1) / spreads.var(axis=1, ddof=1).mean() if varies else math.nan
    return {"f": f, "df1": k - 1, "df2": k * (n - 1), "p": f_tail(f, k - 1, k * (n - 1))}


def _sphericity(values: np.ndarray) -> Sphericity:
    """Return Mauchly's test, and the algorithms' p with the Greenhouse-Geisser and Huynh-Feldt corrections."""
    k, n = values.shape
    p, df = k - 1, n - 1
    f = anova(values, crossed=False)[0]["f"]
    if f is None or math.isnan(f):
        nan = math.nan
        return Sphericity(mauchly_w=nan, mauchly_p=nan, gg_epsilon=nan, gg_p=nan, hf_epsilon=nan, hf_p=nan)
    roots = np.linalg.svd(effect(values, (0, 1)), compute_uv=False)[:p] ** 2
    roots /= roots.sum()
    gg = 1 / (p * float(np.sum(roots**2)))
    hf = min(1.0, (n * p * gg - 2) / (p * (df - p * gg))) if df - p * gg > 1e-9 else 1.0 if n > 2 else gg
    w, mauchly_p = _mauchly(roots, df) if df >= p and roots.min() > NOISE**2 else (math.nan, math.nan)
    return {
        "mauchly_w": w,
        "mauchly_p": mauchly_p,
        "gg_epsilon": gg,
        "gg_p": f_tail(f, p * gg, p * df * gg),
        "hf_epsilon": hf,
        "hf_p": f_tail(f, p * hf, p * df * hf),
    }


def _mauchly(roots: np.ndarray, df: int) -> tuple[float, float]:
    """Return W from the eigenvalues of the contrasts' covariance, and its p by Box's second-order expansion."""
    p = len(roots)
    if p == 1:
        return 1.0, 1.0
    log_w = min(0.0, float(np.log(roots * p).sum()))
    rho = 1 - (2 * p**2 + p + 2) / (6 * p * df)
    omega = (p + 2) * (p - 1) * (p - 2) * (2 * p**3 + 6 * p**2 + 3 * p + 2) / (288 * (df * p * rho) ** 2)
    chi_df = p * (p + 1) / 2 - 1
    first, second = special.chdtrc([chi_df, chi_df + 4], -df * rho * log_w)
    return math.exp(log_w), float(np.clip(first + omega * (second - first), TINY, 1))
