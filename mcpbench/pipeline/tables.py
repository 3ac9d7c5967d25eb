"""The long tables of a run folder. Each has the same columns and types whether or not it has rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

_SCORES = {
    "algorithm": "str", "train": "str", "test": "str", "train_rows": "Int64", "metric": "str",
    "value": "float", "fit_seconds": "float", "predict_seconds": "float",
}  # fmt: skip
_PAIR = {"a": "str", "b": "str", "diff": "float", "low": "float", "high": "float", "p": "float"}
COLUMNS: dict[str, dict[str, str]] = {
    "scores": _SCORES,
    "curves": _SCORES,
    "confusion": dict.fromkeys(("algorithm", "train", "test", "actual", "predicted"), "str") | {"count": "int64"},
    "anova": {"source": "str", "df": "int64"} | dict.fromkeys(("ss", "ms", "f", "df_den", "p"), "float"),
    "tukey": _PAIR,
    "pairs": _PAIR | {"se": "float", "p_raw": "float", "status": "str"},
    "features": {"algorithm": "str", "feature": "str"}
    | dict.fromkeys(("score", "effect_size", "p_raw", "p"), "float")
    | {"at_floor": "boolean", "selected": "boolean", "kept_fraction": "float"},
    "bias_variance": {"algorithm": "str", "metric": "str"} | dict.fromkeys(("loss", "bias", "variance"), "float"),
}


def assemble(summary: Mapping[str, Any], **rows: Iterable[Mapping[str, Any]]) -> dict[str, pd.DataFrame]:
    """Every table: from `rows` by name, from the summary for the tests, and otherwise empty."""
    rows |= {name: summary[name] for name in ("anova", "tukey", "pairs")}
    return {name: _frame(rows.get(name, ()), columns) for name, columns in COLUMNS.items()}


def _frame(rows: Iterable[Mapping[str, Any]], columns: dict[str, str]) -> pd.DataFrame:
    frame = pd.DataFrame([[row.get(name) for name in columns] for row in rows], columns=list(columns)).astype(columns)
    # Nullable types only where a value is missing: plain ones suit more of what users do next.
    plain = {name: kind.lower().removesuffix("ean") for name, kind in columns.items() if kind in ("Int64", "boolean")}
    return frame.astype({name: kind for name, kind in plain.items() if not frame[name].hasnans})


def cells(records: Mapping[str, Sequence[Mapping[str, Any]]], names: Iterable[str]) -> Iterator[dict[str, Any]]:
    """One entry for each model on each test block."""
    for name in names:
        for index, record in enumerate(records[name]):
            for test in record["tests"]:
                where = {"algorithm": name, "train": label(index), "test": label(test["block"])}
                yield where | {"train_rows": record["train_rows"], "fit_seconds": record["fit_seconds"], **test}


def label(index: int) -> str:
    return f"{index + 1:02}"
