"""One run at a time in a folder."""

import fcntl
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from mcpbench.errors import RunError
from mcpbench.storage import Folder

LOCK = "work/lock"
_RENEW_SECONDS = 10
LEASE_SECONDS = 90
_held: set[str] = set()


@contextmanager
def locked(folder: Folder) -> Iterator[Callable[[], None]]:
    """Hold the folder. Gives a function that raises if another run has since taken it over."""
    with (_file_lock if folder.is_local else _lease)(folder) as confirm:
        yield confirm


def _holder() -> dict[str, Any]:
    return {"host": socket.gethostname(), "pid": os.getpid(), "started": psutil.Process().create_time()}


def _busy(folder: Folder, holder: Any, remedy: str = "") -> RunError:
    who = f" (process {holder['pid']} on {holder['host']})" if holder else ""
    return RunError(f"Another run{who} is using {folder.url}. Wait for it, or choose another --out.{remedy}")


@contextmanager
def _file_lock(folder: Folder) -> Iterator[Callable[[], None]]:
    """The system frees this lock the moment its process dies."""
    path = folder.locate(LOCK)[1]
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _busy(folder, folder.read_json(LOCK)) from None
        file.truncate(0)
        file.write(json.dumps(_holder()))
        file.flush()
        yield lambda: None


@contextmanager
def _lease(folder: Folder) -> Iterator[Callable[[], None]]:
    """An object store has no locks, so the holder keeps renewing a file."""
    mine = _holder() | {"id": uuid.uuid4().hex}
    fs, path = folder.locate(LOCK)

    def write(mode: str) -> None:
        fs.pipe_file(path, json.dumps(mine | {"renewed": time.time()}).encode(), mode=mode)

    def confirm() -> None:
        holder = folder.read_json(LOCK)
        if not holder or holder["id"] != mine["id"]:
            raise _busy(folder, holder)

    def renew() -> None:
        while not finished.wait(_RENEW_SECONDS):
            with suppress(Exception):  # a storage fault is reported by the run itself
                confirm()
                write("overwrite")

    if folder.exists(LOCK):
        holder = folder.read_json(LOCK)
        if holder and _is_alive(holder):
            raise _busy(folder, holder, f" If it has died, the folder is free {LEASE_SECONDS} s later.")
        folder.remove(LOCK)
    try:
        write("create")
    except FileExistsError:
        raise _busy(folder, folder.read_json(LOCK)) from None
    confirm()
    _held.add(mine["id"])
    finished = threading.Event()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield confirm
    finally:
        finished.set()
        _held.discard(mine["id"])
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
