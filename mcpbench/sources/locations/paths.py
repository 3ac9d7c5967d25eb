"""Paths and URLs on any file system: opening, normalizing and comparing them."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote

from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import glob_translate

from mcpbench.storage.folder import file_system

T = TypeVar("T")
R = TypeVar("R")

THREADS = 16
WILDCARD = re.compile(r"[*?\[]")


def locate(url: str) -> tuple[Any, str]:
    """Return the file system of a URL and the path in it."""
    fs, path = file_system(url)
    escaped = url.startswith("file://") and not os.path.lexists(path)  # as Path.as_uri() writes it
    return fs, unquote(path) if escaped else path


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Map a function over items in threads and in order, to hide network latency. Few results are held at once."""
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(items), THREADS):
            yield from pool.map(function, items[start : start + THREADS])


def real_path(fs: Any, path: str) -> str:
    """Normalize a path: remove any trailing slash, and on a local disk resolve links and `..`."""
    return os.path.realpath(path or "/") if isinstance(fs, LocalFileSystem) else path.rstrip("/")


def parents(path: str) -> Iterator[str]:
    """Yield the folders that a path lies in, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def is_below(path: str, folder: str) -> bool:
    return path.startswith(f"{folder.rstrip('/')}/")


def glob_root(pattern: str) -> str:
    """Return the folder that all of a glob's matches lie in."""
    return WILDCARD.split(pattern)[0].rpartition("/")[0]


def canonical(url: str) -> str:
    """Normalize an address: a local one to its real path, and any other to a URL without chained wrappers."""
    fs, path = locate(url.rpartition("::")[2])
    if isinstance(fs, LocalFileSystem):
        return real_path(fs, path)
    return fs.unstrip_protocol(path if "://" in path else posixpath.normpath(path))


def lies_in(url: str, location: str) -> bool:
    """Return whether `url` is the file at `location`, is in that folder, or matches that glob. It need not exist."""
    file = canonical(url)
    try:
        target = canonical(location)
    except (ValueError, ImportError):  # it names no file system, as a database server's address does
        return False
    paths = (file, *parents(file))
    if any(_is_same(path, target) for path in paths):
        return True
    with suppress(ValueError):  # it is no glob, though it has a ** in a name
        return any(map(re.compile(glob_translate(target)).match, paths))
    return False


def _is_same(first: str, second: str) -> bool:
    """Compare two canonical addresses. On a local disk this allows for hard links, mounts and case-blind names."""
    with suppress(OSError):
        return os.path.samefile(first, second)
    return first == second
