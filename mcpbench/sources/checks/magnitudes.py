"""Numbers that are too large for floating point: to square, or to tell apart."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcpbench.errors import InputError, listing
from mcpbench.limits import EXACT
from mcpbench.notices import Code, Notice
from mcpbench.sources import values

LARGEST_FEATURE = 1e150  # scaling sums its squares
LARGEST_TARGET = 1e75  # the variance of a squared error sums its fourth powers
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def check_range(subject: str, least: float, most: float, limit: float) -> None:
    """Refuse a column whose values go beyond the limit. An estimator would fail on it, and take the blame."""
    if max(-least, most) > limit:
        raise InputError(
            f"{subject} has values from {least:.3g} to {most:.3g}, and beyond ±{limit:.0e} their squares overflow. "
            "Rescale it, or store null if such a value means missing."
        )


def check_feature(name: str, column: pa.Array) -> str | None:
    """Refuse a numeric feature that is too large to use, or return a key of `_LOSSES` if it loses by its size."""
    if pa.types.is_float64(column.type):
        least, most = (bound.as_py() or 0 for bound in pc.min_max(column).values())
        check_range(f"The feature {name!r}", least, most, LARGEST_FEATURE)
        return "float32" if max(-least, most) > LARGEST_FLOAT32 else None
    if column.type in (pa.int64(), pa.uint64()) or pa.types.is_decimal(column.type):
        least, most = (bound.as_py() or 0 for bound in pc.min_max(column).values())
        if max(-least, most) > EXACT:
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
    """Warn of the features for which `check_feature` found a loss."""
    by_loss = {loss: [name for name in losses if losses[name] == loss] for loss in _LOSSES}
    return [
        Notice(Code.LARGE_VALUES, f"In {listing(names)}, {_LOSSES[loss]}") for loss, names in by_loss.items() if names
    ]
