"""Guard the files that `export` writes: one replaces only this run's own earlier export, unless forced.

The run remembers the place and the content of each export in work/exports/.
"""

import hashlib
import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any, cast

from mcpbench import seeds
from mcpbench.errors import InputError
from mcpbench.portable.text import listing
from mcpbench.run_folder.store import RunFolder
from mcpbench.sources.locations.paths import lies_in
from mcpbench.sources.locations.run_folders import OWN_NAMES
from mcpbench.storage.folder import Folder, is_url


@dataclass(frozen=True)
class ExportFile:
    """A file to export to."""

    run: RunFolder
    given: str  # as the user typed it
    url: str  # with every link followed, so that writing keeps the links
    force: bool
    in_bundle: bool = False  # a bundle's file and a single export never count as each other's earlier export

    @property
    def _place(self) -> tuple[Folder, str]:
        parent, _, name = self.url.rpartition("/")
        return Folder(parent or "/"), name

    @property
    def _note(self) -> str:
        return f"exports/{'bundle-' * self.in_bundle}{seeds.digest(self.url)}.json"

    def _earlier_digests(self) -> list[str]:
        return list((self.run.work.read_json(self._note) or {}).get("digests", ()))

    def _remember(self, digests: list[str]) -> None:
        with suppress(OSError):  # a read-only run can still be exported from
            self.run.work.write_json(self._note, {"url": self.url, "digests": digests})

    def is_remembered(self) -> bool:
        """Return whether this run has ever begun to export to this place."""
        return self.run.work.exists(self._note)

    def exists(self) -> bool:
        folder, name = self._place
        return folder.exists(name)

    def check(self) -> None:
        """Refuse to write over anything but this run's own earlier export, or a plain file when forced."""
        folder, name = self._place
        if any(lies_in(self.url, self.run.folder.address(reserved)) for reserved in OWN_NAMES):
            raise InputError(f"{self.given} would change the run's own files. Choose another file.")
        if not self.exists():
            return
        fs, path = folder.locate(name)
        if not fs.isfile(path):
            raise InputError(f"{self.given} is {'a folder' if fs.isdir(path) else 'not a plain file'}. Name a file.")
        if not (self.force or self.is_earlier_export()):
            raise InputError(
                f"{self.given} exists, and is not as this run exported it. "
                "Choose another file, or give --force to replace it."
            )

    def is_earlier_export(self) -> bool:
        """Return whether the file is there, and is as this run exported it."""
        folder, name = self._place
        if not ((digests := self._earlier_digests()) and self.exists()):
            return False
        with folder.open(name) as file:
            return hashlib.file_digest(cast(Any, file), "sha256").hexdigest() in digests

    def remove(self) -> None:
        folder, name = self._place
        folder.remove(name)

    @contextmanager
    def create(self) -> Iterator[IO[bytes]]:
        """Yield a file to write, which atomically replaces the target when the block ends."""
        folder, name = self._place
        self.check()  # again, since a fit takes long enough for a file to appear
        digests = self._earlier_digests()
        self._remember(digests)  # so that the next export knows where to clear up, if this one is killed
        with folder.create(name) as file:
            digesting = _DigestingWriter(file)
            yield cast(IO[bytes], digesting)
            self._remember([*dict.fromkeys([*digests, digesting.digest.hexdigest()])])


@dataclass(frozen=True)
class ExportFolder:
    """A folder to export several files to, each guarded as a single export is. Other files in it are never touched."""

    given: str
    folder: Folder
    file: Callable[[str], ExportFile]  # the checked file of this name in it
    index: str  # the name of the JSON file that lists the others, under "files"
    force: bool
    is_known: bool  # this run has exported to it before

    def check(self, names: Sequence[str]) -> None:
        """Refuse a plain file, and a folder with other things in it unless forced. Then check each of these files."""
        fs, path = self.folder.locate()
        if fs.isfile(path):
            raise InputError(f"{self.given} is a file. Name a folder.")
        if not (self.force or self.is_known) and fs.exists(path) and fs.ls(path):
            taken = [name for name in names if self.folder.exists(name)]
            forced = f"replace its {listing(taken)}" if taken else "write into it"
            raise InputError(
                f"{self.given} is not empty, and holds no bundle of this run. Choose another folder, or give --force "
                f"to {forced}."
            )
        for name in names:
            self.file(name)

    def _listed(self) -> list[str]:
        index = self.folder.read_json(self.index)
        return list(index["files"]) if isinstance(index, dict) and isinstance(index.get("files"), dict) else []

    def write(self, content: Mapping[str, bytes]) -> None:
        """Write every file before any takes its place, and then remove those that only the earlier export had."""
        files = {name: self.file(name) for name in content}
        stale = [name for name in self._listed() if name not in content]
        with ExitStack() as stack:
            for name in reversed(list(content)):  # they take their places in the opposite order
                stack.enter_context(files[name].create()).write(content[name])
        for name in stale:
            with suppress(InputError):  # it is no longer as it was exported
                if (file := self.file(name)).is_earlier_export():
                    file.remove()


def remove_killed_exports(run: RunFolder, files: list[ExportFile]) -> None:
    """Delete the partial files that killed exports left in work/, beside their targets, or beside these files."""
    notes = run.work / "exports"
    urls = [file.url for file in files]
    urls += [note["url"] for note in map(notes.read_json, notes.sizes()) if note]
    for parent in {os.path.dirname(url) for url in urls if not is_url(url)}:
        Folder(parent).remove_partial_files(recursive=False)
    run.work.remove_partial_files(recursive=True)


class _DigestingWriter(io.RawIOBase):
    """A writer that hashes the bytes it passes on to a file, so that a large export need not be read back."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.digest = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()

    def write(self, content: Any) -> int:
        self.digest.update(content)
        return self._file.write(content)
