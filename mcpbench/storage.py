"""A folder on any fsspec file system, with atomic writes."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any
from urllib.parse import urlsplit

import fsspec
from fsspec.implementations.local import LocalFileSystem

PARTIAL = ".partial"


def is_url(location: str) -> bool:
    return "://" in location


def file_system(url: str) -> tuple[Any, str]:
    """The file system of an address, and the path in it. Listings are never cached, since other processes write."""
    scheme = url.partition("://")[0] if is_url(url) else ""
    if scheme in ("sftp", "ssh"):  # it caches none, and takes every option for one of the connection's
        return fsspec.core.url_to_fs(url)
    options: dict[str, Any] = {"use_listings_cache": False}
    if scheme in ("http", "https") and urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
        options["client_kwargs"] = {"trust_env": True} | fsspec.config.conf.get(scheme, {}).get(
            "client_kwargs", {}
        )  # a proxy
    return fsspec.core.url_to_fs(url, **options)


@dataclass(frozen=True)
class Folder:
    """Holds only its address: a pickled file system would carry its credentials into a task's arguments."""

    url: str

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.address(name))

    def address(self, name: str) -> str:
        return f"{self.url.rstrip('/')}/{name}"

    def locate(self, name: str = "") -> tuple[Any, str]:
        """The file system and the path in it."""
        fs, root = file_system(self.url)
        return fs, f"{root.rstrip('/')}/{name}" if name else root

    @property
    def is_local(self) -> bool:
        return isinstance(self.locate()[0], LocalFileSystem)

    def exists(self, name: str) -> bool:
        fs, path = self.locate(name)
        return bool(fs.exists(path))

    def size(self, name: str) -> int | None:
        """A file's bytes, or None if it is missing."""
        fs, path = self.locate(name)
        try:
            return int(fs.size(path))
        except FileNotFoundError:
            return None

    def sizes(self) -> dict[str, int]:
        """Bytes of each finished file at or below this folder, by relative name."""
        fs, root = self.locate()
        found = fs.find(root, detail=True)
        start = len(root.rstrip("/")) + 1
        return {path[start:]: info["size"] for path, info in found.items() if not path.endswith(PARTIAL)}

    def open(self, name: str) -> IO[bytes]:
        fs, path = self.locate(name)
        return fs.open(path, "rb")

    def read(self, name: str) -> bytes:
        fs, path = self.locate(name)
        return bytes(fs.cat_file(path))

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """A file that appears whole when the block ends, or not at all."""
        fs, path = self.locate(name)
        if not isinstance(fs, LocalFileSystem):
            remote = fs.open(path, "wb")  # an object store shows an object only once it is closed
            try:
                yield remote
            except BaseException:
                with suppress(Exception):
                    remote.discard()
                remote.closed = True
                raise
            remote.close()
            return
        os.makedirs(os.path.dirname(path), exist_ok=True)
        partial = f"{path}.{uuid.uuid4().hex[:8]}{PARTIAL}"
        try:
            with open(partial, "wb") as file:
                yield file
            os.replace(partial, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(partial)

    def write(self, name: str, content: bytes) -> None:
        with self.create(name) as file:
            file.write(content)

    def write_json(self, name: str, value: Any, *, indent: int | None = None) -> None:
        self.write(name, json.dumps(value, allow_nan=False, indent=indent, ensure_ascii=False).encode() + b"\n")

    def read_json(self, name: str) -> Any:
        """The file's value, or None if it is missing or cut short."""
        try:
            return json.loads(self.read(name))
        except (FileNotFoundError, ValueError):
            return None

    def remove(self, name: str = "") -> None:
        """Delete a file or a subfolder, or this whole folder, if it is there."""
        fs, path = self.locate(name)
        with suppress(FileNotFoundError):
            fs.rm(path, recursive=True)
