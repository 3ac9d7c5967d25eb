"""The run folder: what it is bound to, and its published files."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mcpbench import report
from mcpbench.config.model import Config
from mcpbench.errors import InputError, RunError
from mcpbench.pipeline.redaction import one_line
from mcpbench.storage import Folder

if TYPE_CHECKING:
    from pandas import DataFrame

    from mcpbench.stats.scores import Rules

FORMAT = 1
TABLES = ("scores", "confusion", "anova", "tukey", "pairs", "features", "curves", "bias_variance")
SIZES = ("blocks", "train_blocks", "test_blocks", "train_rows", "test_rows")
_OURS = ("summary.json", "report.html", "report.md", "tables", "work")
_MARKER = "work/README"
_CLIENT_LIBRARIES = ("botocore", "aiobotocore", "aiohttp", "s3fs", "gcsfs", "google")


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn a full disk or a lost store into one line. Object stores' clients do not always raise OSError."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and type(error).__module__.partition(".")[0] not in _CLIENT_LIBRARIES:
            raise
        raise RunError(f"The storage failed ({one_line(error)}).") from None


def outline(metric: str, rules: "Rules", design: dict[str, Any]) -> dict[str, Any]:
    """Every key of a summary, as it stands when nothing could be compared."""
    return {
        "format": FORMAT,
        "metric": metric,
        "higher_is_better": rules.higher_is_better,
        "alpha": rules.alpha,
        "margin": rules.margin,
        "comparison": rules.comparison,
        "design": design,
        "means": {},
        "baseline": None,
        "best": [],
        "recommended": None,
        "recommendation": None,
        "reserved": None,
        "gate": None,
        "failed": {},
        "warnings": [],
        "pairs": [],
        "anova": [],
        "whole_model": None,
        "variance_components": {},
        "factorial": None,
        "tukey": [],
        "letters": {},
        "assumptions": {},
        "details": {},
    }


@dataclass(frozen=True)
class RunFolder:
    folder: Folder

    @property
    def url(self) -> str:
        return self.folder.url

    @property
    def work(self) -> Folder:
        return self.folder / "work"

    def record(self) -> dict[str, Any] | None:
        """run.json, if it is ours."""
        record = self.folder.read_json("run.json")
        if not isinstance(record, dict) or "format" not in record or "versions" not in record:
            return None
        if record["format"] != FORMAT:
            raise InputError(f"{self.url} has format {record['format']}, from a newer mcpbench. Upgrade to open it.")
        return record

    def check_ours(self) -> None:
        """Never write over files that another program made."""
        fs, root = self.folder.locate()
        if fs.isfile(root):
            raise InputError(f"{self.url} is a file, not a folder. Choose another --out.")
        if self.record() is None and not self.folder.exists(_MARKER):
            for name in filter(self.folder.exists, ("run.json", *_OURS)):
                if name != "work" or self.work.sizes():
                    raise InputError(f"{self.url} holds a {name!r} that mcpbench did not write. Choose another --out.")

    def claim(self) -> None:
        self.check_ours()
        if not self.folder.exists(_MARKER):
            self.folder.write(_MARKER, b"mcpbench's blocks and finished units. Private: it holds rows of the data.\n")

    def check_resumes(self, config: Config, fingerprint: Mapping[str, Any]) -> None:
        """Refuse to mix one experiment's results with another's."""
        self.check_ours()
        record = self.record()
        if record is None:
            return
        if record["data"] is None:
            raise InputError(f"{self.url} holds an analysis of scores made elsewhere. Choose another --out.")
        before = record["config"]
        changes = []
        if record["data"] != fingerprint:
            extents = [f"{data['files']:,} files, {data['bytes']:,} bytes" for data in (record["data"], fingerprint)]
            changes.append(f"the data's content (was {extents[0]}; now {extents[1]})")
        data = config.data.model_dump(mode="json", exclude={"path", "positive"})
        design = config.design.model_dump(include={"kind", "stratify", *SIZES}, exclude_none=True)
        if design["kind"] != before["design"]["kind"]:
            design = {"kind": design["kind"]}
        changes += _changes("data.", before["data"], data) + _changes("design.", record["planned"], design)
        self.refuse(changes + _changes("", before, {"seed": config.seed}))

    def check_design(self, planned: Mapping[str, Any]) -> None:
        if record := self.record():
            self.refuse(_changes("design.", record["planned"], {key: planned.get(key) for key in SIZES}))

    def refuse(self, changes: list[str]) -> None:
        if changes:
            raise InputError(
                f"{self.url} holds another experiment. What changed: {'; '.join(changes)}. "
                "Choose another --out, or delete that folder."
            )

    def bind(self, record: Mapping[str, Any]) -> None:
        self.folder.write_json("run.json", {"format": FORMAT, **record}, indent=1)

    def publish(self, record: Mapping[str, Any], summary: Mapping[str, Any], tables: Mapping[str, "DataFrame"]) -> None:
        """summary.json goes first and comes back last, so a folder that has it is whole and of one piece."""
        pages = report.render(summary, tables)
        self.folder.remove("summary.json")
        self.bind(record)
        for name in TABLES:
            with self.folder.create(f"tables/{name}.parquet") as file:
                tables[name].to_parquet(file, index=False)
        self.write_pages(*pages)
        self.folder.write_json("summary.json", summary, indent=1)

    def write_pages(self, html: str, markdown: str) -> None:
        self.folder.write("report.html", html.encode())
        self.folder.write("report.md", markdown.encode())

    def summary(self) -> dict[str, Any] | None:
        """None unless this is a finished run."""
        return self.folder.read_json("summary.json") if self.record() else None

    def read(self) -> tuple[dict[str, Any], dict[str, "DataFrame"]]:
        summary = self.summary()
        if summary is None:
            if self.folder.exists(_MARKER):
                raise InputError(f"The run in {self.url} has not finished. Run its command again to resume it.")
            raise InputError(f"{self.url} is not a run folder: it needs a run.json and a summary.json.")
        import pandas as pd

        tables = {}
        for name in TABLES:
            try:
                tables[name] = pd.read_parquet(io.BytesIO(self.folder.read(f"tables/{name}.parquet")))
            except (FileNotFoundError, ValueError):
                raise InputError(f"tables/{name}.parquet in {self.url} is missing or damaged. Run again.") from None
        return summary, tables


def _changes(prefix: str, before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [
        f"{prefix}{key} (was {before.get(key)!r}, now {new!r})" for key, new in now.items() if before.get(key) != new
    ]
