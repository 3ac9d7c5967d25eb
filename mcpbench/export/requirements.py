"""Find what has to be installed for a pickled model to load."""

import io
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, requires, version
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def pickled(value: Any) -> tuple[bytes, set[str]]:
    """Pickle a value, with any code from a notebook or a lambda, and return the modules that loading it imports."""
    imported = set()

    class ImportRecorder(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, type | FunctionType):
                imported.add((part.__module__ or "__main__").partition(".")[0])
            elif isinstance(part, ModuleType):  # code that is pickled whole refers to it
                imported.add(part.__name__.partition(".")[0])
            return super().reducer_override(part)

    ImportRecorder(content := io.BytesIO()).dump(value)
    return content.getvalue(), imported - {"__main__", *sys.stdlib_module_names}


@cache
def _distributions() -> dict[str, list[str]]:
    return {**packages_distributions(), "mcpbench": ["mcpbench"]}  # an editable install lists no modules


def packages_of(modules: Iterable[str]) -> dict[str, str]:
    """Return the version of each installed package that holds one of these modules, by the name that pip knows."""
    names = {canonicalize_name(name) for module in modules for name in _distributions().get(module, ())}
    return {name: version(name) for name in sorted(names)}


def own_modules(modules: Iterable[str]) -> list[str]:
    """Return the modules that no installed package holds, which are the user's own files."""
    return sorted(set(modules) - set(_distributions()))


def pinned(packages: Iterable[str]) -> list[str]:
    """Return the lines of a requirements file that pins these packages and all that they depend on."""
    lines = {}
    waiting = list(map(Requirement, packages))
    while waiting:
        needed = waiting.pop(0)
        name = canonicalize_name(needed.name)
        if name in lines or (needed.marker and not needed.marker.evaluate({"extra": ""})):
            continue
        try:
            lines[name] = f"{name}=={version(name)}" + (f"; {needed.marker}" if needed.marker else "")
        except PackageNotFoundError:  # the user installed without it, so pip may choose its version
            continue
        waiting += map(Requirement, requires(name) or ())
    return sorted(lines.values())
