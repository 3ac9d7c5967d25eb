"""Silencing libraries' loggers, so that the terminal shows only progress and the verdict."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

SILENT = logging.CRITICAL + 1


@contextmanager
def silenced(sources: Iterable[logging.Logger | logging.Handler]) -> Iterator[None]:
    levels = {source: source.level for source in sources}
    for source in levels:
        source.setLevel(SILENT)
    try:
        yield
    finally:
        for source, level in levels.items():
            source.setLevel(level)
