"""What a worker must share with the driver, and the check that it does."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcpbench.algorithms.identity import module_digest
from mcpbench.errors import RunError
from mcpbench.redaction import one_line
from mcpbench.storage.folder import Folder, file_system
from mcpbench.utils.imports import ImportFailed, resolve
from mcpbench.versions import versions

# Workers import these while the blocks are cut, when most are idle. In small steps, so that no unit waits long.
PRELOAD = (
    "pyarrow.compute", "pandas", "scipy.special", "scipy.optimize", "scipy.stats", "sklearn.base", "sklearn.ensemble",
    "numba", "mcpbench.evaluation.fit_unit",
)  # fmt: skip


@dataclass(frozen=True)
class WorkerCheck:
    """Raises if a worker cannot do the run. It is called first in every sandbox, so late workers are checked too."""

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
            except ImportFailed as error:
                faults.append(f"cannot import {path!r}: {error.cause}")
        return faults

    def _storage_faults(self) -> list[str]:
        faults = []
        try:
            fs, path = file_system(self.data)
            fs.info(path)
        except Exception as error:
            faults.append(f"cannot read the data at {self.data} ({one_line(error)})")
        try:
            self.work.read(self.token)
            self.work.write(self.token, b"seen\n")
        except Exception as error:
            faults.append(f"cannot read and write the run folder at {self.work.url} ({one_line(error)})")
        return faults
