"""Finding a user's class or function by its import path."""

import pkgutil
from typing import Any

from mcpbench.errors import InputError
from mcpbench.redaction import early_cause, private_text, with_details


class ImportFailed(InputError):
    """An import path in the config that cannot be resolved."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"Cannot import {path!r}: {cause}.")
        self.cause = cause


def resolve(path: str) -> Any:
    """Import and return the object named `package.module.Name` or `package.module:Name`."""
    try:
        return pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:  # importing runs the user's code, which may raise anything
        raise with_details(ImportFailed(path, early_cause(error)), private_text(error)) from None
