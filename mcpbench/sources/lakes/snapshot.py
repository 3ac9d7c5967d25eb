"""What Delta and Iceberg tables share: a snapshot is a schema and a list of Parquet files, read where they lie."""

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
from mcpbench.redaction import redact
from mcpbench.sources.checks.config import check_table, column_is_used, refuse_csv_options
from mcpbench.sources.checks.early import check_parquet_target
from mcpbench.sources.footers import Footer, has_values, long_columns, read_footer, refuse_encrypted
from mcpbench.sources.locations import run_folders
from mcpbench.sources.locations.files import File, Fingerprint, Snapshot
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.parquet import Kind, ParquetTable, Piece, divide_into_spans, filter_type, kind_of
from mcpbench.sources.source import Source
from mcpbench.storage.busy_servers import raise_if_temporary
from mcpbench.storage.folder import Folder


@dataclass(frozen=True)
class LakeColumn:
    """A column of the snapshot's schema, and how to find it in a file that was written before it was renamed."""

    name: str
    type: pa.DataType
    field_id: int | None  # decides in a file that has ids
    stored_names: tuple[str, ...]  # decide in any other
    default: Any = None  # for files from before it was added


@dataclass(frozen=True)
class LakeFile:
    file: File
    constants: Mapping[str, Any]  # its partition's values
    deleted: Callable[[], np.ndarray] | None = None  # as in Piece


@dataclass(frozen=True)
class LakeTable(Source):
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

    def has_changed(self) -> bool:
        return False  # a snapshot's files are never rewritten


@contextmanager
def library_errors(format: str, location: str) -> Iterator[None]:
    """Turn the library's absence, or its refusal of a table, into one line. It raises errors of many classes."""
    try:
        yield
    except ModuleNotFoundError:
        extra = f"mcpbench[{format.lower()}]"
        raise InputError(f"Reading the {format} table {location} needs an extra: pip install '{extra}'.") from None
    except Exception as error:
        raise_if_temporary(error, location)
        if isinstance(error, InputError | RunError) or (
            isinstance(error, OSError) and not isinstance(error, FileNotFoundError)
        ):
            raise
        cause = " ".join(redact(str(error)).split())[:300].rstrip(". ") or type(error).__name__
        raise InputError(f"Cannot read the {format} table {location}: {cause}.") from None


def _read_footers(columns: Sequence[LakeColumn], files: Sequence[LakeFile], data: DataConfig) -> ParquetTable:
    """Join the files' footers under the snapshot's schema. Columns that it has dropped are not seen."""
    is_used = column_is_used(data)
    pieces: list[Piece] = []
    row_groups = []
    filled: set[str] = set()
    long_text: set[str] = set()
    previous, names = None, {}
    for entry, footer in zip(files, in_threads(read_footer, [entry.file for entry in files]), strict=True):
        schema = footer.metadata.schema.to_arrow_schema()
        if previous is None or not schema.equals(previous, check_metadata=True):
            previous, names = schema, _stored_names(columns, schema)
        stored = {name: known for name, known in names.items() if name not in entry.constants}
        added = {
            column.name: column.default for column in columns if column.default is not None and column.name not in names
        }
        constants = added | dict(entry.constants)
        refuse_encrypted(
            (name for name in stored if stored[name] in footer.encrypted and is_used(name)), entry.file.url
        )
        filled |= {name for name, value in constants.items() if value is not None}
        filled |= {name for name in stored.keys() - filled if has_values(footer, stored[name])}
        long_text |= _long_text(footer, stored)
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
    return ParquetTable(kinds, types, frozenset(), spans, sum(map(sum, row_groups)), frozenset(long_text))


def _stored_names(columns: Sequence[LakeColumn], schema: pa.Schema) -> dict[str, str]:
    """Map each column that a file has to its name there."""
    ids = {(stored.metadata or {}).get(b"PARQUET:field_id"): stored.name for stored in schema}
    by_id, present = {int(number): name for number, name in ids.items() if number}, set(schema.names)
    found = {
        column.name: by_id.get(column.field_id)
        if by_id and column.field_id is not None
        else next((name for name in column.stored_names if name in present), None)
        for column in columns
    }
    return {name: stored for name, stored in found.items() if stored is not None}


def _long_text(footer: Footer, stored: Mapping[str, str]) -> set[str]:
    found = set(long_columns(footer))
    return {name for name in stored if stored[name] in found}
