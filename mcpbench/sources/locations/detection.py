"""Telling which local files are databases, without opening them in this process.

Closing any descriptor of a file drops every POSIX lock that the process holds on it. If the caller has the database
open, another process could then remove its write-ahead log, and committed rows would be lost.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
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
    """Map those of the local files that are databases to their engines. A child process reads their first bytes."""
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
    """Return the path of the database whose log or index this is named as, or else the path itself."""
    return _COMPANION_SUFFIX.sub("", path)


def refuse_database_files(fs: Any, paths: Iterable[str], advice: str) -> None:
    """Refuse a database, or its log or index, among files that this process is about to open."""
    if not isinstance(fs, LocalFileSystem):
        return
    candidates = {candidate for path in paths for candidate in (path, main_file(path))}
    if engines := database_engines(candidates):
        path = min(engines)
        raise InputError(f"{path} is a {engines[path]} database. {advice}")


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
