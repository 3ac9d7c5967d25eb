"""Building sentences around users' names, so that each output format can quote them in its own way."""

import re
from collections.abc import Iterable

# A sentence carries its names between these marks. `clean` removes them from users' text, so they cannot be forged.
_OPEN, _CLOSE = "\x02", "\x03"
_BREAKS = re.compile(r"[\t\n\r\x85\u2028\u2029]+")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def clean(text: object) -> str:
    """One line, without the control characters that would break a terminal, a table or an SVG."""
    return _UNPRINTABLE.sub("\ufffd", _BREAKS.sub(" ", str(text)))


def shorten(text: object, most: int) -> str:
    """Cut out the middle, since names in a family usually differ at their ends."""
    line = clean(text)
    tail = (most - 1) // 2
    return line if len(line) <= most else f"{line[: most - 1 - tail]}…{line[-tail:]}"


def name(text: object) -> str:
    """A user's name for an algorithm, a column or a class, marked for use inside a sentence."""
    return f"{_OPEN}{shorten(text, 60)}{_CLOSE}"


def names(texts: Iterable[object], most: int = 5) -> str:
    marked = [name(text) for text in texts]
    if len(marked) > most + 1:
        marked[most:] = [f"{len(marked) - most:,} others"]
    return series(marked)


def series(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: object) -> str:
    """Text from elsewhere, such as an exception's, ended with a full stop."""
    line = clean(text).strip()
    return line if line.endswith((".", "!", "?", "…")) else f"{line}."


def pieces(marked: str) -> list[tuple[str, bool]]:
    """The runs of a sentence, each with whether it is a name."""
    return [(piece, index % 2 == 1) for index, piece in enumerate(re.split(f"[{_OPEN}{_CLOSE}]", marked))]


def plain(marked: str) -> str:
    return "".join(piece for piece, _ in pieces(marked))
