"""Finding a user's class or function by its import path."""

import pkgutil
from typing import Any

from mcpbench.errors import InputError


def resolve(path: str) -> Any:
    """The object named `package.module.Name` or `package.module:Name`."""
    try:
        return pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:  # importing runs the user's code, which may raise anything
        raise InputError(f"Cannot import {path!r}: {type(error).__name__}: {error}.") from None
