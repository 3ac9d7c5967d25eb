"""The summary and the tables as people see them: with short labels for long names, and with profits for costs."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

from mcpbench.metrics.names import built_in, is_import_path
from mcpbench.report.profit import tables_with_profits, with_profits
from mcpbench.summary import Summary

if TYPE_CHECKING:
    from pandas import DataFrame

LONGEST_GRID_NAME = 24
_PARAMETER = re.compile(r"(?<=[( ])\w+=")


def as_shown(summary: Summary) -> Summary:
    """Return the summary with short labels throughout, except in its config. `details.full_names` spells them out."""
    labels = _short_labels(summary)
    summary = with_profits(summary)
    if not labels:
        return summary
    shown: Summary = _relabelled(summary, labels)
    shown["details"]["config"] = summary["details"]["config"]
    shown["details"]["full_names"] = {label: name for name, label in labels.items()}
    for warning, (name, label) in product(shown["warnings"], labels.items()):
        warning["message"] = warning["message"].replace(repr(name), repr(label))
    return shown


def tables_as_shown(summary: Summary, tables: Mapping[str, "DataFrame"]) -> Mapping[str, "DataFrame"]:
    """Return the tables with the changes that `as_shown` makes to their summary."""
    labels = _short_labels(summary)
    tables = tables_with_profits(summary, tables)
    return (
        {key: table.replace({"algorithm": labels, "metric": labels}) for key, table in tables.items()}
        if labels
        else tables
    )


def _short_labels(summary: Summary) -> dict[str, str]:
    """Return labels for a long grid's combinations, which keep only their values, and for a scorer's import path.

    A label that would be another's too, or a built-in metric's name, is not used.
    """
    names = [row["algorithm"] for row in summary["verdict"]["leaderboard"]]
    labels: dict[str, str] = {}
    for grid in summary["grids"]:
        start = f"{grid['family']}("
        family = [name for name in names if name.startswith(start)]
        if any(len(name) > LONGEST_GRID_NAME for name in family):
            labels |= {name: start + _PARAMETER.sub("", name[len(start) - 1 :])[1:] for name in family}
    if summary["details"]["data"] and is_import_path(metric := summary["metric"]):
        labels[metric] = re.split("[.:]", metric)[-1]
    taken = Counter([*names, *labels.values(), *summary["details"]["metrics"]])
    return {name: label for name, label in labels.items() if taken[label] == 1 and not built_in(label)}


def _relabelled(value: Any, labels: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        return {labels.get(key, key): _relabelled(item, labels) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_relabelled(item, labels) for item in value]
    return labels.get(value, value) if isinstance(value, str) else value
