"""Scores of a binary attribute against a binary class, for whole arrays of tables at once.

A table is given by its margins and one cell: `both` rows have the attribute and the class, of `ones` that have the
attribute, `positives` that have the class and `rows` in all. A table with an empty margin scores zero.
"""

from typing import Any

import numpy as np
from scipy.special import xlogy


def chi_square(both: Any, ones: Any, positives: Any, rows: int) -> np.ndarray:
    """Return Pearson's statistic, without a continuity correction."""
    both, ones, positives = (np.asarray(count, dtype=float) for count in (both, ones, positives))
    margins = (ones * (rows - ones)) * (positives * (rows - positives))
    return rows * (rows * both - ones * positives) ** 2 / np.maximum(margins, 1)


def g_statistic(both: np.ndarray, ones: np.ndarray, positives: np.ndarray, rows: int) -> np.ndarray:
    """Return the likelihood ratio statistic, from whole-number counts."""
    term = xlogy(np.arange(rows + 1), np.arange(rows + 1))
    cells = term[both] + term[ones - both] + term[positives - both] + term[rows - ones - positives + both]
    margins = term[ones] + term[rows - ones] + term[positives] + term[rows - positives]
    return np.maximum(2 * (cells - margins + term[rows]), 0)
