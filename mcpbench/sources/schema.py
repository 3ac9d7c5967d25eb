"""The role of each column in a run: the target, a feature of some type, or a carried column."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal

import pyarrow as pa

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.notices import Code, Notice
from mcpbench.portable.kinds import Kind, Role
from mcpbench.portable.text import listing
from mcpbench.sources.parquet import NUMBERS, ParquetTable
from mcpbench.sources.scan import scan
from mcpbench.task import Task

LabelType = Literal["text", "integer", "boolean", "number"]
FIRST_ROWS = 256
SEGMENT = "segment "  # followed by an index, this is the role of each column in data.segments

SKIPPED = {
    "nested": "lists, maps, records and other compound values cannot be features. Make them plain columns to use them.",
    "empty": "there are no values. Check the export, or give them to --exclude (data.exclude).",
    "bytes": "the values are raw bytes, not text. List them in data.categorical to use them as labels.",
    "index": "pandas wrote them for a DataFrame's index. Save the table after reset_index() to use them.",
}


@dataclass(frozen=True)
class Grouping:
    """Groups that no single column names: rows that agree in all of `columns`, or else runs of consecutive rows."""

    name: str  # for messages
    columns: tuple[str, ...] = ()  # they stay features. A row with no value in any of them is a group by itself
    starts: tuple[int, ...] = ()  # the position of the first row of each run but the first


@dataclass(frozen=True)
class CarriedColumn:
    """A column that is stored with the rows of every block, such as the group, but is not a feature."""

    role: str  # its key in `Rows.carried` and its name in messages; unique, and not "target"
    column: str | None  # None for a row's number ("position" in the run, "row" in the table), "test" or a `Grouping`
    # In order: float64, float64 that must be above 0, seconds, strings, or a 64-bit hash of the text.
    read_as: Literal["number", "positive", "time", "text", "hash"]
    required: bool  # a row without it is left out and counted. Only required columns can decide a row's block
    also_feature: bool = False  # the column stays among the features as well
    grouping: Grouping | None = None

    @property
    def inputs(self) -> tuple[str, ...]:
        """The table's columns that it is read from."""
        return self.grouping.columns if self.grouping else () if self.column is None else (self.column,)

    @property
    def name(self) -> str | None:
        """What messages call its values."""
        return self.grouping.name if self.grouping else self.column


def carried_columns(
    data: DataConfig, kinds: Mapping[str, Kind] | None = None, grouping: Grouping | None = None
) -> tuple[CarriedColumn, ...]:
    """Return the run's carried columns. Counting, writing and loading follow this list, so a role is one entry.

    Until the columns' `kinds` are known, segments are listed as text. `grouping` is the profile's, for `data.split`.
    """
    carried = [CarriedColumn("position", None, "number", required=True)]
    if data.where is not None:
        carried.append(CarriedColumn("row", None, "number", required=False))
    if data.test is not None:
        carried.append(CarriedColumn("test", None, "number", required=True))
    included = data.include or ()
    if isinstance(data.group, str):
        carried.append(CarriedColumn("group", data.group, "hash", True, also_feature=data.group in included))
    elif grouping := Grouping(" + ".join(data.group), data.group) if data.group else grouping:
        carried.append(CarriedColumn("group", None, "hash", required=True, grouping=grouping))
    if data.time is not None:
        carried.append(CarriedColumn("time", data.time, "time", True, also_feature=data.time in included))
    if data.weight is not None:  # a row of weight 0 is left out, so no block or fold can be without weight
        carried.append(CarriedColumn("weight", data.weight, "positive", required=True))
    if data.exposure is not None:
        carried.append(CarriedColumn("exposure", data.exposure, "positive", required=True))
    carried += [CarriedColumn(id_role(name), name, "text", required=False) for name in data.id]
    for index, name in enumerate(dict.fromkeys(data.segments)):
        carried.append(CarriedColumn(f"{SEGMENT}{index}", name, _segment_as(name, data, kinds or {}), False, True))
    return tuple(carried)


