"""The values of `tune`, `budget` and `budget_plan`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from numbers import Real
from typing import Any

from pydantic import ConfigDict, with_config

BLEND = "blend"  # its name on the leaderboard
# The optional stages, as a plan names those that it skipped. The last three are followed by a size or a name.
CURVES = "the learning curve"
RANDOM_FOLDS = "the comparison on random folds"
RESERVE = "the score on reserved rows"
FEWEST_FEATURES = "the search for the fewest features"
STEP_TO = "the step to "
DEFAULTS_OF = "the defaults of "
FEATURE_TESTS_OF = "the feature tests of "
_SECONDS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86_400}
_RANGE = "{low: 0.01, high: 100, log: true}"


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class BudgetPlan:
    """Every choice that a budget made by the clock. With these, a run gives the same result at any speed."""

    seconds: float  # the budget that they were made for
    trials: dict[str, int] = field(default_factory=dict)
    too_slow: dict[str, list[int]] = field(default_factory=dict)  # the numbers of trials that count as failed
    finalists: dict[str, int] = field(default_factory=dict)  # the most that each training set tries
    most_trees: dict[str, int] = field(default_factory=dict)
    train_rows: int | None = None  # of each of the final's fits, if there was no time for all
    left_out: list[str] = field(default_factory=list)  # default algorithms that there was no time for
    skipped: list[str] = field(default_factory=list)  # optional stages


def as_seconds(value: Any) -> float:
    """Read a number of seconds, a timedelta, or text such as `5m`, `1h30m` or `5 minutes`."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(value, str):
        seconds = 0.0
        rest = re.sub(r"^[\d.]+$", r"\g<0>s", value.strip().lower())
        for unit, factor in reversed(_SECONDS.items()):
            if match := re.match(rf"(\d+\.?\d*|\.\d+)\s*(?:{unit})(?![a-z])\s*", rest):
                seconds += float(match[1]) * factor
                rest = rest[match.end() :]
        seconds = None if rest else seconds
    if not _is_number(seconds) or seconds <= 0:
        raise ValueError(f"{value!r} should be a time above 0, such as 90s, 5m or '2 hours', or a number of seconds")
    return float(seconds)


def shown_seconds(seconds: float) -> str:
    """Return a budget in the largest unit of which it is a whole number."""
    units = (("hour", 3600), ("minute", 60))
    unit, length = next(((unit, length) for unit, length in units if not seconds % length), ("second", 1))
    return f"{seconds / length:g} {unit}{'' if seconds == length else 's'}"


def search_space(given: Any) -> dict[str, Any]:
    """Return a `tune` mapping with each parameter's values as a list of choices or a checked range."""
    if not isinstance(given, Mapping) or not given or not all(isinstance(name, str) for name in given):
        raise ValueError(f"give true, false, or a mapping from each parameter to a list or to a range such as {_RANGE}")
    return {name: _values(name, values) for name, values in given.items()}


def _values(name: str, given: Any) -> list[Any] | dict[str, Any]:
    values = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(values, list | tuple | range) and values:
        return list(values)
    if not isinstance(values, Mapping) or not {"low", "high"} <= set(values) <= {"low", "high", "log"}:
        raise ValueError(f"give {name!r} a list of choices, or a range such as {_RANGE}")
    low, high, log = values["low"], values["high"], values.get("log", False)
    if not (_is_number(low) and _is_number(high) and low < high):
        raise ValueError(f"the range of {name!r} needs two numbers, with `low` below `high`")
    if not isinstance(log, bool):
        raise ValueError(f"`log` in the range of {name!r} must be true or false")
    if log and low <= 0:
        raise ValueError(f"the range of {name!r} has `log: true`, so `low` must be above 0")
    low, high = (end.item() if hasattr(end, "item") else end for end in (low, high))
    return {"low": low, "high": high, "log": log}


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
