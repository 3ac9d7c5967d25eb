"""The last stage: from the units' records to summary.json and the tables."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from mcpbench.algorithms.roster import BASELINE, twins
from mcpbench.errors import Notice
from mcpbench.pipeline import checks, tables
from mcpbench.pipeline.environment import versions
from mcpbench.pipeline.experiment import Experiment
from mcpbench.pipeline.features import FeatureTests
from mcpbench.pipeline.fits import Fitted
from mcpbench.pipeline.history import history_of
from mcpbench.pipeline.job import Job
from mcpbench.pipeline.record import resolved_config
from mcpbench.pipeline.session import Session
from mcpbench.pipeline.store import outline
from mcpbench.stats.conclude import conclude

_PER_FEATURE = ("score", "effect_size", "p_raw", "p", "at_floor", "selected")


def summarize(
    job: Job, experiment: Experiment, session: Session, sizes: list[Fitted], tests: FeatureTests, audit: list[Notice]
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    config, design, metric, main = job.config, experiment.design, experiment.metric.name, sizes[0]
    champion = config.gate.champion if config.gate else None
    summary = outline(metric, experiment.rules, design.section())
    summary["failed"] = {name: failure.cause for name, failure in sorted(session.failed.items()) if name != BASELINE}
    if main.names:
        summary |= conclude(
            main.scores(metric),
            experiment.rules,
            baseline=main.matrix(BASELINE, metric) if BASELINE in main.records else None,
            curve=[fitted.scores(metric) for fitted in sizes[1:] if fitted.names],
            twins=twins(experiment.algorithms),
            champion=champion,
            test_rows=design.test_rows,
        )
        at = next(fitted for fitted in sizes if fitted.size.train_rows == summary["recommendation"]["train_rows"])
        summary["reserved"] = checks.reserved_score(experiment, session, summary["recommended"], at)
    elif champion:
        summary["gate"] = {"champion": champion, "passed": False, "beaten_by": [], "train_rows": design.train_rows}
    findings = {name: tests.findings[name] for name in main.names if name in tests.findings}
    untested = {name: tests.failures[name].cause for name in main.names if name in tests.failures}
    notices = [*audit, *experiment.notices, *(_untested(name, cause) for name, cause in untested.items())]
    if fault := session.failed.get(BASELINE):
        message = f"The baseline could not be scored ({fault.cause}), so nothing shows that the features help at all."
        notices.append(Notice("check_failed", f"{message} Larger blocks may mend it."))
    summary["warnings"] += [notice._asdict() for notice in notices]
    summary["details"] |= _setting(job, experiment) | _measurements(experiment, sizes)
    summary["details"] |= {"feature_tests": _feature_tests(experiment, findings), "feature_failures": untested}
    summary["details"]["selected"] = {
        name: [feature for feature, kept in zip(found["features"], found["selected"], strict=True) if kept]
        for name, found in findings.items()
    }
    summary["details"]["history"] = history_of(job.out, summary)
    classes = experiment.yardstick.classes
    return summary, tables.assemble(
        summary,
        scores=_scores(main),
        curves=(row for fitted in sizes[1:] for row in _scores(fitted)),
        confusion=(
            cell | {"actual": classes[actual], "predicted": classes[predicted], "count": count}
            for cell in tables.cells(main.records, main.names)
            for actual, predicted, count in cell.get("confusion", ())
        ),
        features=_features(experiment, main, findings),
        bias_variance=checks.bias_variance(experiment, session, main),
    )


def _untested(name: str, cause: str) -> Notice:
    return Notice(
        "check_failed",
        f"The feature test of {name!r} failed ({cause}); its scores are not affected. The association test fits it on "
        "one feature at a time. If it needs them all, set feature_tests.test to `reliance`.",
    )


def _scores(fitted: Fitted) -> Iterator[dict[str, Any]]:
    for cell in tables.cells(fitted.records, fitted.names):
        for metric, value in sorted(cell["values"].items()):
            yield cell | {"metric": metric, "value": value, "train_rows": fitted.size.train_rows}


def _features(experiment: Experiment, main: Fitted, findings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for name in main.names:
        records, found = main.records[name], findings.get(name)
        selects = "kept" in records[0]
        kept = Counter(index for record in records for index in record.get("kept", ()))
        tested = {feature: index for index, feature in enumerate(found["features"])} if found else {}
        for index, feature in enumerate(experiment.blocks.schema.features if found or selects else ()):
            result = {key: found[key][tested[feature]] for key in _PER_FEATURE} if found else {}
            fraction = kept[index] / len(records) if selects else None
            yield {"algorithm": name, "feature": feature, "kept_fraction": fraction, **result}


def _feature_tests(experiment: Experiment, findings: dict[str, Any]) -> dict[str, Any]:
    settings = experiment.config.feature_tests
    keys = ("rows", "score_name", "effect_name", "hypothesis", "critical", "null_max")
    return {
        name: settings.model_dump()
        | {key: found[key] for key in keys}
        | {"z": dict(zip(found["features"], found["z"], strict=True))}
        for name, found in findings.items()
        if settings
    }


def _setting(job: Job, experiment: Experiment) -> dict[str, Any]:
    """What was asked, and of which data."""
    schema, data = experiment.blocks.schema, job.config.data
    return {
        "title": job.title,
        "started": (job.out.record() or {}).get("started"),
        "finished": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "data": {
            "path": data.path,
            "target": data.target,
            "task": schema.task,
            "task_inferred": schema.task_inferred,
            "rows": experiment.rows,
            "features": len(schema.features),
            "columns": list(schema.features),
            "classes": experiment.class_counts,
            "positive": experiment.yardstick.positive,
            "group": data.group,
            "time": data.time,
            "cutoff": experiment.blocks.cutoff,
        },
        "plan": experiment.plan.reasons + experiment.plan.remarks,
        "seed": job.config.seed,
        "command": job.command,
        "config": resolved_config(experiment),
        "versions": versions(),
    }


def _measurements(experiment: Experiment, sizes: list[Fitted]) -> dict[str, Any]:
    main, primary = sizes[0], experiment.metric.name
    measured = dict.fromkeys(metric for name in main.names for metric in main.records[name][0]["tests"][0]["values"])
    means = {metric: {name: main.matrix(name, metric).mean() for name in main.names} for metric in measured}
    return {
        "times": {name: main.times(name) for name in main.names},
        "metrics": {
            metric: {name: float(mean) for name, mean in by_name.items() if np.isfinite(mean)}
            for metric, by_name in means.items()
        },
        "gaps": [
            {"algorithm": name, "train_rows": fitted.size.train_rows, "cause": failure.cause}
            for fitted in sizes[1:]
            for name, failure in sorted(fitted.gaps.items())
            if name in main.records
        ],
        "periods": [
            period
            for index, (label, _) in enumerate(experiment.blocks.periods if main.names else ())
            if (period := _period(main, index, label, primary))["means"]
        ],
    }


def _period(main: Fitted, index: int, label: str, metric: str) -> dict[str, Any]:
    by_name = {name: [record["periods"][index] for record in main.records[name]] for name in main.names}
    rows = [part["rows"] for part in by_name[main.names[0]]]
    values = {name: [p["values"][metric] for p in parts if metric in p["values"]] for name, parts in by_name.items()}
    return {
        "label": label,
        "rows": rows[0] if main.size.crossed else sum(rows),
        "means": {name: float(np.mean(found)) for name, found in values.items() if found},
    }
