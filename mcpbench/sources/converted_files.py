"""Feather, ORC, JSON Lines and xlsx files as sources. The workers convert each file once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, Self

from mcpbench import seeds
from mcpbench.errors import listing
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.sources.arrow_streams import write_parquet
from mcpbench.sources.checks.config import check_names, named_columns, open_table
from mcpbench.sources.checks.csv_options import refuse_csv_options
from mcpbench.sources.csv import header
from mcpbench.sources.csv.stream import COMPRESSIONS, file_name, suffix
from mcpbench.sources.formats import json_lines, workbook
from mcpbench.sources.formats.columnar import is_columnar, open_batches
from mcpbench.sources.locations.files import File, fingerprint, were_rewritten
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.parquet import ParquetTable
from mcpbench.sources.source import Location, Source
from mcpbench.sources.text_files import TextFiles, refuse_other_files
from mcpbench.storage.folder import Folder

# Converts one file into the open file that it is given. It returns any columns of lists or records that it left empty.
Writer = Callable[[IO[bytes]], list[str] | None]


@dataclass(frozen=True)
class ConvertedFiles(Source):
    """Files that the workers must first write again, as Parquet or as CSV."""

    def has_changed(self) -> bool:
        return were_rewritten(self.files, self.data.path, self.fingerprint)

    def convert(self, writers: Sequence[Writer], out: Folder, fan_out: FanOut) -> tuple[list[File], set[str]]:
        """Run each file's writer on a worker, and return the new files and the columns of lists or records.

        Each new file is named like its original, so that a message about it names the user's file.
        """
        names = [f"{index:05d}/{_unpacked_name(file.url)}" for index, file in enumerate(self.files)]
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
        """Write the files as CSV, and leave their types and their layout to the reader of text files."""
        out = work / f"csv-{seeds.digest(self.fingerprint, self.data.target, self.decimal)}"
        files, nested = self.convert(writers, out, fan_out)
        options = self.data.csv.model_copy(update={"delimiter": ",", "encoding": "utf-8"})
        text = TextFiles.from_files(self.data.model_copy(update={"csv": options}), files)
        table, notices = text.to_parquet(work, fan_out)
        table = replace(table, kinds={name: "nested" if name in nested else kind for name, kind in table.kinds.items()})
        return table, notices

    @property
    def decimal(self) -> str:
        """The mark that real numbers are written with, so that they agree with those typed as text."""
        return self.data.csv.decimal or "."


@dataclass(frozen=True)
class ArrowFiles(ConvertedFiles):
    """Feather and ORC files, which state their types."""

    @classmethod
    def recognises(cls, location: Location) -> bool:
        return any(is_columnar(file.url) for file in location.files)

    @classmethod
    def open(cls, location: Location) -> Self:
        refuse_other_files(location, "Feather or ORC files", is_columnar)
        refuse_csv_options(location.data)
        _check_names(location, list(in_threads(_column_names, location.files)))
        return cls(location.data, fingerprint(location.files), None, tuple(location.files))

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        writers = [partial(_write_parquet, file.url) for file in self.files]
        files, _ = self.convert(writers, work / f"parquet-{seeds.digest(self.fingerprint)}", fan_out)
        return open_table(files, self.data), []


@dataclass(frozen=True)
class JsonLines(ConvertedFiles):
    """JSON Lines files. They are read as CSV, since JSON holds dates, and often numbers, as text."""

    infers_types = True

    @classmethod
    def recognises(cls, location: Location) -> bool:
        return any(json_lines.is_json_lines(file.url) for file in location.files)

    @classmethod
    def open(cls, location: Location) -> Self:
        refuse_other_files(location, "JSON Lines files", json_lines.is_json_lines)
        refuse_csv_options(location.data, ["delimiter", "encoding", "columns"])
        # Any line may bring a new field, so the config's names are checked only after the conversion.
        return cls(location.data, fingerprint(location.files), None, tuple(location.files))

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        writers = [partial(json_lines.write_csv, file.url, self.decimal) for file in self.files]
        return self.read_as_csv(writers, work, fan_out)


@dataclass(frozen=True)
class Workbooks(ConvertedFiles):
    """One sheet of each xlsx file. It is read as CSV, since it may have the same titles, totals and typed text."""

    sheets: tuple[str, ...] = field(repr=False)  # the title of each file's sheet, which the target decides

    infers_types = True

    @classmethod
    def recognises(cls, location: Location) -> bool:
        return any(workbook.is_workbook(file.url) for file in location.files)

    @classmethod
    def open(cls, location: Location) -> Self:
        data = location.data
        refuse_other_files(location, "workbooks", workbook.is_workbook)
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
        pairs = zip(self.files, self.sheets, strict=True)
        writers = [partial(workbook.write_csv, file.url, title, self.decimal) for file, title in pairs]
        return self.read_as_csv(writers, work, fan_out)


CONVERTED_FILES: tuple[type[Source], ...] = (Workbooks, JsonLines, ArrowFiles)


def _check_names(location: Location, columns: Sequence[Sequence[str]]) -> None:
    """Check the config against the columns of each file and those that Hive folders give."""
    from_folders = [name for file in location.files for name, _ in file.partitions]
    check_names(location.data, dict.fromkeys(name for names in (*columns, from_folders) for name in names))


def _column_names(file: File) -> list[str]:
    with open_batches(file.url) as (schema, _):
        return schema.names


def _write_parquet(url: str, sink: IO[bytes]) -> None:
    with open_batches(url) as (schema, batches):
        write_parquet(batches, schema, sink)


def _unpacked_name(url: str) -> str:
    name = file_name(url)
    return name.rpartition(".")[0] if suffix(name) in COMPRESSIONS else name


def _write(writer: Writer, out: Folder, name: str) -> Output[list[str]]:
    with out.create(name) as sink:
        nested = writer(sink)
    return Output(nested or [], files=(name,))
