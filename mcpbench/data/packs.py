"""The files that hold blocks' rows: Arrow streams end to end, then an index of which block each belongs to.

Arrow's own file format cannot change dictionaries between batches, and Parquet costs more to write than to read.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from mcpbench.errors import RunError
from mcpbench.storage import Folder

MAGIC = b"mcpbench"
TAIL_BYTES = 1 << 16


class PackWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = 0
        self.closed = False
        self.segments: list[tuple[int, int, int, int]] = []  # block, rows, start, stop
        self.notes: dict[str, Any] = {}

    def add(self, block: int, rows: pa.RecordBatch) -> None:
        start = self.size
        with pa.ipc.new_stream(self, rows.schema) as stream:
            stream.write_batch(rows)
        self.segments.append((block, rows.num_rows, start, self.size))

    def write(self, content: bytes | pa.Buffer) -> None:
        """Arrow writes through here, which saves a copy of every row."""
        self.file.write(content)
        self.size += len(content)


@contextmanager
def write_pack(folder: Folder, name: str) -> Iterator[PackWriter]:
    with folder.create(name) as file:
        writer = PackWriter(file)
        yield writer
        index = json.dumps({"segments": writer.segments, **writer.notes}).encode()
        file.write(index + len(index).to_bytes(8, "little") + MAGIC)


def read_index(folder: Folder, name: str) -> dict[str, Any] | None:
    """None if the file is missing or cut short."""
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


def read_segments(folder: Folder, name: str, blocks: Sequence[int]) -> dict[int, list[pa.RecordBatch]]:
    """The pack's rows of these blocks, in the order written."""
    index = read_index(folder, name)
    if index is None:
        raise RunError(f"{folder.address(name)} is missing or cut short; run again into the same folder to rebuild it.")
    fs, path = folder.locate(name)
    found: dict[int, list[pa.RecordBatch]] = {block: [] for block in blocks}
    wanted = [(block, start, stop) for block, _, start, stop in index["segments"] if block in found]
    if folder.is_local:
        with pa.memory_map(path) as file:  # columns that are not asked for are then never read
            whole = file.read_buffer()
        contents = [whole[start:stop] for _, start, stop in wanted]
    else:
        contents = list(_fetch(fs, path, [(start, stop) for _, start, stop in wanted]))
    for (block, _, _), content in zip(wanted, contents, strict=True):
        found[block].append(pa.ipc.open_stream(content).read_next_batch())
    return found


def _fetch(fs: Any, path: str, ranges: Sequence[tuple[int, int]]) -> Iterator[pa.Buffer]:
    """One request for each run of adjoining ranges."""
    runs: list[list[tuple[int, int]]] = []
    for start, stop in ranges:
        if not runs or runs[-1][-1][1] != start:
            runs.append([])
        runs[-1].append((start, stop))
    for run in runs:
        first = run[0][0]
        content = pa.py_buffer(fs.cat_file(path, start=first, end=run[-1][1]))
        yield from (content[start - first : stop - first] for start, stop in run)
