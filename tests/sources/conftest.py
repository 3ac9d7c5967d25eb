import os

import pytest

from mcpbench.sources.locations import detection


@pytest.fixture(autouse=True)
def read_headers_in_this_process(monkeypatch):
    """Save the child process that every listing starts. It only protects the locks on a database that is open."""

    def engine(path):
        with open(path, "rb") as file:
            return detection._engine(file.read(20))

    def database_engines(paths):
        return {path: name for path in filter(os.path.isfile, paths) if (name := engine(path))}

    monkeypatch.setattr(detection, "database_engines", database_engines)
