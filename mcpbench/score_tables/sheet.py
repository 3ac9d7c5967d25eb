"""Loading a small table of scores, from a file in any format or a DataFrame, as named columns of text."""

import io
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench import limits
from mcpbench.config.addresses import refuse_credentials
from mcpbench.errors import InputError
from mcpbench.labels import label_key
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import as_text
from mcpbench.score_tables.column_names import FLAGS
from mcpbench.sources.csv import header, stream
from mcpbench.sources.csv.stream import TextRow
from mcpbench.sources.formats import is_columnar, is_json_lines, is_workbook, open_batches, read_records, visible_sheets
from mcpbench.sources.local_copy import download
from mcpbench.sources.locations.detection import refuse_database_files, refuse_lake_files
from mcpbench.sources.locations.paths import locate, real_path
from mcpbench.storage.temporary import ScratchFolder

MOST_CELLS = 10_000_000
HEADER_WORDS = ("algorithm", "model", "learner", "block", "fold")


class ScoreCell(NamedTuple):
    """One score as it was written, with its algorithm and block."""

    algorithm: str
    train: str
    test: str
    text: str
    row: int  # its index in the sheet's rows


@dataclass
class Sheet:
    """A table of scores as text, with the notices that reading it has given so far."""

    name: str
    headers: list[str]
    rows: list[TextRow]
    row_word: str = "line"
    delimiter: str = ","
    run_metric: str | None = None  # the deciding metric, when the file is one of a run folder's tables
    notices: list[Notice] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)  # a search's candidates that were left out for lack of scores

    def column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.rows]

    def labels(self, indices: Sequence[int]) -> list[str]:
        """Label each row by joining its cells in these columns."""
        for i in indices:
            if "" in (column := self.column(i)):
                name = repr(self.headers[i]) if self.headers[i] else "label"
                raise InputError(
                    f"There is no {name} on {self.place(column.index(''))}. Fill it in, or remove the row. {FLAGS}"
                )
        return ["/".join(row.cells[i] for i in indices) for row in self.rows]

    def place(self, row: int) -> str:
        return f"{self.row_word} {self.rows[row].line:,} of {self.name}"

    def remark(self, what: str, code: Code = Code.TEXT_READ_AS) -> None:
        self.notices.append(Notice(code, f"In {self.name}, {what}"))


def load_sheet(source: "str | os.PathLike[str] | pd.DataFrame") -> Sheet:
    """Read a file or a DataFrame as a sheet."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, "the table")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Scores must be a file's path or a pandas DataFrame, not a {type(source).__name__}.")
    url = os.fspath(source)
    fs, path = _locate(url)
    if "http" in fs.protocol:  # most formats are read in parts, which not every server gives
        with ScratchFolder() as folder:
            return load_sheet(download(url, folder))
    try:
        is_directory = fs.info(path)["type"] == "directory"
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file at {url}.") from None
    if is_directory:
        raise InputError(
            f"{url} is a folder with no runs in it. Give one file of scores, such as a run's tables/scores.parquet, "
            "or the folder that holds runs on several tables."
        )
    refuse_database_files(fs, [real_path(fs, path)], "Save the scores as CSV or Parquet, or pass them as a DataFrame.")
    name = stream.file_name(url)
    kind = stream.suffix(url)
    if kind in ("xls", "ods", "numbers", "json"):
        raise InputError(f"Scores are not read from .{kind} files. Save {name} as CSV or xlsx.")
    if is_workbook(url):
        return _from_workbook(url, name)
    if is_json_lines(url):
        return _from_records(url, name)
    if is_columnar(url):
        return _from_batches(url, name)
    if kind in ("parquet", "parq", "pq"):
        refuse_lake_files(fs, [real_path(fs, path)], (), url)
        return _from_parquet(url, name)
    return _from_text(url, name)


def is_folder(source: "str | os.PathLike[str]") -> bool:
    fs, path = _locate(os.fspath(source))
    return "http" not in fs.protocol and bool(fs.isdir(path))  # fsspec takes any web page for a folder


def _locate(url: str) -> tuple[Any, str]:
    try:
        return locate(refuse_credentials(url))
    except (ValueError, ImportError) as error:
        raise InputError(f"The address of the scores cannot be used: {error}.") from None


def _check_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS or columns > limits.COLUMNS:
        raise InputError(
            f"{name} is over the limit of {MOST_CELLS:,} cells or {limits.COLUMNS:,} columns for a table of scores."
        )


def _text(value: Any) -> str:
    """Return a cell as text. A float keeps its full precision."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and np.isnan(value)):
        return ""
    return label_key(str(as_text(value)))


def _bounded(rows: Iterable[TextRow], name: str) -> list[TextRow]:
    """Return the rows as text. Raise InputError if they have too many cells."""
    kept = []
    cells = 0
    for row in rows:
        cells += max(len(row.cells), 1)
        _check_size(name, cells, 1)
        kept.append(TextRow(row.line, [_text(cell) for cell in row.cells]))
    return kept


