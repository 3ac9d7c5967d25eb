"""Units of work that are done once: each is named by a digest of all that decides its result."""

import io
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcpbench.errors import RunError
from mcpbench.storage import Folder

Record = dict[str, Any]
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Unit:
    """`compute` gives a small record for the driver, and arrays that only other units read."""

    folder: Folder
    name: str
    compute: Callable[[], tuple[Record, Arrays]]

    def __call__(self) -> Record:
        # Dask runs a unit again if its worker dies before the result is fetched.
        if (record := self.finished()) is not None:
            return record
        record, arrays = self.compute()
        content = io.BytesIO()
        if arrays:
            np.savez(content, allow_pickle=False, **arrays)
            self.folder.write(f"{self.name}.npz", content.getvalue())
        self.folder.write_json(f"{self.name}.json", {"record": record, "array_bytes": len(content.getvalue())})
        return record

    def finished(self) -> Record | None:
        """The stored record, unless one of the unit's files is missing or cut short."""
        stored = self.folder.read_json(f"{self.name}.json")
        if not isinstance(stored, dict):
            return None
        if stored["array_bytes"]:
            fs, path = self.folder.locate(f"{self.name}.npz")
            if not fs.exists(path) or fs.size(path) != stored["array_bytes"]:
                return None
        return dict(stored["record"])


def read_arrays(folder: Folder, name: str, keys: Iterable[str] | None = None) -> Arrays:
    try:
        with folder.open(f"{name}.npz") as file, np.load(file) as stored:
            return {key: stored[key] for key in keys or stored}
    except (zipfile.BadZipFile, EOFError):
        folder.remove(f"{name}.json")
        raise RunError(f"{folder.address(name)}.npz was damaged, and will be rebuilt") from None
