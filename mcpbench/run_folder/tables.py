"""The long tables of a run folder. Each has the same columns and types whether or not it has rows.

The fields of the row types here are the stored columns, by name and in order.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, get_args, get_type_hints

import pandas as pd

from mcpbench.summary import UNSCORED, Summary

Tables = dict[str, pd.DataFrame]  # by file stem


class ScoreRow(NamedTuple):
    """One algorithm's score by one metric, for one training set and one test set."""

    algorithm: str
    train: str
    test: str
    train_rows: int | None
    metric: str
    value: float
    fit_seconds: float | None = None
    predict_seconds: float | None = None


class ConfusionRow(NamedTuple):
    """One cell of a confusion matrix, for one algorithm, training set and test set."""

    algorithm: str
    train: str
    test: str
    actual: str
    predicted: str
    count: int  # type: ignore[assignment]  # it hides the tuple's method of this name


class FeatureRow(NamedTuple):
    """The test and selection results of one feature for one algorithm."""

    algorithm: str
    feature: str
    score: float | None = None
    effect_size: float | None = None
    p_raw: float | None = None
    p: float | None = None
    at_floor: bool | None = None
    selected: bool | None = None
    kept_fraction: float | None = None


class LossRow(NamedTuple):
    """One algorithm's loss, split into bias and variance."""

    algorithm: str
    metric: str
    loss: float | None
    bias: float | None
    variance: float | None


class TrialRow(NamedTuple):
    """One setting of one algorithm, as one search tried it."""

    algorithm: str
    search: str
    trial: int
    params: str  # as JSON
    metric: str
    value: float | None
    confirmed: float | None  # its value on all of the search's rows, if it was among the best
    chosen: bool
    train_rows: int | None
    trees: int | None
    seconds: float | None
    cause: str | None  # of its failure


_DTYPES = {str: "str", int: "Int64", float: "float", bool: "boolean"}


def _columns(row_type: type) -> dict[str, str]:
    """Return the pandas type of each field. A field that may be None has the type of its other values."""
    return {name: _DTYPES[(get_args(hint) or [hint])[0]] for name, hint in get_type_hints(row_type).items()}


_PAIR = {"a": "str", "b": "str", "diff": "float", "low": "float", "high": "float", "p": "float"}
COLUMNS: dict[str, dict[str, str]] = {
    "scores": _columns(ScoreRow),
    "curves": _columns(ScoreRow),
    "confusion": _columns(ConfusionRow),
    "anova": {"source": "str", "df": "int64"} | dict.fromkeys(("ss", "ms", "f", "df_den", "p"), "float"),
    "tukey": _PAIR,
    "pairs": _PAIR | {"se": "float", "p_raw": "float", "status": "str"},
    "features": _columns(FeatureRow),
    "bias_variance": _columns(LossRow),
    "final": _columns(ScoreRow),
    "leaderboard": {"algorithm": "str"}
    | dict.fromkeys(("value", "gap", "low", "high"), "float")
    | {"status": "str", "train_rows": "Int64", "fit_seconds": "float", "predict_seconds": "float"}
    | {"threshold": "float"},
    "segments": {"column": "str", "segment": "str", "rows": "int64", "a": "str", "b": "str"}
    | {"diff": "float", "low": "float", "high": "float", "status": "str"},
    "trials": _columns(TrialRow),
}


def make_tables(
    summary: Summary,
    *,
    scores: Iterable[ScoreRow] = (),
    curves: Iterable[ScoreRow] = (),
    final: Iterable[ScoreRow] = (),
    confusion: Iterable[ConfusionRow] = (),
    features: Iterable[FeatureRow] = (),
    bias_variance: Iterable[LossRow] = (),
    trials: Iterable[TrialRow] = (),
) -> Tables:
    """Return every table. The statistical tables and the leaderboard come from the summary, the rest from the rows."""
    verdict = summary["verdict"]
    thresholds = {name: tuning["threshold"] for name, tuning in summary["tuning"].items()}
    leaderboard = [
        {
            **row,
            "train_rows": None if row["status"] in UNSCORED else verdict["train_rows"],
            "threshold": thresholds.get(row["algorithm"]),
        }
        for row in verdict["leaderboard"]
    ]
    rows: dict[str, Iterable[tuple[object, ...]]] = {
        "scores": scores,
        "curves": curves,
        "confusion": confusion,
        "anova": _in_order(summary["anova"], "anova"),
        "tukey": _in_order(summary["tukey"], "tukey"),
        "pairs": _in_order(summary["pairs"], "pairs"),
        "features": features,
        "bias_variance": bias_variance,
        "final": final,
        "leaderboard": _in_order(leaderboard, "leaderboard"),
        "segments": _in_order(summary["details"]["segments"], "segments"),
        "trials": trials,
    }
    return {name: _frame(rows[name], columns) for name, columns in COLUMNS.items()}


def _in_order(rows: Iterable[Mapping[str, object]], table: str) -> list[tuple[object, ...]]:
    return [tuple(row[name] for name in COLUMNS[table]) for row in rows]


def _frame(rows: Iterable[tuple[object, ...]], columns: dict[str, str]) -> pd.DataFrame:
    cells = list(zip(*rows, strict=True)) or [()] * len(columns)
    arrays = {name: pd.array(list(values), columns[name]) for name, values in zip(columns, cells, strict=True)}
    # Nullable types only where a value is missing: plain ones suit more of what users do next.
    plain = {name: kind.lower().removesuffix("ean") for name, kind in columns.items() if kind in ("Int64", "boolean")}
    complete = {name: arrays[name].astype(kind) for name, kind in plain.items() if not arrays[name].isna().any()}
    return pd.DataFrame(arrays | complete)


def label(place: int) -> str:
    """Return the name in the tables of the training or test set with this zero-based index."""
    return f"{place + 1:02}"
