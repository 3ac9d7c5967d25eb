"""What decides an estimator's behaviour: its parameters and its source code. Resuming compares these."""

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
    """A JSON-like description of the value, and the digest of each module that its code comes from."""
    walk = _Walk()
    description = walk.describe(value)
    return description, {name: module_digest(name) or "" for name in sorted(walk.modules)}


def module_digest(name: str) -> str | None:
    """A digest of a module's source.

    Read from disk, not from memory: the workers import the file as it is now. None if there is no such module.
    """
    file = _source_file(name)
    if file is None:
        return None
    # An installed package counts whole: an in-house one often keeps its version number when its code changes.
    files = sorted(file.parent.rglob("*.py")) if _installed(file) and file.name == "__init__.py" else [file]
    return hashlib.blake2b(b"".join(one.read_bytes() for one in files), digest_size=8).hexdigest()


def import_root(name: str) -> str | None:
    """The folder that must be on `sys.path` for a module of the user's own. None if it is installed."""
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


class _Walk:
    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._whole: set[str] = set()  # installed, so digested with all that is in them
        self._open: set[int] = set()

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bool | int | float | bytes):
            return repr(value)
        if id(value) in self._open:
            return "cycle"
        self._open.add(id(value))
        try:
            return self._describe_object(value)
        finally:
            self._open.discard(id(value))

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
        home = value.__module__ or "__main__"  # None for code that was run by `exec`
        name = f"{home}.{value.__qualname__}"
        bases = [self.describe(base) for base in getattr(value, "__bases__", ())]
        if home != "__main__" and "<" not in value.__qualname__ and _source_file(home):
            self._add_module(home)
            return name
        if home.partition(".")[0] in sys.stdlib_module_names:
            return name
        # Defined in a notebook, a script or a function: its code travels with the task, so describe the code itself.
        if isinstance(value, type):
            skipped = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")
            return [name, bases, self.describe({k: v for k, v in vars(value).items() if k not in skipped})]
        used = {key: value.__globals__[key] for key in _names(value.__code__) if key in value.__globals__}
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
        if any(name.startswith(f"{whole}.") for whole in self._whole):
            return
        file = _source_file(name)
        if file is None or (str(file).startswith(_STANDARD_LIBRARY) and not _installed(file)):
            return
        self.modules.add(name)
        imports = _imports(file, name) if file.suffix == ".py" else set()
        if _installed(file):
            self._whole.add(name)
            imports = {imported for imported in imports if parent and imported.startswith(f"{package}.")}
        for imported in imports:
            self._add_module(imported)


def _is_unfitted(estimator: Any) -> bool:
    """Whether the parameters are all there is to know of an estimator.

    A frozen, already fitted model keeps its state through cloning, so its parameters do not describe it.
    """
    return type(estimator).__name__ != "FrozenEstimator" and not any(
        name.endswith("_") and not name.startswith("_") for name in getattr(estimator, "__dict__", ())
    )


def _names(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)))


def _imports(file: Path, module: str) -> set[str]:
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    found = set()
    try:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                found |= {parent, *(f"{parent}.{alias.name}" for alias in node.names)}
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
                named = [argument.value for argument in node.args[:1] if isinstance(argument, ast.Constant)]
                found |= {importlib.util.resolve_name(name, package) for name in named if isinstance(name, str)}
    except (SyntaxError, ImportError):  # a module that cannot be imported is still known by its bytes
        pass
    return found
