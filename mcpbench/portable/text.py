"""Values as text: labels, spellings of a missing value, and names in messages. It imports no slow library."""

from collections.abc import Iterable
from datetime import date
from typing import Any

# Spellings of a missing value, in lower case. Those that MISSING_NUMBER adds are ordinary labels in a text column.
MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "null", "(null)", "<na>", "nat", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
MISSING_NUMBER = MISSING | {"none", "nil", "missing", "-", "--", "–", "—", "."}


def as_text(value: Any) -> Any:
    """Return a label or name as text, whatever type YAML or Python gave it: 1, 1.0 and "1" are the same label."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float | date) else value


def listing(names: Iterable[object], most: int = 8) -> str:
    """Return quoted names for a message, cut short when there are more than `most`."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
