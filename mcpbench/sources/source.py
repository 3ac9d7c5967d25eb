"""The base class of every source. To add one, subclass `Source` and list it in `readers.SOURCES`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

from mcpbench import seeds
from mcpbench.config.model import SPLIT_KEYS, DataConfig
from mcpbench.execution.units import FanOut
from mcpbench.notices import Notice
from mcpbench.sources.filters.kept_rows import keep_rows
from mcpbench.sources.filters.marked_rows import mark_test_rows
from mcpbench.sources.locations import run_folders
from mcpbench.sources.locations.detection import lake_format
from mcpbench.sources.locations.files import File, Fingerprint, Snapshot, list_files, open_location
from mcpbench.sources.parquet import ParquetTable
from mcpbench.storage.folder import Folder


@dataclass(frozen=True)
class Location:
    """The `data` settings from which a source is recognised and opened, and the state of any run being resumed."""

    data: DataConfig
    earlier: Fingerprint | None = None  # of the run that is being resumed
    work: Folder | None = None  # of that run
    frame: object = None  # a table in memory, in place of the one at `data.path`

    @cached_property
    def files(self) -> list[File]:
        """The data files at `data.path`, listed once however many sources ask."""
        return list_files(self.data.path)

    @cached_property
    def lake_format(self) -> str | None:
        """The format of the lake table whose top folder is at `data.path`, if there is one."""
        fs, path = open_location(self.data.path)
        return lake_format(fs, path.rstrip("/"))

    def pinned(self, format: str, table: str) -> Snapshot | None:
        """Return the snapshot on which the resumed run began, or None if there is none for this table."""
        snapshot = self.earlier.get("snapshot") if self.earlier else None
        return snapshot if snapshot and (snapshot["format"], snapshot["table"]) == (format, table) else None


@dataclass(frozen=True)
class Source(ABC):
    """The place that a table is read from. All code after `read` sees Parquet, whatever the source."""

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

    @classmethod
    @abstractmethod
    def recognises(cls, location: Location) -> bool:
        """Return whether the location holds this kind of source."""

    @classmethod
    @abstractmethod
    def open(cls, location: Location) -> Self:
        """Fingerprint the table on the driver, and raise InputError for obvious mistakes before a cluster starts."""

    @abstractmethod
    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        """Return the table as Parquet pieces. The workers convert any other format, and write it to `work`."""

    @abstractmethod
    def has_changed(self) -> bool:
        """Return whether the data may have changed since it was fingerprinted."""
