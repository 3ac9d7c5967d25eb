"""The content of run.json, which records the inputs of a run folder and an outline of its results."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict, cast

from mcpbench import seeds
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.metrics.catalog import COST
from mcpbench.metrics.names import metric_named
from mcpbench.report.profit import holds_profits
from mcpbench.sources.locations.files import Fingerprint
from mcpbench.storage.folder import Folder
from mcpbench.summary import FORMAT, DataFacts, DesignSection, HistoryEntry, Json, SplitChoice, Summary

_NO_EFFECT = dict.fromkeys(["timeout", "threads", "resources"])  # an algorithm's keys that change none of its scores


class Outline(TypedDict):
    """The facts that history needs about a finished run. They are kept in run.json, so no summary has to be loaded."""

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
    split: NotRequired[SplitChoice]  # for which the sizes were planned; formats 1 and 2 have it only in the config
    found: NotRequired[SplitChoice | None]  # by this run or by an earlier one in the folder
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


def outline_of(name: str, record: RunRecord | AnalysisRecord, summary: Summary) -> Outline:
    details = summary["details"]
    data = details["data"]
    entry: HistoryEntry = {
        "run": name,
        "finished": details["finished"],
        "features": details["selected"],
        "metric": summary["metric"],
        "means": summary["means"],
        "best": summary["best"],
        "recommended": summary["recommended"],
        "from_final": summary["final"] is not None,
    }
    if summary["metric"] == COST.name and holds_profits(summary):
        entry["profit"] = True
    cuts = {algorithm: own["threshold"] for algorithm, own in summary["tuning"].items() if not own.get("on_margins")}
    if thresholds := {algorithm: cut for algorithm, cut in cuts.items() if cut is not None}:
        entry["thresholds"] = thresholds
    if data:
        config: Mapping[str, Any] = record["config"]
        entry["inputs"] = {
            "path": data["path"],
            "content": _digest(record.get("compared", record["data"])),
            "columns": _digest(sorted(data["columns"])),
            "rows": _digest(_row_settings(config["data"], summary["split"])),
            "algorithms": {name: _digest({**spec, **_NO_EFFECT}) for name, spec in config["algorithms"].items()},
        }
    measure = _measure(summary, data) if data else summary["metric"]
    return {
        "started": details["started"] or details["finished"],
        "target": data["target"] if data else None,
        "measure": _digest([measure, "trained models"] if details["models"] else measure),
        "entry": entry,
    }


def _row_settings(data: Mapping[str, Any], split: SplitChoice | None) -> dict[str, Any]:
    """Return the `data` keys that choose, split and read the rows. A split that was found counts as declared."""
    settings = {**data, **dict.fromkeys(["path", "positive", "exclude", "include", "known", "split"])}
    if split and split["kind"] in ("copies", "order"):
        settings["split"] = split["kind"]
    elif split and split["found"]:
        settings[split["kind"]] = [split["column"]] if split.get("is_feature") else split["column"]
    return settings


def planned_split(record: RunRecord) -> SplitChoice:
    """Return the split for which a run's sizes were planned, as it would be declared."""
    declared = DataConfig.model_validate(record["config"]["data"], extra="ignore").split_choice
    return record.get("split", declared) | {"found": False}


def same_question(first: Outline, second: Outline) -> bool:
    """Return whether two runs have the same target and metric, and a table with the same path or columns."""
    if (first["target"], first["measure"]) != (second["target"], second["measure"]):
        return False
    a, b = first["entry"].get("inputs"), second["entry"].get("inputs")
    return not a or not b or a["path"] == b["path"] or a["columns"] == b["columns"]


def _measure(summary: Summary, data: DataFacts) -> list[Json]:
    """Return the metric's name, with the costs or the positive class if its value depends on them."""
    metric = metric_named(summary["metric"], summary["higher_is_better"])
    if metric.needs_costs:
        return [metric.name, summary["details"]["config"]["costs"]]
    matters = metric.depends_on_positive(len(data["classes"]))
    return [metric.name, data["positive"] if matters else None]


def _digest(value: object) -> str:
    return seeds.digest(_without_blanks(value))[:12]


def _without_blanks(value: object) -> object:
    """Leave out keys that are not set, so that a release with one more key still sees the same settings."""
    if not isinstance(value, Mapping):
        return value
    kept = {key: _without_blanks(item) for key, item in sorted(value.items())}
    return {key: item for key, item in kept.items() if item not in (None, [], {})}
