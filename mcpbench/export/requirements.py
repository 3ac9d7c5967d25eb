"""Find what has to be installed for a pickled model to load."""

import io
import json
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, packages_distributions, requires, version
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mcpbench.redaction import redact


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
            lines[name] = _line(name, needed.marker)
        except PackageNotFoundError:  # the user installed without it, so pip may choose its version
            continue
        waiting += map(Requirement, requires(name) or ())
    return sorted(lines.values())


def _line(name: str, marker: Marker | None) -> str:
    """Pin a package by its version or, if it came from a URL or a folder, by that address, as `pip freeze` does.

    By its name alone, pip would look on the public index, where that name may be a stranger's.
    """
    installed = distribution(name)
    by_version = f"{name}=={installed.version}"
    condition = f" ; {marker}" if marker else ""
    origin = json.loads(installed.read_text("direct_url.json") or "null")
    if origin is None or (installed.read_text("INSTALLER") or "").strip() == "conda":  # conda records its build folder
        return by_version + condition
    address = origin["url"]
    if checkout := origin.get("vcs_info"):
        address = f"{checkout['vcs']}+{address}@{checkout['commit_id']}"
    if "subdirectory" in origin:
        address += f"#subdirectory={origin['subdirectory']}"
    return f"{name} @ {redact(address)}{condition}  # {by_version}"
