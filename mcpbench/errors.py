"""The exceptions that users see, and helpers for their messages."""

import difflib
import sys
from collections.abc import Iterable


class InputError(ValueError):
    """The data, the config or an argument cannot be used. The command line exits with 2."""


class RunError(RuntimeError):
    """The run could not finish. What was finished is kept, and the command line exits with 1."""


class TaskError(RunError):
    """A worker's task raised, crashed, or ran out of time or memory, while the cluster and the storage still work."""

    def __init__(self, message: str, cause: str = "failed") -> None:
        super().__init__(message)
        self.cause = cause


def refuse_windows() -> None:
    """Raise on Windows, before importing the cluster's modules, which need POSIX signals, locks and process groups."""
    if sys.platform == "win32":
        raise RunError("mcpbench needs Linux or macOS to fit models. On Windows, run it in WSL (`wsl --install`).")


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, with a leading space, or "" if none is close."""
    folded = {name.strip().casefold(): name for name in known}
    near = difflib.get_close_matches(word.strip().casefold(), folded, n=1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""
