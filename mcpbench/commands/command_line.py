"""The user's command and paths, in the form in which a report may show them."""

import os
import shlex
from collections.abc import Sequence

from mcpbench.redaction import redact


def shared_command(arguments: Sequence[str]) -> str:
    """Return the command without its secrets, and without any constant in --where that could identify someone."""
    words = ["mcpbench"]
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--where=") else [argument]
        if words[-2] == "--where":
            from mcpbench.run_folder.shared_sql import shared_condition  # loads the config's models

            words[-1] = shared_condition(words[-1])
    return redact(shlex.join(words))


def as_typed(location: str) -> str:
    """Return a path from the working folder if it is inside that, and any other location as it is."""
    relative = location.removeprefix(os.getcwd() + os.sep)
    return f"./{relative}" if relative.startswith("-") else relative
