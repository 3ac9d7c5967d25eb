"""Files as sources. Parquet is read in place, and the workers convert every other format to Parquet once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import IO, Self

from mcpbench import seeds
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.sources import formats
from mcpbench.sources.checks import config as checks
from mcpbench.sources.checks.target import check_parquet_target, check_text_target
from mcpbench.sources.csv import header
from mcpbench.sources.csv.convert import convert
from mcpbench.sources.csv.header import EmptyFile
from mcpbench.sources.csv.rows import Dialect, detect_dialect, is_text
from mcpbench.sources.csv.stream import WINDOWS, file_name, without_compression
from mcpbench.sources.frames import write_parquet
from mcpbench.sources.locations.files import File, Fingerprint, fingerprint, list_files, were_rewritten
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.parquet import ParquetTable
from mcpbench.sources.schema import with_categories
from mcpbench.sources.source import Source
from mcpbench.storage.folder import Folder

# Writes one converted file to the given stream, and returns the names of any nested columns that it left empty.
Writer = Callable[[IO[bytes]], list[str] | None]


def open_files(data: DataConfig) -> Source:
    """Open the files at `data.path`, in the format that their names show."""
    files = list_files(data.path)
    for has_format, description, source in (
        (formats.is_workbook, "workbooks", Workbooks),
        (formats.is_json_lines, "JSON Lines files", JsonLines),
        (formats.is_columnar, "Feather or ORC files", ArrowFiles),
        (is_text, "text files", TextFiles),
    ):
        matching = [has_format(file.url) for file in files]
        if all(matching):
            return source.open(data, files)
        if any(matching):
            first, other = (files[matching.index(match)].url for match in (True, False))
            raise InputError(
                f"{data.path} holds both {description} ({first}) and others ({other}); "
                "choose some with a glob such as *.parquet."
            )
    return ParquetFiles.open(data, files)  # they may have any name, and the footer shows if a file is something else


class FileSource(Source):
    """Files of one format, which may be rewritten while a run reads them."""

    def has_changed(self) -> bool:
        return were_rewritten(self.files, self.data.path, self.fingerprint)


@dataclass(frozen=True)
class ParquetFiles(Source):
    """Parquet files, which the workers read in place."""

    table: ParquetTable = field(repr=False)
    content: Fingerprint = field(repr=False)  # of `files` alone

    @classmethod
    def open(cls, data: DataConfig, files: Sequence[File]) -> Self:
        table = checks.open_table(files, data)
        checks.refuse_csv_options(data)
        check_parquet_target(files, table, with_categories(data, table))
        skipped = {piece.url for piece in table.pieces if piece.ruled_out}
        read = tuple(file for file in files if file.url not in skipped)
        content = fingerprint(read)
        if not skipped:
            return cls(data, content, table.rows, read, table, content)
        # Only the length of a skipped partition matters, since it shifts the positions of later rows.
        digest = seeds.digest(content["digest"], [piece.position for piece in table.pieces if not piece.ruled_out])
        return cls(data, content | {"digest": digest}, table.rows, read, table, content)

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        return self.table, []

    def has_changed(self) -> bool:
        return were_rewritten(self.files, self.data.path, self.content)


@dataclass(frozen=True)
class TextFiles(FileSource):
    """CSV and other delimited text files, which the workers convert to Parquet."""

    dialects: tuple[Dialect, ...] = field(repr=False)

    infers_types = True

    @classmethod
    def open(cls, data: DataConfig, files: Sequence[File]) -> Self:
        from_folders = dict.fromkeys(name for file in files for name, _ in file.partitions)
        wanted = [name for name in checks.named_columns(data) if name not in from_folders]
        files, dialects = _detect_dialects(files, data, wanted)
        checks.check_names(data, _columns(dialects) | from_folders)
        check_text_target(files, dialects, data)
        return cls(data, fingerprint(files), None, tuple(files), tuple(dialects))

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        data = self.data
        as_text = checks.text_columns(data)
        is_used = checks.column_is_used(data)
        ignored = [name for name in _columns(self.dialects) if not is_used(name)]
        ids = [*data.group_columns, *data.id]
        out = work / f"text-{seeds.digest(self.fingerprint, data.csv.model_dump(mode='json'), as_text, ignored)}"
        pairs = [(file.url, dialect) for file, dialect in zip(self.files, self.dialects, strict=True)]
        urls, notices = convert(pairs, as_text, out, fan_out, ignored, ids)
        sizes = {out.address(name): size for name, size in out.sizes().items()}
        converted = [File(url, sizes[url], "", file.partitions) for url, file in zip(urls, self.files, strict=True)]
        return checks.open_table(converted, data, from_text=True), self._encoding_notices() + notices

    def _encoding_notices(self) -> list[Notice]:
        """Warn about files that were read as Windows-1252, since any other code page is detected as that too."""
        pairs = zip(self.files, self.dialects, strict=True)
        names = [file_name(file.url) for file, dialect in pairs if dialect.encoding == WINDOWS]
        if self.data.csv.encoding or not names:
            return []
        message = (
            f"In {listing(names)}, the text is not UTF-8 and was read as Windows-1252. "
            "If letters look wrong, set data.csv.encoding."
        )
        return [Notice(Code.TEXT_READ_AS, message)]


def _columns(dialects: Sequence[Dialect]) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(dialect.columns for dialect in dialects))


def _detect_dialects(
    files: Sequence[File], data: DataConfig, wanted: Sequence[str]
) -> tuple[list[File], list[Dialect]]:
    """Return the text files that are not empty, and their dialects. A compressed empty file still has a size."""

    def detect(file: File) -> Dialect | None:
        with suppress(EmptyFile):
            return detect_dialect(file.url, data.csv, wanted)
        return None

    dialects: dict[File, Dialect] = {}
    for file, dialect in zip(files, in_threads(detect, files), strict=True):
        if dialect is not None:
            if dialects:
                dialect.sample.clear()  # only the first is used, and thousands would fill the driver's memory
            dialects[file] = dialect
    if not dialects:
        raise InputError(f"{data.path} is empty.")
    return list(dialects), list(dialects.values())


class ConvertedFiles(FileSource):
    """Files that the workers first rewrite as Parquet or as CSV."""

    def convert(self, writers: Sequence[Writer], out: Folder, fan_out: FanOut) -> tuple[list[File], set[str]]:
        """Run each file's writer on a worker, and return the new files and the columns of lists or records.

        Each new file is named like its original, so that a message about it names the user's file.
        """
        names = [f"{index:05d}/{file_name(without_compression(file.url))}" for index, file in enumerate(self.files)]
        units = [
            Unit(out, f"{index:05d}-written", list[str], partial(_write, writer, out, name))
            for index, (writer, name) in enumerate(zip(writers, names, strict=True))
        ]
        nested = set().union(*finish(units, fan_out))
        sizes = out.sizes()
        pairs = zip(names, self.files, strict=True)
        return [File(out.address(name), sizes[name], "", file.partitions) for name, file in pairs], nested

    def read_as_csv(
        self, writers: Sequence[Writer], work: Folder, fan_out: FanOut
    ) -> tuple[ParquetTable, list[Notice]]:
        """Write the files as CSV, and let the CSV reader infer their types and find their headers."""
        out = work / f"csv-{seeds.digest(self.fingerprint, self.data.target, self.decimal)}"
        files, nested = self.convert(writers, out, fan_out)
        options = self.data.csv.model_copy(update={"delimiter": ",", "encoding": "utf-8"})
        text = TextFiles.open(self.data.model_copy(update={"csv": options}), files)
        table, notices = text.to_parquet(work, fan_out)
        kinds = {name: "nested" if name in nested else kind for name, kind in table.kinds.items()}
        return replace(table, kinds=kinds), notices

    @property
    def decimal(self) -> str:
        """The decimal mark for numeric cells, so that they agree with numbers that were typed as text."""
        return self.data.csv.decimal or "."


class ArrowFiles(ConvertedFiles):
    """Feather and ORC files, which state their types."""

    @classmethod
    def open(cls, data: DataConfig, files: Sequence[File]) -> Self:
        checks.refuse_csv_options(data)
        _check_names(data, files, list(in_threads(_column_names, files)))
        return cls(data, fingerprint(files), None, tuple(files))

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        writers = [partial(_write_parquet, file.url) for file in self.files]
        files, _ = self.convert(writers, work / f"parquet-{seeds.digest(self.fingerprint)}", fan_out)
        return checks.open_table(files, self.data), []


class JsonLines(ConvertedFiles):
    """JSON Lines files. They are read as CSV, since JSON holds dates, and often numbers, as text."""

    infers_types = True

    @classmethod
    def open(cls, data: DataConfig, files: Sequence[File]) -> Self:
        checks.refuse_csv_options(data, ["delimiter", "encoding", "columns"])
        # Any line may bring a new field, so the config's names are checked only after the conversion.
        return cls(data, fingerprint(files), None, tuple(files))

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        writers = [partial(formats.write_json_lines_as_csv, file.url, self.decimal) for file in self.files]
        return self.read_as_csv(writers, work, fan_out)


@dataclass(frozen=True)
class Workbooks(ConvertedFiles):
    """One sheet of each xlsx file. It is read as CSV, since it may have the same titles, totals and typed text."""

    sheets: tuple[str, ...] = field(repr=False)  # the title of each file's sheet, which the target decides

    infers_types = True

    @classmethod
    def open(cls, data: DataConfig, files: Sequence[File]) -> Self:
        checks.refuse_csv_options(data, ["delimiter", "encoding"])
        # Excel keeps a lock file beside a workbook that is open.
        books = [file for file in files if not file_name(file.url).startswith("~$")] or files
        titles = []
        columns = []
        notices = []
        for file in books:
            name = file_name(file.url)
            sheet, *others = formats.sheets_with(file.url, data.target)
            layout = header.find_table(sheet.rows, name, list(checks.named_columns(data)), data.csv.columns)
            titles.append(sheet.title)
            columns.append([column for column in layout.names if column])
            if unread := [other.title for other in others if other.filled_cells]:
                message = (
                    f"In {name}, the sheet {sheet.title!r} was read, and not {listing(unread)}. "
                    "To use another sheet, save it as a file of its own."
                )
                notices.append(Notice(Code.TEXT_READ_AS, message))
        _check_names(data, files, columns)
        return cls(data, fingerprint(books), None, tuple(books), tuple(titles), notices=tuple(notices))

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        pairs = zip(self.files, self.sheets, strict=True)
        writers = [partial(formats.write_sheet_as_csv, file.url, title, self.decimal) for file, title in pairs]
        return self.read_as_csv(writers, work, fan_out)


def _check_names(data: DataConfig, files: Sequence[File], columns: Sequence[Sequence[str]]) -> None:
    """Check the config against the columns of each file and those that Hive folders give."""
    from_folders = [name for file in files for name, _ in file.partitions]
    checks.check_names(data, dict.fromkeys(chain(*columns, from_folders)))


def _column_names(file: File) -> list[str]:
    with formats.open_batches(file.url) as (schema, _):
        return schema.names


def _write_parquet(url: str, sink: IO[bytes]) -> None:
    with formats.open_batches(url) as (schema, batches):
        write_parquet(batches, schema, sink)


def _write(writer: Writer, out: Folder, name: str) -> Output[list[str]]:
    with out.create(name) as sink:
        return Output(writer(sink) or [], files=(name,))
