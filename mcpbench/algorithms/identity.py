"""Identify an estimator by its parameters and its source code, so that resuming can tell whether it changed."""

import ast
import functools
import hashlib
import importlib.util
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any

_KNOWN_BY_VERSION = ("mcpbench", "numpy", "pandas", "scipy", "sklearn")  # their versions are in every unit's name
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def identify(value: Any) -> tuple[Any, dict[str, str]]:
    """Return a JSON-like description of the value, and the digest of each module that its code comes from."""
    describer = _Describer()
    description = describer.describe(value)
    return description, {name: module_digest(name) or "" for name in sorted(describer.modules)}


def module_digest(name: str) -> str | None:
    """Return a digest of a module's source, or None if there is no such module.

    The source is read from disk and not from memory, since the workers import the file as it is now.
    """
    file = _source_file(name)
    if file is None:
        return None
    # An installed package counts whole: an in-house one often keeps its version number when its code changes.
    files = sorted(file.parent.rglob("*.py")) if _installed(file) and file.name == "__init__.py" else [file]
    return hashlib.blake2b(b"".join(path.read_bytes() for path in files), digest_size=8).hexdigest()


def import_root(name: str) -> str | None:
    """Return the folder that must be on `sys.path` for a module of the user's own. None if it is installed."""
    file = _source_file(name)
    if file is None or _installed(file):
        return None
    return str(file.parents[name.count(".") + (file.name == "__init__.py")])


def _source_file(name: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError, AttributeError):
        return None
    return Path(spec.origin) if spec and spec.origin and Path(spec.origin).is_file() else None


def _installed(file: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


class _Describer:
    """A recursive description of a value, which collects the modules that its code comes from."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._installed_packages: set[str] = set()  # each is digested with all its submodules
        self._in_progress: set[int] = set()

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bool | int | float | bytes):
            return repr(value)
        if id(value) in self._in_progress:
            return "cycle"
        self._in_progress.add(id(value))
        try:
            return self._describe_object(value)
        finally:
            self._in_progress.discard(id(value))

    def _describe_object(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted((self.describe(item) for item in value), key=repr)
        if isinstance(value, dict):
            return {repr(key): self.describe(item) for key, item in value.items()}
        if isinstance(value, types.ModuleType):
            self._add_module(value.__name__)
            return value.__name__
        if isinstance(value, type | types.FunctionType):
            return self._describe_code(value)
        if isinstance(value, types.CodeType):
            return [value.co_code.hex(), list(value.co_names), self.describe(value.co_consts)]
        if isinstance(value, types.MethodType):
            return self.describe([value.__func__, value.__self__])
        if isinstance(value, functools.partial):
            return self.describe([value.func, value.args, value.keywords])
        if isinstance(value, staticmethod | classmethod | property):
            return self.describe(value.fget if isinstance(value, property) else value.__func__)
        kind = self.describe(type(value))
        if hasattr(value, "get_params") and _is_unfitted(value):
            return [kind, self.describe(value.get_params(deep=False))]
        if getattr(value, "__dict__", None) and not hasattr(value, "__array__"):
            return [kind, self.describe(vars(value))]
        try:
            import joblib  # slow to load, and a worker's check needs only the digests

            return [kind, joblib.hash(value)]
        except Exception:  # such as a lock or an open file, which hold no setting
            return kind

    def _describe_code(self, value: type | types.FunctionType) -> Any:
        module = value.__module__ or "__main__"  # None for code that was run by `exec`
        name = f"{module}.{value.__qualname__}"
        bases = [self.describe(base) for base in getattr(value, "__bases__", ())]
        if module != "__main__" and "<" not in value.__qualname__ and _source_file(module):
            self._add_module(module)
            return name
        if module.partition(".")[0] in sys.stdlib_module_names:
            return name
        # Defined in a notebook, a script or a function: its code travels with the task, so describe the code itself.
        if isinstance(value, type):
            skipped = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")
            return [name, bases, self.describe({k: v for k, v in vars(value).items() if k not in skipped})]
        used = {key: value.__globals__[key] for key in names_used(value.__code__) if key in value.__globals__}
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        return self.describe([value.__code__, value.__defaults__, value.__kwdefaults__, closure, used])

    def _add_module(self, name: str) -> None:
        """Record a module and those that it imports, but not an installed library's dependencies."""
        package = name.partition(".")[0]
        if name in self.modules or package in (*_KNOWN_BY_VERSION, "__main__") or package in sys.stdlib_module_names:
            return
        parent = name.rpartition(".")[0]
        # Importing a module runs its parents too. Those of a namespace package have no file.
        if parent:
            self._add_module(parent)
        if any(name.startswith(f"{installed}.") for installed in self._installed_packages):
            return
        file = _source_file(name)
        if file is None or (str(file).startswith(_STANDARD_LIBRARY) and not _installed(file)):
            return
        self.modules.add(name)
        imports = _imports(file, name) if file.suffix == ".py" else set()
        if _installed(file):
            self._installed_packages.add(name)
            imports = {imported for imported in imports if parent and imported.startswith(f"{package}.")}
        for imported in imports:
            self._add_module(imported)


def _is_unfitted(estimator: Any) -> bool:
    """Return whether an estimator is fully described by its parameters.

    A frozen, already fitted model keeps its state through cloning, so its parameters do not describe it.
    """
    return type(estimator).__name__ != "FrozenEstimator" and not any(
        name.endswith("_") and not name.startswith("_") for name in getattr(estimator, "__dict__", ())
    )


def names_used(code: types.CodeType) -> set[str]:
    """Return the global and attribute names that code uses, with those of its comprehensions and inner functions."""
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return set(code.co_names).union(*map(names_used, inner))


def _imports(file: Path, module: str) -> set[str]:
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    imported = set()
    try:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                imported |= {parent, *(f"{parent}.{alias.name}" for alias in node.names)}
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
                named = [argument.value for argument in node.args[:1] if isinstance(argument, ast.Constant)]
                imported |= {importlib.util.resolve_name(name, package) for name in named if isinstance(name, str)}
    except (SyntaxError, ImportError):  # a module that cannot be imported is still known by its bytes
        pass
    return imported
