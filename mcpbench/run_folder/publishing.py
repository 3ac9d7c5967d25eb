"""Replace several files of a folder together, on a disk or an object store.

Every new file is first staged: written in full under a hidden name beside its place. A fault until then, such as a
full disk, leaves the earlier files as they were. Once the last is staged the change is decided, and if the process
dies while it moves the files into place, the next one to hold the folder finishes the job.

The last file is JSON. It is removed before any other is replaced, so a folder that has it is never a mixture.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from mcpbench.storage.folder import Folder


def publish(folder: Folder, files: Mapping[str, bytes]) -> None:
    """Replace all of these files or none. The caller holds the folder."""
    names = list(files)
    try:
        for name, content in files.items():
            folder.write(_staged(name), content)
    except BaseException:
        with suppress(Exception):  # the storage may be what failed
            _discard(folder, names)
        raise
    _move_into_place(folder, names)


def is_interrupted(folder: Folder, names: Sequence[str]) -> bool:
    """Return whether new files are all staged, and not yet all in place."""
    return folder.exists(_staged(names[-1])) and folder.read_json(_staged(names[-1])) is not None


def recover(folder: Folder, names: Sequence[str]) -> None:
    """Finish or undo what an interrupted `publish` of some of these names left. The caller holds the folder."""
    if is_interrupted(folder, names):
        _move_into_place(folder, [name for name in names if folder.exists(_staged(name))])
    else:
        _discard(folder, names)


def _staged(name: str) -> str:
    parent, slash, last = name.rpartition("/")
    return f"{parent}{slash}.mcpbench-new-{last}"


def _move_into_place(folder: Folder, names: Sequence[str]) -> None:
    for name in names:
        folder.copy_permissions(name, _staged(name))
    folder.remove(names[-1])
    for name in names:
        folder.move(_staged(name), name)


def _discard(folder: Folder, names: Sequence[str]) -> None:
    for name in reversed(names):  # the last goes first, since its presence means that all are staged
        folder.remove(_staged(name))
