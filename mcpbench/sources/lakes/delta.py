"""A Delta table as a source. deltalake reads its log and deletion vectors."""

import zlib
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.labels import natural
from mcpbench.portable.text import listing
from mcpbench.sources.lakes.snapshot import LakeColumn, LakeFile, LakeTable, library_errors, pinned_snapshot
from mcpbench.sources.locations.files import File, Fingerprint, Snapshot
from mcpbench.sources.locations.paths import locate
from mcpbench.storage.folder import is_url

if TYPE_CHECKING:
    import deltalake

# The supported reader features. They affect only which files, columns and rows are read.
KNOWN_FEATURES = frozenset(
    {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening"}
    | {"variantType", "variantType-preview"}
)


def open_delta(data: DataConfig, earlier: Fingerprint | None) -> LakeTable:
    """Open the latest version of a Delta table, or the one in the fingerprint of an `earlier` run."""
    fs, path = locate(data.path)
    folder = data.path.rstrip("/") if "file" not in fs.protocol else path
    with library_errors("Delta", folder):
        import deltalake

        table = deltalake.DeltaTable(folder, storage_options=_storage_options(fs))
        latest = table.version()
        pinned = pinned_snapshot(earlier, "Delta", str(table.metadata().id))
        if pinned and pinned["id"] != latest:
            table.load_as_version(pinned["id"])
        if unknown := sorted(set(table.protocol().reader_features or ()) - KNOWN_FEATURES):
            raise InputError(f"Cannot read the Delta table {folder}: it has the feature {listing(unknown)}.")
        snapshot = Snapshot(format="Delta", table=str(table.metadata().id), id=table.version())
        columns = _columns(table)
        files = _files(table, folder)
    return LakeTable.from_snapshot(data, folder, snapshot, snapshot["id"] == latest, columns, files)


def _storage_options(fs: Any) -> dict[str, str] | None:
    """Return the S3 endpoint and keys that fsspec found, since deltalake does not look in the same places."""
    if "s3" not in fs.protocol:
        return None
    from fsspec.asyn import sync

    async def frozen_credentials() -> Any:
        credentials = await fs.session.get_credentials()
        return credentials and await credentials.get_frozen_credentials()

    client = fs.s3.meta
    options = {"aws_endpoint_url": client.endpoint_url, "aws_region": client.region_name, "aws_allow_http": "true"}
    if fs.anon:
        options["aws_skip_signature"] = "true"
    elif keys := (fs.key, fs.secret, fs.token) if fs.key else sync(fs.loop, frozen_credentials):
        options |= dict(zip(("aws_access_key_id", "aws_secret_access_key", "aws_session_token"), keys, strict=False))
    return {name: value for name, value in options.items() if value and value != "aws-global"}


def _columns(table: "deltalake.DeltaTable") -> list[LakeColumn]:
    mode = table.metadata().configuration.get("delta.columnMapping.mode", "none")
    types = pa.schema(table.schema().to_arrow()).types
    return [
        LakeColumn(
            field.name,
            arrow_type,
            int(field.metadata["delta.columnMapping.id"]) if mode == "id" else None,
            (field.name if mode == "none" else field.metadata["delta.columnMapping.physicalName"],),
        )
        for field, arrow_type in zip(table.schema().fields, types, strict=True)
    ]


def _files(table: "deltalake.DeltaTable", folder: str) -> list[LakeFile]:
    """List the snapshot's files by partition, and within a partition in the order in which they were written."""
    actions = pa.table(table.get_add_actions())
    wanted = ("path", "size_bytes", "modification_time", "partition", "deletion_vector")
    rows = actions.select([name for name in wanted if name in actions.column_names]).to_pylist()
    rows.sort(key=lambda row: (row["modification_time"], natural(row["path"])))
    rows.sort(key=lambda row: [*map(natural, row.get("partition", {}).values())])
    vectors = _deletion_vectors(table) if any(row.get("deletion_vector") for row in rows) else {}
    files = []
    for row in rows:
        path = unquote(row["path"])
        url = path if is_url(path) or path.startswith(("/", "file:")) else f"{folder}/{path}"
        deleted = None
        if row.get("deletion_vector"):
            address = url if url == path else f"{unquote(table.table_uri).rstrip('/')}/{path}"
            deleted = partial(_deleted_rows, vectors[address])
        files.append(LakeFile(File(url, row["size_bytes"]), row.get("partition", {}), deleted))
    return files


def _deletion_vectors(table: "deltalake.DeltaTable") -> dict[str, bytes]:
    """Map each file's address to a compressed bitmap of its deleted rows, small enough to send to a worker."""
    return {
        unquote(url.as_py()): zlib.compress(np.packbits(~kept.values.to_numpy(zero_copy_only=False)).tobytes())
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors())
        for url, kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
    }


def _deleted_rows(vector: bytes) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(np.frombuffer(zlib.decompress(vector), np.uint8)))
