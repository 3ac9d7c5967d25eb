"""Lock a folder, so that only one run uses it at a time."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import psutil

from mcpbench.errors import RunError
from mcpbench.storage.folder import Folder
from mcpbench.storage.temporary import lock_file

LOCK = "work/lock"
_RENEW_SECONDS = 10
LEASE_SECONDS = 90
_held: set[str] = set()


@contextmanager
def locked(folder: Folder) -> Iterator[Callable[[], None]]:
    """Lock the folder, and yield a function that raises if another run has since taken it over."""
    with ExitStack() as stack:
        if folder.is_local and (file := _file_lock(folder)):
            stack.enter_context(file)
            yield lambda: None
        else:
            yield stack.enter_context(_lease(folder))


def _holder() -> dict[str, Any]:
    return {"host": socket.gethostname(), "pid": os.getpid(), "started": psutil.Process().create_time()}


def _busy(folder: Folder, holder: Any, remedy: str = "") -> RunError:
    who = f" (process {holder['pid']} on {holder['host']})" if holder else ""
    return RunError(f"Another run{who} is using {folder.url}. Wait for it, or choose another --out.{remedy}")


def _file_lock(folder: Folder) -> IO[str] | None:
    """Return the locked file, or None if the file system has no locks. The lock is freed when its process dies."""
    path = folder.locate(LOCK)[1]
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with ExitStack() as stack:
        file = stack.enter_context(open(path, "a"))
        try:
            if not lock_file(file):
                return None
        except BlockingIOError:
            raise _busy(folder, folder.read_json(LOCK)) from None
        _refuse_if_leased(folder)  # by a machine that mounts this folder without locks
        file.truncate(0)
        file.write(json.dumps(_holder()))
        file.flush()
        stack.pop_all()
        return file


def _refuse_if_leased(folder: Folder) -> None:
    holder = folder.read_json(LOCK)
    if holder and "renewed" in holder and _is_alive(holder):
        raise _busy(folder, holder, f" If it has died, the folder is free {LEASE_SECONDS} s later.")


@contextmanager
def _lease(folder: Folder) -> Iterator[Callable[[], None]]:
    """Hold the folder by renewing a lease file, for storage that has no locks, such as an object store."""
    lease = _holder() | {"id": uuid.uuid4().hex}
    fs, path = folder.locate(LOCK)

    def content() -> bytes:
        return json.dumps(lease | {"renewed": time.time()}).encode()

    def confirm() -> None:
        holder = folder.read_json(LOCK)
        if not holder or holder.get("id") != lease["id"]:
            raise _busy(folder, holder)

    def renew() -> None:
        while not finished.wait(_RENEW_SECONDS):
            with suppress(Exception):  # a storage fault is reported by the run itself
                confirm()
                folder.write(LOCK, content())

    if folder.exists(LOCK):
        _refuse_if_leased(folder)
        folder.remove(LOCK)
    try:
        with fs.open(path, "xb") as file:
            file.write(content())
    except FileExistsError:
        raise _busy(folder, folder.read_json(LOCK)) from None
    confirm()
    _held.add(lease["id"])
    finished = threading.Event()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield confirm
    finally:
        finished.set()
        _held.discard(lease["id"])
        renewer.join(5)
        with suppress(Exception):
            confirm()
            folder.remove(LOCK)


def _is_alive(holder: dict[str, Any]) -> bool:
    if holder["host"] == socket.gethostname():
        if holder["pid"] == os.getpid() and holder["id"] not in _held:
            return False  # left by an earlier attempt of this process, while the storage was away
        try:
            process = psutil.Process(holder["pid"])
            return abs(process.create_time() - holder["started"]) < 1 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False
    return bool(time.time() - holder["renewed"] < LEASE_SECONDS)
