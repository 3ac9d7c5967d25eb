"""The rule for every command that writes a folder: it replaces only what the same command made there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from mcpbench.errors import InputError
from mcpbench.run_folder.dry_runs import remove_killed_dry_runs
from mcpbench.run_folder.lock import locked
from mcpbench.run_folder.publishing import recover
from mcpbench.run_folder.record import AnalysisRecord, RunRecord, read_record
from mcpbench.storage.folder import Folder
from mcpbench.storage.temporary import remove_scratch_folders

Command = Literal["run", "compare", "analyze", "report", "reproduce"]

TABLES = (
    *("scores", "confusion", "anova", "tukey", "pairs", "features", "curves", "bias_variance"),
    *("final", "leaderboard", "segments", "trials"),
)
MANIFEST = "export.json"  # in work/
_CONTENTS = {"run": "a run", "compare": "a comparison from `compare`", "analyze": "an analysis from `analyze`"}


@dataclass(frozen=True)
class FolderLayout:
    """How a kind of folder is recognised, and the files that are published in it."""

    marker: str
    marker_text: bytes  # stored folders are known by this very text
    published: tuple[str, ...]


RESULTS = FolderLayout(
    "work/README",
    b"mcpbench's blocks and finished units. Private: it holds rows of the data.\n",
    (
        "run.json",
        f"work/{MANIFEST}",
        *(f"tables/{name}.parquet" for name in TABLES),
        "report.html",
        "report.md",
        "summary.json",
    ),
)
PAPERS = FolderLayout("work/papers", b"The finished units of `mcpbench reproduce`.\n", ("report.html", "results.json"))


def made_by(record: RunRecord | AnalysisRecord) -> Command:
    """Return the command that wrote this run.json."""
    if record["data"] is not None:
        return "run"
    return "compare" if "compared" in record else "analyze"


def check_folder(folder: Folder, command: Command) -> None:
    """Refuse a folder in which the command would write over the user's files, or over another command's results."""
    fs, root = folder.locate()
    if fs.isfile(root):
        raise InputError(f"{folder.url} is a file, not a folder. Choose another --out.")
    if command == "reproduce":
        if _marker_text(folder, PAPERS) != PAPERS.marker_text and (name := _first_file(folder)):
            raise InputError(
                f"{folder.url} holds a {name!r} that `mcpbench reproduce` did not write. Choose another --out."
            )
        return
    record = read_record(folder)
    if name := _foreign_file(folder, record):
        remedy = "Move it away" if command == "report" else "Choose another --out"
        raise InputError(f"{folder.url} holds a {name!r} that mcpbench did not write. {remedy}.")
    if record and command not in ("report", made_by(record)):
        raise InputError(
            f"{folder.url} holds {_CONTENTS[made_by(record)]}, which this would overwrite. Choose another --out."
        )


def claim(folder: Folder, command: Command) -> None:
    """Check the folder, and mark it as ours."""
    check_folder(folder, command)
    layout = _layout(command)
    (folder / "work").make_private()
    if _marker_text(folder, layout) != layout.marker_text:
        folder.write(layout.marker, layout.marker_text)


@contextmanager
def held(folder: Folder, command: Command) -> Iterator[Callable[[], None]]:
    """Claim and lock the folder, and clean up after any process that was killed in it.

    Yields a function that raises if another process has since taken the folder over.
    """
    keeps_work = command in ("run", "reproduce") or folder.exists("work")
    claim(folder, command)
    with locked(folder) as confirm:
        folder.remove_partial_files(recursive=False)
        for name in ("tables", "work"):
            (folder / name).remove_partial_files(recursive=True)
        remove_killed_dry_runs(folder)
        remove_scratch_folders()
        recover(folder, _layout(command).published)
        check_folder(folder, command)  # another command may have published here before we got the lock
        yield confirm
        if not keeps_work:  # it was made only for the lock
            with suppress(OSError):
                folder.remove("work")


def _layout(command: Command) -> FolderLayout:
    return PAPERS if command == "reproduce" else RESULTS


def _marker_text(folder: Folder, layout: FolderLayout) -> bytes | None:
    fs, path = folder.locate(layout.marker)
    return folder.read(layout.marker) if fs.isfile(path) else None


def _first_file(folder: Folder) -> str | None:
    return min(folder.sizes(), default=None)


def _foreign_file(folder: Folder, record: RunRecord | AnalysisRecord | None) -> str | None:
    """Return the first name that we would write and that is taken. Names alone prove nothing, so the marker is read."""
    fs, work = folder.locate("work")
    if fs.isfile(work):
        return "work"
    has_record = record is not None
    if folder.exists(RESULTS.marker):
        text = _marker_text(folder, RESULTS)
        is_truncated = has_record and text is not None and RESULTS.marker_text.startswith(text)
        if text != RESULTS.marker_text and not is_truncated:
            return RESULTS.marker
        has_record |= folder.exists("run.json") and folder.read_json("run.json") is None  # ours, but truncated
    elif _first_file(folder / "work"):
        return "work"
    if not has_record:
        names: tuple[str, ...] = ("run.json", "summary.json", "report.html", "report.md", "tables")
        return next((name for name in names if _is_taken(folder, name)), None)
    if record and record.get("format") != 1 and "outline" not in record:  # a run that has published nothing yet
        return next(filter(folder.exists, ("summary.json", "report.html", "report.md")), None)
    return None


def _is_taken(folder: Folder, name: str) -> bool:
    """Return whether the name is that of a file, or of a folder with files other than our own staged ones."""
    fs, path = folder.locate(name)
    if name != "tables" or fs.isfile(path):
        return folder.exists(name)
    return any(not file.startswith(".mcpbench-") for file in (folder / name).sizes())
