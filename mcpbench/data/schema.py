"""Which columns are features, and of what sort."""

from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal

import pyarrow as pa

from mcpbench.config.model import DataConfig
from mcpbench.data.scan import scan
from mcpbench.data.table import Table
from mcpbench.data.target import Task
from mcpbench.errors import InputError, Notice, listing

Role = Literal["numeric", "nominal", "ordinal"]
LabelType = Literal["text", "integer", "boolean", "number"]
PEEK_ROWS = 256

SKIPPED = {
    "nested": "lists, maps and records cannot be features. Flatten them into plain columns to use them.",
    "empty": "there are no values. Check the export, or list them in data.exclude.",
    "bytes": "the values are raw bytes, not text. List them in data.categorical to use them as labels.",
    "index": "pandas wrote them for a DataFrame's index. Save the table after reset_index() to use them.",
}


@dataclass(frozen=True)
class Schema:
    task: Task
    task_inferred: bool
    target: str
    features: dict[str, Role]
    classes: tuple[str, ...]  # as text, in the order of their own type; empty for regression
    label_type: LabelType
    levels: dict[str, tuple[str, ...]]  # of each ordinal feature
    group: str | None
    time: str | None


def choose_features(table: Table, data: DataConfig) -> tuple[dict[str, Role], list[Notice]]:
    others = {data.target, data.group, data.time, *data.exclude}
    declared = {*data.categorical, *data.ordinal}
    kinds = {name: kind for name, kind in table.kinds.items() if name not in others}
    raw = _raw_bytes(table, {name for name, kind in kinds.items() if kind == "binary"} - declared)
    features: dict[str, Role] = {}
    skipped: dict[str, list[str]] = {}
    for name, kind in kinds.items():
        if kind in SKIPPED:
            skipped.setdefault(kind, []).append(name)
        elif name in declared:
            features[name] = "ordinal" if name in data.ordinal else "nominal"
        elif name in table.index_columns or name in raw:
            skipped.setdefault("bytes" if name in raw else "index", []).append(name)
        else:
            features[name] = "nominal" if kind in ("text", "binary") else "numeric"
    if not features:
        unusable = f" ({listing(chain(*skipped.values()))} cannot be used)" if skipped else ""
        raise InputError(f"The table has no feature columns to predict {data.target!r} from{unusable}.")
    notices = [Notice("column_skipped", f"Left out {listing(names)}: {SKIPPED[why]}") for why, names in skipped.items()]
    return features, notices


def _raw_bytes(table: Table, names: set[str]) -> set[str]:
    """Older writers store text as binary. Tell it from images and hashes by the table's first rows."""
    raw, left = set(), PEEK_ROWS
    for batch in scan(list(islice(chain.from_iterable(table.spans), left)), names, left) if names else ():
        for name in names.intersection(batch.stored.schema.names):
            column = batch.column(name)[:left]
            column = column.storage if isinstance(column, pa.ExtensionArray) else column
            try:
                for value in column.to_pylist():
                    if isinstance(value, bytes):
                        value.decode()
            except UnicodeDecodeError:
                raw.add(name)
        left -= len(batch)
        if left <= 0:
            break
    return raw
