"""What decides a row's block: its keys, which are its target and required carried columns, and a placing rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mcpbench.errors import InputError
from mcpbench.labels import class_codes
from mcpbench.portable import values
from mcpbench.sources.scan import Batch
from mcpbench.sources.schema import Schema
from mcpbench.table.carried import Values, WithCarriedColumns, read_carried, table_columns


@dataclass(frozen=True)
class Keys(WithCarriedColumns):
    """The keys of a batch's usable rows: those with a target and with every required carried column."""

    rows: np.ndarray  # their places in the batch
    target: np.ndarray  # numbers, or indices into the schema's classes
    carried: Mapping[str, Values]  # the required ones, by role

    def only(self, mask: np.ndarray) -> "Keys":
        """Return the keys of the rows that the mask selects."""
        kept = np.flatnonzero(mask)
        return Keys(self.rows[kept], self.target[kept], {role: own.take(kept) for role, own in self.carried.items()})

    def is_test(self, cutoff: float | None) -> np.ndarray:
        """Return a mask of the rows on the test side: those that `data.test` names, or else those from the cutoff on.

        With neither, the table has only one side, and no row is masked.
        """
        if "test" in self.carried:
            return np.asarray(self.carried["test"], bool)
        return np.zeros(len(self.rows), bool) if self.time is None or cutoff is None else self.time >= cutoff


Placer = Callable[[Keys], np.ndarray]  # gives each usable row its block number, or -1 for no block


class PlacingRule(Protocol):
    """A rule for which block each row of one span goes to. It is pickled into units, so it must be small."""

    def placer(self) -> Placer:
        """Start a pass over the span. The function is then called with each batch in order, and may keep count."""


def key_columns(schema: Schema) -> list[str]:
    """Return the table's columns that `read_keys` needs."""
    return [schema.target, *table_columns(entry for entry in schema.carried if entry.required)]


def read_keys(batch: Batch, schema: Schema) -> Keys:
    """Find the batch's usable rows, and read their keys."""
    column = batch.column(schema.target)
    if not schema.task.has_classes:
        target = values.numbers(column)
        usable = np.isfinite(target)
    else:
        coded = values.text(column)
        known = class_codes(coded.dictionary.to_pylist(), schema.classes, merge=schema.merge_labels)
        target = np.array([*known, -1], np.int16)[values.codes(coded)]
        usable = target >= 0
    carried = {}
    for entry in schema.carried:
        if entry.required:
            carried[entry.role], present = read_carried(batch, entry)
            usable &= present
    rows = np.flatnonzero(usable)
    if len(rows) == len(batch):
        return Keys(rows, target, carried)
    return Keys(rows, target[rows], {role: column.take(rows) for role, column in carried.items()})


def changed_data() -> InputError:
    """Return the error for a table that no longer holds the rows that were counted."""
    return InputError("The data changed while it was being read; run again on a copy that nothing writes to.")
