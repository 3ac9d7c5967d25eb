"""What `sample_weight` means to the learners, whose tests and limits are all in numbers of rows."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from mcpbench.errors import InputError

_MOST_COUNTED = 2.0**40
_STEP = 2.0**-20


def checked(sample_weight: Any, n_rows: int) -> np.ndarray:
    """One float for each row, none negative and not all zero."""
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"X has {n_rows:,} rows but sample_weight has shape {weights.shape}.")
    if weights.min() < 0:
        raise InputError("sample_weight holds a negative number.")
    if not weights.any():
        raise InputError("sample_weight is zero for every row.")
    return weights


def are_whole(weights: np.ndarray) -> bool:
    return bool((weights == np.floor(weights)).all())


def as_rows(weights: np.ndarray) -> np.ndarray:
    """The number of rows that each of these positive weights stands for.

    Whole numbers are counts. Others say only how rows compare, so they are scaled to add up to Kish's effective number
    of rows, which is the evidence that they hold. They are rounded to binary fractions whose sums are exact: a count
    that should be zero then is, and ties stay ties.
    """
    if are_whole(weights) and weights.max() <= _MOST_COUNTED and weights.sum() <= _MOST_COUNTED:
        return weights
    weights = weights / weights.max()
    return np.maximum(np.round(weights * (weights.sum() / (weights @ weights)) / _STEP), 1) * _STEP
