"""Earlier runs, found in the folders beside a run."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mcpbench.errors import InputError
from mcpbench.metrics.catalog import is_import_path
from mcpbench.pipeline.store import RunFolder
from mcpbench.report.history import changes
from mcpbench.report.text import number
from mcpbench.storage import Folder

_MOST_FOLDERS = 1000
_MOST_IN_A_REPORT = 30


def runs_in(parent: Folder) -> list[tuple[str, dict[str, Any]]]:
    """The name and summary of each finished run directly in the folder, oldest first."""
    fs, root = parent.locate()
    try:
        listed = fs.ls(root or "/", detail=True)
    except (FileNotFoundError, PermissionError):
        return []
    names = sorted(entry["name"].rstrip("/").rpartition("/")[2] for entry in listed if entry["type"] == "directory")
    names = names[-_MOST_FOLDERS:]
    with ThreadPoolExecutor(8) as pool:
        summaries = pool.map(lambda name: _summary(parent / name), names)
        runs = [(name, summary) for name, summary in zip(names, summaries, strict=True) if summary]
    return sorted(runs, key=lambda run: _started(run[1]))


def _started(summary: Mapping[str, Any]) -> str:
    """When its data was first read. Resuming an old run does not make it the newest."""
    return str(summary["details"].get("started") or summary["details"]["finished"])


def _summary(folder: Folder) -> dict[str, Any] | None:
    try:
        summary = RunFolder(folder).summary()
    except (InputError, PermissionError, IsADirectoryError):  # a neighbour is not this run's concern
        return None
    if summary:
        summary["details"].pop("history", None)
    return summary


def entry(name: str, summary: Mapping[str, Any]) -> dict[str, Any]:
    details = summary["details"]
    found = {key: summary[key] for key in ("metric", "means", "best", "recommended")}
    return {"run": name, "finished": details["finished"], "features": details.get("selected", {}), **found}


def same_question(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """The same target and metric, on a table at the same place or with the same columns."""
    a, b = one["details"].get("data"), other["details"].get("data")
    if not a or not b:
        return one["metric"] == other["metric"] and not a and not b
    if _measure(one) != _measure(other):
        return False
    return bool(a["target"] == b["target"] and (a["path"] == b["path"] or set(a["columns"]) == set(b["columns"])))


def _measure(summary: Mapping[str, Any]) -> tuple[str, Any]:
    """The metric, with the setting that gives it its meaning."""
    metric, details = summary["metric"], summary["details"]
    if metric == "cost":
        return metric, details["config"]["costs"]
    symmetric = metric == "roc_auc" and len(details["data"]["classes"]) == 2
    about_one_class = metric in ("f1", "average_precision", "roc_auc") or is_import_path(metric)
    return metric, details["data"]["positive"] if about_one_class and not symmetric else None


def history_of(out: RunFolder, summary: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Oldest first and this run last; empty if it is the first."""
    parent, _, own = out.url.rstrip("/").rpartition("/")
    if parent.endswith(":/"):  # a whole bucket has no neighbours
        return []
    earlier = [
        entry(name, run)
        for name, run in runs_in(Folder(parent or "/"))
        if name != own and _started(run) < _started(summary) and same_question(run, summary)
    ]
    return [*earlier, entry(own, summary)][-_MOST_IN_A_REPORT:] if earlier else []


def describe_history(parent: Folder) -> list[str]:
    """For each question asked in the folder, a line for each run and then what moved."""
    questions: list[list[tuple[str, dict[str, Any]]]] = []
    for run in runs_in(parent):
        asked = next((runs for runs in questions if same_question(runs[-1][1], run[1])), None)
        if asked is None:
            questions.append([run])
        else:
            asked.append(run)
    if not questions:
        raise InputError(f"{parent.url} holds no finished runs. Give the folder that the run folders are in.")
    lines = []
    for runs in questions:
        last = runs[-1][1]
        data = last["details"].get("data")
        subject = f"{data['target']!r} in {data['path']}" if data else "Scores made elsewhere"
        lines.append(f"{subject}, by {last['metric']}:")
        for name, summary in runs:
            means = ", ".join(f"{algorithm} {number(mean, summary)}" for algorithm, mean in summary["means"].items())
            when = _started(summary)[:16].replace("T", " ")
            lines += [f"  {when} UTC  {name}  best: {', '.join(summary['best']) or 'none'}", f"      {means}"]
        lines += [*(f"  {line}" for line in changes([entry(*run) for run in runs])), ""]
    return lines[:-1]