def _from_rows(rows: list[TextRow], name: str, row_word: str) -> Sheet:
    filled = [sum(map(bool, row.cells)) for row in rows]
    if max(filled, default=0) == 1:
        raise InputError(f"{name} has one column only, and a comparison needs the scores of at least two algorithms.")
    layout = header.find_table(rows, name, HEADER_WORDS)
    if cell := header.lacks_header(layout, ()):
        raise InputError(
            f"{name} seems to have no header, since its first row has the value {cell!r}. "
            "Add a line such as algorithm,block,error, or one that names each algorithm in words."
        )
    body = [row for row in layout.body if not header.is_remark(row.cells) and row.cells != layout.names]
    width = header.named_width(layout.names)
    body = [TextRow(row.line, header.fit_row(row, width, name)) for row in body]
    sheet = Sheet(name, layout.names[:width], body, row_word)
    if layout.skipped:
        sheet.remark(header.skipped_lines(layout.skipped))
    return sheet


def _from_text(url: str, name: str) -> Sheet:
    encoding = stream.detect_encoding(url)
    with stream.open_text(url, encoding, advice="Save it as CSV in UTF-8.") as file:
        head = stream.read_lines(file, stream.HEAD, name)
        delimiter = header.find_delimiter(head, HEADER_WORDS)
        rows = stream.split_rows(chain(io.StringIO(head), file), delimiter, name)
        sheet = _from_rows(_bounded(rows, name), name, "line")
    sheet.delimiter = delimiter
    if encoding == stream.WINDOWS:
        sheet.remark("the text is not UTF-8 and was read as Windows-1252. If names look wrong, save it as UTF-8.")
    return sheet


def _from_workbook(url: str, name: str) -> Sheet:
    """Read the visible sheet with the most numbers."""
    pages: dict[str, list[TextRow]] = {}
    percent: set[str] = set()
    with visible_sheets(url) as sheets:
        for title, page in sheets.items():
            cells = (TextRow(i, list(row)) for i, row in enumerate(page.iter_rows(values_only=True), 1))
            pages[title] = _bounded(cells, name)
            top = islice(page.iter_rows(), header.TITLE_ROWS)
            if any(cell.data_type == "n" and "%" in (cell.number_format or "") for row in top for cell in row):
                percent.add(title)
    numbers = {
        title: sum(header.is_number(cell) for row in rows for cell in row.cells) for title, rows in pages.items()
    }
    title = max(numbers, key=numbers.__getitem__)
    width = max((len(row.cells) for row in pages[title]), default=0)
    _check_size(name, len(pages[title]), width)
    sheet = _from_rows([TextRow(i, row + [""] * (width - len(row))) for i, row in pages[title]], name, "row")
    if sum(map(bool, numbers.values())) > 1:
        sheet.remark(f"only the sheet {title!r} was read. To analyse another, save it as a file of its own.")
    if title in percent:
        sheet.remark("cells shown as percentages were read as stored: 15% is 0.15. Give any margin in that unit.")
    return sheet


def _from_records(url: str, name: str) -> Sheet:
    records: list[dict[str, Any]] = []
    fields: set[str] = set()
    for record in read_records(url):
        records.append(record)
        fields.update(record)
        _check_size(name, len(records), len(fields))
    return _from_frame(pd.DataFrame(records), name)


def _from_batches(url: str, name: str) -> Sheet:
    kept = []
    rows = 0
    with open_batches(url) as (schema, batches):
        for batch in batches:
            rows += len(batch)
            _check_size(name, rows, len(schema))
            kept.append(batch)
        return _from_frame(pa.Table.from_batches(kept, schema).to_pandas(), name)


def _from_parquet(url: str, name: str) -> Sheet:
    try:
        with stream.open_bytes(url) as file:
            parquet = pq.ParquetFile(file)
            _check_size(name, parquet.metadata.num_rows, parquet.metadata.num_columns)
            frame = parquet.read().to_pandas()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise InputError(f"{name} cannot be read as Parquet: {str(error).splitlines()[0].rstrip('.')}.") from None
    sheet = _from_frame(frame, name)
    folder, _, tail = url.replace("\\", "/").rpartition("tables/")
    if tail == "final.parquet":  # its rows are overlapping folds, which the names of its columns do not say
        sheet.headers = ["fold" if column == "test" else column for column in sheet.headers]
    if tail in ("scores.parquet", "final.parquet"):
        # Without a finished run's summary, the user is asked to choose a metric.
        with suppress(OSError, ValueError, KeyError, TypeError), stream.open_bytes(f"{folder}summary.json") as file:
            sheet.run_metric = json.load(file)["metric"]
    return sheet


def _from_frame(frame: pd.DataFrame, name: str) -> Sheet:
    _check_size(name, *frame.shape)
    # A pivot leaves the score's name as a level above the algorithms' names.
    levels = [frame.columns.get_level_values(i) for i in range(frame.columns.nlevels)]
    levels = [level for level in levels if level.nunique() > 1] or levels[-1:]
    headers = [" ".join(map(_text, parts)) for parts in zip(*levels, strict=True)]
    columns = [frame.iloc[:, i].tolist() for i in range(frame.shape[1])]
    for i in reversed(range(frame.index.nlevels)):
        level = frame.index.get_level_values(i)
        # An unnamed integer index is only a leftover of sorting, filtering or joining rows.
        if _text(level.name) not in headers and (level.name is not None or level.dtype.kind not in "iu"):
            headers.insert(0, _text(level.name))
            columns.insert(0, level.tolist())
    rows = [TextRow(i, [_text(cell) for cell in row]) for i, row in enumerate(zip(*columns, strict=True), 1)]
    return Sheet(name, headers, [row for row in rows if any(row.cells)], "row")
