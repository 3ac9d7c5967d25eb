"""A table that has been read and counted, but not yet divided."""

from dataclasses import dataclass

from mcpbench.sources.schema import Schema
from mcpbench.sources.source import Source
from mcpbench.table.counts import TableCounts


@dataclass(frozen=True)
class Table:
    """All that is known about the user's table before a design is planned for it."""

    source: Source
    counts: TableCounts

    @property
    def schema(self) -> Schema:
        return self.counts.schema
