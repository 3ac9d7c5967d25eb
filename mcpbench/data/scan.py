"""Streaming some columns of a span, in batches of bounded size."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from mcpbench.data.files import locate
from mcpbench.data.table import Piece, decoding, leaves
from mcpbench.errors import InputError

BATCH_ROWS = 1 << 16
BATCH_BYTES = 16 << 20
BUFFER_BYTES = 1 << 20  # for each column; without it Arrow reads a whole row group at once
FETCHED_BYTES = 4 << 20  # a remote file this small takes one request, not one for each column


@dataclass(frozen=True)
class Batch:
    start: int  # the table's row number of the first row
    stored: pa.RecordBatch
    constants: dict[str, Any]

    def __len__(self) -> int:
        return self.stored.num_rows

    def column(self, name: str) -> pa.Array:
        """From the file, else from its Hive folders, else all missing."""
        if (stored := self.stored.schema.get_field_index(name)) >= 0:
            return self.stored.column(stored)
        value = self.constants.get(name)
        return pa.nulls(len(self)) if value is None else pa.repeat(value, len(self))


def scan(pieces: Sequence[Piece], columns: Collection[str], batch_rows: int = BATCH_ROWS) -> Iterator[Batch]:
    for piece in pieces:
        with _open(piece.url) as stream, decoding(piece.url):
            footer = pq.read_metadata(stream)
            if footer.num_row_groups < piece.row_groups.stop:
                raise _changed(piece)
            present = {name: leaf for name, leaf in leaves(footer).items() if name in columns}
            coded, row_bytes = _text_layout(footer, piece.row_groups, present)
            file = pq.ParquetFile(
                stream,
                metadata=footer,
                read_dictionary=coded,
                pre_buffer=False,
                buffer_size=BUFFER_BYTES,
                coerce_int96_timestamp_unit="us",  # nanoseconds would wrap silently after the year 2262
                page_checksum_verification=True,
            )
            size = max(1, min(batch_rows, BATCH_BYTES // max(1, row_bytes)))
            start = piece.start
            for stored in file.iter_batches(size, list(piece.row_groups), list(present), use_threads=False):
                yield Batch(start, stored, dict(piece.constants))
                start += stored.num_rows
            if start != piece.start + piece.rows:
                raise _changed(piece)


def _changed(piece: Piece) -> InputError:
    return InputError(f"{piece.url} does not hold the rows that its footer listed: it is corrupt or has just changed.")


@contextmanager
def _open(url: str) -> Iterator[Any]:
    fs, path = locate(url)
    if isinstance(fs, LocalFileSystem):
        with pa.OSFile(path) as local:
            yield local
        return
    with fs.open(path, "rb", cache_type="none") as remote:
        yield pa.BufferReader(remote.read()) if 0 < getattr(remote, "size", 0) <= FETCHED_BYTES else remote


def _text_layout(footer: pq.FileMetaData, row_groups: range, columns: dict[str, int]) -> tuple[list[str], int]:
    """The text columns to read as codes, and the most bytes of text in an average row of a row group.

    Codes are much faster, but Arrow keeps every distinct value of a row group, so they suit only repetitive columns.
    """
    coded, row_bytes = [], 0.0
    groups = [group for group in map(footer.row_group, row_groups) if group.num_rows]
    for name, leaf in columns.items():
        described = footer.schema.column(leaf)
        if described.physical_type != "BYTE_ARRAY" or described.logical_type.type not in ("STRING", "NONE"):
            continue
        chunks = [(group.column(leaf), group.num_rows) for group in groups]
        row_bytes += max(chunk.total_uncompressed_size / rows for chunk, rows in chunks)
        if all(_repetitive(chunk, rows) for chunk, rows in chunks):
            coded.append(name)
    return coded, int(row_bytes)


def _repetitive(chunk: pq.ColumnChunkMetaData, rows: int) -> bool:
    # A value that fell out of the dictionary takes four bytes for its length alone.
    small = chunk.total_uncompressed_size < max(2 * rows, BUFFER_BYTES)
    return chunk.has_dictionary_page and small and not any(name.startswith("DELTA") for name in chunk.encodings)
