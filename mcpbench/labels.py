"""Ordering and comparing the names that users give to files, blocks, classes and columns."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

ALIKE = "differ only by case, spacing or a full stop"
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key))$|[a-z](Id|ID)$|^(?i:id[\W_])")


def natural(label: object) -> tuple[list[Any], str]:
    """A sort key that puts block 2 before block 10."""
    runs = re.split(r"([0-9]+)", str(label))
    return [run.zfill(40) if index % 2 else run for index, run in enumerate(runs)], str(label)


def alike(labels: Iterable[str]) -> list[list[str]]:
    """The sets of labels that differ only by case, spacing or a final full stop."""
    sets: dict[str, list[str]] = {}
    for label in labels:
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        sets.setdefault(plain, []).append(label)
    return [found for found in sets.values() if len(found) > 1]
