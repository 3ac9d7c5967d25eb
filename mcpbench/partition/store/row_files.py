"""The files that hold blocks' rows: chunks, which are Arrow streams, end to end, then an index of each one's block.

Arrow's own file format cannot change dictionaries between batches, and Parquet costs more to write than to read.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from mcpbench.errors import RunError
from mcpbench.sources.locations.paths import in_threads
from mcpbench.storage.folder import Folder

MAGIC = b"mcpbench"
TAIL_BYTES = 1 << 16

Index = list[tuple[int, int, int]]  # each chunk's block, first byte and end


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


def read_chunks(folder: Folder, names: Sequence[str], blocks: Sequence[int]) -> dict[int, list[pa.RecordBatch]]:
    """Read each block's chunks from these row files, in the order of the files and as written within each."""
    by_block: dict[int, list[pa.RecordBatch]] = {block: [] for block in blocks}
    read = map if folder.is_local or len(names) == 1 else in_threads
    for chunks in read(lambda name: _read_file(folder, name, set(blocks)), names):
        for block, rows in chunks:
            by_block[block].append(rows)
    return by_block


def _read_file(folder: Folder, name: str, blocks: set[int]) -> list[tuple[int, pa.RecordBatch]]:
    index = _read_index(folder, name)
    if index is None:
        raise RunError(f"{folder.address(name)} is missing or cut short; run again into the same folder to rebuild it.")
    fs, path = folder.locate(name)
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


def _read_index(folder: Folder, name: str) -> Index | None:
    """Read the index from the file's end; None if the file is missing or cut short."""
    fs, path = folder.locate(name)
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
