"""Read and publish a run folder's files, and check that a resumed run is the same experiment."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mcpbench import report
from mcpbench.config.addresses import refuse_credentials
from mcpbench.config.file import absolute
from mcpbench.config.model import SIZES, SPLIT_KEYS, SQL_KEYS, Config, DataConfig
from mcpbench.errors import InputError, RunError
from mcpbench.redaction import one_line, private_text, redact, with_details
from mcpbench.run_folder import ownership, publishing
from mcpbench.run_folder.migrate import TABLES_ADDED, migrate
from mcpbench.run_folder.ownership import MANIFEST, RESULTS, TABLES, Command
from mcpbench.run_folder.record import AnalysisRecord, RunRecord, outline_of, read_record
from mcpbench.run_folder.shared_sql import shared_data, stands_for
from mcpbench.sources.locations.files import Fingerprint
from mcpbench.storage.folder import Folder, json_bytes
from mcpbench.summary import FORMAT, Summary
from mcpbench.versions import versions

if TYPE_CHECKING:
    from pandas import DataFrame

_CLIENT_LIBRARIES = ("botocore", "aiobotocore", "aiohttp", "s3fs", "gcsfs", "google")


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn a full disk or a lost store into one line. Object stores' clients do not always raise OSError."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and type(error).__module__.partition(".")[0] not in _CLIENT_LIBRARIES:
            raise
        where = f" at {redact(str(path))}" if (path := getattr(error, "filename", None)) else ""
        raise with_details(RunError(f"The storage failed{where} ({one_line(error)})."), private_text(error)) from None


def data_folder(work: Folder) -> Folder:
    """Return the folder of this version's cached copy of the table. A later version may parse it differently."""
    return work / "data" / versions()["mcpbench"].replace("+", "-")


