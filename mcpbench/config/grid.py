"""Expand a `grid` into one algorithm for each combination of values, with a readable name."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mcpbench import limits
from mcpbench.redaction import is_common_setting, looks_like_an_identifier, names_a_secret

LONGEST_LABEL = 30


@dataclass(frozen=True)
class GridPoint:
    """One combination of a grid's values."""

    family: str  # the name of the entry that has the grid
    settings: Mapping[str, str]  # each parameter that varies, and its value as the name shows it

    @property
    def name(self) -> str:
        shown = ", ".join(f"{parameter}={label}" for parameter, label in self.settings.items())
        return f"{self.family}({shown})" if shown else self.family


def combinations(family: str, grid: Mapping[str, Sequence[Any]]) -> Iterator[tuple[GridPoint, dict[str, Any]]]:
    """Yield each grid point with its parameters. The last parameter varies fastest."""
    labels = {parameter: _labels(parameter, values) for parameter, values in grid.items() if len(values) > 1}
    for indices in itertools.product(*(range(len(values)) for values in grid.values())):
        chosen = dict(zip(grid, indices, strict=True))
        point = GridPoint(family, {parameter: shown[chosen[parameter]] for parameter, shown in labels.items()})
        yield point, {parameter: grid[parameter][index] for parameter, index in chosen.items()}


def grid_values(given: Any) -> list[Any]:
    """Return one parameter's values as a list, from a list, a range or an array."""
    values = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(values, list | tuple | range) or not values:
        raise ValueError("give a list of the values to try, such as [15, 63]")
    if len(values) > limits.ALGORITHMS:
        raise ValueError(f"{len(values):,} values is over the limit of {limits.ALGORITHMS} algorithms")
    plain = [repr(value) for value in values if isinstance(value, str | int | float | None)]  # 1 is not 1.0
    if len(set(plain)) < len(plain):
        raise ValueError("a value is listed twice")
    return list(values)


def _labels(parameter: str, values: Sequence[Any]) -> list[str]:
    """Return the values as short text, or else numbered: names are shown, so must differ and hold no secret."""
    labels = [_label(value) for value in values]
    readable = all(0 < len(label) <= LONGEST_LABEL for label in labels)
    if readable and len(set(labels)) == len(labels) and not names_a_secret(parameter):
        return labels
    return [f"#{number}" for number in range(1, len(values) + 1)]


def _label(value: Any) -> str:
    """Return a value as text, or "" if it has no short form that is safe to share."""
    if isinstance(value, bool | None):
        return json.dumps(value)
    if isinstance(value, str):
        return value if is_common_setting(value) else ""
    if isinstance(value, list | tuple):
        items = [_label(item) for item in value]
        return f"[{' '.join(items)}]" if all(items) else ""
    if isinstance(value, Mapping):
        if isinstance(value.get("estimator"), str):
            return value["estimator"].replace(":", ".").rpartition(".")[2]
        numbers = all(_label(key) and isinstance(item, int | float) for key, item in value.items())  # class weights
        return "{" + " ".join(f"{key}:{item}" for key, item in value.items()) + "}" if numbers else ""
    if isinstance(value, int | float) and looks_like_an_identifier(value):
        return ""
    if hasattr(value, "__float__"):
        return f"{value:.6g}" if isinstance(value, float) and len(str(value)) > 10 else str(value)
    return getattr(value, "__name__", type(value).__name__)
