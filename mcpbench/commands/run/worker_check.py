"""Opening a cluster, with a check that each worker has the driver's libraries, code and storage."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from mcpbench.algorithms.identity import module_digest
from mcpbench.errors import RunError
from mcpbench.execution.cluster import Cluster, Scheduler, open_cluster
from mcpbench.execution.failure import FailureLog
from mcpbench.redaction import one_line
from mcpbench.storage.folder import Folder, file_system
from mcpbench.utils.imports import ImportFailed, resolve
from mcpbench.versions import versions

# Workers import these while the blocks are cut, when most are idle. In small steps, so that no unit waits long.
_PRELOAD = (
    "pyarrow.compute", "pandas", "scipy.special", "scipy.optimize", "scipy.stats", "sklearn.base", "sklearn.ensemble",
    "numba", "mcpbench.evaluation.fit_unit",
)  # fmt: skip
UserCode = tuple[tuple[str, ...], Mapping[str, str]]  # the `paths` and `sources` of a WorkerCheck


@contextmanager
def checked_cluster(
    workers: int | None, scheduler: Scheduler, data: str, log: FailureLog, code: UserCode = ((), {})
) -> Iterator[Cluster]:
    """Open a cluster whose every worker has passed a WorkerCheck."""
    token = f"probe-{uuid.uuid4().hex}"
    log.work.write(token, b"")
    try:
        wanted = versions() if scheduler else {}  # local workers run from this very installation
        check = WorkerCheck(wanted, *code, data, log.work, token)
        with open_cluster(workers, scheduler, check, log, _PRELOAD) as cluster:
            yield cluster
    finally:
        with suppress(Exception):
            log.work.remove(token)


@dataclass(frozen=True)
class WorkerCheck:
    """A callable that raises if a worker cannot do the run. Every sandbox calls it, so late workers are checked too."""

    versions: Mapping[str, str]
    paths: tuple[str, ...]  # the config's import paths
    sources: Mapping[str, str]  # digests of the modules that the user's estimators come from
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
            digest = module_digest(module)
            if digest is None:
                faults.append(f"cannot import {module!r}")
            elif digest != wanted:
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
