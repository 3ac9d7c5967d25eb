"""Listing a table's files in a fixed order, fingerprinting them, and reading Hive folders such as `year=2024/`."""

import hashlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NotRequired, TypedDict
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from mcpbench.errors import InputError, suggestion
from mcpbench.labels import natural
from mcpbench.portable.infinite_times import SPELLINGS
from mcpbench.sources.locations.detection import refuse_database_files, refuse_lake_files
from mcpbench.sources.locations.paths import WILDCARD, glob_root, in_threads, locate, parents, real_path
from mcpbench.sources.locations.run_folders import without_run_files
from mcpbench.storage.busy_servers import raise_if_temporary

HASHED_BYTES = 64 << 20  # a table up to this size is fingerprinted by all of its content
END_BYTES = 1 << 16
_Info = dict[str, Any]  # a file's entry in an fsspec listing
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
NOT_DATA = re.compile(r"^(readme|licen[cs]e|notice)(\.(txt|rst))?$|\.(md|crc)$|\$folder\$$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class File:
    """One data file, with the values that its Hive folders give it."""

    url: str
    size: int
    version: str = ""  # ETag or time of last change
    partitions: tuple[tuple[str, str | None], ...] = ()


class Snapshot(TypedDict):
    """The version of a changing table that a run read. A resumed run reads the same version."""

    format: str
    table: str  # an id, which differs for another table that is later put at the same address
    id: int
    schema: NotRequired[int]  # where the format numbers schemas apart from snapshots


class Fingerprint(TypedDict):
    """A digest of a table's content. It is stored in run.json, and is part of the name of every unit."""

    files: int
    bytes: int
    digest: str
    snapshot: NotRequired[Snapshot]


def open_location(location: str) -> tuple[Any, str]:
    """Return the file system and path of a user's address. Raise InputError if it names no file system."""
    try:
        return locate(location)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"Cannot open {location}: {str(error).splitlines()[0].rstrip('.')}.") from None


def list_files(location: str) -> list[File]:
    """List the data files that a file name, folder or glob stands for."""
    fs, path = open_location(location)
    try:
        info = fs.info(path)  # not isfile(), which takes a refused or unreachable store for a missing file
    except (FileNotFoundError, NotADirectoryError) as error:
        raise_if_temporary(error, location)
        info = None
    if info and info["type"] != "directory":
        entries = {path: info}
        root = path.rpartition("/")[0]
        names = [path]
    else:
        entries, root = (_below(fs, path), path.rstrip("/")) if info else _matches(fs, path, location)
        names = _data_names(entries, root)
    real_paths = {name: real_path(fs, name) for name in names}
    names = without_run_files(fs, real_paths, real_path(fs, root), location)
    refuse_lake_files(fs, map(real_paths.__getitem__, names), entries, location)
    advice = "Say what to read with data.query, such as: select * from t."
    if names != [path]:
        advice = "Narrow the path to leave it out, or give that file alone, with data.query."
    refuse_database_files(fs, map(real_paths.__getitem__, names), advice)
    files = [
        File(_url(fs, name, path, location), size, _version(entries[name]), _partitions(name[len(root) + 1 :]))
        for name in sorted(names, key=lambda path: list(map(natural, path.split("/"))))
        if (size := entries[name]["size"])
    ]
    if not files:
        raise InputError(f"{location} is empty." if names == [path] else f"{location} holds no data files.")
    return files


def _matches(fs: Any, path: str, location: str) -> tuple[dict[str, _Info], str]:
    """Return everything that a glob matches, and the folder that it all lies in."""
    if not WILDCARD.search(path):
        parent, _, name = path.rpartition("/")
        siblings = fs.ls(parent, detail=False) if isinstance(fs, LocalFileSystem) and fs.isdir(parent) else []
        raise InputError(f"{location} does not exist.{suggestion(name, [n.rpartition('/')[2] for n in siblings])}")
    entries: dict[str, _Info] = {}
    for name, info in fs.glob(path, detail=True).items():
        info = _followed(fs, name, info)
        entries |= _below(fs, name) if info["type"] == "directory" else {name: info}
    if not entries:
        raise InputError(f"No file matches {location}.")
    return entries, glob_root(path)


def _followed(fs: Any, name: str, info: _Info) -> _Info:
    """Return the entry of a link's target, or the entry itself if it is not a link."""
    return fs.info(name) if info.get("islink") else info


def _below(fs: Any, folder: str) -> dict[str, _Info]:
    """List everything below a folder, following links."""
    entries: dict[str, _Info] = {}
    for name, info in fs.find(folder, detail=True).items():
        info = _followed(fs, name, info)
        entries |= _below(fs, name) if info["type"] == "directory" and info.get("islink") else {name: info}
    return entries


