"""Units of work that are done once. This is the only way in which a run resumes."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import TypeAdapter

from mcpbench.errors import RunError
from mcpbench.storage.folder import Folder

T = TypeVar("T")
Arrays = dict[str, np.ndarray]
FanOut = Callable[[Sequence[Callable[[], Any]]], object]  # calls each on a worker, and raises if one fails
_READ_AT_ONCE = 32
_FEW_FILES = 32
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Output(Generic[T]):
    """The result of a unit."""

    value: T  # small, for the driver; made of dataclasses and plain values
    arrays: Arrays = field(default_factory=dict)  # for other units, which call `read_arrays`
    files: tuple[str, ...] = ()  # other files that the unit wrote in its folder


@dataclass(frozen=True)
class Unit(Generic[T]):
    """A computation whose output is stored as `name` in `folder`. The name is a digest of all that decides it."""

    folder: Folder
    name: str
    returns: type[T]
    compute: Callable[[], Output[T]]

    def __call__(self) -> T:
        """Compute and store the output, unless that has been done: Dask repeats a unit whose worker dies late."""
        if (stored := self.stored()) is not None:
            return stored.value
        output = self.compute()
        files = list(output.files)
        if output.arrays:
            files.append(f"{self.name}.npz")
            with self.folder.create(files[-1]) as file:
                np.savez(file, allow_pickle=False, **output.arrays)
        size_of = self._size_lookup(len(files))
        receipt = {
            "value": _adapter(self.returns).dump_python(output.value),
            "files": {name: size_of(name) for name in files},
        }
        self.folder.write(f"{self.name}.json", json.dumps(receipt).encode())
        return output.value

    def store(self) -> None:
        """Call the unit without sending its value back."""
        self()

    def stored(self, sizes: Mapping[str, int] | None = None) -> Output[T] | None:
        """Read the output without its arrays. Return None if one of the unit's files is missing or truncated.

        `sizes` is a listing of the folder, which saves a request for each file.
        """
        if sizes is not None and f"{self.name}.json" not in sizes:
            return None
        receipt = self.folder.read_json(f"{self.name}.json")
        if not isinstance(receipt, dict):
            return None
        size_of = self._size_lookup(len(receipt["files"])) if sizes is None else sizes.get
        if any(size_of(name) != size for name, size in receipt["files"].items()):
            return None
        return Output(_adapter(self.returns).validate_python(receipt["value"]))

    def _size_lookup(self, files: int) -> Callable[[str], int | None]:
        """Return a lookup of file sizes. It lists the folder only for many files: a listing per unit is quadratic."""
        return self.folder.size if files <= _FEW_FILES else self.folder.sizes().get


def stored_outputs(units: Sequence[Unit[T]]) -> Iterator[Output[T] | None]:
    """Read what each unit has stored, in order. Only a few are in memory at a time."""
    listings = {folder: folder.sizes() for folder in {unit.folder for unit in units}}
    with ThreadPoolExecutor(8) as pool:
        for start in range(0, len(units), _READ_AT_ONCE):
            yield from pool.map(lambda unit: unit.stored(listings[unit.folder]), units[start : start + _READ_AT_ONCE])


def in_this_process(calls: Sequence[Callable[[], Any]]) -> None:
    """Call each function here. This is the FanOut that needs no cluster."""
    for call in calls:
        call()


def finish(units: Sequence[Unit[T]], fan_out: FanOut) -> Iterator[T]:
    """Run the unfinished units now, and return every unit's value in order, read from storage as it is asked for."""
    missing = [unit for unit, output in zip(units, stored_outputs(units), strict=True) if output is None]
    if missing:
        fan_out([unit.store for unit in missing])
    return map(_value, units, stored_outputs(units))


def _value(unit: Unit[T], output: Output[T] | None) -> T:
    if output is None:
        raise RunError(f"A worker wrote to {unit.folder.url}, but the driver cannot see it; use shared storage.")
    return output.value


def read_arrays(folder: Folder, name: str, keys: Iterable[str] | None = None) -> Arrays:
    """Read the arrays that a finished unit stored: all of them, or those with these keys."""
    try:
        with folder.open(f"{name}.npz") as file, np.load(file) as stored:
            return {key: stored[key] for key in keys or stored}
    except (zipfile.BadZipFile, EOFError):
        folder.remove(f"{name}.json")
        raise RunError(f"{folder.address(name)}.npz was damaged, and will be rebuilt") from None
