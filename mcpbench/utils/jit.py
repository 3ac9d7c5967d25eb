"""Decorators that compile numerical kernels with numba, all with the same options."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compile a function on its first call, and cache it on disk. The cache misses edits to callees in other files."""
    # No fastmath, because ties decide splits and p-values. No parallel, because Dask owns the cores.
    # Nothing calls a kernel from C, and that wrapper is a sixth of the time to compile.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no writable place for its cache
        return cast(F, numba.njit(**options)(function))


def inline(function: F) -> F:
    """Compile a small helper as `kernel` does, and inline it in its callers' loops."""
    return kernel(function, inline="always")