def _segment_as(name: str, data: DataConfig, kinds: Mapping[str, Kind]) -> Literal["number", "time", "text"]:
    kind = kinds.get(name)
    if name in (*data.categorical, *data.ordinal, data.group) or kind == "boolean":
        return "text"
    return "number" if kind in NUMBERS else "time" if kind == "time" or name == data.time else "text"


def id_role(column: str) -> str:
    return f"id:{column}"


@dataclass(frozen=True)
class Schema:
    """The task, the target and the role of each column in a run."""

    task: Task
    task_inferred: bool
    target: str
    features: dict[str, Role]
    classes: tuple[str, ...]  # as text, in the order of their own type; empty for regression
    label_type: LabelType
    levels: dict[str, tuple[str, ...]]  # of each ordinal feature
    carried: tuple[CarriedColumn, ...]
    declared: tuple[str, ...] = ()  # the columns that the config or the table says are labels
    shortened: tuple[str, ...] = ()  # features of long text, whose values the algorithms only need to tell apart
    merge_labels: bool = False  # labels that differ from a class only by case or a full stop belong to it

    def column(self, role: str) -> str | None:
        """Return the name of the carried column that has this role, or None if the run has none."""
        return next((entry.name for entry in self.carried if entry.role == role), None)

    @property
    def group(self) -> str | None:
        return self.column("group")

    @property
    def time(self) -> str | None:
        return self.column("time")

    @property
    def weight(self) -> str | None:
        return self.column("weight")

    @property
    def exposure(self) -> str | None:
        return self.column("exposure")

    @property
    def has_test_rows(self) -> bool:
        """Whether `data.test` says which rows train and which test."""
        return any(entry.role == "test" for entry in self.carried)

    @property
    def segments(self) -> list[CarriedColumn]:
        return [entry for entry in self.carried if entry.role.startswith(SEGMENT)]


def with_categories(data: DataConfig, table: ParquetTable) -> DataConfig:
    """Return the config with the table's categorical columns declared in it. The config's own entries win."""
    declared = {*data.categorical, *data.ordinal, data.target if data.task else None}
    categories = {name: levels for name, levels in table.categories.items() if name not in declared}
    ordinal = {name: levels for name, levels in categories.items() if len(levels) > 1 and name != data.target}
    categorical = (*data.categorical, *(name for name in categories if name not in ordinal))
    update = {"categorical": categorical, "ordinal": data.ordinal | ordinal}
    return data.model_copy(update=update) if categories else data


def choose_features(table: ParquetTable, data: DataConfig) -> tuple[dict[str, Role], list[Notice]]:
    """Return each feature's role, and notices about the columns that cannot be features."""
    others = {data.target, *data.exclude, *(entry.column for entry in carried_columns(data) if not entry.also_feature)}
    others |= table.test_markers
    included = table.kinds if data.include is None else set(data.include)
    declared = {*data.categorical, *data.ordinal}
    kinds = {name: kind for name, kind in table.kinds.items() if name in included and name not in others}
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
    if not features and data.needs_features:
        unusable = f" ({listing(chain(*skipped.values()))} cannot be used)" if skipped else ""
        raise InputError(f"The table has no feature columns to predict {data.target!r} from{unusable}.")
    notices = [
        Notice(Code.COLUMN_SKIPPED, f"Left out {listing(names)}: {SKIPPED[reason]}")
        for reason, names in skipped.items()
    ]
    return features, notices


def _raw_bytes(table: ParquetTable, names: set[str]) -> set[str]:
    """Return the binary columns whose first rows are not UTF-8 text. Older writers store text as binary too."""
    raw = set()
    remaining = FIRST_ROWS
    pieces = islice((piece for piece in table.pieces if not piece.ruled_out), FIRST_ROWS if names else 0)
    for batch in scan(pieces, names, FIRST_ROWS):
        for name in names.intersection(batch.stored.schema.names):
            try:
                batch.column(name)[:remaining].cast(pa.string())
            except pa.ArrowInvalid:
                raw.add(name)
        remaining -= len(batch)
        if remaining <= 0:
            break
    return raw
