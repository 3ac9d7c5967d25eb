"""Telling that files belong to a Delta, Iceberg or Hudi table, where only the table's log says which rows are live."""

import re
from collections.abc import Iterable
from typing import Any

from fsspec.implementations.local import LocalFileSystem

from mcpbench.errors import InputError
from mcpbench.sources.locations.paths import in_threads, parents

ICEBERG_METADATA = re.compile(r"(^|/)(v\d+|\d+-[0-9a-f-]+)(\.gz)?\.metadata\.json(\.gz)?$")
_LOG = re.compile(r"/(_delta_log|\.hoodie|metadata)/")


def lake_format(fs: Any, folder: str) -> str | None:
    """Name the format of the table whose top folder this is, if it is one."""
    if "http" in fs.protocol:
        return None  # many web servers answer for any path
    try:
        if fs.isdir(f"{folder}/_delta_log"):
            return "Delta"
        if fs.isdir(f"{folder}/.hoodie"):
            return "Hudi"
        if fs.isdir(f"{folder}/metadata") and iceberg_metadata(fs, folder):
            return "Iceberg"
    except PermissionError:
        pass  # keys are often limited to the data's own folder
    return None


def iceberg_metadata(fs: Any, folder: str) -> list[str]:
    """List the metadata files of the Iceberg table in this folder."""
    return list(filter(ICEBERG_METADATA.search, fs.ls(f"{folder}/metadata", detail=False)))


def refuse_lake_files(fs: Any, paths: Iterable[str], listed: Iterable[str], location: str) -> None:
    """Refuse files, given by their real paths, that lie at any depth in a lake table. `listed` may show its log."""
    folders = {folder for path in paths for folder in parents(path)}
    if not isinstance(fs, LocalFileSystem):
        # Each question is a request, and a table has thousands of partitions. One of each name speaks for the rest.
        folders = set({re.sub(r"=[^/]*", "=", folder): folder for folder in sorted(folders)}.values())
        folders |= {name[: log.start()] for name in listed if (log := _LOG.search(name))}
    ordered = sorted(folders)
    for folder, found in zip(ordered, in_threads(lambda folder: lake_format(fs, folder), ordered), strict=True):
        if found:
            advice = (
                "Export a snapshot as Parquet"
                if found == "Hudi"
                else "Give that folder, and choose rows with data.where"
            )
            raise InputError(
                f"{location} names files of the {found} table {folder}, which also hold its deleted and replaced "
                f"rows. {advice}."
            )
