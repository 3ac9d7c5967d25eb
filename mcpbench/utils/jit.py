"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **options: Any) -> F:
    # No fastmath, because ties decide splits and p-values. No parallel, because Dask owns the cores.
    # Nothing calls a kernel from C, and that wrapper is a sixth of the time to compile.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no writable place for its cache
        return cast(F, numba.njit(**options)(function))


def kernel(function: F) -> F:
    """Compile on first call and cache on disk. The cache misses edits to a callee in another file."""
    return _compile(function)


def inline(function: F) -> F:
    """Like `kernel`, for a small helper that must be expanded inside its caller's loop."""
    return _compile(function, inline="always")
