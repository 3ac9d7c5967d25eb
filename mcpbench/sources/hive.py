"""The columns that Hive folders, such as `year=2024/`, give a table."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from mcpbench.sources.parquet import Kind


def _whole(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", text):
        raise ValueError(text)
    return int(text)


def _decimal(text: str) -> float:
    if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+([eE][-+]?[0-9]+)?)?|NaN|nan", text):
        raise ValueError(text)
    return float(text)


def partition_columns(
    folders: Iterable[tuple[str, str | None]], as_text: Collection[str]
) -> tuple[dict[str, Kind], dict[tuple[str, str | None], Any]]:
    """Return the kind of each Hive column, and the value that each folder name stands for."""
    texts: dict[str, set[str]] = {}
    for name, text in folders:
        texts.setdefault(name, set()).update([] if text is None else [text])
    readers: dict[Kind, Any] = {
        "integer": _whole,
        "float": _decimal,
        "boolean": lambda text: bool(["false", "true"].index(text.lower())),
        "time": datetime.fromisoformat,
    }
    kinds: dict[str, Kind] = {}
    values: dict[tuple[str, str | None], Any] = {}
    for name, found in texts.items():
        kinds[name] = "text" if found else "empty"
        values |= {(name, text): text for text in found}
        for kind, read in readers.items() if found and name not in as_text else ():
            try:
                values |= {(name, text): read(text) for text in found}
            except ValueError:
                continue
            kinds[name] = kind
            break
    return kinds, values
