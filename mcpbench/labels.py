"""Sort and compare the names that users give to files, blocks, classes and columns."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

ALIKE = "differ only by case, spacing or a full stop"
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key))$|[a-z](Id|ID)$|^(?i:id[\W_])")


def natural(label: object) -> tuple[list[Any], str]:
    """Return a sort key that puts block 2 before block 10."""
    runs = re.split(r"([0-9]+)", str(label))
    return [run.zfill(40) if index % 2 else run for index, run in enumerate(runs)], str(label)


def split_names(text: str) -> list[str]:
    """Read the comma-separated names of an option. A name that holds a comma is in double quotes, as in CSV."""
    return [name for name in next(csv.reader([text], skipinitialspace=True), []) if name]


def join_names(names: Iterable[str]) -> str:
    """Write names as `split_names` reads them."""
    names = list(names)
    has_space = any(name.startswith(" ") for name in names)  # which would be skipped
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL if has_space else csv.QUOTE_MINIMAL).writerow(names)
    return text.getvalue().removesuffix("\r\n")


def label_key(label: str, *, merge: bool = False) -> str:
    """Return the text that all spellings of one class share.

    Spacing and Unicode normalization never distinguish classes, since a reader cannot see them. With `merge`,
    neither do case and a final full stop.
    """
    if merge:
        return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(". ")
    return " ".join(unicodedata.normalize("NFC", label).split())


def class_codes(labels: Iterable[str], classes: Sequence[str], *, merge: bool) -> list[int]:
    """Return the index in `classes` of each label's class, or -1 if it matches none."""
    codes = {label_key(name, merge=merge): code for code, name in enumerate(classes)}
    return [codes.get(label_key(label, merge=merge), -1) for label in labels]


def as_class(label: str, classes: Sequence[str], *, merge: bool) -> str:
    """Return the class that a label matches, or the label itself if it matches none."""
    (code,) = class_codes([label], classes, merge=merge)
    return label if code < 0 else classes[code]


def alike(labels: Iterable[str]) -> list[list[str]]:
    """Return the sets of labels that differ only by case, spacing or a final full stop."""
    sets: dict[str, list[str]] = {}
    for label in labels:
        sets.setdefault(label_key(label, merge=True), []).append(label)
    return [spellings for spellings in sets.values() if len(spellings) > 1]
