"""The content of run.json, which records the inputs that a run folder was made from."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict, cast

from mcpbench.errors import InputError
from mcpbench.sources.locations.files import Fingerprint
from mcpbench.storage.folder import Folder
from mcpbench.summary import FORMAT, DesignSection, HistoryEntry, Json


class Outline(TypedDict):
    """The facts that history needs about a finished run."""

    started: str
    target: str | None  # None for scores made elsewhere
    measure: str  # a digest of the metric and of the costs or the positive class that it depends on
    entry: HistoryEntry


class AnalysisRecord(TypedDict):
    """The run.json of an analysis of scores made elsewhere, or of a comparison of trained models."""

    config: Mapping[str, Json]
    data: None
    compared: NotRequired[Fingerprint]  # the table on which trained models were compared
    versions: dict[str, str]
    outline: NotRequired[Outline]


class RunRecord(TypedDict):
    """The run.json of a run."""

    started: str  # when its data was first read
    config: Mapping[str, Json]  # with every default and automatic choice filled in
    data: Fingerprint
    versions: dict[str, str]
    planned: DesignSection
    left_out: list[str]  # the sizes that the config did not set
    reasons: list[str]  # why those sizes were chosen
    outline: NotRequired[Outline]  # once it has finished


def read_record(folder: Folder) -> RunRecord | AnalysisRecord | None:
    """Return the folder's run.json, if it is ours."""
    record = folder.read_json("run.json")
    if not isinstance(record, dict) or "format" not in record or "mcpbench" not in str(record.get("versions")):
        return None
    if record["format"] not in range(1, FORMAT + 1):
        raise InputError(f"{folder.url} has format {record['format']}, from a newer mcpbench. Upgrade to open it.")
    return cast(RunRecord | AnalysisRecord, record)
