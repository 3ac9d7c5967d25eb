"""Fixtures that spare the tests of readers two start-up costs, which would otherwise be most of their time."""

import os

import pytest

from mcpbench.sources.filters import condition
from mcpbench.sources.locations import detection


def engines_in_this_process(paths):
    """Return the same as `detection.database_engines`, without a child process."""
    engines = {}
    for path in filter(os.path.isfile, paths):
        with open(path, "rb") as file:
            engines[path] = detection._engine(file.read(20))
    return {path: engine for path, engine in engines.items() if engine}


@pytest.fixture(autouse=True)
def read_headers_in_this_process(monkeypatch):
    """Skip the child process that every listing starts. It only protects the locks on a database that is open."""
    monkeypatch.setattr(detection, "database_engines", engines_in_this_process)


@pytest.fixture(scope="session")
def filter_database():
    with condition.connect() as database:
        yield database


@pytest.fixture(autouse=True)
def share_one_filter_database(filter_database, monkeypatch):
    """Give each filter a new connection to one empty database, since starting DuckDB takes longer than filtering."""
    monkeypatch.setattr(condition, "connect", filter_database.cursor)
