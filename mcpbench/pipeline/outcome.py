"""How a unit of work can fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Failure:
    """Returned, not raised, so that Dask neither logs it nor blames a worker.

    algorithm: the user's estimator raised. process: the unit crashed, timed out or ran out of memory.
    input: the data was refused. system: storage, a worker's set-up or mcpbench itself failed.
    """

    kind: Literal["algorithm", "process", "input", "system"]
    cause: str
    detail: str = ""


class AlgorithmError(Exception):
    """Carries an estimator's exception as its cause."""


@contextmanager
def blame_algorithm() -> Iterator[None]:
    """Put around an estimator's own calls only, so that a storage fault is never taken for a bad algorithm."""
    try:
        yield
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        raise AlgorithmError from error
