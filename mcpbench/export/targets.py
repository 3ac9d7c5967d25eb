"""Guard the files that `export` writes: one replaces only this run's own earlier export, unless forced.

The run remembers the place and the content of each export in work/exports/.
"""

import hashlib
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

from mcpbench import seeds
from mcpbench.config.addresses import refuse_credentials
from mcpbench.config.file import absolute
from mcpbench.errors import InputError
from mcpbench.export.bundle import FIXED_NAMES
from mcpbench.export.manifest import FinishedRun
from mcpbench.portable.loading import DESCRIPTION
from mcpbench.portable.text import listing
from mcpbench.run_folder.store import RunFolder
from mcpbench.sources.locations.detection import main_file
from mcpbench.sources.locations.paths import canonical, lies_in
from mcpbench.sources.locations.run_folders import OWN_NAMES
from mcpbench.storage.folder import Folder, is_url


@dataclass(frozen=True)
class ExportGuard:
    """A run that is being exported, which decides where its exports may be written."""

    folder: RunFolder
    run: FinishedRun
    force: bool

    @cached_property
    def _data_files(self) -> list[str]:
        return [source.url for source in self.run.source().files]

    def checked_file(self, given: str, *, in_bundle: bool = False) -> "ExportFile":
        """Return a file to write, or refuse it. Not even --force replaces the run's data."""
        file = ExportFile(self, given, in_bundle=in_bundle)
        real = canonical(file.url)
        table = re.sub(r"/metadata/[^/]*\.metadata\.json$", "", self.run.manifest.data.path)  # Iceberg's whole folder
        # A data file may lie outside the data's folder, behind a link or in a lake table's log.
        data = [table, *(self._data_files if file.exists() else ())]
        if any(lies_in(path, location) for path in {real, main_file(real)} for location in data):
            raise InputError(f"{given} would change the run's data. Choose another file.")
        file.check()
        return file


class ExportFile:
    """A file to export to. A bundle's file and a single export never count as each other's earlier export."""

    def __init__(self, guard: ExportGuard, given: str, *, in_bundle: bool) -> None:
        self.run = guard.folder
        self.force = guard.force
        self.given = given  # as the user typed it
        self.url = _address(given)
        parent, _, self.name = self.url.rpartition("/")
        self.folder = Folder(parent or "/")
        self._note = f"exports/{'bundle-' * in_bundle}{seeds.digest(self.url)}.json"

    def _earlier_digests(self) -> list[str]:
        return list((self.run.work.read_json(self._note) or {}).get("digests", ()))

    def _remember(self, digests: list[str]) -> None:
        with suppress(OSError):  # a read-only run can still be exported from
            self.run.work.write_json(self._note, {"url": self.url, "digests": digests})

    def is_remembered(self) -> bool:
        """Return whether this run has ever begun to export to this place."""
        return self.run.work.exists(self._note)

    def exists(self) -> bool:
        return self.folder.exists(self.name)

    def check(self) -> None:
        """Refuse to write over anything but this run's own earlier export, or a plain file when forced."""
        if any(lies_in(self.url, self.run.folder.address(reserved)) for reserved in OWN_NAMES):
            raise InputError(f"{self.given} would change the run's own files. Choose another file.")
        if not self.exists():
            return
        fs, path = self.folder.locate(self.name)
        if not fs.isfile(path):
            raise InputError(f"{self.given} is {'a folder' if fs.isdir(path) else 'not a plain file'}. Name a file.")
        if not (self.force or self.is_earlier_export()):
            raise InputError(
                f"{self.given} exists, and is not as this run exported it. "
                "Choose another file, or give --force to replace it."
            )

    def is_earlier_export(self) -> bool:
        """Return whether the file is there, and is as this run exported it."""
        if not ((digests := self._earlier_digests()) and self.exists()):
            return False
        with self.folder.open(self.name) as file:
            return hashlib.file_digest(cast(Any, file), "sha256").hexdigest() in digests

    @contextmanager
    def create(self) -> Iterator[IO[bytes]]:
        """Yield a file to write, which atomically replaces the target when the block ends."""
        self.check()  # again, since a fit takes long enough for a file to appear
        digests = self._earlier_digests()
        self._remember(digests)  # so that the next export knows where to clear up, if this one is killed
        with self.folder.create(self.name) as file:
            digesting = _DigestingWriter(file)
            yield cast(IO[bytes], digesting)
            self._remember([*dict.fromkeys([*digests, digesting.digest.hexdigest()])])


class BundleFolder:
    """A folder for a bundle, whose files are each guarded as a single export is. Other files are never touched."""

    def __init__(self, guard: ExportGuard, given: str) -> None:
        """Refuse a plain file, and a folder with other things in it unless forced. Then check the bundle's files."""
        self._guard = guard
        self._prefix = f"{given.rstrip('/')}/"
        is_known = ExportFile(guard, self._prefix + DESCRIPTION, in_bundle=True).is_remembered()
        self.folder = Folder(_address(given))
        fs, path = self.folder.locate()
        if fs.isfile(path):
            raise InputError(f"{given} is a file. Name a folder.")
        if not (guard.force or is_known) and fs.exists(path) and fs.ls(path):
            taken = [name for name in FIXED_NAMES if self.folder.exists(name)]
            forced = f"replace its {listing(taken)}" if taken else "write into it"
            raise InputError(
                f"{given} is not empty, and holds no bundle of this run. Choose another folder, or give --force "
                f"to {forced}."
            )
        for name in FIXED_NAMES:
            self._checked_file(name)

    def _checked_file(self, name: str) -> ExportFile:
        return self._guard.checked_file(self._prefix + name, in_bundle=True)

    def _listed(self) -> list[str]:
        index = self.folder.read_json(DESCRIPTION)
        return list(index["files"]) if isinstance(index, dict) and isinstance(index.get("files"), dict) else []

    def write(self, content: Mapping[str, bytes]) -> None:
        """Write every file before any takes its place, and then remove those that only the earlier export had."""
        files = {name: self._checked_file(name) for name in content}
        stale = [name for name in self._listed() if name not in content]
        with ExitStack() as stack:
            for name in reversed(list(content)):  # they take their places in the opposite order
                stack.enter_context(files[name].create()).write(content[name])
        for name in stale:
            with suppress(InputError):  # it is no longer as it was exported
                if (file := self._checked_file(name)).is_earlier_export():
                    file.folder.remove(file.name)


def _address(given: str) -> str:
    """Return the address to write to. Local links are followed, so that writing keeps them."""
    try:
        url = absolute(refuse_credentials(given), Path.cwd())
        real = canonical(url)
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot use that file's address: {error}.") from None
    return url if is_url(real) else real


def remove_killed_exports(run: RunFolder, files: Sequence[ExportFile] = ()) -> None:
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
