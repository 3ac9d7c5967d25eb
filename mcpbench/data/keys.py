"""The columns that decide where a row goes: its target, group and time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mcpbench.data import values
from mcpbench.data.files import FanOut, in_threads
from mcpbench.data.scan import Batch
from mcpbench.data.schema import Schema
from mcpbench.errors import InputError, RunError
from mcpbench.storage import Folder


@dataclass(frozen=True)
class Keys:
    """For the usable rows of a batch: those with a target, and with a group and a time if the run has them."""

    rows: np.ndarray  # their places in the batch
    position: np.ndarray
    target: np.ndarray  # numbers, or indices into the schema's classes
    group: np.ndarray | None
    time: np.ndarray | None


def key_columns(schema: Schema) -> list[str]:
    return [name for name in (schema.target, schema.group, schema.time) if name is not None]


def group_ids(batch: Batch, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A 64-bit hash of each row's group as text, and whether it has one."""
    coded = values.text(batch.column(name))
    found = values.filled_codes(coded)
    words = coded.dictionary.to_numpy(zero_copy_only=False)
    hashes = pd.util.hash_array(words, categorize=False).view(np.int64)
    return np.append(hashes, 0)[found], found >= 0


def read_keys(batch: Batch, schema: Schema) -> Keys:
    column = batch.column(schema.target)
    if schema.task == "regression":
        target = values.numbers(column)
        usable = np.isfinite(target)
    else:
        coded = values.text(column)
        index = {label: code for code, label in enumerate(schema.classes)}
        known = [index.get(label, -1) for label in coded.dictionary.to_pylist()]
        target = np.array([*known, -1], np.int16)[values.codes(coded)]
        usable = target >= 0
    group = time = None
    if schema.group is not None:
        group, present = group_ids(batch, schema.group)
        usable &= present
    if schema.time is not None:
        time = values.times(batch.column(schema.time), schema.time)
        usable &= np.isfinite(time)
    rows = np.flatnonzero(usable)
    return Keys(
        rows,
        batch.start + rows,
        target[rows],
        None if group is None else group[rows],
        None if time is None else time[rows],
    )


def changed_data() -> InputError:
    return InputError("The data changed while it was being read; run again on a copy that nothing writes to.")


def _store(unit: Callable[[], Any], folder: Folder, name: str) -> None:
    folder.write_json(name, unit())


def stored_results(units: Sequence[Callable[[], Any]], folder: Folder, fan_out: FanOut) -> Iterator[Any]:
    """Run the units whose JSON result is not in the folder yet, then stream every result in order."""
    names = [f"{index}.json" for index in range(len(units))]
    present = folder.sizes()
    done = in_threads(lambda name: name in present and folder.read_json(name) is not None, names)
    missing = [partial(_store, unit, folder, name) for unit, name, ok in zip(units, names, done, strict=True) if not ok]
    if missing:
        fan_out(missing)
    for name, result in zip(names, in_threads(folder.read_json, names), strict=True):
        if result is None:
            raise RunError(f"A worker wrote {folder.address(name)}, but the driver cannot see it; use shared storage.")
        yield result
