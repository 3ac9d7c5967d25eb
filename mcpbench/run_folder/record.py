"""The types of run.json: what a run folder was made from."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

from mcpbench.sources.files import Fingerprint
from mcpbench.summary import DesignSection, HistoryEntry, Json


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
