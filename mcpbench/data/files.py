"""Finding a table's files, in a fixed order, with the values that their Hive folders give them."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import unquote

import fsspec
from fsspec.implementations.local import LocalFileSystem

from mcpbench.errors import InputError, suggestion
from mcpbench.labels import natural

T = TypeVar("T")
R = TypeVar("R")
FanOut = Callable[[Sequence[Callable[[], Any]]], list[Any]]  # runs units on the workers

HASHED_BYTES = 64 << 20  # a table up to this size is fingerprinted by all of its content
END_BYTES = 1 << 16
THREADS = 16
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
WILDCARD = re.compile(r"[*?\[]")
NOT_DATA = re.compile(r"^(readme|licen[cs]e|notice)(\.(txt|rst))?$|\.(md|crc)$|\$folder\$$", re.IGNORECASE)
VERSIONED_TABLE = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")


@dataclass(frozen=True, slots=True)
class File:
    url: str
    size: int
    version: str = ""  # ETag or time of last change
    partitions: tuple[tuple[str, str | None], ...] = ()


def locate(url: str) -> tuple[Any, str]:
    return fsspec.core.url_to_fs(url, use_listings_cache=False)


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Map in order, hiding the latency of remote storage while holding only a few results at a time."""
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(items), THREADS):
            yield from pool.map(function, items[start : start + THREADS])


def list_files(location: str) -> list[File]:
    """The data files that a file name, folder or glob stands for."""
    try:
        fs, path = locate(location)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot open {location}: {str(error).splitlines()[0].rstrip('.')}.") from None
    try:
        info = fs.info(path)  # not isfile(), which takes a refused or unreachable store for a missing file
    except (FileNotFoundError, NotADirectoryError):
        info = None
    if info and info["type"] != "directory":
        found, root, names = {path: info}, path.rpartition("/")[0], [path]
    else:
        found, root = (_below(fs, path), path.rstrip("/")) if info else _matches(fs, path, location)
        names = _data_names(found, root, location)
    files = [
        File(_url(fs, name, location), found[name]["size"], _version(found[name]), _partitions(name[len(root) + 1 :]))
        for name in sorted(names, key=lambda path: list(map(natural, path.split("/"))))
        if found[name]["size"]
    ]
    if not files:
        raise InputError(f"{location} is empty." if names == [path] else f"{location} holds no data files.")
    return files


def _matches(fs: Any, path: str, location: str) -> tuple[dict[str, Any], str]:
    """Everything that a glob matches, and the folder that it all lies in."""
    wildcard = WILDCARD.search(path)
    if not wildcard:
        parent, _, name = path.rpartition("/")
        near = fs.ls(parent, detail=False) if isinstance(fs, LocalFileSystem) and fs.isdir(parent) else []
        raise InputError(f"{location} does not exist.{suggestion(name, [n.rpartition('/')[2] for n in near])}")
    found: dict[str, Any] = {}
    for name, info in fs.glob(path, detail=True).items():
        info = _followed(fs, name, info)
        found |= _below(fs, name) if info["type"] == "directory" else {name: info}
    if not found:
        raise InputError(f"No file matches {location}.")
    return found, path[: wildcard.start()].rpartition("/")[0]


def _followed(fs: Any, name: str, info: dict[str, Any]) -> dict[str, Any]:
    return fs.info(name) if info.get("islink") else info


def _below(fs: Any, folder: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, info in fs.find(folder, detail=True).items():
        info = _followed(fs, name, info)
        found |= _below(fs, name) if info["type"] == "directory" and info.get("islink") else {name: info}
    return found


def _data_names(found: dict[str, Any], root: str, location: str) -> list[str]:
    names = []
    for name, info in found.items():
        relative = name[len(root) + 1 :]
        if VERSIONED_TABLE.search(relative):
            raise InputError(
                f"{location} is a Delta, Iceberg or Hudi table, whose files also hold deleted and replaced rows; "
                "export a snapshot as plain Parquet."
            )
        parts = relative.split("/")
        hidden = any(part.startswith(".") or (part.startswith("_") and "=" not in part) for part in parts)
        if info["type"] != "directory" and not hidden and not NOT_DATA.search(parts[-1]):
            names.append(name)
    return names


def _url(fs: Any, name: str, location: str) -> str:
    if isinstance(fs, LocalFileSystem):
        return name
    first, chained, rest = location.partition("::")
    if chained and "://" not in first:  # a wrapper such as simplecache::s3://bucket/key
        return f"{first}::{locate(rest)[0].unstrip_protocol(name)}"
    return fs.unstrip_protocol(name) + chained + rest


def _version(info: dict[str, Any]) -> str:
    keys = ("ETag", "etag", "mtime", "LastModified", "last_modified", "updated")
    return next((str(info[key]) for key in keys if info.get(key)), "")


def _partitions(relative: str) -> tuple[tuple[str, str | None], ...]:
    pairs = (folder.partition("=") for folder in relative.split("/")[:-1])
    return tuple(
        (unquote(name), None if value in (HIVE_NULL, "") else unquote(value))
        for name, equals, value in pairs
        if name and equals
    )


def fingerprint(files: Sequence[File]) -> dict[str, Any]:
    """Changes when the rows do, and not when the folder is moved."""
    total = sum(file.size for file in files)

    def identify(file: File) -> bytes:
        fs, path = locate(file.url)
        known = hashlib.sha256(repr((file.size, file.partitions)).encode())
        if total <= HASHED_BYTES:
            known.update(fs.cat_file(path))
        else:
            known.update(file.version.encode())
            known.update(fs.cat_file(path, start=max(0, file.size - END_BYTES), end=file.size))
        return known.digest()

    digest = hashlib.sha256(b"".join(in_threads(identify, files))).hexdigest()[:32]
    return {"files": len(files), "bytes": total, "digest": digest}
