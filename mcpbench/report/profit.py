"""Showing costs as profits. The summary keeps the cost per row, and this one step turns it round for people.

Every score changes its sign, as does every difference of two scores. A lead, a loss or a margin is the same either way.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from mcpbench.metrics.catalog import COST
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.names import metric_named
from mcpbench.notices import Code
from mcpbench.summary import HistoryEntry, Summary

if TYPE_CHECKING:
    from pandas import DataFrame

# No user's scorer can have this name, since it has spaces.
PROFIT = Metric("profit per row", "profit per row", COST.task, higher_is_better=True, baseline="cheapest")
_QUOTE_SCORES = (Code.WORSE_IN_SEGMENT, Code.OUTLYING_BLOCK)  # warnings whose stored text has the summary's scores


def shown_metric(name: str, higher_is_better: bool) -> Metric:
    """Return the facts of a metric in a summary that `with_profits` returned."""
    return PROFIT if name == PROFIT.name else metric_named(name, higher_is_better)


def holds_profits(summary: Summary) -> bool:
    """Return whether any of the config's costs is negative."""
    costs: Any = summary["details"]["config"].get("costs") or {}
    return any(cost < 0 for row in costs.values() for cost in row.values())


def with_profits(summary: Summary) -> Summary:
    """Return the summary with profits in place of costs if any cost is negative, and otherwise as it is."""
    if not holds_profits(summary):
        return summary
    shown: Summary = _unshared(summary)
    if shown["metric"] == COST.name:
        _turn_round(shown)
    details = shown["details"]
    if COST.name in details["metrics"]:
        details["metrics"] = {
            PROFIT.name if metric == COST.name else metric: _negated(means) if metric == COST.name else means
            for metric, means in details["metrics"].items()
        }
    if (calibration := shown["calibration"]) and calibration["metric"] == COST.name:
        calibration["metric"] = PROFIT.name
        for own in calibration["algorithms"].values():
            own["values"] = _negated(own["values"])
    return shown


def tables_with_profits(summary: Summary, tables: Mapping[str, "DataFrame"]) -> Mapping[str, "DataFrame"]:
    """Return the tables with the same change in the one that the report draws scores from."""
    scores = tables.get("scores")
    if scores is None or not holds_profits(summary):
        return tables
    is_cost = scores["metric"] == COST.name
    value = scores["value"].mask(is_cost, -scores["value"])
    return {**tables, "scores": scores.assign(value=value, metric=scores["metric"].mask(is_cost, PROFIT.name))}


def entry_as_shown(entry: HistoryEntry) -> HistoryEntry:
    """Return a run of a history, with profits in place of its costs if any cost was negative."""
    return _as_profit(entry) if entry.get("profit") and entry["metric"] == COST.name else entry


def _as_profit(entry: HistoryEntry) -> HistoryEntry:
    return entry | {"metric": PROFIT.name, "means": _negated(entry["means"])}


def _turn_round(shown: Any) -> None:
    """Change a summary that cost decided into the one that profit would have."""
    verdict, details = shown["verdict"], shown["details"]
    shown |= {"metric": PROFIT.name, "higher_is_better": True}
    settings = [setting for grid in shown["grids"] for setting in grid["settings"]]
    pairs = [*shown["pairs"], *(pair for point in details["curve"] for pair in point["pairs"] or ())]
    final = shown["final"] or {}
    differences = [
        *pairs,
        *shown["tukey"],
        *final.get("tukey", ()),
        details["size_change"],
        *details["selection"],
        *details["segments"],
    ]
    _negate([shown, verdict, shown["random_split"]], "means", "baseline")
    _negate([shown["blocks"], shown["final"], *final.get("steps", ())], "means")
    _negate([*verdict["leaderboard"], shown["reserved"]], "value")
    _negate(shown["blocks"]["intervals"], "mean", interval=True)
    _negate(details["curve"], "means", interval=True)
    _negate(differences, "diff", interval=True)
    _negate(details["segments"], "value_a", "value_b")
    _negate((value for setting in settings for value in setting["values"]), "mean", "best")
    details["history"] = list(map(_as_profit, details["history"]))  # comparable runs have the same costs
    for warning in shown["warnings"]:
        if warning["code"] in _QUOTE_SCORES:
            warning["message"] += " The scores in this warning are costs, so a negative one is a profit."


def _negate(rows: Iterable[dict[str, Any] | None], *keys: str, interval: bool = False) -> None:
    """Change the sign of these keys in each row, and of its interval, whose ends then change places."""
    for row in filter(None, rows):
        row |= {key: _negated(row[key]) for key in keys}
        if interval:
            row["low"], row["high"] = _negated(row["high"]), _negated(row["low"])


def _negated(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _negated(item) for key, item in value.items()}
    return list(map(_negated, value)) if isinstance(value, list) else None if value is None else 0.0 - value


def _unshared(value: Any) -> Any:
    """Return a deep copy in which no part occurs twice, as the pairs of a new summary do, so none is negated twice."""
    if isinstance(value, Mapping):
        return {key: _unshared(item) for key, item in value.items()}
    return list(map(_unshared, value)) if isinstance(value, list | tuple) else value
