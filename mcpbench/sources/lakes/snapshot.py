"""What Delta and Iceberg tables share: a snapshot is a schema and a list of Parquet files, read in place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa

from mcpbench import seeds
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError, RunError
from mcpbench.execution.units import FanOut
from mcpbench.notices import Code, Notice
from mcpbench.portable.kinds import Kind, kind_of
from mcpbench.redaction import redact
from mcpbench.sources.checks.config import check_table, column_is_used, refuse_csv_options
from mcpbench.sources.checks.target import check_parquet_target
from mcpbench.sources.footers import has_values, long_columns, read_footer, refuse_encrypted
from mcpbench.sources.locations import run_folders
from mcpbench.sources.locations.files import File, Fingerprint, Snapshot
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.parquet import ParquetTable, Piece, divide_into_spans, filter_type
from mcpbench.sources.source import Source
from mcpbench.storage.busy_servers import raise_if_temporary
from mcpbench.storage.folder import Folder


@dataclass(frozen=True)
class LakeColumn:
    """A column of the snapshot's schema, and how to find it in a file that was written before it was renamed."""

    name: str
    type: pa.DataType
    field_id: int | None  # identifies it in a file that has field ids
    stored_names: tuple[str, ...]  # identify it in any other file
    default: Any = None  # for files from before it was added


@dataclass(frozen=True)
class LakeFile:
    """A data file of a snapshot."""

    file: File
    constants: Mapping[str, Any]  # its partition's values
    deleted: Callable[[], np.ndarray] | None = None  # as in Piece


@dataclass(frozen=True)
class LakeTable(Source):
    """One snapshot of a table in any lake format."""

    table: ParquetTable = field(repr=False)
    folder: str

    @classmethod
    def from_snapshot(
        cls,
        data: DataConfig,
        folder: str,
        snapshot: Snapshot,
        is_latest: bool,
        columns: Sequence[LakeColumn],
        files: Sequence[LakeFile],
    ) -> Self:
        """Open a snapshot, given its files in the order of their rows."""
        refuse_csv_options(data)
        name = f"{snapshot['format']} snapshot {snapshot['id']}"
        try:
            table = check_table(_read_footers(columns, files, data), data)
        except FileNotFoundError:
            raise InputError(
                f"A data file of {name} of {folder} is gone, as happens once old snapshots are cleaned up. "
                "Choose another --out to read the table as it is now."
            ) from None
        check_parquet_target(None, table, data)
        digest = seeds.digest(snapshot, [entry.file.url.rpartition("/")[2] for entry in files])
        size = sum(entry.file.size for entry in files)
        fingerprint = Fingerprint(files=len(files), bytes=size, digest=digest, snapshot=snapshot)
        message = (
            f"The table has changed since this run began, and the results are those of {name}. "
            "Choose another --out to read the table as it is now."
        )
        notices = () if is_latest else (Notice(Code.EARLIER_DATA, message),)
        return cls(data, fingerprint, table.rows, tuple(entry.file for entry in files), table, folder, notices=notices)

    def check_out(self, out: str) -> None:
        run_folders.check_out(out, self.folder, [])

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        return self.table, []


def pinned_snapshot(earlier: Fingerprint | None, format: str, table: str) -> Snapshot | None:
    """Return the snapshot on which a resumed run began, or None if there is none for this table."""
    snapshot = earlier.get("snapshot") if earlier else None
    return snapshot if snapshot and (snapshot["format"], snapshot["table"]) == (format, table) else None


@contextmanager
def library_errors(format: str, location: str) -> Iterator[None]:
    """Turn a missing library, or any of the many errors that it raises for a bad table, into an InputError."""
    try:
        yield
    except ModuleNotFoundError:
        extra = f"mcpbench[{format.lower()}]"
        raise InputError(f"Reading the {format} table {location} needs an extra: pip install '{extra}'.") from None
    except Exception as error:
        raise_if_temporary(error, location)
        if isinstance(error, InputError | RunError | OSError) and not isinstance(error, FileNotFoundError):
            raise
        cause = " ".join(redact(str(error)).split())[:300].rstrip(". ") or type(error).__name__
        raise InputError(f"Cannot read the {format} table {location}: {cause}.") from None


def _read_footers(columns: Sequence[LakeColumn], files: Sequence[LakeFile], data: DataConfig) -> ParquetTable:
    """Combine the files' footers into a table with the snapshot's schema, which omits any dropped columns."""
    is_used = column_is_used(data)
    defaults = {column.name: column.default for column in columns if column.default is not None}
    pieces: list[Piece] = []
    row_groups = []
    filled: set[str] = set()
    long_text: set[str] = set()
    previous = None
    names: dict[str, str] = {}
    for entry, footer in zip(files, in_threads(read_footer, [entry.file for entry in files]), strict=True):
        schema = footer.metadata.schema.to_arrow_schema()
        if previous is None or not schema.equals(previous, check_metadata=True):
            previous = schema
            names = _stored_names(columns, schema)
        stored = {name: alias for name, alias in names.items() if name not in entry.constants}
        constants = {name: value for name, value in defaults.items() if name not in names} | dict(entry.constants)
        encrypted = [name for name in stored if stored[name] in footer.encrypted]
        refuse_encrypted(filter(is_used, encrypted), entry.file.url)
        filled |= {name for name, value in constants.items() if value is not None}
        filled |= {name for name in stored.keys() - filled if has_values(footer, stored[name])}
        long_names = set(long_columns(footer))
        long_text |= {name for name in stored if stored[name] in long_names}
        shared = pieces[-1].stored_names if pieces and pieces[-1].stored_names == stored else stored  # to pickle once
        pieces.append(
            Piece(entry.file.url, constants=tuple(constants.items()), stored_names=shared, deleted=entry.deleted)
        )
        row_groups.append([group.num_rows for group in footer.row_groups()])
    kinds: dict[str, Kind] = {
        column.name: kind_of(column.type) if column.name in filled else "empty" for column in columns
    }
    long_text = {name for name in long_text if kinds[name] in ("text", "binary")}
    spans = divide_into_spans(pieces, row_groups)
    types = {column.name: filter_type(column.type) for column in columns}
    return ParquetTable(kinds, types, frozenset(), spans, frozenset(long_text))


def _stored_names(columns: Sequence[LakeColumn], schema: pa.Schema) -> dict[str, str]:
    """Map each column that a file has to its name there."""
    ids = {(stored.metadata or {}).get(b"PARQUET:field_id"): stored.name for stored in schema}
    by_id = {int(number): name for number, name in ids.items() if number}
    present = set(schema.names)
    names = {
        column.name: by_id.get(column.field_id)
        if by_id and column.field_id is not None
        else next((name for name in column.stored_names if name in present), None)
        for column in columns
    }
    return {name: stored for name, stored in names.items() if stored is not None}
