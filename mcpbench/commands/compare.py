"""`mcpbench compare`: the verdict and the report for trained models. It runs in this process, and fits nothing."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mcpbench.commands.assemble import assemble
from mcpbench.commands.compare_request import CompareRequest, prepare_comparison
from mcpbench.commands.default_folders import folder_for_comparison
from mcpbench.commands.result import Result
from mcpbench.errors import RunError
from mcpbench.metrics.catalog import ERROR, ROC_AUC
from mcpbench.partition.plan.layout import counts_section
from mcpbench.run_folder.history import history_of
from mcpbench.run_folder.record import AnalysisRecord
from mcpbench.run_folder.shared_sql import shared_data
from mcpbench.run_folder.store import RunFolder, storage_errors
from mcpbench.run_folder.tables import ScoreRow, label, make_tables
from mcpbench.storage.folder import Folder
from mcpbench.storage.temporary import ScratchFolder
from mcpbench.summary import Summary
from mcpbench.versions import versions


def compare_models(
    table: Any,
    predictions: Any,
    models: Any,
    settings: Mapping[str, Any],
    out: RunFolder | None,
    command: str | None = None,
) -> Result:
    """Compare the models. A run folder is written if `out` is given, and always for a `command`."""
    with storage_errors(), ScratchFolder() as scratch:
        request = prepare_comparison(table, predictions, models, settings)
        fingerprint = request.source.fingerprint
        if out is None and command:
            out = folder_for_comparison(request.title, request.config, fingerprint, request.names)
        if out:
            request.source.check_out(out.url)
            out.check_ours("compare")
        summary, scores = _summarize(request, Folder(scratch) / "work", command)
        tables = make_tables(summary, final=scores)
        if out:
            config = {**summary["details"]["config"], "algorithms": {name: {} for name in request.names}}
            record = AnalysisRecord(config=config, data=None, versions=versions(), compared=fingerprint)
            summary["details"]["history"] = history_of(out, record, summary)
            with out.held("compare"):
                out.publish(record, summary, tables)
    return Result(summary, tables, out.url if out else None)


def _summarize(request: CompareRequest, work: Folder, command: str | None) -> tuple[Summary, list[ScoreRow]]:
    """Read the table and score the models. Return the summary, and every score in each period."""
    # These load scikit-learn, so they come after the quick checks.
    from mcpbench.metrics.choose import task_of_metric
    from mcpbench.table.counts import count_table
    from mcpbench.trained.build import build_predictors
    from mcpbench.trained.judge import TooFewPeriodsError, judge

    config = request.config
    source = request.source
    counts = count_table(
        source, source.data, 0, work, lambda units: [unit() for unit in units], preferred_task=task_of_metric(config)
    )
    predictors, scoring, metric = build_predictors(
        config, counts, request.columns, request.models, request.frame,
        classes=request.classes, from_text=source.infers_types,
    )  # fmt: skip
    try:
        comparison = judge(config, counts, predictors, scoring, metric)
    except TooFewPeriodsError:
        if config.metric is not None or metric is not ROC_AUC:
            raise
        # It was only the default, and the error rate can score periods that lack the rare class.
        return _summarize(replace(request, config=config.model_copy(update={"metric": ERROR.name})), work, command)
    if source.has_changed():
        raise RunError(f"The data at {config.data.path} changed while it was being read.")

    summary = assemble(
        metric.name, counts_section((len(comparison.scores),)), comparison.rules, comparison.verdict,
        [*comparison.notices, *counts.notices], remedy=metric.remedy, title=request.title, command=command,
    )  # fmt: skip
    summary["calibration"] = comparison.calibration
    summary["tuning"] = comparison.tuning
    summary["deciles"] = comparison.deciles
    details = summary["details"]
    details["segments"] = comparison.segments
    details["over_time"] = comparison.over_time
    details["models"] = comparison.details
    data = details["data"] = {
        "path": config.data.path,
        "target": counts.schema.target,
        "task": counts.schema.task,
        "task_inferred": counts.schema.task_inferred,
        "rows": comparison.rows,
        "features": 0,
        "columns": request.names,
        "classes": counts.class_counts,
        "positive": scoring.positive,
        "group": counts.schema.group,
        "time": counts.schema.time,
        "cutoff": None,
    }
    if counts.weights and counts.schema.weight:
        data["weight"] = {"column": counts.schema.weight, "effective_rows": counts.weights.effective_rows}
    if counts.schema.exposure is not None:
        data["exposure"] = counts.schema.exposure
    if config.metric is None and not config.costs:
        data["metric_inferred"] = True
    # `compare` takes this config in place of the table, and then repeats the comparison.
    given = config.identity()
    given["data"] = {key: value for key, value in shared_data(config.data).items() if key in given["data"]}
    details["config"] = given | {"metric": metric.name}

    rows = []
    for name in request.names:
        periods = [scores[name] for scores in comparison.scores]
        for index, scores in enumerate(periods):
            rows += [ScoreRow(name, label(index), label(index), None, *score) for score in sorted(scores.items())]
        for key in periods[0]:
            if all(key in scores for scores in periods):
                mean = np.average([scores[key] for scores in periods], weights=comparison.shares)
                details["metrics"].setdefault(key, {})[name] = float(mean)
    return summary, rows
