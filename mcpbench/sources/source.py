"""The base class of every source. To add one, subclass `Source` and open it in `readers.open_source`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from mcpbench import seeds
from mcpbench.config.model import SPLIT_KEYS, DataConfig
from mcpbench.execution.units import FanOut
from mcpbench.notices import Notice
from mcpbench.sources.filters.row_masks import keep_rows, mark_test_rows
from mcpbench.sources.locations import run_folders
from mcpbench.sources.locations.files import File, Fingerprint
from mcpbench.sources.parquet import ParquetTable
from mcpbench.storage.folder import Folder


@dataclass(frozen=True)
class Source(ABC):
    """The place that a table is read from. All code after `read` sees Parquet, whatever the source.

    Opening a source fingerprints it on the driver, and raises InputError for obvious mistakes before a cluster starts.
    """

    data: DataConfig = field(repr=False)
    fingerprint: Fingerprint
    rows: int | None  # an upper bound, if one is known before the table is read
    files: tuple[File, ...] = field(repr=False)  # that the workers read
    notices: tuple[Notice, ...] = field(default=(), kw_only=True)  # from opening it

    infers_types: ClassVar[bool] = False  # types are inferred from text, so numbers and dates are not left as text

    @property
    def probe(self) -> str:
        """The URL of one data file, with which a worker tests that it can reach the storage."""
        return self.files[0].url

    def check_out(self, out: str) -> None:
        """Raise InputError if a run folder at `out` would mix with the data files."""
        run_folders.check_out(out, self.data.path, [file.url for file in self.files])

    def staged(self, work: Folder) -> "Source":
        """Store in `work` anything that only the driver holds, and return a source that the workers can read."""
        return self

    def with_roles(self, data: DataConfig) -> Self:
        """Return a staged source with the group, time and features of `data`, which are columns that it reads."""
        return replace(self, data=self.data.model_copy(update=data.model_dump(include={"include", *SPLIT_KEYS})))

    def fingerprint_without_split(self) -> Fingerprint:
        """Return the fingerprint that the same table has if no group or time is declared."""
        return self.fingerprint

    def read(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        """Return the rows that are not deleted and that meet `data.where`, as Parquet pieces, with test rows marked."""
        table, notices = self.to_parquet(work, fan_out)
        name = seeds.digest(self.fingerprint, self.data.rows_identity(without=["path", "group", "time", "include"]))
        table = self._kept_rows(table, work / f"kept-{name}", fan_out)
        return mark_test_rows(table, self.data, work / f"test-{name}", fan_out), [*self.notices, *notices]

    def _kept_rows(self, table: ParquetTable, folder: Folder, fan_out: FanOut) -> ParquetTable:
        return keep_rows(table, self.data, folder, fan_out)

    @abstractmethod
    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        """Return the table as Parquet pieces. The workers convert any other format, and write it to `work`."""

    def has_changed(self) -> bool:
        """Return whether the data may have changed since it was fingerprinted. A copy or a snapshot never does."""
        return False
