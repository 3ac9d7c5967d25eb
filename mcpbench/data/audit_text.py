"""Text columns that are not the labels they were taken for. The messages name columns, never their values."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from mcpbench.data.text import forms
from mcpbench.errors import Notice, listing
from mcpbench.labels import ALIKE, alike

_CHECKED = 2000  # distinct values of a column
_CODES = ("padded", "padded_with_point", "long")  # no quantity is written like 00123


def mistyped(levels: Mapping[str, Collection[str]]) -> list[Notice]:
    """Parquet's types are taken as stated, so numbers or dates that were saved as text have lost their order."""
    found: dict[str, list[str]] = {}
    for name, labels in levels.items():
        if len(labels) > forms.FEW:
            seen = [label.strip() for label in labels][:_CHECKED]
            tally = forms.tally(pa.array(seen, pa.string()))
            if tally.count(*forms.NUMBERS) > 0.9 * len(seen) and not tally.count(*_CODES):
                found.setdefault("numbers", []).append(name)
            elif tally.count(*forms.DATES) > 0.9 * len(seen):
                found.setdefault("dates", []).append(name)
    return [
        Notice(
            "text_read_as",
            f"In {listing(names)}, {what} are stored as text, so each was used as a label with no order. "
            f"Store them as {what}, or list the column under data.categorical if they are labels.",
        )
        for what, names in found.items()
    ]


def respelled(levels: Mapping[str, Collection[str]]) -> list[Notice]:
    names = [name for name, labels in levels.items() if alike(labels)]
    message = f"In {listing(names)}, some labels {ALIKE}, and were kept apart. If they mean the same, spell them alike."
    return [Notice("similar_labels", message)] if names else []
