"""Delta and Iceberg tables, with the row-level deletes that Spark writes and the Python libraries only read."""

import json
import struct
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.typedef import Record
from pyroaring import BitMap


def delta_commit(folder, *actions):
    log = folder / "_delta_log"
    (log / f"{len(list(log.glob('*.json'))):020d}.json").write_text("\n".join(map(json.dumps, actions)))


def delta_actions(folder, kind):
    lines = [line for file in sorted((folder / "_delta_log").glob("*.json")) for line in file.read_text().splitlines()]
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def delete_by_vector(folder, add, rows):
    """Commit a deletion vector for the file of an `add` action."""
    bitmap = struct.pack("<iqi", 1681511377, 1, 0) + BitMap(rows).serialize()
    file = folder / "deletion_vector.bin"
    file.write_bytes(b"\1" + struct.pack(">i", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    remove = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}
    delta_commit(folder, {"remove": remove}, {"add": add | {"deletionVector": vector | {"cardinality": len(rows)}}})


def iceberg_table(folder, schema):
    folder.mkdir()
    catalog = SqlCatalog("test", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder.as_uri())
    catalog.create_namespace("shop")
    return catalog.create_table("shop.people", schema)


class _DeleteManifest(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


def add_delete_file(table, deletes, content=DataFileContent.POSITION_DELETES):
    """Add a file of deletes to the current snapshot of an unpartitioned table."""
    snapshot, folder = table.current_snapshot(), Path(table.location().removeprefix("file://"))
    pq.write_table(pa.table(deletes), path := folder / "data" / f"deletes-{content.value}.parquet")
    file = DataFile.from_args(
        content=content,
        file_path=path.as_uri(),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=len(pa.table(deletes)),
        file_size_in_bytes=path.stat().st_size,
    )
    output = table.io.new_output(str(folder / "metadata" / f"deletes-{content.value}.avro"))
    with _DeleteManifest(table.spec(), table.schema(), output, snapshot.snapshot_id, "null") as writer:
        writer.add_entry(
            ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, snapshot_id=snapshot.snapshot_id, data_file=file)
        )
    manifests = [*snapshot.manifests(table.io), writer.to_manifest_file()]
    table.io.delete(snapshot.manifest_list)
    output = table.io.new_output(snapshot.manifest_list)
    with write_manifest_list(2, output, snapshot.snapshot_id, None, snapshot.sequence_number, "null") as writer:
        writer.add_manifests(manifests)
