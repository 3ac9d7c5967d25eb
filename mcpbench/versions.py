"""The versions of mcpbench and of the libraries that it runs on."""

import hashlib
import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import mcpbench

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "numba", "dask", "distributed", "cloudpickle")
_DECIDE_RESULTS = ("numpy", "scipy", "pandas", "scikit-learn", "mcpbench")


@cache
def versions() -> dict[str, str]:
    """Return each version by name. mcpbench's includes a digest of its code, since many commits share a number."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    code = hashlib.blake2b(b"".join(file.read_bytes() for file in files), digest_size=5).hexdigest()
    by_name = {"mcpbench": f"{mcpbench.__version__}+{code}", "python": ".".join(platform.python_version_tuple()[:2])}
    for library in _LIBRARIES:
        try:
            by_name[library] = version(library)
        except PackageNotFoundError:
            by_name[library] = "missing"
    return by_name


def result_versions() -> dict[str, str]:
    """Return the versions that can change a result. A finished unit is reused only under the same ones."""
    return {name: versions()[name] for name in _DECIDE_RESULTS}
