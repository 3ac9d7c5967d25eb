"""An Iceberg table as a source. pyiceberg reads its metadata and plans which files and deletions apply."""

import re
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.labels import natural
from mcpbench.sources.lakes.snapshot import LakeColumn, LakeFile, LakeTable, library_errors, pinned_snapshot
from mcpbench.sources.locations.detection import iceberg_metadata
from mcpbench.sources.locations.files import File, Fingerprint, Snapshot
from mcpbench.sources.locations.paths import locate

if TYPE_CHECKING:
    from pyiceberg.schema import Schema
    from pyiceberg.table import FileScanTask, Table

_METADATA_NAME = re.compile(r"(.+?)(\.gz)?\.metadata\.json(\.gz)?")


def open_iceberg(data: DataConfig, earlier: Fingerprint | None) -> LakeTable:
    """Open the latest snapshot of an Iceberg table, or the one in the fingerprint of an `earlier` run."""
    path = data.path.rstrip("/")
    with library_errors("Iceberg", path):
        table = _load(path if path.endswith(".metadata.json") else _hinted_metadata(path))
        if (current := table.current_snapshot()) is None:
            raise InputError(f"{path} has no rows.")
        name = str(table.metadata.table_uuid)
        latest = Snapshot(format="Iceberg", table=name, id=current.snapshot_id, schema=table.schema().schema_id)
        snapshot = pinned_snapshot(earlier, "Iceberg", name) or latest
        if table.snapshot_by_id(snapshot["id"]) is None or snapshot["schema"] not in table.schemas():
            raise InputError(
                f"{path} no longer has snapshot {snapshot['id']}, on which this run began. Choose another --out."
            )
        schema = table.schemas()[snapshot["schema"]]
        columns = _columns(table, schema)
        files = _files(table, snapshot["id"], schema)
    return LakeTable.from_snapshot(data, table.location(), snapshot, snapshot == latest, columns, files)


def _hinted_metadata(folder: str) -> str:
    """Find a table's current metadata file from its version hint. Without one, only its catalog knows.

    A writer commits by creating the next numbered file, and updates the hint afterwards, so the hint may lag.
    """
    fs, path = locate(folder)
    try:
        hint = fs.cat_file(f"{path}/metadata/version-hint.text").decode().strip()
    except FileNotFoundError:
        newest = max(iceberg_metadata(fs, path), key=natural).rpartition("/")[2]
        raise InputError(
            f"{folder} is an Iceberg table with no version hint, so only its catalog knows which metadata file is "
            f"current. Give that file as data.path. The newest, which may be a write that was never committed, is "
            f"{folder}/metadata/{newest}."
        ) from None
    stem = f"v{hint}" if hint.isdigit() else hint.removesuffix(".metadata.json").removesuffix(".gz")
    names = [file.rpartition("/")[2] for file in fs.ls(f"{path}/metadata", detail=False)]
    by_stem = {match[1]: name for name in names if (match := _METADATA_NAME.fullmatch(name))}
    while re.fullmatch(r"v\d+", stem) and (following := f"v{int(stem[1:]) + 1}") in by_stem:
        stem = following
    return f"{folder}/metadata/{by_stem.get(stem, f'{stem}.metadata.json')}"


def _load(url: str) -> "Table":
    """Open a metadata file through fsspec, like all other data, whatever reader the table's properties name."""
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.io.fsspec import FsspecFileIO, FsspecInputFile
    from pyiceberg.serializers import FromInputFile
    from pyiceberg.table import StaticTable

    class Files(FsspecFileIO):
        def new_input(self, location: str) -> FsspecInputFile:
            fs, path = locate(location)
            return FsspecInputFile(path, fs)

    files = Files({})
    return StaticTable(("table",), FromInputFile.table_metadata(files.new_input(url)), url, files, NoopCatalog("none"))


def _columns(table: "Table", schema: "Schema") -> list[LakeColumn]:
    mapping = table.name_mapping()
    mapped = {field.field_id: tuple(field.names) for field in mapping.root} if mapping else {}
    columns = []
    for field, arrow_type in zip(schema.fields, schema.as_arrow().types, strict=True):
        names = mapped.get(field.field_id, (field.name,))
        default = _value(field.initial_default, arrow_type)
        columns.append(LakeColumn(field.name, arrow_type, field.field_id, names, default))
    return columns


def _value(stored: Any, arrow_type: pa.DataType) -> Any:
    """Convert a value from the form in which the metadata holds it, such as a date from a count of days."""
    if pa.types.is_temporal(arrow_type):
        return pa.scalar(stored, arrow_type).as_py()
    return getattr(stored, "bytes", stored)


def _files(table: "Table", snapshot_id: int, schema: "Schema") -> list[LakeFile]:
    """List the snapshot's files by partition, and within a partition in the order in which they were committed."""
    from pyiceberg.transforms import IdentityTransform

    snapshots = {snapshot.snapshot_id: snapshot for snapshot in table.snapshots()}
    committed = {}
    for manifest in snapshots[snapshot_id].manifests(table.io):
        for entry in manifest.fetch_manifest_entry(table.io):
            added = snapshots.get(entry.snapshot_id or 0)  # format 1 has no sequence numbers
            committed[entry.data_file.file_path] = entry.sequence_number or (added.timestamp_ms if added else 0)
    columns = {field.field_id: arrow for field, arrow in zip(schema.fields, schema.as_arrow(), strict=True)}
    specs = table.specs()

    def order(task: "FileScanTask") -> tuple[object, ...]:
        file = task.file
        partition = [natural(file.partition[index]) for index in range(len(specs[file.spec_id].fields))]
        return file.spec_id, partition, committed[file.file_path], natural(file.file_path)

    files = []
    for task in sorted(table.scan(snapshot_id=snapshot_id).plan_files(), key=order):
        file = task.file
        deletes = sorted((delete.file_path, delete.file_format.name) for delete in task.delete_files)
        if others := {file.file_format.name, *(format for _, format in deletes)} - {"PARQUET", "PUFFIN"}:
            raise InputError(f"Cannot read the Iceberg table {table.location()}: it has {min(others)} files.")
        constants = {
            column.name: _value(file.partition[index], column.type)
            for index, part in enumerate(specs[file.spec_id].fields)
            if isinstance(part.transform, IdentityTransform) and (column := columns.get(part.source_id))
        }
        deleted = partial(_deleted_rows, file.file_path, deletes) if deletes else None
        files.append(LakeFile(File(file.file_path, file.file_size_in_bytes), constants, deleted))
    return files


def _deleted_rows(data_file: str, deletes: list[tuple[str, str]]) -> np.ndarray:
    """Return the indices of a file's deleted rows, from position delete files or deletion vectors."""
    rows = [np.empty(0, np.int64)]
    for url, format in deletes:
        fs, path = locate(url)
        with fs.open(path, "rb") as stream:
            if format == "PARQUET":
                positions = pq.read_table(stream, columns=["pos"], filters=[("file_path", "=", data_file)])
                rows.append(positions[0].to_numpy())
                continue
            from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
            from pyiceberg.table.puffin import PuffinFile

            vectors = deletion_vectors_from_puffin_file(PuffinFile(stream.read()))
            rows += [vector.to_vector().to_numpy() for vector in vectors if vector.referenced_data_file == data_file]
    return np.concatenate(rows).astype(np.int64)
