"""The run folder: what it is bound to, and its published files."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from mcpbench import report
from mcpbench.config.model import SIZES, Config, DataConfig
from mcpbench.errors import InputError, RunError
from mcpbench.redaction import one_line, private_text, redact, with_details
from mcpbench.run_folder.outline import outline_of
from mcpbench.run_folder.record import AnalysisRecord, RunRecord
from mcpbench.run_folder.shared_sql import shared_data
from mcpbench.sources.files import Fingerprint
from mcpbench.storage import Folder
from mcpbench.summary import FORMAT, Summary, completed
from mcpbench.versions import versions

if TYPE_CHECKING:
    from pandas import DataFrame

# Each table, and the format that first had it.
TABLES = dict.fromkeys(("scores", "confusion", "anova", "tukey", "pairs", "features", "curves", "bias_variance"), 1)
TABLES |= dict.fromkeys(("final", "leaderboard", "segments"), 2)
_PUBLISHED = ("summary.json", "report.html", "report.md", "tables")
_MARKER = "work/README"
# Stored folders are known by this very text.
_MARKER_TEXT = b"mcpbench's blocks and finished units. Private: it holds rows of the data.\n"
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
    """Where this version keeps what it has read of the table. A later one may read it better."""
    return work / "data" / versions()["mcpbench"].replace("+", "-")


@dataclass(frozen=True)
class RunFolder:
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
        """run.json, if it is ours."""
        record = self.folder.read_json("run.json")
        if not isinstance(record, dict) or "format" not in record or "mcpbench" not in str(record.get("versions")):
            return None
        if record["format"] not in range(1, FORMAT + 1):
            raise InputError(f"{self.url} has format {record['format']}, from a newer mcpbench. Upgrade to open it.")
        return cast(RunRecord | AnalysisRecord, record)

    def run_record(self) -> RunRecord | None:
        """run.json, if it is ours and of a run."""
        record = self.record()
        return None if record is None or record["data"] is None else record

    def check_ours(self) -> None:
        """Refuse a folder in which we would write over files that another program made."""
        fs, root = self.folder.locate()
        if fs.isfile(root):
            raise InputError(f"{self.url} is a file, not a folder. Choose another --out.")
        if name := self._foreign_file():
            raise InputError(f"{self.url} holds a {name!r} that mcpbench did not write. Choose another --out.")

    def _foreign_file(self) -> str | None:
        """The first name that we would write and that is taken. Names alone prove nothing, so the marker is read."""
        fs, work = self.folder.locate("work")
        if fs.isfile(work):
            return "work"
        is_bound = self.record() is not None
        if self.folder.exists(_MARKER):
            text = self.folder.read(_MARKER) if fs.isfile(f"{work}/README") else b"a folder"
            if text != _MARKER_TEXT and not (is_bound and _MARKER_TEXT.startswith(text)):  # ours may be cut short
                return _MARKER
            is_bound |= self.folder.exists("run.json") and self.folder.read_json("run.json") is None  # so may that
        elif fs.exists(work) and self.work.sizes():
            return "work"
        return None if is_bound else next(filter(self.folder.exists, ("run.json", *_PUBLISHED)), None)

    def claim(self) -> None:
        """Mark the folder as ours."""
        self.check_ours()
        self.folder.write(_MARKER, _MARKER_TEXT)

    def check_resumes(self, config: Config, fingerprint: Fingerprint) -> None:
        """Refuse to mix one experiment's results with another's."""
        self.check_ours()
        record = self.record()
        if record is None:
            return
        if record["data"] is None:
            raise InputError(f"{self.url} holds an analysis from `analyze` or `compare`. Choose another --out.")
        before = record["config"]
        changes = []
        if record["data"] != fingerprint:
            extents = [f"{data['files']:,} files, {data['bytes']:,} bytes" for data in (record["data"], fingerprint)]
            changes.append(f"the data's content (was {extents[0]}; now {extents[1]})")
        was = DataConfig.model_validate(before["data"], extra="ignore").model_dump(mode="json")  # with later defaults
        data = {key: value for key, value in shared_data(config.data).items() if key not in ("path", "positive")}
        design = config.design.model_dump(include={"kind", "stratify", *SIZES}, exclude_none=True)
        if design["kind"] != record["planned"]["kind"]:
            design = {"kind": design["kind"]}
        changes += _changes("data.", was, data) + _changes("design.", record["planned"], design)
        self.refuse(changes + _changes("", before, {"seed": config.seed}))

    def check_design(self, planned: Mapping[str, object]) -> None:
        if record := self.run_record():
            self.refuse(_changes("design.", record["planned"], {key: planned.get(key) for key in SIZES}))

    def refuse(self, changes: list[str]) -> None:
        if changes:
            raise InputError(
                f"{self.url} holds another experiment. What changed: {'; '.join(changes)}. "
                "Choose another --out, or delete that folder."
            )

    def bind(self, record: RunRecord | AnalysisRecord) -> None:
        self.folder.write_json("run.json", {"format": FORMAT, **record}, indent=1)

    def publish(self, record: RunRecord | AnalysisRecord, summary: Summary, tables: Mapping[str, "DataFrame"]) -> None:
        """Write the shared files. summary.json is removed first and written last, so a folder that has it is whole."""
        pages = report.render(summary, tables)
        self.folder.remove("summary.json")
        finished = record.copy()
        finished["outline"] = outline_of(self.name, record, summary)
        self.bind(finished)
        for name in TABLES:
            with self.folder.create(f"tables/{name}.parquet") as file:
                tables[name].to_parquet(file, index=False)
        self.write_pages(*pages)
        self.folder.write_json("summary.json", summary, indent=1)

    def write_pages(self, html: str, markdown: str) -> None:
        self.folder.write("report.html", html.encode())
        self.folder.write("report.md", markdown.encode())

    def summary(self) -> Summary | None:
        """summary.json, or None unless this is a finished run."""
        stored = self.folder.read_json("summary.json") if self.record() else None
        return None if stored is None else completed(stored)

    def finished_summary(self) -> Summary:
        """summary.json, or a refusal that says why there is none."""
        summary = self.summary()
        if summary is None:
            if self.folder.exists(_MARKER):
                raise InputError(f"The run in {self.url} has not finished. Run its command again to resume it.")
            raise InputError(f"{self.url} is not a run folder: it needs a run.json and a summary.json.")
        return summary

    def read(self) -> tuple[Summary, dict[str, "DataFrame"]]:
        summary = self.finished_summary()
        import pandas as pd

        from mcpbench.run_folder.tables import make_tables

        tables = make_tables(summary)  # a table that is later than the folder is made from the summary, or is empty
        for name in (name for name, since in TABLES.items() if since <= summary["format"]):
            try:
                tables[name] = pd.read_parquet(io.BytesIO(self.folder.read(f"tables/{name}.parquet")))
            except (FileNotFoundError, ValueError):
                raise InputError(f"tables/{name}.parquet in {self.url} is missing or damaged. Run again.") from None
        return summary, tables


def _changes(prefix: str, before: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    return [
        f"{prefix}{key} (was {before.get(key)!r}, now {new!r})" for key, new in now.items() if before.get(key) != new
    ]
