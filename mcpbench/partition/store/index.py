"""Where a cut's rows are: which row file, and under which name in it.

Each span first writes its own row files, in `parts/`. If that leaves blocks in many small chunks, they are joined into
`joined/`. Either way there is a file for each column group, and the first group also holds the target and the carried
columns, which are named by their roles.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from mcpbench.partition.store.row_files import read_chunks
from mcpbench.sources.schema import Schema
from mcpbench.storage.folder import Folder

PARTS, JOINED = "parts", "joined"
TARGET = "target"
GROUPED_COLUMNS = 64


def column_groups(schema: Schema) -> list[list[str]]:
    """Divide the features into groups that are read together: a Parquet reader holds a page or two of each column."""
    names = list(schema.features)
    return [names[start : start + GROUPED_COLUMNS] for start in range(0, len(names), GROUPED_COLUMNS)]


def stored_name(feature: str) -> str:
    """Return a feature's name in a row file. The prefix keeps it from clashing with the target or a role."""
    return f"x:{feature}"


def file_name(column_group: int, index: int) -> str:
    """Return the name of a column group's row file, given the index of its span or of its run of joined blocks."""
    return f"{column_group}-{index}.rows"


@dataclass(frozen=True)
class Store:
    """The row files of one cut."""

    folder: Folder
    spans: int
    first_blocks: tuple[int, ...] | None = None  # of each joined file; None if the blocks stay in their parts

    @property
    def name(self) -> str:
        """A digest of all that decides the rows and their blocks."""
        return self.folder.url.rpartition("/")[2]

    @property
    def subfolder(self) -> str:
        return PARTS if self.first_blocks is None else JOINED

    def files(self, column_group: int, blocks: Sequence[int]) -> list[str]:
        """Return the files in the subfolder that hold a column group of these blocks."""
        if self.first_blocks is None:
            return [file_name(column_group, span) for span in range(self.spans)]
        indices = {bisect_right(self.first_blocks, block) - 1 for block in blocks}
        return [file_name(column_group, index) for index in sorted(indices)]

    def read(self, column_group: int, blocks: Sequence[int]) -> list[list[pa.RecordBatch]]:
        """Read a column group's chunks for each of these blocks, in the table's order."""
        chunks = read_chunks(self.folder / self.subfolder, self.files(column_group, blocks), blocks)
        return [chunks[block] for block in blocks]
