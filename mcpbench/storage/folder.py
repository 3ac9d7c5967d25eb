"""A folder on any fsspec file system, with atomic writes."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any
from urllib.parse import urlsplit

import fsspec
from fsspec.implementations.local import LocalFileSystem

from mcpbench.storage.busy_servers import retry_when_busy
from mcpbench.storage.temporary import PARTIAL, partial_file, remove_partial_files


def is_url(location: str) -> bool:
    return "://" in location


def file_system(url: str) -> tuple[Any, str]:
    """Return the file system of an address and the path in it. Listings are not cached, since others write too."""
    scheme = url.partition("://")[0] if is_url(url) else ""
    if scheme in ("sftp", "ssh"):  # these cache no listings, and pass every option on to the connection
        return fsspec.core.url_to_fs(url)
    options: dict[str, Any] = {"use_listings_cache": False}
    if scheme in ("http", "https"):
        client: dict[str, Any] = {"middlewares": (retry_when_busy,)}
        if urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
            client["trust_env"] = True  # to use a proxy
        options["client_kwargs"] = client | fsspec.config.conf.get(scheme, {}).get("client_kwargs", {})
    return fsspec.core.url_to_fs(url, **options)


def json_bytes(value: Any, *, indent: int | None = None) -> bytes:
    """Return the content of a strict JSON file."""
    return json.dumps(value, allow_nan=False, indent=indent, ensure_ascii=False).encode() + b"\n"


@dataclass(frozen=True)
class Folder:
    """A folder's address. It holds no file system, whose pickle would carry credentials into a task's arguments."""

    url: str

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.address(name))

    def address(self, name: str) -> str:
        return f"{self.url.rstrip('/')}/{name}"

    def locate(self, name: str = "") -> tuple[Any, str]:
        """Return the file system, and the path in it of this folder or of the file `name`."""
        fs, root = file_system(self.url)
        return fs, f"{root.rstrip('/')}/{name}" if name else root

    @property
    def is_local(self) -> bool:
        return isinstance(self.locate()[0], LocalFileSystem)

    def exists(self, name: str) -> bool:
        fs, path = self.locate(name)
        return bool(fs.exists(path))

    def size(self, name: str) -> int | None:
        """Return a file's size in bytes, or None if it is missing."""
        fs, path = self.locate(name)
        try:
            return int(fs.size(path))
        except FileNotFoundError:
            return None

    def sizes(self) -> dict[str, int]:
        """Return the size of each complete file at any depth in this folder, by relative name."""
        fs, root = self.locate()
        entries = fs.find(root, detail=True)
        start = len(root.rstrip("/")) + 1
        return {path[start:]: info["size"] for path, info in entries.items() if not path.endswith(PARTIAL)}

    def subfolders(self) -> list[str]:
        """Return the names of the folders directly in this one, or none if it is missing or may not be listed."""
        fs, root = self.locate()
        try:
            listed = fs.ls(root or "/", detail=True)
        except (FileNotFoundError, PermissionError):
            return []
        return [entry["name"].rstrip("/").rpartition("/")[2] for entry in listed if entry["type"] == "directory"]

    def open(self, name: str) -> IO[bytes]:
        fs, path = self.locate(name)
        return fs.open(path, "rb")

    def read(self, name: str) -> bytes:
        fs, path = self.locate(name)
        return bytes(fs.cat_file(path))

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """Open a file for writing that appears complete on exit, or not at all. A replaced file's mode is kept."""
        fs, path = self.locate(name)
        if not isinstance(fs, LocalFileSystem):
            remote = fs.open(path, "wb")  # an object store shows an object only once it is closed
            try:
                yield remote
            except BaseException:
                with suppress(Exception):
                    remote.discard()
                with suppress(AttributeError):
                    remote.closed = True  # or it would be uploaded when it is collected
                raise
            remote.close()
            return
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with partial_file(os.path.dirname(path)) as partial:
            with open(partial, "wb") as file:
                _copy_permissions(path, partial)
                yield file
            os.replace(partial, path)

    def write(self, name: str, content: bytes) -> None:
        with self.create(name) as file:
            file.write(content)

    def write_json(self, name: str, value: Any, *, indent: int | None = None) -> None:
        self.write(name, json_bytes(value, indent=indent))

    def read_json(self, name: str) -> Any:
        """Return a JSON file's value, or None if the file is missing or truncated."""
        try:
            return json.loads(self.read(name))
        except (FileNotFoundError, ValueError):
            return None

    def remove(self, name: str = "") -> None:
        """Delete a file or a subfolder, or this whole folder, if it is there."""
        fs, path = self.locate(name)
        with suppress(FileNotFoundError):
            fs.rm(path, recursive=True)

    def move(self, name: str, new_name: str) -> None:
        """Rename a small file, in place of any that has the new name."""
        if self.is_local:
            os.replace(self.locate(name)[1], self.locate(new_name)[1])
        else:
            self.write(new_name, self.read(name))
            self.remove(name)

    def copy_permissions(self, source: str, target: str) -> None:
        """Give one file the permissions of another, if that exists and the file system has permissions."""
        if self.is_local:
            _copy_permissions(self.locate(source)[1], self.locate(target)[1])

    def remove_partial_files(self, *, recursive: bool) -> None:
        """Delete what `create` left in processes that were killed. An object store shows no such files."""
        if self.is_local:
            remove_partial_files(self.locate()[1], recursive=recursive)

    def make_private(self) -> None:
        """Create this folder for its owner alone, or also for a group if the folder above is set up for one.

        A folder that exists is changed only if everyone can open it. An object store has its own access rules.
        """
        if not self.is_local:
            return
        path = self.locate()[1]
        os.makedirs(path, exist_ok=True)
        mode = stat.S_IMODE(os.stat(path).st_mode)
        keep_mode = not mode & stat.S_IRWXO and bool(os.listdir(path))
        if not keep_mode:
            removed_bits = stat.S_IRWXO if _is_for_a_group(os.path.dirname(path)) else stat.S_IRWXO | stat.S_IRWXG
            with suppress(OSError):  # it is a colleague's, or the file system has no permissions
                os.chmod(path, mode & ~removed_bits)


def _is_for_a_group(path: str) -> bool:
    """Return whether a folder passes a group on to all that is made in it, by its setgid bit or a default ACL."""
    with suppress(AttributeError, OSError):  # only Linux has listxattr
        if "system.posix_acl_default" in os.listxattr(path):
            return True
    return bool(os.stat(path).st_mode & stat.S_ISGID)


def _copy_permissions(source: str, target: str) -> None:
    with suppress(OSError):  # there is no source, or the file system has no permissions
        earlier = os.stat(source)
        os.chmod(target, stat.S_IMODE(earlier.st_mode))
        if hasattr(os, "chown"):
            os.chown(target, -1, earlier.st_gid)
            os.chown(target, earlier.st_uid, -1)  # only root may, and its file would lock the owner out