@dataclass(frozen=True)
class RunFolder:
    """The folder that holds the results of `run`, `compare` or `analyze`."""

    folder: Folder

    @property
    def url(self) -> str:
        return self.folder.url

    @property
    def name(self) -> str:
        return self.url.rstrip("/").rpartition("/")[2]

    @property
    def work(self) -> Folder:
        return self.folder / "work"

    def record(self) -> RunRecord | AnalysisRecord | None:
        """Return the content of run.json, or None if mcpbench did not write one here."""
        return read_record(self.folder)

    def run_record(self) -> RunRecord | None:
        """Return the content of run.json, or None unless `run` wrote it."""
        record = self.record()
        return None if record is None or record["data"] is None else record

    def check_ours(self, command: Command) -> None:
        """Refuse a folder in which the command would replace what it did not make."""
        ownership.check_folder(self.folder, command)

    def held(self, command: Command) -> AbstractContextManager[Callable[[], None]]:
        """Check the folder and keep other processes out of it. All publishing is done inside this block."""
        return ownership.held(self.folder, command)

    def offers(self, data: DataConfig) -> bool:
        """Return whether these settings declare no split, random folds, or the split that a run here has found."""
        record = self.run_record()
        return data.split_choice["kind"] == "random" or bool(
            record and record.get("found") == data.split_choice | {"found": True}
        )

    def check_resumes(self, config: Config, fingerprint: Fingerprint) -> None:
        """Refuse to mix one experiment's results with another's."""
        self.check_ours("run")
        record = self.run_record()
        if record is None:
            return
        before = record["config"]
        changes = []
        if record["data"] != fingerprint:
            extents = [f"{data['files']:,} files, {data['bytes']:,} bytes" for data in (record["data"], fingerprint)]
            changes.append(f"the data's content (was {extents[0]}; now {extents[1]})")
        was = DataConfig.model_validate(before["data"], extra="ignore").model_dump(mode="json")  # with later defaults
        free = ["path", "positive", "known"]
        if self.offers(config.data) and self.offers(DataConfig.model_validate(was)):
            free += SPLIT_KEYS
        data = {key: value for key, value in shared_data(config.data).items() if key not in free}
        data |= {key: was[key] for key in SQL_KEYS if stands_for(was[key], getattr(config.data, key))}
        if (was["labels"], data["labels"]) == (None, "exact"):  # a run that did not say kept its labels apart
            del data["labels"]
        design = config.design.model_dump(include={"kind", "stratify", *SIZES}, exclude_none=True)
        if design["kind"] != record["planned"]["kind"]:
            design = {"kind": design["kind"]}
        changes += _changes("data.", was, data) + _changes("design.", record["planned"], design)
        self.refuse(changes + _changes("", before, {"seed": config.seed}))

    def check_design(self, record: RunRecord, planned: Mapping[str, object]) -> None:
        self.refuse(_changes("design.", record["planned"], {key: planned.get(key) for key in SIZES}))

    def refuse(self, changes: list[str]) -> None:
        if changes:
            raise InputError(
                f"{self.url} holds another experiment. What changed: {'; '.join(changes)}. "
                "Choose another --out, or delete that folder."
            )

    def bind(self, record: RunRecord) -> None:
        """Write the run.json of a run that has begun."""
        self.folder.write("run.json", _stored(record))

    def publish(
        self,
        record: RunRecord | AnalysisRecord,
        summary: Summary,
        tables: Mapping[str, "DataFrame"],
        manifest: bytes | None = None,
    ) -> bool:
        """Replace the results and export's manifest, all together or not at all. Return whether they were replaced.

        A run in which every algorithm failed does not replace earlier results.
        """
        self.check_ours(ownership.made_by(record))
        if _is_empty(summary) and (earlier := self.summary()) and not _is_empty(earlier):
            return False
        finished = record.copy()
        finished["outline"] = outline_of(self.name, record, summary)
        files = {"run.json": _stored(finished)}
        if manifest is not None:
            files[f"work/{MANIFEST}"] = manifest
        files |= {f"tables/{name}.parquet": tables[name].to_parquet(index=False) for name in TABLES}
        files |= _pages(summary, tables)
        publishing.publish(self.folder, files | {"summary.json": json_bytes(summary, indent=1)})
        return True

    def rebuild_pages(self) -> None:
        """Write both reports again from the stored results."""
        self.finished_summary()  # refuses any other folder before it is touched
        with self.held("report"):
            pages = _pages(*self.read())
            publishing.publish(self.folder, pages | {"summary.json": self.folder.read("summary.json")})

    def is_finished(self) -> bool:
        """Return whether the folder has results. If a process died while publishing them, finish that first."""
        if self.folder.exists("summary.json"):
            return True
        if not publishing.is_interrupted(self.folder, RESULTS.published):
            return False
        with self.held("report"):
            return self.folder.exists("summary.json")

    def summary(self) -> Summary | None:
        """Return the content of summary.json, or None unless this is a finished run."""
        stored = self.folder.read_json("summary.json") if self.is_finished() and self.record() else None
        return None if stored is None else migrate(stored)

    def finished_summary(self) -> Summary:
        """Return the content of summary.json, or raise an InputError that says why there is none."""
        summary = self.summary()
        if summary is None:
            if self.folder.exists(RESULTS.marker):
                raise InputError(f"The run in {self.url} has not finished. Run its command again to resume it.")
            raise InputError(f"{self.url} is not a run folder: it needs a run.json and a summary.json.")
        return summary

    def read(self) -> tuple[Summary, dict[str, "DataFrame"]]:
        summary = self.finished_summary()
        import pandas as pd

        from mcpbench.run_folder.tables import make_tables

        tables = make_tables(summary)  # a table that its format lacks is made from the summary, or is empty
        stored_format = self.folder.read_json("run.json")["format"]
        for name in (name for name in TABLES if TABLES_ADDED.get(name, 1) <= stored_format):
            try:
                tables[name] = pd.read_parquet(io.BytesIO(self.folder.read(f"tables/{name}.parquet")))
            except (FileNotFoundError, ValueError):
                raise InputError(f"tables/{name}.parquet in {self.url} is missing or damaged. Run again.") from None
        return summary, tables


def run_folder(out: str | os.PathLike[str]) -> RunFolder:
    """Return the run folder at an address that the user gave."""
    try:
        folder = Folder(absolute(refuse_credentials(os.fspath(out)), Path.cwd()))
        folder.locate()
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot use that folder's address: {error}.") from None
    return RunFolder(folder)


def _stored(record: RunRecord | AnalysisRecord) -> bytes:
    return json_bytes({"format": FORMAT, **record}, indent=1)


def _pages(summary: Summary, tables: Mapping[str, "DataFrame"]) -> dict[str, bytes]:
    html, markdown = report.render(summary, tables)
    return {"report.html": html.encode(), "report.md": markdown.encode()}


def _is_empty(summary: Summary) -> bool:
    return bool(summary["failed"]) and summary["recommended"] is None


def _changes(prefix: str, before: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    return [
        f"{prefix}{key} (was {before.get(key)!r}, now {new!r})" for key, new in now.items() if before.get(key) != new
    ]
