"""Choosing the kind of source that holds a table, and opening it.

Opening files comes before the heavy imports, so it must not load pandas; `pyarrow.array` and the like do.
"""

from functools import partial

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.sources.databases import postgres
from mcpbench.sources.databases.query import Query
from mcpbench.sources.file_sources import open_files
from mcpbench.sources.frames import write_frame
from mcpbench.sources.lakes.delta import open_delta
from mcpbench.sources.lakes.iceberg import open_iceberg
from mcpbench.sources.local_copy import LocalCopy, download, needs_download
from mcpbench.sources.locations.detection import lake_format
from mcpbench.sources.locations.files import Fingerprint, open_location
from mcpbench.sources.source import Source
from mcpbench.storage.folder import Folder


def open_source(
    data: DataConfig, earlier: Fingerprint | None = None, work: Folder | None = None, frame: object = None
) -> Source:
    """Open the table at `data.path`, or a `frame` in memory in its place.

    `earlier` and `work` belong to a run that is being resumed, which goes on with the snapshot or rows that it read.
    """
    if frame is not None:
        if data.query is not None:
            raise InputError("data.query is for a database. To choose rows of a frame, use data.where.")
        return LocalCopy.write(data, partial(write_frame, frame, data))
    if data.query is not None or postgres.ADDRESS.match(data.path):
        return Query.open(data, earlier, work)
    if needs_download(data.path):
        return LocalCopy.write(data, partial(download, data.path))
    fs, path = open_location(data.path)
    format = lake_format(fs, path.rstrip("/"))
    if format == "Delta":
        return open_delta(data, earlier)
    if format == "Iceberg" or data.path.endswith(".metadata.json"):
        return open_iceberg(data, earlier)
    return open_files(data)
