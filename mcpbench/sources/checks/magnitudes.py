"""Checking for numbers that are too large for floating point: their squares overflow, or they lose digits."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcpbench.errors import InputError
from mcpbench.notices import Code, Notice
from mcpbench.portable import values
from mcpbench.portable.kinds import EXACT
from mcpbench.portable.text import listing

LARGEST_FEATURE = 1e150  # scaling sums its squares
LARGEST_TARGET = 1e75  # the variance of a squared error sums its fourth powers
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def check_range(subject: str, minimum: float, maximum: float, limit: float) -> None:
    """Raise InputError if a column's values exceed the limit. An estimator would fail, and seem to be at fault."""
    if max(-minimum, maximum) > limit:
        raise InputError(
            f"{subject} has values from {minimum:.3g} to {maximum:.3g}, and beyond ±{limit:.0e} their squares "
            "overflow. Rescale it, or store null if such a value means missing."
        )


def check_feature(name: str, column: pa.Array) -> str | None:
    """Return a key of `_LOSSES` if a feature's size loses precision. Raise InputError if it is too large to use."""
    if pa.types.is_float64(column.type):
        minimum, maximum = (bound.as_py() or 0 for bound in pc.min_max(column).values())
        check_range(f"The feature {name!r}", minimum, maximum, LARGEST_FEATURE)
        return "float32" if max(-minimum, maximum) > LARGEST_FLOAT32 else None
    if column.type in (pa.int64(), pa.uint64()) or pa.types.is_decimal(column.type):
        minimum, maximum = (bound.as_py() or 0 for bound in pc.min_max(column).values())
        if max(-minimum, maximum) > EXACT:
            distinct = column.drop_null().unique()
            return "digits" if len(np.unique(values.numbers(distinct))) < len(distinct) else None
    return None


_LOSSES = {
    "digits": "some whole numbers above 9.0e15 differ only in digits that a float cannot hold, so estimators see them "
    "as equal. Subtract an offset, or list the column under data.categorical if it holds codes.",
    "float32": "some values are beyond ±3.4e38, which estimators that work in 32 bits, such as forests, cannot hold. "
    "Rescale the column, or store null if such a value means missing.",
}


def size_notices(losses: dict[str, str]) -> list[Notice]:
    """Return warnings about the features for which `check_feature` reported a loss of precision."""
    by_loss = {loss: [name for name in losses if losses[name] == loss] for loss in _LOSSES}
    return [
        Notice(Code.LARGE_VALUES, f"In {listing(names)}, {_LOSSES[loss]}") for loss, names in by_loss.items() if names
    ]
