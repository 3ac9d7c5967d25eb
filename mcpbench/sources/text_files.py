"""CSV and other delimited text files as a source. The workers convert them to Parquet."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

from mcpbench import seeds
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError, listing
from mcpbench.execution.units import FanOut
from mcpbench.notices import Code, Notice
from mcpbench.sources.checks.config import check_names, column_is_used, named_columns, open_table, text_columns
from mcpbench.sources.checks.early import check_text_target
from mcpbench.sources.csv.convert import convert
from mcpbench.sources.csv.dialect import detect_dialect, is_text
from mcpbench.sources.csv.header import EmptyFile
from mcpbench.sources.csv.rows import Dialect
from mcpbench.sources.csv.stream import WINDOWS, file_name
from mcpbench.sources.locations.files import File, fingerprint, were_rewritten
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.parquet import ParquetTable
from mcpbench.sources.source import Location, Source
from mcpbench.storage.folder import Folder


@dataclass(frozen=True)
class TextFiles(Source):
    dialects: tuple[Dialect, ...] = field(repr=False)

    infers_types = True

    @classmethod
    def recognises(cls, location: Location) -> bool:
        return any(is_text(file.url) for file in location.files)

    @classmethod
    def open(cls, location: Location) -> Self:
        refuse_other_files(location, "text files", is_text)
        return cls.from_files(location.data, location.files)

    @classmethod
    def from_files(cls, data: DataConfig, files: Sequence[File]) -> Self:
        """Open these files as delimited text, whatever their names."""
        from_folders = dict.fromkeys(name for file in files for name, _ in file.partitions)
        wanted = [name for name in named_columns(data) if name not in from_folders]
        files, dialects = _detect_dialects(files, data, wanted)
        columns = _columns(dialects) | from_folders
        check_names(data, columns)
        check_text_target(files, dialects, data)
        return cls(data, fingerprint(files), None, tuple(files), tuple(dialects))

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        data = self.data
        as_text = text_columns(data)
        is_used = column_is_used(data)
        ignored = [name for name in _columns(self.dialects) if not is_used(name)]
        ids = [name for name in (data.group, *data.id) if name is not None]
        out = work / f"text-{seeds.digest(self.fingerprint, data.csv.model_dump(mode='json'), as_text, ignored)}"
        pairs = [(file.url, dialect) for file, dialect in zip(self.files, self.dialects, strict=True)]
        urls, notices = convert(pairs, as_text, out, fan_out, ignored, ids)
        sizes = {out.address(name): size for name, size in out.sizes().items()}
        converted = [File(url, sizes[url], "", file.partitions) for url, file in zip(urls, self.files, strict=True)]
        return open_table(converted, data, from_text=True), self._encoding_notices() + notices

    def _encoding_notices(self) -> list[Notice]:
        """Warn of the files taken for Windows-1252, since text in any other code page is taken for it too."""
        pairs = zip(self.files, self.dialects, strict=True)
        names = [file_name(file.url) for file, dialect in pairs if dialect.encoding == WINDOWS]
        if self.data.csv.encoding or not names:
            return []
        message = (
            f"In {listing(names)}, the text is not UTF-8 and was read as Windows-1252. "
            "If letters look wrong, set data.csv.encoding."
        )
        return [Notice(Code.TEXT_READ_AS, message)]

    def has_changed(self) -> bool:
        return were_rewritten(self.files, self.data.path, self.fingerprint)


def refuse_other_files(location: Location, what: str, matches: Callable[[str], bool]) -> None:
    """Refuse a table whose files are of several formats. `matches` tells by its URL whether a file is `what`."""
    matching = [matches(file.url) for file in location.files]
    if not all(matching):
        one, other = (location.files[matching.index(match)].url for match in (True, False))
        raise InputError(
            f"{location.data.path} holds both {what} ({one}) and others ({other}); "
            "choose some with a glob such as *.parquet."
        )


def _columns(dialects: Sequence[Dialect]) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(dialect.columns for dialect in dialects))


def _detect_dialects(
    files: Sequence[File], data: DataConfig, wanted: Sequence[str]
) -> tuple[list[File], list[Dialect]]:
    """Return the text files that are not empty, and how each is written. A compressed empty file still has a size."""

    def detect(file: File) -> Dialect | None:
        with suppress(EmptyFile):
            return detect_dialect(file.url, data.csv, wanted)
        return None

    found: dict[File, Dialect] = {}
    for file, dialect in zip(files, in_threads(detect, files), strict=True):
        if dialect is not None:
            if found:
                dialect.sample.clear()  # only the first is looked at, and thousands would fill the driver
            found[file] = dialect
    if not found:
        raise InputError(f"{data.path} is empty.")
    return list(found), list(found.values())
