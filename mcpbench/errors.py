"""What mcpbench tells a user when something is wrong: two exceptions, and parts for their messages."""

import difflib
import sys
from collections.abc import Iterable


class InputError(ValueError):
    """The data, the config or an argument cannot be used. The command line exits with 2."""


class RunError(RuntimeError):
    """The run could not finish. What was finished is kept, and the command line exits with 1."""


def refuse_windows() -> None:
    """Stop before a cluster's modules are imported: they need POSIX signals, locks and process groups."""
    if sys.platform == "win32":
        raise RunError("mcpbench needs Linux or macOS to fit models. On Windows, run it in WSL (`wsl --install`).")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, with a leading space; empty if none is near."""
    folded = {name.strip().casefold(): name for name in known}
    near = difflib.get_close_matches(word.strip().casefold(), folded, n=1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cut short when there are many."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
