"""Feather, ORC, JSON Lines and xlsx files as sources. The workers convert each file once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Self

from mcpbench import seeds
from mcpbench.errors import listing
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.sources.arrow_streams import write_parquet
from mcpbench.sources.config_checks import check_names, named_columns, open_table, text_columns
from mcpbench.sources.csv import header
from mcpbench.sources.csv.stream import file_name
from mcpbench.sources.csv_options import refuse_csv_options
from mcpbench.sources.files import File, fingerprint, were_rewritten
from mcpbench.sources.formats import workbook
from mcpbench.sources.formats.arrow import JSON_LINES, arrow_format, open_batches
from mcpbench.sources.parquet import ParquetTable
from mcpbench.sources.paths import in_threads
from mcpbench.sources.source import Location, Source
from mcpbench.sources.text_files import TextFiles, refuse_other_files
from mcpbench.storage import Folder

Writer = Callable[[IO[bytes]], None]


@dataclass(frozen=True)
class ArrowFiles(Source):
    """Files that Arrow reads with their types: Feather, ORC and JSON Lines."""

    @classmethod
    def recognises(cls, location: Location) -> bool:
        return any(arrow_format(file.url) for file in location.files)

    @classmethod
    def open(cls, location: Location) -> Self:
        data, files = location.data, location.files
        formats = [arrow_format(file.url) for file in files]
        format = next(filter(None, formats))
        refuse_other_files(location, f"{format} files", [one == format for one in formats])
        refuse_csv_options(data)
        if format != JSON_LINES:  # whose fields are known only once every line is read
            _check_names(location, list(in_threads(_column_names, files)))
        return cls(data, fingerprint(files), None, tuple(files))

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        as_text = text_columns(self.data)
        writers = [partial(_write_parquet, file.url, as_text) for file in self.files]
        out = work / f"arrow-{seeds.digest(self.fingerprint, as_text)}"
        return open_table(_convert(self.files, writers, out, fan_out), self.data), []

    def has_changed(self) -> bool:
        return were_rewritten(self.files, self.data.path, self.fingerprint)


@dataclass(frozen=True)
class Workbooks(Source):
    """One sheet of each xlsx file. It is read as CSV, since it may have the same titles, totals and typed text."""

    sheets: tuple[str, ...] = field(repr=False)  # the title of each file's sheet

    infers_types = True

    @classmethod
    def recognises(cls, location: Location) -> bool:
        return any(workbook.is_workbook(file.url) for file in location.files)

    @classmethod
    def open(cls, location: Location) -> Self:
        data = location.data
        refuse_other_files(location, "workbooks", [workbook.is_workbook(file.url) for file in location.files])
        refuse_csv_options(data, ["delimiter", "encoding"])
        # Excel keeps a lock file beside a workbook that is open.
        files = [file for file in location.files if not file_name(file.url).startswith("~$")] or location.files
        titles, columns, notices = [], [], []
        for file in files:
            name = file_name(file.url)
            sheet, *others = workbook.sheets_with(file.url, data.target)
            layout = header.find_table(sheet.rows, name, list(named_columns(data)), data.csv.columns)
            titles.append(sheet.title)
            columns.append([column for column in layout.names if column])
            if unread := [other.title for other in others if other.filled_cells]:
                message = (
                    f"In {name}, the sheet {sheet.title!r} was read, and not {listing(unread)}. "
                    "To use another sheet, save it as a file of its own."
                )
                notices.append(Notice(Code.TEXT_READ_AS, message))
        _check_names(location, columns)
        return cls(data, fingerprint(files), None, tuple(files), tuple(titles), notices=tuple(notices))

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        decimal = self.data.csv.decimal or "."
        pairs = zip(self.files, self.sheets, strict=True)
        writers = [partial(workbook.write_csv, file.url, title, decimal) for file, title in pairs]
        out = work / f"sheets-{seeds.digest(self.fingerprint, self.sheets, decimal)}"
        options = self.data.csv.model_copy(update={"delimiter": ",", "encoding": "utf-8"})
        data = self.data.model_copy(update={"csv": options})
        return TextFiles.from_files(data, _convert(self.files, writers, out, fan_out)).to_parquet(work, fan_out)

    def has_changed(self) -> bool:
        return were_rewritten(self.files, self.data.path, self.fingerprint)


def _check_names(location: Location, columns: Sequence[Sequence[str]]) -> None:
    """Check the config against the columns of each file and those that Hive folders give."""
    from_folders = [name for file in location.files for name, _ in file.partitions]
    check_names(location.data, dict.fromkeys(name for names in (*columns, from_folders) for name in names))


def _column_names(file: File) -> list[str]:
    with open_batches(file.url) as (schema, _):
        return schema.names


def _write_parquet(url: str, as_text: Sequence[str], sink: IO[bytes]) -> None:
    with open_batches(url, as_text) as (schema, batches):
        write_parquet(batches, schema, sink)


def _convert(files: Sequence[File], writers: Sequence[Writer], out: Folder, fan_out: FanOut) -> list[File]:
    """Have the workers run each file's writer, and return what they wrote.

    Each result is named like its original, so that a message about it names the user's file.
    """
    names = [f"{index:05d}/{file_name(file.url)}" for index, file in enumerate(files)]
    units = [
        Unit(out, f"{index:05d}-written", int, partial(_write, writer, out, name))
        for index, (writer, name) in enumerate(zip(writers, names, strict=True))
    ]
    sizes = finish(units, fan_out)
    return [
        File(out.address(name), size, "", file.partitions) for name, size, file in zip(names, sizes, files, strict=True)
    ]


def _write(writer: Writer, out: Folder, name: str) -> Output[int]:
    with out.create(name) as sink:
        writer(sink)
    return Output(out.size(name), files=(name,))
