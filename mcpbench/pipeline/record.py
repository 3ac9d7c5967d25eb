"""run.json: what a run folder was made from."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from mcpbench.pipeline.environment import versions
from mcpbench.pipeline.experiment import Experiment, left_out
from mcpbench.pipeline.job import Job
from mcpbench.pipeline.redaction import HIDDEN, SECRET_NAME, redact


def run_record(job: Job, experiment: Experiment) -> dict[str, Any]:
    return {
        "started": (job.out.record() or {}).get("started") or datetime.now(UTC).isoformat(timespec="milliseconds"),
        "config": resolved_config(experiment),
        "data": job.source.fingerprint,
        "versions": versions(),
        "planned": experiment.plan.design.section(),
        "left_out": left_out(job.config),
        "reasons": experiment.plan.reasons,
    }


def resolved_config(experiment: Experiment) -> dict[str, Any]:
    """A config with nothing left to choose, which repeats the run unless it held live estimators or secrets."""
    config = experiment.config
    return config.model_dump(mode="json", exclude={"algorithms"}) | {
        "design": experiment.plan.design.section(),
        "metric": experiment.metric.name,
        "feature_tests": config.feature_tests.model_dump() if config.feature_tests else False,
        "algorithms": {algorithm.name: _plain(dict(algorithm.entry)) for algorithm in experiment.algorithms},
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            str(key): HIDDEN if SECRET_NAME.search(str(key)) and item else _plain(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, str):
        return redact(value)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return {"estimator": _plain(type(value)), "params": _plain(value.get_params(deep=False))}
    if hasattr(value, "__qualname__"):
        return f"{getattr(value, '__module__', '')}.{value.__qualname__}"
    return str(value) if isinstance(value, float) else f"<{type(value).__name__}>"
