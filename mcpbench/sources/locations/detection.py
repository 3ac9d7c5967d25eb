"""Recognising database files and lake tables (Delta, Iceberg, Hudi), which must not be read as plain files.

Only a lake table's log says which of its rows are current.

A database file is never opened in this process. Closing any descriptor of a file drops every POSIX lock that the
process holds on it. If the caller has the database open, another process could then remove its write-ahead log, and
committed rows would be lost.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from fsspec.implementations.local import LocalFileSystem

from mcpbench.errors import InputError, RunError
from mcpbench.sources.locations.paths import in_threads, parents

Engine = Literal["SQLite", "DuckDB"]

_COMPANION_SUFFIX = re.compile(r"(-wal|-shm|-journal|\.wal)$")
# It needs only the standard library, so that it starts in milliseconds. A pipe is not opened, since that would block.
_READ_HEADERS = """
import json, os, sys
headers = {}
for path in json.load(sys.stdin):
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            headers[path] = file.read(20).hex()
json.dump(headers, sys.stdout)
"""
ICEBERG_METADATA = re.compile(r"(^|/)(v\d+|\d+-[0-9a-f-]+)(\.gz)?\.metadata\.json(\.gz)?$")
_LOG = re.compile(r"/(_delta_log|\.hoodie|metadata)/")


def database_engines(paths: Iterable[str]) -> dict[str, Engine]:
    """Return the engine of each local file that is a database. A child process reads their first bytes."""
    command = [sys.executable, "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-c", _READ_HEADERS]
    child = subprocess.run(command, input=json.dumps(list(paths)), capture_output=True, text=True)
    if child.returncode:
        raise RunError(f"The process that checks the kind of each file exited with code {child.returncode}.")
    engines = {path: _engine(bytes.fromhex(header)) for path, header in json.loads(child.stdout).items()}
    return {path: engine for path, engine in engines.items() if engine}


def _engine(header: bytes) -> Engine | None:
    if header.startswith(b"SQLite format 3\0"):
        return "SQLite"
    return "DuckDB" if header[8:12] == b"DUCK" and b"\0" in header[12:] else None


def main_file(path: str) -> str:
    """Return the path of the database if `path` is named like its log or index, and otherwise `path` itself."""
    return _COMPANION_SUFFIX.sub("", path)


def refuse_database_files(fs: Any, paths: Iterable[str], advice: str) -> None:
    """Raise InputError if a file that is about to be opened is a database, or its log or index."""
    if not isinstance(fs, LocalFileSystem):
        return
    candidates = {candidate for path in paths for candidate in (path, main_file(path))}
    if engines := database_engines(candidates):
        path = min(engines)
        raise InputError(f"{path} is a {engines[path]} database. {advice}")


def lake_format(fs: Any, folder: str) -> str | None:
    """Return the format of the lake table whose top folder this is, or None if it is not one."""
    if "http" in fs.protocol:
        return None  # many web servers answer for any path
    with suppress(PermissionError):  # keys are often limited to the data's own folder
        if fs.isdir(f"{folder}/_delta_log"):
            return "Delta"
        if fs.isdir(f"{folder}/.hoodie"):
            return "Hudi"
        if fs.isdir(f"{folder}/metadata") and iceberg_metadata(fs, folder):
            return "Iceberg"
    return None


def iceberg_metadata(fs: Any, folder: str) -> list[str]:
    """List the metadata files of the Iceberg table in this folder."""
    return list(filter(ICEBERG_METADATA.search, fs.ls(f"{folder}/metadata", detail=False)))


def refuse_lake_files(fs: Any, paths: Iterable[str], listed: Iterable[str], location: str) -> None:
    """Raise InputError if any of these real paths is inside a lake table. `listed` may include the table's log."""
    folders = {folder for path in paths for folder in parents(path)}
    if not isinstance(fs, LocalFileSystem):
        # Each check is a request, and a table can have thousands of partitions, so one value of each key is checked.
        folders = set({re.sub(r"=[^/]*", "=", folder): folder for folder in sorted(folders)}.values())
        folders |= {name[: log.start()] for name in listed if (log := _LOG.search(name))}
    ordered = sorted(folders)
    for folder, format in zip(ordered, in_threads(lambda folder: lake_format(fs, folder), ordered), strict=True):
        if format:
            advice = "Give that folder, and choose rows with --where (data.where)"
            raise InputError(
                f"{location} names files of the {format} table {folder}, which also hold its deleted and replaced "
                f"rows. {'Export a snapshot as Parquet' if format == 'Hudi' else advice}."
            )
