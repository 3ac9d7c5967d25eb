"""Matching a label to the level that training saw, when a driver spells the same value another way."""

import ast
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

_UUID = re.compile(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")
UUID_BYTES = 16
_BYTES = re.compile(r"""b'([^'\\]|\\.)*'|b"([^"\\]|\\.)*\"""")


def as_seen(labels: Sequence[str | None], seen: frozenset[str]) -> list[str | None]:
    """Replace each label that training lacked by the one level that is the same value, if there is exactly one."""
    strangers = {label for label in labels if label is not None and label not in seen}
    if not strangers:
        return list(labels)
    levels = _by_plain_spelling(seen)
    matches = {label: levels.get(_plain(label), []) for label in strangers}
    respelled: dict[str | None, str] = {label: found[0] for label, found in matches.items() if len(found) == 1}
    return [respelled.get(label, label) for label in labels]


@lru_cache(maxsize=256)  # a service predicts one row at a time, and a column may have very many levels
def _by_plain_spelling(seen: frozenset[str]) -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {}
    for level in seen:
        levels.setdefault(_plain(level), []).append(level)
    return levels


def as_bytes(label: str) -> bytes | None:
    """The bytes that a label stands for, if it is how a run writes bytes that are no readable text."""
    if _BYTES.fullmatch(label):
        with suppress(ValueError, SyntaxError):
            return bytes(ast.literal_eval(label))
    return None if label.isprintable() else label.encode(errors="replace")


def _plain(label: str) -> str:
    """One spelling for a UUID as text or bytes, for `char(n)` with or without its padding, and for a truth value."""
    if (raw := as_bytes(label)) is not None and len(raw) == UUID_BYTES:
        return raw.hex()
    if _UUID.fullmatch(label):
        return label.replace("-", "").lower()
    label = unicodedata.normalize("NFC", label).rstrip(" ")
    return label.lower() if label.lower() in ("true", "false") else label
