"""The files that hold blocks' rows, and where each block is among them.

Each span first writes its own row files, in `parts/`. If that leaves blocks in many small chunks, they are joined into
`joined/`. Either way there is a file for each column group, and the first group also holds the target and the carried
columns, which are named by their roles.

A row file is a series of chunks, which are Arrow streams, and then an index of each one's block. Arrow's own file
format cannot change dictionaries between batches, and Parquet costs more to write than to read.
"""

import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa

from mcpbench.errors import RunError
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.schema import Schema
from mcpbench.storage.folder import Folder

PARTS = "parts"
JOINED = "joined"
TARGET = "target"
GROUPED_COLUMNS = 64
MAGIC = b"mcpbench"
TAIL_BYTES = 1 << 16

Index = list[tuple[int, int, int]]  # each chunk's block, first byte and end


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
        folder = self.folder / self.subfolder
        names = self.files(column_group, blocks)
        by_block: dict[int, list[pa.RecordBatch]] = {block: [] for block in blocks}
        read = map if folder.is_local or len(names) == 1 else in_threads
        for chunks in read(lambda name: _read_file(folder, name, set(blocks)), names):
            for block, rows in chunks:
                by_block[block].append(rows)
        return [by_block[block] for block in blocks]


class RowFileWriter:
    """An open row file, with the index of the chunks that were added to it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = 0
        self.closed = False
        self.index: Index = []

    def add(self, block: int, rows: pa.RecordBatch) -> None:
        """Append these rows of one block as a chunk."""
        start = self.size
        with pa.ipc.new_stream(self, rows.schema) as stream:
            stream.write_batch(rows)
        self.index.append((block, start, self.size))

    def write(self, content: bytes | pa.Buffer) -> None:
        """Append bytes. Arrow writes through here, which saves a copy of every row."""
        self.file.write(content)
        self.size += len(content)


@contextmanager
def write_row_file(folder: Folder, name: str) -> Iterator[RowFileWriter]:
    """Create a row file, which appears whole, with its index, when the `with` statement ends."""
    with folder.create(name) as file:
        writer = RowFileWriter(file)
        yield writer
        index = json.dumps(writer.index).encode()
        file.write(index + len(index).to_bytes(8, "little") + MAGIC)


def _read_file(folder: Folder, name: str, blocks: set[int]) -> list[tuple[int, pa.RecordBatch]]:
    fs, path = folder.locate(name)
    index = _read_index(fs, path)
    if index is None:
        raise RunError(f"{folder.address(name)} is missing or cut short; run again into the same folder to rebuild it.")
    wanted = [(block, start, stop) for block, start, stop in index if block in blocks]
    if folder.is_local:
        with pa.memory_map(path) as file:  # columns that are not asked for are then never read
            whole = file.read_buffer()
        contents = [whole[start:stop] for _, start, stop in wanted]
    else:
        contents = list(_fetch(fs, path, [(start, stop) for _, start, stop in wanted]))
    return [
        (block, pa.ipc.open_stream(content).read_next_batch())
        for (block, _, _), content in zip(wanted, contents, strict=True)
    ]


def _read_index(fs: Any, path: str) -> Index | None:
    """Read the index from the file's end; None if the file is missing or cut short."""
    try:
        size = fs.size(path)
        tail = fs.cat_file(path, start=max(0, size - TAIL_BYTES), end=size) if size else b""
        length = int.from_bytes(tail[-16:-8], "little") + 16
        if not tail.endswith(MAGIC) or length > size:
            return None
        if length > len(tail):
            tail = fs.cat_file(path, start=size - length, end=size)
        return json.loads(tail[-length:-16])
    except (FileNotFoundError, ValueError):
        return None


def _fetch(fs: Any, path: str, ranges: Sequence[tuple[int, int]]) -> Iterator[pa.Buffer]:
    """Download these ranges of bytes, with one request for each run of adjoining ones."""
    runs: list[list[tuple[int, int]]] = []
    for start, stop in ranges:
        if not runs or runs[-1][-1][1] != start:
            runs.append([])
        runs[-1].append((start, stop))
    for run in runs:
        first = run[0][0]
        content = pa.py_buffer(fs.cat_file(path, start=first, end=run[-1][1]))
        yield from (content[start - first : stop - first] for start, stop in run)
