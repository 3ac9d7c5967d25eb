"""Find earlier runs in the folders beside a run."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from mcpbench.errors import InputError, RunError
from mcpbench.run_folder.record import AnalysisRecord, Outline, RunRecord, outline_of, same_question
from mcpbench.run_folder.store import RunFolder
from mcpbench.sources.locations.paths import in_threads
from mcpbench.storage.folder import Folder
from mcpbench.summary import FORMAT, HistoryEntry, Summary

T = TypeVar("T")
_MOST_IN_A_REPORT = 30


def runs_in(parent: Folder) -> list[Outline]:
    """Return the finished runs directly in the folder, by first start. Resuming a run does not make it the newest."""
    return sorted(_from_each(parent, _outline), key=lambda outline: outline["started"])


def history_of(out: RunFolder, record: RunRecord | AnalysisRecord, summary: Summary) -> list[HistoryEntry]:
    """Return the latest comparable runs beside this one, oldest first and ending with this one; empty if none."""
    parent = out.url.rstrip("/").rpartition("/")[0]
    if parent.endswith(":/"):  # a whole bucket has no neighbours
        return []
    current = outline_of(out.name, record, summary)

    def candidate(folder: RunFolder) -> tuple[str, str] | None:
        """Return the start time and address of an earlier run whose run.json suggests that it is comparable."""
        other = folder.record()
        if other is None or folder.name == out.name or (other["data"] is None and "compared" not in other):
            return None
        if (started := str(other.get("started") or other.get("outline", current)["started"])) >= current["started"]:
            return None
        config: Any = other["config"]
        alike = (config["data"]["target"], config["metric"]) == (current["target"], summary["metric"])
        return (started, folder.url) if alike and same_question(other.get("outline", current), current) else None

    newest_first = sorted(_from_each(Folder(parent or "/"), candidate), reverse=True)
    outlines = (_unless_unreadable(_outline, RunFolder(Folder(url))) for _, url in newest_first)
    comparable = (outline["entry"] for outline in outlines if outline and same_question(outline, current))
    earlier = list(islice(comparable, _MOST_IN_A_REPORT - 1))
    return [*reversed(earlier), current["entry"]] if earlier else []


def _outline(folder: RunFolder) -> Outline | None:
    """Return the outline of a finished run, or None. For an earlier format it is made from the migrated summary."""
    record = folder.record() if folder.is_finished() else None
    if record is None:
        return None
    if record.get("format") == FORMAT and (outline := record.get("outline")):
        outline["entry"]["run"] = folder.name  # it may have been renamed
        return outline
    summary = folder.summary()
    return outline_of(folder.name, record, summary) if summary else None


def _from_each(parent: Folder, read: Callable[[RunFolder], T | None]) -> Iterator[T]:
    """Yield the result of `read` for each direct subfolder, skipping those that give None or are unreadable."""
    folders = [RunFolder(parent / name) for name in parent.subfolders()]
    return filter(None, in_threads(partial(_unless_unreadable, read), folders))


def _unless_unreadable(read: Callable[[RunFolder], T | None], folder: RunFolder) -> T | None:
    try:
        return read(folder)
    except (InputError, RunError, PermissionError, IsADirectoryError, KeyError, TypeError):  # not this run's concern
        return None
