"""Reading carried columns from a batch, and loading stored ones as arrays."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.portable import values
from mcpbench.portable.kinds import kind_of
from mcpbench.sources.scan import Batch
from mcpbench.sources.schema import CarriedColumn, Grouping
from mcpbench.utils.shuffle import scramble

Values: TypeAlias = np.ndarray | pa.DictionaryArray  # text stays coded until it is loaded


class WithCarriedColumns:
    """A base for sets of rows, which gives their carried columns by name."""

    carried: Mapping[str, np.ndarray]  # by role

    @property
    def position(self) -> np.ndarray:
        """Row numbers among the rows of the run, which are those that `data.where` keeps."""
        return self.carried["position"]

    @property
    def row(self) -> np.ndarray:
        """Row numbers in the user's table, before any filter. These are the ones to show."""
        return self.carried.get("row", self.position)

    @property
    def group(self) -> np.ndarray | None:
        return self.carried.get("group")

    @property
    def unit(self) -> np.ndarray:
        """Each row's group, or its position if the rows have no groups."""
        return self.position if self.group is None else self.group

    @property
    def time(self) -> np.ndarray | None:
        return self.carried.get("time")

    @property
    def weight(self) -> np.ndarray | None:
        return self.carried.get("weight")

    @property
    def exposure(self) -> np.ndarray | None:
        return self.carried.get("exposure")


def table_columns(carried: Iterable[CarriedColumn]) -> list[str]:
    """Return the names of the table's columns that these carried columns are read from."""
    return [name for entry in carried for name in entry.inputs]


def read_carried(batch: Batch, carried: CarriedColumn) -> tuple[Values, np.ndarray]:
    """Return the column's value for every row of the batch, and a mask of the rows that have one."""
    if carried.grouping:
        return group_hashes(batch, carried.grouping), np.ones(len(batch), bool)
    if carried.role == "test":
        return np.full(len(batch), batch.is_test, np.int8), np.ones(len(batch), bool)
    if carried.column is None:
        numbers = batch.positions if carried.role == "row" else np.arange(batch.start, batch.start + len(batch))
        return np.asarray(numbers, np.int64), np.ones(len(batch), bool)
    column = batch.column(carried.column)
    match carried.read_as:
        case "number" | "time":
            floats = _times(column, carried.column) if carried.read_as == "time" else values.numbers(column)
            return floats, np.isfinite(floats)
        case "positive":
            floats = values.numbers(column)
            return floats, floats > 0
        case "text":
            coded = values.text(column)
            return coded, values.filled_codes(coded) >= 0
        case "hash":
            return _text_hashes(column)


def group_hashes(batch: Batch, grouping: Grouping) -> np.ndarray:
    """Return a 64-bit hash of each row's group."""
    positions = np.arange(batch.start, batch.start + len(batch))
    if not grouping.columns:
        return scramble(np.searchsorted(grouping.starts, positions, side="right"), 0).view(np.int64)
    hashes = np.zeros(len(batch), np.uint64)
    has_value = np.zeros(len(batch), bool)
    for column in map(batch.column, grouping.columns):
        is_text = kind_of(column.type) in ("text", "binary")
        own, present = _text_hashes(column) if is_text else _number_bits(column)
        hashes = scramble(hashes ^ np.where(present, own, -1).view(np.uint64), 0)
        has_value |= present
    return np.where(has_value, hashes, scramble(positions, 1)).view(np.int64)


def _text_hashes(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    coded = values.text(column)
    codes = values.filled_codes(coded)
    labels = coded.dictionary.to_numpy(zero_copy_only=False)
    hashes = pd.util.hash_array(labels, categorize=False).view(np.int64)
    return np.append(hashes, 0)[codes], codes >= 0


def _number_bits(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    floats = values.numbers(column) + 0.0  # so that both zeros have the same bits
    return floats.view(np.int64), np.isfinite(floats)


def load_carried(stored: pa.Array, order: np.ndarray) -> np.ndarray:
    """Return a stored column's rows in this order. Text becomes objects, with None where it is missing or blank."""
    if stored.type != values.TEXT:
        return stored.to_numpy()[order]
    labels = stored.dictionary.to_numpy(zero_copy_only=False)
    return np.append(labels, np.array([None]))[values.filled_codes(stored)[order]]


def _times(column: pa.Array, name: str) -> np.ndarray:
    try:
        return values.times(column, name)
    except values.NotATime as error:
        raise InputError(str(error)) from None
