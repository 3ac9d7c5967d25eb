"""Tukey's honestly significant difference, on the error term that tests the algorithms."""

import math
from itertools import combinations

import numpy as np

from mcpbench.stats.classical import studentized
from mcpbench.stats.classical.anova import algorithm_error
from mcpbench.stats.intervals.blocks import PairTest
from mcpbench.stats.scores import Scores


def tukey(scores: Scores, alpha: float) -> list[PairTest]:
    """Return a row for each pair. Everything but `diff` is NaN where the error term is not positive."""
    k = len(scores.names)
    means = scores.means
    names = list(combinations(scores.names, 2))
    diffs = np.array([means[a] - means[b] for a, b in names])
    ms, df = algorithm_error(scores.values)
    unit = math.sqrt(ms / scores.values[0].size)
    half = unit * studentized.critical(alpha, k, df) if 0 < unit < math.inf else math.nan
    p = p_raw = np.full(len(names), math.nan)
    if math.isfinite(half):
        p, p_raw = (studentized.tail(np.abs(diffs) / unit, means_compared, df) for means_compared in (k, 2))
    else:
        half = math.nan
    se = unit * math.sqrt(2)
    return [
        {"a": a, "b": b, "diff": diff, "se": se, "low": diff - half, "high": diff + half, "p_raw": raw, "p": adjusted}
        for (a, b), diff, raw, adjusted in zip(names, diffs.tolist(), p_raw.tolist(), p.tolist(), strict=True)
    ]
