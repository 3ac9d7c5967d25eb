"""How a unit of work can fail, and where the private part of a failure is kept."""

import errno
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from mcpbench.errors import InputError
from mcpbench.redaction import estimator_cause, is_ours, one_line, private_text
from mcpbench.storage.folder import Folder

LOG = "failures.txt"
_LONGEST_ENTRY = 20_000
_MOST_ENTRIES = 500


@dataclass(frozen=True)
class Failure:
    """The reason that a unit gave no result.

    It is returned, not raised, so that Dask neither logs it nor blames a worker. Its `kind` is one of:
    algorithm: a model's code raised. process: the unit crashed, timed out or ran out of memory.
    input: the data was refused. system: storage, a worker's set-up or mcpbench itself failed.

    `cause` is shown anywhere, so it holds only mcpbench's own words: for an exception, use `Failure.of`.
    """

    kind: Literal["algorithm", "process", "input", "system"]
    cause: str
    detail: str = field(default="", repr=False)  # private; FailureLog moves it to work/

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Classify an exception, and split its text into a cause that may be shared and a private detail."""
        blamed = isinstance(error, AlgorithmError)
        error = (error.__cause__ or error) if blamed else error
        detail = "" if is_ours(error) and not (blamed or error.__cause__) else private_text(error)
        if isinstance(error, MemoryError):
            return cls("process", f"ran out of memory ({one_line(error)})", detail)
        if blamed and not (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
            return cls("algorithm", estimator_cause(error), detail)
        return cls("input" if isinstance(error, InputError) and is_ours(error) else "system", one_line(error), detail)

    @classmethod
    def timed_out(cls, seconds: float) -> "Failure":
        return cls("process", f"timed out after {seconds:g} s")

    @classmethod
    def passed_memory(cls, limit: int) -> "Failure":
        return cls("process", f"ran out of memory: it passed the worker's limit of {limit / 1e9:.2g} GB")


class FailureLog:
    """The file work/failures.txt, which each run starts afresh. It is safe to use from several threads at once."""

    def __init__(self, work: Folder) -> None:
        self.work = work
        self._entries: dict[str, None] = {}
        self._lock = threading.Lock()
        work.remove(LOG)

    def keep(self, failure: Failure, subject: str = "") -> Failure:
        """Store the failure's private detail, and return the failure with a pointer to it in its place."""
        cause = failure.cause
        if failure.detail:
            entry = f"== {subject or 'mcpbench'}: {cause}\n{failure.detail[-_LONGEST_ENTRY:]}\n"
            with self._lock, suppress(Exception):  # the storage may be what failed
                if entry not in self._entries and len(self._entries) < _MOST_ENTRIES:
                    self.work.write(LOG, "".join([*self._entries, entry]).encode(errors="replace"))
                    self._entries[entry] = None
                cause = f"{cause.rstrip('.')}; the full error is in work/{LOG}"
        return replace(failure, cause=cause, detail="")


class AlgorithmError(Exception):
    """A wrapper whose `__cause__` is an exception from the user's code."""


@contextmanager
def blame_algorithm() -> Iterator[None]:
    """Wrap any exception in AlgorithmError. Use it on computations only, or a storage fault would be blamed too."""
    try:
        yield
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        raise AlgorithmError from error
