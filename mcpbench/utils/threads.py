"""The number of threads that the fit in hand may use."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A new thread starts with the default, so a fit inside a parallel ensemble or search does not multiply the threads.
_allowed: ContextVar[int] = ContextVar("threads", default=1)


def allowed_threads() -> int:
    return _allowed.get()


@contextmanager
def allowing_threads(count: int) -> Iterator[None]:
    """Let the fits inside the `with` statement use this many threads."""
    token = _allowed.set(count)
    try:
        yield
    finally:
        _allowed.reset(token)
