"""A bounded look at the target on the driver, so that a hopeless one is refused before a cluster starts.

This runs before the heavy imports, so it must not load pandas; `pyarrow.array` and its kin would.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from mcpbench import limits
from mcpbench.config.model import DataConfig, as_text
from mcpbench.sources.checks.target import check_kind, check_spellings, settle_task, stated_task
from mcpbench.sources.csv import value_formats
from mcpbench.sources.csv.rows import Dialect, holds_only
from mcpbench.sources.footers import read_footer
from mcpbench.sources.locations.files import File
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.parquet import ParquetTable, Piece
from mcpbench.sources.scan import scan

SAMPLE_ROWS = 16_384
SAMPLE_FILES = 20
# A target that looks hopeless so far is read to its end in a table up to this size.
FULL_READ_ROWS = 20_000_000
FULL_READ_FILES = 200
FULL_READ_TEXT_BYTES = 16 << 20

_DATE = re.compile("|".join(value_formats.DATES.values()))
_RESPELLED = ("true", "false", "na")
_NOT_A_NUMBER = re.compile(r"[^\W\d_eE]|\d-\d")


def check_parquet_target(files: Sequence[File] | None, table: ParquetTable, data: DataConfig) -> None:
    """Refuse a target that the first rows, or the footers of plain `files`, show to be hopeless."""
    if data.where is not None or table.has_deleted_rows:
        return  # these rows may not be the run's
    pieces = list(islice(table.pieces, FULL_READ_FILES))
    small_table = sum(piece.rows for piece in pieces) == table.rows <= FULL_READ_ROWS
    labels: Counter[str] = Counter()
    rows = 0
    enough = min(SAMPLE_ROWS, sum(piece.rows for piece in pieces[:SAMPLE_FILES]))
    for batch in scan(pieces, [data.target], SAMPLE_ROWS):
        if data.target in batch.stored.schema.names:
            column = batch.column(data.target)
            if isinstance(column, pa.ExtensionArray) or pa.types.is_temporal(column.type):
                return  # Python's own types cannot hold all their values
            found = (column.cast(pa.float64()) if pa.types.is_float16(column.type) else column).value_counts()
            labels += _labels(zip(found.field("values").to_pylist(), found.field("counts").to_pylist(), strict=True))
        else:
            labels += _labels([(batch.constants.get(data.target), len(batch))])
        rows += len(batch)
        if rows >= enough and (len(labels) > 1 or not small_table):
            break
    complete, consecutive = rows == table.rows, _consecutive(labels, rows == table.rows)
    if not complete and len(labels) == 1:
        complete = _bounds(files, table, data.target) == set(labels)
    elif not complete and not consecutive and small_table and len(labels) == rows and _whole(labels):
        # Nothing seen repeats. It may be a shuffled counter if the table has as many rows as its range has numbers.
        bounds = _whole(_bounds(files, table, data.target))
        if bounds and max(bounds) - min(bounds) + 1 == table.rows and max(bounds) < 2**63:
            consecutive = _fills_range(pieces, data.target, min(bounds), table.rows)
    settle_task(data, table.kinds[data.target], labels, consecutive=consecutive, complete=complete)
    check_spellings(data, labels)


def check_text_target(files: Sequence[File], dialects: Sequence[Dialect], data: DataConfig) -> None:
    """Refuse a target that a sample of a text file shows to be hopeless.

    Types are settled over all the text, so only a sample of plain words, dates or whole numbers is judged.
    """
    if data.where is not None or (sample := dialects[0].sample.get(data.target)) is None:
        return
    texts = [cell for cell in sample if cell is not None]
    labels = Counter(texts)
    complete = dialects[0].complete and len(files) == 1
    if len(labels) <= 1 and not complete and (not files[1:] or sum(f.size for f in files) <= FULL_READ_TEXT_BYTES):
        complete = all(
            data.target in dialect.fields and holds_only(file.url, dialect, data.target, sample)
            for file, dialect in zip(files, dialects, strict=True)
        )
    if stated_task(data) is None and len(labels) > 1 and all(map(_DATE.fullmatch, labels)):
        check_kind(data, "time")
    if texts and all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", cell) for cell in texts):
        settle_task(data, "integer", labels, consecutive=_consecutive(labels, complete), complete=complete)
    elif len(labels) <= 1 or all(_NOT_A_NUMBER.search(cell) for cell in texts) or _are_codes(texts, data):
        settle_task(data.model_copy(update={"task": None}), "text", labels, consecutive=False, complete=complete)
        # The reader spells true and false in one way, and may take NA for missing.
        check_spellings(data, {cell: rows for cell, rows in labels.items() if cell.casefold() not in _RESPELLED})


def _are_codes(texts: Sequence[str], data: DataConfig) -> bool:
    """Tell whether these are digits such as 000123, which the reader keeps as text."""
    padded = any(re.fullmatch(value_formats.NUMBERS["padded"], cell) for cell in texts)
    return padded and data.task is None and all(map(str.isdecimal, texts))


def _labels(counts: Iterable[tuple[Any, int]]) -> Counter[str]:
    """Count values by their text, leaving out those that are missing."""
    labels: Counter[str] = Counter()
    for value, count in counts:
        if isinstance(value, bytes):
            value = value.decode(errors="backslashreplace")
        elif isinstance(value, Decimal):
            value = float(value)
        if value is not None and (not isinstance(value, float) or math.isfinite(value)) and str(value).strip():
            labels[as_text(value)] += count
    return labels


def _bounds(files: Sequence[File] | None, table: ParquetTable, name: str) -> set[str]:
    """Return the least and greatest label of every row group and Hive folder, or none if a footer lacks them."""
    if files is None:
        return set()
    values = {dict(piece.constants).get(name) for piece in table.pieces} - {None}
    for footer in in_threads(read_footer, files):
        leaf = footer.leaves.get(name)
        for group in footer.row_groups() if leaf is not None else ():
            known = group.column(leaf).statistics
            if known is not None and known.has_min_max:
                try:
                    values |= {known.min, known.max}
                except UnicodeDecodeError:  # a long text, cut short inside a character
                    return set()
            elif group.num_rows and not (known and known.has_null_count and known.null_count == group.num_rows):
                return set()
    labels = [_labels([(value, 1)]) for value in values]
    return set().union(*labels) if all(labels) else set()  # a blank or infinite bound may hide any label


def _fills_range(pieces: Sequence[Piece], name: str, least: int, size: int) -> bool:
    """Tell whether a column holds every one of the `size` whole numbers from `least` on."""
    seen = np.zeros(size, bool)
    for batch in scan(pieces, [name], 1 << 20):
        column = batch.column(name) if name in batch.stored.schema.names else None
        if column is None or column.null_count or not pa.types.is_integer(column.type):
            return False
        offsets = np.asarray(np.from_dlpack(column.cast(pa.int64())), np.int64) - least
        seen[offsets[(offsets >= 0) & (offsets < size)]] = True
    return bool(seen.all())


def _whole(labels: Iterable[str]) -> list[int]:
    """Return the labels as whole numbers, or none if any is not one."""
    texts = list(labels)
    return list(map(int, texts)) if all(re.fullmatch(r"-?[0-9]{1,40}", text) for text in texts) else []


def _consecutive(labels: Mapping[str, int], complete: bool) -> bool:
    """Tell whether the labels are consecutive whole numbers, each once."""
    whole = _whole(labels)
    # A few sorted rows can be consecutive by chance; thousands cannot.
    telling = complete or len(whole) > limits.CLASSES // 2
    return bool(whole) and telling and max(whole) - min(whole) + 1 == len(whole) == sum(labels.values())
