"""The list of source classes, and the choice among them.

Opening files comes before the heavy imports, so it must not load pandas; `pyarrow.array` and the like do.
"""

from mcpbench.config.model import DataConfig
from mcpbench.sources.databases.query import Query
from mcpbench.sources.file_sources import FILE_SOURCES
from mcpbench.sources.lakes.delta import DeltaTable
from mcpbench.sources.lakes.iceberg import IcebergTable
from mcpbench.sources.local_copy import Download, Frame
from mcpbench.sources.locations.files import Fingerprint
from mcpbench.sources.source import Location, Source
from mcpbench.storage.folder import Folder

SOURCES: tuple[type[Source], ...] = (Frame, Query, Download, DeltaTable, IcebergTable, *FILE_SOURCES)


def open_source(
    data: DataConfig, earlier: Fingerprint | None = None, work: Folder | None = None, frame: object = None
) -> Source:
    """Open the table with the first kind of source that recognises it. The arguments are those of `Location`."""
    location = Location(data, earlier, work, frame)
    return next(kind for kind in SOURCES if kind.recognises(location)).open(location)