def _data_names(entries: dict[str, _Info], root: str) -> list[str]:
    """Return the names of the entries other than folders, hidden files and documents such as a README."""
    names = []
    for name, info in entries.items():
        parts = name[len(root) + 1 :].split("/")
        hidden = any(part.startswith(".") or (part.startswith("_") and "=" not in part) for part in parts)
        if info["type"] != "directory" and not hidden and not NOT_DATA.search(parts[-1]):
            names.append(name)
    return names


def _url(fs: Any, name: str, path: str, location: str) -> str:
    """Return the URL of a listed name, with the host and user of `location`, whose own path is `path`."""
    if isinstance(fs, LocalFileSystem):
        return name
    shared = next((folder for folder in parents(name) if f"{path}/".startswith(f"{folder}/")), "")
    if "::" not in location and (ending := path[len(shared) :].rstrip("/")) and location.rstrip("/").endswith(ending):
        return location.rstrip("/").removesuffix(ending) + name[len(shared) :]
    if "::" not in location and shared == path.rstrip("/"):
        return location.rstrip("/") + name[len(shared) :]
    first, chained, rest = location.partition("::")
    if chained and "://" not in first:  # a wrapper such as simplecache::s3://bucket/key
        return f"{first}::{locate(rest)[0].unstrip_protocol(name)}"
    return fs.unstrip_protocol(name) + chained + rest


def _version(info: _Info) -> str:
    keys = ("ETag", "etag", "mtime", "LastModified", "last_modified", "updated")
    return str(next(filter(None, map(info.get, keys)), ""))


def _partitions(relative: str) -> tuple[tuple[str, str | None], ...]:
    """Return the name and value of each `name=value` folder in a path."""
    pairs = (folder.partition("=") for folder in relative.split("/")[:-1])
    return tuple(
        (unquote(name), None if value in (HIVE_NULL, "") else unquote(value))
        for name, equals, value in pairs
        if name and equals
    )


def fingerprint(files: Sequence[File]) -> Fingerprint:
    """Digest the files, so that the result changes when the rows do, and not when the folder is moved."""
    total = sum(file.size for file in files)

    def identify(file: File) -> bytes:
        fs, path = locate(file.url)
        hasher = hashlib.sha256(repr((file.size, file.partitions)).encode())
        if total <= HASHED_BYTES:
            hasher.update(fs.cat_file(path))
        else:
            hasher.update(file.version.encode())
            hasher.update(fs.cat_file(path, start=max(0, file.size - END_BYTES), end=file.size))
        return hasher.digest()

    digest = hashlib.sha256(b"".join(in_threads(identify, files))).hexdigest()[:32]
    return {"files": len(files), "bytes": total, "digest": digest}


def were_rewritten(files: Sequence[File], location: str, earlier: Fingerprint) -> bool:
    """Return whether a file's content has changed since it was listed. Files added since were not read."""
    listed = {file.url: file for file in list_files(location)}
    current = [listed.get(file.url, file) for file in files]
    return current != list(files) and fingerprint(current) != earlier


def _parse_integer(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", text):
        raise ValueError(text)
    return int(text)


def _parse_float(text: str) -> float:
    if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+([eE][-+]?[0-9]+)?)?|NaN|nan", text):
        raise ValueError(text)
    return float(text)


def _parse_date(text: str) -> np.datetime64:
    """Read a date as numpy's type, since Python's cannot be infinite."""
    ticks = SPELLINGS.get(text, 0) * np.iinfo(np.int64).max
    return np.datetime64(ticks or date.fromisoformat(text), "us")


def partition_columns(
    folders: Iterable[tuple[str, str | None]], as_text: Collection[str]
) -> tuple[dict[str, pa.DataType], dict[tuple[str, str | None], Any]]:
    """Return the type of each Hive column, and the value that each folder name stands for."""
    texts: dict[str, set[str]] = {}
    for name, text in folders:
        texts.setdefault(name, set()).update([] if text is None else [text])
    parsers: dict[pa.DataType, Any] = {
        pa.int64(): _parse_integer,
        pa.float64(): _parse_float,
        pa.bool_(): lambda text: bool(["false", "true"].index(text.lower())),
        pa.date32(): _parse_date,
        pa.timestamp("us"): datetime.fromisoformat,
    }
    types: dict[str, pa.DataType] = {}
    values: dict[tuple[str, str | None], Any] = {}
    for name, spellings in texts.items():
        types[name] = pa.string() if spellings else pa.null()
        values |= {(name, text): text for text in spellings}
        for arrow_type, parse in parsers.items() if spellings - SPELLINGS.keys() and name not in as_text else ():
            try:
                values |= {(name, text): parse(text) for text in spellings}
            except ValueError:
                continue
            types[name] = arrow_type
            break
    return types, values
