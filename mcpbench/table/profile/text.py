"""Text columns that are not the labels they were taken for. The messages name columns, never their values."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa

from mcpbench.errors import listing
from mcpbench.labels import ALIKE, alike
from mcpbench.notices import Code, Notice
from mcpbench.sources.csv import value_formats

_CHECKED = 2000  # distinct values of a column
_WORDS = 3  # a name has fewer
_CODES = ("padded", "padded_with_point", "long")  # no quantity is written like 00123


def mistyped(levels: Mapping[str, Collection[str]]) -> list[Notice]:
    """Warn of numbers or dates that were saved as text. Parquet's types are taken as stated, so their order is lost."""
    found: dict[str, list[str]] = {}
    for name, labels in levels.items():
        if len(labels) > value_formats.FEW:
            seen = [label.strip() for label in labels][:_CHECKED]
            formats = value_formats.count_formats(pa.array(seen, pa.string()))
            if formats.count(*value_formats.NUMBERS) > 0.9 * len(seen) and not formats.count(*_CODES):
                found.setdefault("numbers", []).append(name)
            elif formats.count(*value_formats.DATES) > 0.9 * len(seen):
                found.setdefault("dates", []).append(name)
    return [
        Notice(
            Code.TEXT_READ_AS,
            f"In {listing(names)}, {what} are stored as text, so each was used as a label with no order. "
            f"Store them as {what}, or list the column under data.categorical if they are labels.",
        )
        for what, names in found.items()
    ]


def respelled(levels: Mapping[str, Collection[str]]) -> list[Notice]:
    """Warn of columns with labels that are spelt nearly alike."""
    names = [name for name, labels in levels.items() if alike(labels)]
    message = f"In {listing(names)}, some labels {ALIKE}, and were kept apart. If they mean the same, spell them alike."
    return [Notice(Code.SIMILAR_LABELS, message)] if names else []


def is_free_text(labels: Sequence[str]) -> bool:
    """Whether most of a column's values have several words."""
    seen = labels[:_CHECKED]
    return sum(len(label.split(maxsplit=_WORDS)) >= _WORDS for label in seen) > len(seen) / 2


def free_text_notices(names: Sequence[str]) -> list[Notice]:
    message = (
        f"{listing(names)} {'holds' if len(names) == 1 else 'each hold'} free text. An algorithm with no text encoder "
        'takes each whole value as a label, and learns nothing from it. To use the words, follow the recipe "Free '
        'text" in docs/estimators.md.'
    )
    return [Notice(Code.ID_LIKE_COLUMN, message)] if names else []
