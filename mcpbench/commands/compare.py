"""`mcpbench compare`: the verdict and the report, for trained models. It runs in this process, and fits nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mcpbench.commands.assemble import assemble
from mcpbench.commands.compare_request import CompareRequest, prepare_comparison
from mcpbench.commands.default_folders import folder_for_comparison
from mcpbench.commands.result import Result
from mcpbench.errors import RunError
from mcpbench.partition.plan.layout import counts_section
from mcpbench.run_folder.history import history_of
from mcpbench.run_folder.record import AnalysisRecord
from mcpbench.run_folder.shared_sql import shared_data
from mcpbench.run_folder.store import RunFolder, storage_errors
from mcpbench.run_folder.tables import ScoreRow, label, make_tables
from mcpbench.storage.folder import Folder
from mcpbench.storage.temporary import ScratchFolder
from mcpbench.summary import DataFacts, Json, Summary
from mcpbench.versions import versions

if TYPE_CHECKING:
    from mcpbench.trained.judge import Judged
    from mcpbench.trained.line_up import LineUp


def compare_models(
    table: Any,
    predictions: Any,
    models: Any,
    champion: str | None,
    settings: Mapping[str, Any],
    out: RunFolder | None,
    command: str | None = None,
) -> Result:
    """Judge the models. A run folder is written if `out` is given, and always for a `command`."""
    settings = {**settings, "champion": champion}
    with storage_errors(), ScratchFolder() as scratch:
        job = prepare_comparison(table, predictions, models, settings)
        if out is None and command:
            out = folder_for_comparison(job.title, job.config, job.source.fingerprint, job.names)
        if out:
            job.source.check_out(out.url)
            out.check_ours("compare")
        return _compare(job, Folder(scratch) / "work", out, command)


def _compare(job: CompareRequest, work: Folder, out: RunFolder | None, command: str | None) -> Result:
    # These load scikit-learn, so they come after the quick checks.
    from mcpbench.table.counts import count_table
    from mcpbench.trained.judge import judge
    from mcpbench.trained.line_up import line_up

    counts = count_table(job.source, job.source.data, 0, work, _in_turn)
    models = line_up(
        job.config, counts, job.columns, job.models, job.frame, classes=job.classes, from_text=job.source.infers_types
    )
    judged = judge(job.config, counts, models.predictors, models.scoring, models.metric)
    if job.source.has_changed():
        raise RunError(f"The data at {job.config.data.path} changed while it was being read.")
    data: DataFacts = {
        "path": job.config.data.path,
        "target": counts.schema.target,
        "task": counts.schema.task,
        "task_inferred": counts.schema.task_inferred,
        "rows": judged.rows,
        "features": 0,
        "columns": job.names,
        "classes": counts.class_counts,
        "positive": models.scoring.positive,
        "group": counts.schema.group,
        "time": counts.schema.time,
        "cutoff": None,
    }
    if counts.weights and counts.schema.weight:
        data["weight"] = {"column": counts.schema.weight, "effective_rows": counts.weights.effective_rows}
    summary = _summarize(job, models, replace(judged, notices=[*judged.notices, *counts.notices]), data, command)
    rows = (
        ScoreRow(name, label(place), label(place), None, metric, value)
        for name in job.names
        for place, scores in enumerate(judged.scores)
        for metric, value in sorted(scores[name].items())
    )
    tables = make_tables(summary, final=rows)
    if out:
        config = {**summary["details"]["config"], "algorithms": {name: {} for name in job.names}}
        record = AnalysisRecord(config=config, data=None, versions=versions(), compared=job.source.fingerprint)
        summary["details"]["history"] = history_of(out, record, summary)
        with out.held("compare"):
            out.publish(record, summary, tables)
    return Result(summary, tables, out.url if out else None)


def _in_turn(units: Sequence[Callable[[], Any]]) -> list[Any]:
    return [unit() for unit in units]


def _summarize(
    job: CompareRequest, models: "LineUp", judged: "Judged", data: DataFacts, command: str | None
) -> Summary:
    metric = models.metric.name
    design = counts_section((len(judged.scores),))
    summary = assemble(
        metric,
        design,
        judged.rules,
        judged.verdict,
        judged.notices,
        remedy=models.metric.remedy,
        title=job.title,
        command=command,
    )
    summary["calibration"] = judged.calibration
    details = summary["details"]
    details["data"] = data
    details["segments"] = judged.segments
    details["over_time"] = judged.over_time
    details["config"] = _config(job, metric)
    details["models"] = {
        "kinds": judged.kinds,
        "lacking": dict(judged.lacking.by_model),
        "left_out": judged.lacking.rows,
        "filled": True,
        "by_sums": judged.by_sums,
    }
    for name in job.names:
        for measured in judged.scores[0][name]:
            if all(measured in scores[name] for scores in judged.scores):
                mean = float(np.average([scores[name][measured] for scores in judged.scores], weights=judged.shares))
                details["metrics"].setdefault(measured, {})[name] = mean
    return summary


def _config(job: CompareRequest, metric: str) -> dict[str, Json]:
    """A config that `compare` takes in place of the table, and that asks the same again."""
    config = job.config
    shown = config.model_dump(mode="json", include={"data", "costs", "margin", "alpha", "gate"}, exclude_defaults=True)
    shown["data"] = {key: value for key, value in shared_data(config.data).items() if key in shown["data"]}
    periods: dict[str, Json] = (
        {"final": {"periods": config.final.periods}} if config.final and config.final.periods else {}
    )
    return {**shown, "metric": metric, **periods}
