"""Turning values into what strict JSON can hold."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def strict(value: T) -> T:
    """Return a copy made of plain Python values, with None for every number that is not finite."""
    return _strict(value)


def _strict(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, Enum):
        return value.value
    return None if isinstance(value, float) and not math.isfinite(value) else value
