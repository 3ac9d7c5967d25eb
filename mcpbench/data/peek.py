"""A bounded look at the target on the driver, so that a hopeless one is refused before a cluster starts.

This runs before the heavy imports, so it must not load pandas; `pyarrow.array` and its kin would.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from mcpbench import limits
from mcpbench.config.model import DataConfig, as_text
from mcpbench.data.files import File, in_threads
from mcpbench.data.scan import scan
from mcpbench.data.table import Piece, Table, leaves, read_footer
from mcpbench.data.target import check_kind, settle_task, stated_task
from mcpbench.data.text import csv, forms

PEEK_ROWS = 16_384
PEEK_FILES = 20
# A target that looks hopeless so far is read to its end in a table up to this size.
REACH_ROWS = 20_000_000
REACH_FILES = 200
REACH_TEXT_BYTES = 16 << 20

_DATE = re.compile("|".join(forms.DATES.values()))
_WORD = re.compile(r"[^\W\d_eE]|\d-\d")


def peek_table(files: Sequence[File], table: Table, data: DataConfig) -> None:
    pieces = list(islice(chain.from_iterable(table.spans), REACH_FILES))
    within_reach = sum(piece.rows for piece in pieces) == table.rows <= REACH_ROWS
    labels: Counter[str] = Counter()
    rows = 0
    enough = min(PEEK_ROWS, sum(piece.rows for piece in pieces[:PEEK_FILES]))
    for batch in scan(pieces, [data.target], PEEK_ROWS):
        if data.target in batch.stored.schema.names:
            column = batch.column(data.target)
            if isinstance(column, pa.ExtensionArray) or pa.types.is_temporal(column.type):
                return  # Python's own types cannot hold all their values
            found = (column.cast(pa.float64()) if pa.types.is_float16(column.type) else column).value_counts()
            labels += _labels(zip(found.field("values").to_pylist(), found.field("counts").to_pylist(), strict=True))
        else:
            labels += _labels([(batch.constants.get(data.target), len(batch))])
        rows += len(batch)
        if rows >= enough and (len(labels) > 1 or not within_reach):
            break
    complete, consecutive = rows == table.rows, _consecutive(labels, rows == table.rows)
    if not complete and len(labels) == 1:
        complete = _bounds(files, table, data.target) == set(labels)
    elif not complete and not consecutive and within_reach and len(labels) == rows and _whole(labels):
        # Nothing seen repeats. It may be a shuffled counter if the table has as many rows as its range has numbers.
        bounds = _whole(_bounds(files, table, data.target))
        if bounds and max(bounds) - min(bounds) + 1 == table.rows and max(bounds) < 2**63:
            consecutive = _fills_range(pieces, data.target, min(bounds), table.rows)
    settle_task(data, table.kinds[data.target], labels, consecutive=consecutive, complete=complete)


def peek_text(files: Sequence[File], dialects: Sequence[csv.Dialect], data: DataConfig) -> None:
    """Types are settled over all the text, so only a sample of plain words, dates or whole numbers is judged."""
    if (sample := dialects[0].sample.get(data.target)) is None:
        return
    words = [word for word in sample if word is not None]
    labels = Counter(words)
    complete = dialects[0].complete and len(files) == 1
    if len(labels) <= 1 and not complete and (not files[1:] or sum(f.size for f in files) <= REACH_TEXT_BYTES):
        complete = all(
            data.target in dialect.fields and csv.holds_only(file.url, dialect, data.target, sample)
            for file, dialect in zip(files, dialects, strict=True)
        )
    if stated_task(data) is None and len(labels) > 1 and all(map(_DATE.fullmatch, labels)):
        check_kind(data, "time")
    if words and all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", word) for word in words):
        settle_task(data, "integer", labels, consecutive=_consecutive(labels, complete), complete=complete)
    elif len(labels) <= 1 or all(_WORD.search(word) for word in words) or _are_codes(words, data):
        settle_task(data.model_copy(update={"task": None}), "text", labels, consecutive=False, complete=complete)


def _are_codes(words: Sequence[str], data: DataConfig) -> bool:
    """Digits such as 000123, which the reader keeps as text."""
    padded = any(re.fullmatch(forms.NUMBERS["padded"], word) for word in words)
    return padded and data.task is None and all(map(str.isdecimal, words))


def _labels(counts: Iterable[tuple[Any, int]]) -> Counter[str]:
    labels: Counter[str] = Counter()
    for value, count in counts:
        if isinstance(value, bytes):
            value = value.decode(errors="backslashreplace")
        elif isinstance(value, Decimal):
            value = float(value)
        if value is not None and (not isinstance(value, float) or math.isfinite(value)) and str(value).strip():
            labels[as_text(value)] += count
    return labels


def _bounds(files: Sequence[File], table: Table, name: str) -> set[str]:
    """The least and greatest label of every row group and Hive folder. Empty unless the footers give them all."""
    values = {dict(piece.constants).get(name) for piece in chain.from_iterable(table.spans)} - {None}
    for footer in in_threads(read_footer, files):
        leaf = leaves(footer).get(name)
        for group in map(footer.row_group, range(footer.num_row_groups) if leaf is not None else ()):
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
    seen = np.zeros(size, bool)
    for batch in scan(pieces, [name], 1 << 20):
        column = batch.column(name) if name in batch.stored.schema.names else None
        if column is None or column.null_count or not pa.types.is_integer(column.type):
            return False
        offsets = np.asarray(np.from_dlpack(column.cast(pa.int64())), np.int64) - least
        seen[offsets[(offsets >= 0) & (offsets < size)]] = True
    return bool(seen.all())


def _whole(labels: Iterable[str]) -> list[int]:
    """The labels as whole numbers, or none if any is not one."""
    texts = list(labels)
    return list(map(int, texts)) if all(re.fullmatch(r"-?[0-9]{1,40}", text) for text in texts) else []


def _consecutive(labels: Mapping[str, int], complete: bool) -> bool:
    whole = _whole(labels)
    # A few sorted rows can be consecutive by chance; thousands cannot.
    telling = complete or len(whole) > limits.CLASSES // 2
    return bool(whole) and telling and max(whole) - min(whole) + 1 == len(whole) == sum(labels.values())
