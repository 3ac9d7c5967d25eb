"""Temporary files and folders on a local disk, which the next call removes if their process was killed.

A process holds a lock on each one for as long as it needs it. The system frees a lock however its process ends, so
whatever can be locked has been abandoned. Where the file system has no locks, nothing is taken for abandoned.
"""

import errno
import os
import re
import shutil
import sys
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

PARTIAL = ".partial"
_PARTIAL_NAME = re.compile(rf"\.mcpbench-[0-9a-f]{{16}}{re.escape(PARTIAL)}")
_SCRATCH_NAME = re.compile(r"mcpbench-[0-9a-f]{16}")
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL)  # as Lustre, NFS and FUSE mounts answer


def lock_file(file: IO[Any]) -> bool:
    """Lock an open file until it is closed. Return False if the file system has no locks.

    Raise BlockingIOError if another holder has the lock, or had it and has deleted the file.
    """
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _NO_LOCKS:
            return False
        raise
    if not os.path.lexists(file.name):
        raise BlockingIOError
    return True


def _create_locked(path: str) -> IO[bytes] | None:
    """Create a file and lock it. Return None if, in between, another process took it for abandoned."""
    file = open(path, "xb")  # noqa: SIM115 (the caller closes it, which frees the lock)
    try:
        lock_file(file)
    except BlockingIOError:
        file.close()
        return None
    return file


@contextmanager
def partial_file(folder: str) -> Iterator[str]:
    """Yield the path of a new, hidden file in the folder. It is deleted afterwards unless it has been renamed."""
    lock = None
    while lock is None:
        path = os.path.join(folder, f".mcpbench-{uuid.uuid4().hex[:16]}{PARTIAL}")
        lock = _create_locked(path)
    if sys.platform == "win32":  # it has no lock to hold, and cannot rename an open file
        lock.close()
    try:
        with lock:
            yield path
    finally:
        with suppress(FileNotFoundError):
            os.unlink(path)


def remove_partial_files(folder: str, *, recursive: bool) -> None:
    """Delete the files of `partial_file` that killed processes left in the folder."""
    for parent, _, names in os.walk(folder):
        for name in filter(_PARTIAL_NAME.fullmatch, names):
            with suppress(OSError), open(os.path.join(parent, name), "r+b") as file:
                if lock_file(file):
                    os.unlink(file.name)
        if not recursive:
            break


class ScratchFolder:
    """A private temporary folder at `path`. It is deleted by `close`, or once nothing refers to this object."""

    def __init__(self) -> None:
        remove_scratch_folders()
        lock = None
        while lock is None:
            root = os.path.join(tempfile.gettempdir(), f"mcpbench-{uuid.uuid4().hex[:16]}")
            os.mkdir(root, 0o700)
            lock = _create_locked(os.path.join(root, "lock"))
        self.close = weakref.finalize(self, _release, root, lock, os.getpid())
        self.path = os.path.join(root, "files")
        os.mkdir(self.path)

    def __enter__(self) -> str:
        return self.path

    def __exit__(self, *error: object) -> None:
        self.close()


def _release(root: str, lock: IO[bytes], owner: int) -> None:
    with lock:
        if os.getpid() == owner:  # a forked child must leave its parent's folder alone
            _remove_scratch_folder(root)


def _remove_scratch_folder(root: str) -> None:
    """Delete the lock last, so that the folder is still recognised if this process is killed too."""
    shutil.rmtree(os.path.join(root, "files"), ignore_errors=True)
    shutil.rmtree(root, ignore_errors=True)


def remove_scratch_folders() -> None:
    """Delete the folders of `ScratchFolder` that killed processes left."""
    with suppress(OSError):
        parent = tempfile.gettempdir()
        for name in filter(_SCRATCH_NAME.fullmatch, os.listdir(parent)):
            root = os.path.join(parent, name)
            with suppress(OSError), open(os.path.join(root, "lock"), "r+b") as file:
                if not os.path.islink(root) and lock_file(file):
                    _remove_scratch_folder(root)
