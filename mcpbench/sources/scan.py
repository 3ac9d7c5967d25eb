"""Streaming some columns of a span, in batches of bounded size."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from mcpbench.errors import InputError
from mcpbench.sources.footers import Footer, decoding, parse_footer
from mcpbench.sources.locations.paths import locate
from mcpbench.sources.parquet import Piece

BATCH_ROWS = 1 << 16
BATCH_BYTES = 16 << 20
BUFFER_BYTES = 1 << 20  # for each column; without it Arrow reads a whole row group at once
FETCHED_BYTES = 4 << 20  # a remote file this small takes one request, not one for each column
_CHANGED = "{} does not hold the rows that its footer listed: it is corrupt or has just changed."


@dataclass(frozen=True)
class Batch:
    """Consecutive rows that are in memory at once."""

    start: int  # the index of its first row among the rows of the run; random choices are keyed by that index
    stored: pa.RecordBatch
    constants: dict[str, Any]
    positions: np.ndarray | range  # of its rows in the user's table, before any filter
    is_test: np.ndarray | bool = False  # which of its rows meet `data.test`

    def __len__(self) -> int:
        return len(self.positions)

    def column(self, name: str) -> pa.Array:
        """Return a column from the file, or from the partition values, or as nulls if neither has it."""
        if (stored := self.stored.schema.get_field_index(name)) >= 0:
            return self.stored.column(stored)
        value = self.constants.get(name)
        return pa.nulls(len(self)) if value is None else pa.repeat(value, len(self))


def scan(pieces: Iterable[Piece], columns: Collection[str], batch_rows: int = BATCH_ROWS) -> Iterator[Batch]:
    """Stream these columns of the pieces' kept rows, in the table's order."""
    for piece in pieces:
        with _open(piece.url) as stream, decoding(piece.url):
            footer = _footer(stream)
            if footer.metadata.num_row_groups < piece.row_groups.stop:
                raise InputError(_CHANGED.format(piece.url))
            groups, keep, positions = _rows_to_read(piece, footer)
            is_test = piece.test if isinstance(piece.test, bool) else piece.test.load()[0]
            n_yielded = n_read = 0
            for stored in _read(stream, footer, groups, _leaves(piece, footer, columns), batch_rows):
                rows = stored.num_rows
                n_read += rows
                if keep is not None:
                    from mcpbench.portable.values import take  # loads pandas, which the driver's early checks avoid

                    indices = np.flatnonzero(keep[n_read - rows : n_read])
                    stored = pa.record_batch({name: take(stored[name], indices) for name in stored.schema.names})
                    rows = len(indices)
                if rows:
                    part = slice(n_yielded, n_yielded + rows)
                    marks = is_test if isinstance(is_test, bool) else is_test[part]
                    yield Batch(piece.start + n_yielded, stored, dict(piece.constants), positions[part], marks)
                n_yielded += rows
            if n_yielded != piece.rows:
                raise InputError(_CHANGED.format(piece.url))


def _rows_to_read(piece: Piece, footer: Footer) -> tuple[list[int], np.ndarray | None, np.ndarray | range]:
    """Return the row groups that have kept rows, a mask over their rows, and the kept rows' positions."""
    if piece.kept is None:
        return list(piece.row_groups), None, range(piece.position, piece.position + piece.rows)
    live, kept = piece.kept.load()
    ends = np.cumsum([footer.metadata.row_group(group).num_rows for group in piece.row_groups])
    masks = {group: mask for group, mask in zip(piece.row_groups, np.split(kept, ends[:-1]), strict=True) if mask.any()}
    return list(masks), np.concatenate(list(masks.values())), piece.position + np.flatnonzero(kept[live])


def _leaves(piece: Piece, footer: Footer, columns: Collection[str]) -> dict[str, int]:
    """Map each wanted column that the file stores to its index in the file, in the file's order."""
    stored = {name: name if piece.stored_names is None else piece.stored_names.get(name) for name in columns}
    leaves = {name: footer.leaves[alias] for name, alias in stored.items() if alias in footer.leaves}
    return dict(sorted(leaves.items(), key=lambda item: item[1]))


def _read(
    stream: Any, footer: Footer, groups: list[int], leaves: dict[str, int], batch_rows: int
) -> Iterator[pa.RecordBatch]:
    encoded, row_bytes = _text_layout(footer.metadata, groups, leaves)
    reader = pq.ParquetReader()  # ParquetFile would first index every column, however few are read
    reader.open(
        stream,
        metadata=footer.metadata,
        read_dictionary=encoded,
        pre_buffer=False,
        buffer_size=BUFFER_BYTES,
        coerce_int96_timestamp_unit="us",  # nanoseconds would wrap silently after the year 2262
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
    )
    size = max(1, min(batch_rows, BATCH_BYTES // max(1, row_bytes)))
    for stored in reader.iter_batches(size, groups, list(leaves.values()), use_threads=False):
        yield stored.rename_columns(list(leaves)) if leaves else stored


# A wide table is scanned once for each group of columns, and its footer takes longer to parse than a group to read.
_parse_once = lru_cache(maxsize=1)(parse_footer)


def _footer(stream: Any) -> Footer:
    size = stream.seek(0, 2)
    stream.seek(max(0, size - 8))
    stream.seek(max(0, size - 8 - int.from_bytes(stream.read(8)[:4], "little")))
    return _parse_once(stream.read())


@contextmanager
def _open(url: str) -> Iterator[Any]:
    fs, path = locate(url)
    if isinstance(fs, LocalFileSystem):
        with pa.OSFile(path) as local:
            yield local
        return
    with fs.open(path, "rb", cache_type="none") as remote:
        yield pa.BufferReader(remote.read()) if 0 < getattr(remote, "size", 0) <= FETCHED_BYTES else remote


def _text_layout(footer: pq.FileMetaData, row_groups: list[int], columns: dict[str, int]) -> tuple[list[int], int]:
    """Return the text columns to read dictionary-encoded, and the largest bytes of text per row of a row group.

    That is much faster, but Arrow keeps every distinct value of a row group, so it suits only repetitive columns.
    """
    encoded = []
    row_bytes = 0.0
    groups = [group for group in map(footer.row_group, row_groups) if group.num_rows]
    for leaf in columns.values():
        column = footer.schema.column(leaf)
        if column.physical_type != "BYTE_ARRAY" or column.logical_type.type not in ("STRING", "NONE"):
            continue
        chunks = [(group.column(leaf), group.num_rows) for group in groups]
        row_bytes += max(chunk.total_uncompressed_size / rows for chunk, rows in chunks)
        if all(_repetitive(chunk, rows) for chunk, rows in chunks):
            encoded.append(leaf)
    return encoded, int(row_bytes)


def _repetitive(chunk: pq.ColumnChunkMetaData, rows: int) -> bool:
    # A value that fell out of the dictionary takes four bytes for its length alone.
    small = chunk.total_uncompressed_size < max(2 * rows, BUFFER_BYTES)
    return chunk.has_dictionary_page and small and not any(name.startswith("DELTA") for name in chunk.encodings)
