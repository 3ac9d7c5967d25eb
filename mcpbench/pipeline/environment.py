"""What a worker must share with the driver, and the check that it does."""

import hashlib
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import fsspec

import mcpbench
from mcpbench.algorithms.identity import module_digest
from mcpbench.errors import InputError, RunError
from mcpbench.imports import resolve
from mcpbench.pipeline.redaction import one_line
from mcpbench.storage import Folder

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "numba", "dask", "distributed", "cloudpickle")
_DECIDE_RESULTS = ("numpy", "scipy", "pandas", "scikit-learn", "mcpbench")


@cache
def versions() -> dict[str, str]:
    """mcpbench's version carries a digest of its code, since an install from git does not change the number."""
    files = sorted(Path(mcpbench.__file__).parent.rglob("*.py"))
    code = hashlib.blake2b(b"".join(file.read_bytes() for file in files), digest_size=5).hexdigest()
    found = {"mcpbench": f"{mcpbench.__version__}+{code}", "python": ".".join(platform.python_version_tuple()[:2])}
    for library in _LIBRARIES:
        try:
            found[library] = version(library)
        except PackageNotFoundError:
            found[library] = "missing"
    return found


def result_versions() -> dict[str, str]:
    """A finished unit is reused only under the same versions of these."""
    return {name: versions()[name] for name in _DECIDE_RESULTS}


@dataclass(frozen=True)
class WorkerCheck:
    """Runs first in every sandbox, so a worker that joins late is checked like the rest."""

    versions: Mapping[str, str]
    sources: Mapping[str, str]  # digests of the modules that the user's estimators come from
    paths: tuple[str, ...]  # the config's import paths
    data: str
    work: Folder
    token: str  # a file in `work` that only this driver wrote

    def __call__(self) -> None:
        faults = [
            f"has {name} {versions()[name]}, but the driver has {wanted}"
            for name, wanted in self.versions.items()
            if versions().get(name) != wanted
        ]
        faults += self._import_faults() + self._storage_faults()
        if faults:
            raise RunError(", and ".join(faults))

    def _import_faults(self) -> list[str]:
        faults = []
        for module, wanted in self.sources.items():
            found = module_digest(module)
            if found is None:
                faults.append(f"cannot import {module!r}")
            elif found != wanted:
                faults.append(f"has other source code for {module!r} than the driver")
        for path in () if faults else self.paths:
            try:
                resolve(path)
            except InputError as error:
                faults.append(f"c{str(error)[1:].rstrip('.')}")
        return faults

    def _storage_faults(self) -> list[str]:
        faults = []
        try:
            fs, path = fsspec.core.url_to_fs(self.data)
            fs.info(path)
        except Exception as error:
            faults.append(f"cannot read the data at {self.data} ({one_line(error)})")
        try:
            self.work.read(self.token)
            self.work.write(self.token, b"seen\n")
        except Exception as error:
            faults.append(f"cannot read and write the run folder at {self.work.url} ({one_line(error)})")
        return faults
