"""Build sentences in which users' names are marked, so that each output format can quote them in its own way."""

import re
from collections.abc import Iterable

# A sentence carries its names between these marks. `clean` removes them from users' text, so they cannot be forged.
_OPEN, _CLOSE = "\x02", "\x03"
_LONGEST_LIST = 160  # characters of names in one sentence
_BREAKS = re.compile(r"[\t\n\r\x85\u2028\u2029]+")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def clean(text: object) -> str:
    """Return the text as one line, without the control characters that would break a terminal, a table or an SVG."""
    return _UNPRINTABLE.sub("\ufffd", _BREAKS.sub(" ", str(text)))


def shorten(text: object, most: int) -> str:
    """Shorten a text by cutting out its middle, since names in a family usually differ at their ends.

    The name of a grid's combination first loses the end of its family's name, since its values tell it apart.
    """
    line = clean(text)
    family, bracket, values = line.partition("(")
    if bracket and len(line) > most > len(values) + 2:
        line = f"{family[: most - len(values) - 2]}…({values}"
    tail = (most - 1) // 2
    return line if len(line) <= most else f"{line[: most - 1 - tail]}…{line[-tail:]}"


def name(text: object) -> str:
    """Mark a user's name for an algorithm, a column or a class, for use inside a sentence."""
    return f"{_OPEN}{shorten(text, 60)}{_CLOSE}"


def literal(text: str) -> str:
    """Mark text that the reader may type, such as an option. Unlike a name, it is never shortened."""
    return f"{_OPEN}{clean(text)}{_CLOSE}"


def names(texts: Iterable[object], most: int = 5) -> str:
    marked = [name(text) for text in texts]
    if sum(map(len, marked[: most + 1])) > _LONGEST_LIST:
        most = min(most, 2)
    if len(marked) > most + 1:
        marked[most:] = [f"{len(marked) - most:,} others"]
    return series(marked)


def series(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def at_rows(train_rows: int | None) -> str:
    """Return the phrase that gives a training size, with its leading space. Scores made elsewhere have none."""
    return f" at {train_rows:,} training rows" if train_rows else ""


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: object) -> str:
    """Return text from elsewhere, such as an exception's message, as one line that ends with a full stop."""
    line = clean(text).strip()
    return line if line.endswith((".", "!", "?", "…")) else f"{line}."


def pieces(marked: str) -> list[tuple[str, bool]]:
    """Split a marked sentence into parts, each with whether it is a name."""
    return [(piece, index % 2 == 1) for index, piece in enumerate(re.split(f"[{_OPEN}{_CLOSE}]", marked))]


def plain(marked: str) -> str:
    return "".join(piece for piece, _ in pieces(marked))
