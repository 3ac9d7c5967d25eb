"""Warnings about text columns that may not be labels. The messages name columns, never their values."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa

from mcpbench.labels import ALIKE, alike
from mcpbench.notices import Code, Notice
from mcpbench.portable import text_formats
from mcpbench.portable.text import listing
from mcpbench.sources.csv import value_formats

_MAX_LABELS = 2000  # distinct values of a column
_MIN_WORDS = 3  # a name has fewer
_CODES = ("padded", "padded_with_point", "long")  # no quantity is written like 00123


def mistyped_notices(levels: Mapping[str, Collection[str]]) -> list[Notice]:
    """Warn about numbers or dates that were saved as text. Parquet's types are trusted, so their order is lost."""
    columns: dict[str, list[str]] = {}
    for name, labels in levels.items():
        if len(labels) > value_formats.FEW:
            sample = [label.strip() for label in labels][:_MAX_LABELS]
            formats = value_formats.count_formats(pa.array(sample, pa.string()))
            if formats.count(*text_formats.NUMBERS) > 0.9 * len(sample) and not formats.count(*_CODES):
                columns.setdefault("numbers", []).append(name)
            elif formats.count(*text_formats.DATES) > 0.9 * len(sample):
                columns.setdefault("dates", []).append(name)
    return [
        Notice(
            Code.TEXT_READ_AS,
            f"In {listing(names)}, {what} are stored as text, so each was used as a label with no order. "
            f"Store them as {what}, or list the column under data.categorical if they are labels.",
        )
        for what, names in columns.items()
    ]


def similar_label_notices(levels: Mapping[str, Collection[str]]) -> list[Notice]:
    """Warn of columns with labels that are spelt nearly alike."""
    names = [name for name, labels in levels.items() if alike(labels)]
    message = f"In {listing(names)}, some labels {ALIKE}, and were kept apart. If they mean the same, spell them alike."
    return [Notice(Code.SIMILAR_LABELS, message)] if names else []


def is_free_text(labels: Sequence[str]) -> bool:
    """Return whether most of a column's values have several words."""
    sample = labels[:_MAX_LABELS]
    return sum(len(label.split(maxsplit=_MIN_WORDS)) >= _MIN_WORDS for label in sample) > len(sample) / 2


def free_text_notices(names: Sequence[str]) -> list[Notice]:
    message = (
        f"{listing(names)} {'holds' if len(names) == 1 else 'each hold'} free text. An algorithm with no text encoder "
        'takes each whole value as a label, and learns nothing from it. To use the words, follow the recipe "Free '
        'text" in docs/reference/algorithms.md.'
    )
    return [Notice(Code.ID_LIKE_COLUMN, message)] if names else []
