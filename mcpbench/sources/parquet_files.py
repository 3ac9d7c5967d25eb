"""Parquet files as a source. They are read where they lie."""

from dataclasses import dataclass, field
from typing import Self

from mcpbench import seeds
from mcpbench.execution.units import FanOut
from mcpbench.notices import Notice
from mcpbench.sources.checks.config import open_table
from mcpbench.sources.checks.csv_options import refuse_csv_options
from mcpbench.sources.checks.early import check_parquet_target
from mcpbench.sources.locations.files import Fingerprint, fingerprint, were_rewritten
from mcpbench.sources.parquet import ParquetTable
from mcpbench.sources.schema import with_categories
from mcpbench.sources.source import Location, Source
from mcpbench.storage.folder import Folder


@dataclass(frozen=True)
class ParquetFiles(Source):
    table: ParquetTable = field(repr=False)
    content: Fingerprint = field(repr=False)  # of `files` alone

    @classmethod
    def recognises(cls, location: Location) -> bool:
        return True  # Parquet files go by any name, and a file's footer shows if it is something else

    @classmethod
    def open(cls, location: Location) -> Self:
        data, files = location.data, location.files
        table = open_table(files, data)
        refuse_csv_options(data)
        check_parquet_target(files, table, with_categories(data, table))
        unread = {piece.url for piece in table.pieces if piece.ruled_out}
        read = tuple(file for file in files if file.url not in unread)
        content = fingerprint(read)
        if not unread:
            return cls(data, content, table.rows, read, table, content)
        # Of a partition that is ruled out only its length matters, since it moves the positions of later rows.
        digest = seeds.digest(content["digest"], [piece.position for piece in table.pieces if not piece.ruled_out])
        return cls(data, content | {"digest": digest}, table.rows, read, table, content)

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        return self.table, []

    def has_changed(self) -> bool:
        return were_rewritten(self.files, self.data.path, self.content)
