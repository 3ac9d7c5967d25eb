"""run.json: what a run folder was made from."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict, cast

from mcpbench.errors import InputError
from mcpbench.sources.locations.files import Fingerprint
from mcpbench.storage.folder import Folder
from mcpbench.summary import FORMAT, DesignSection, HistoryEntry, Json


class Outline(TypedDict):
    """What history needs of a finished run."""

    started: str
    target: str | None  # None for scores made elsewhere
    measure: str  # a digest of the metric and of the setting that gives it its meaning
    entry: HistoryEntry


class AnalysisRecord(TypedDict):
    """Of a folder that holds an analysis of scores made elsewhere, or a comparison of trained models."""

    config: Mapping[str, Json]
    data: None
    compared: NotRequired[Fingerprint]  # the table on which trained models were compared
    versions: dict[str, str]
    outline: NotRequired[Outline]


class RunRecord(TypedDict):
    """Of a folder that holds a run."""

    started: str  # when its data was first read
    config: Mapping[str, Json]  # with nothing left to choose
    data: Fingerprint
    versions: dict[str, str]
    planned: DesignSection
    left_out: list[str]  # the sizes that the config left to us
    reasons: list[str]  # why those are what they are
    outline: NotRequired[Outline]  # once it has finished


def read_record(folder: Folder) -> RunRecord | AnalysisRecord | None:
    """Return the folder's run.json, if it is ours."""
    record = folder.read_json("run.json")
    if not isinstance(record, dict) or "format" not in record or "mcpbench" not in str(record.get("versions")):
        return None
    if record["format"] not in range(1, FORMAT + 1):
        raise InputError(f"{folder.url} has format {record['format']}, from a newer mcpbench. Upgrade to open it.")
    return cast(RunRecord | AnalysisRecord, record)
