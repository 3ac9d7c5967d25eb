"""run.json: what a run folder was made from."""

from datetime import UTC, datetime
from typing import Any, cast

from mcpbench.algorithms.build import BUILT_IN, as_given
from mcpbench.algorithms.names import BOOSTERS
from mcpbench.algorithms.roster import Algorithm
from mcpbench.commands.run.job import Job
from mcpbench.commands.run.setup import left_out
from mcpbench.evaluation.experiment import Experiment
from mcpbench.redaction import documented_words, plain_parameters, plain_settings
from mcpbench.run_folder.record import RunRecord
from mcpbench.run_folder.shared_sql import shared_data
from mcpbench.summary import Json
from mcpbench.versions import versions


def run_record(job: Job, experiment: Experiment) -> RunRecord:
    """The content of run.json. A resumed run keeps its first start."""
    before = job.out.run_record()
    return {
        "started": (before and before.get("started")) or datetime.now(UTC).isoformat(timespec="milliseconds"),
        "config": resolved_config(experiment),
        "data": job.source.fingerprint,
        "versions": versions(),
        "planned": experiment.plan.design.section(),
        "left_out": left_out(job.config),
        "reasons": experiment.plan.reasons,
    }


def resolved_config(experiment: Experiment) -> dict[str, Json]:
    """A config with nothing left to choose, which repeats the run unless it held live estimators or hidden text."""
    config = experiment.config
    schema = experiment.blocks.schema
    names = {*schema.features, *experiment.scoring.classes, *BUILT_IN[schema.task], *BOOSTERS}
    return config.model_dump(mode="json", exclude={"algorithms"}) | {
        "data": shared_data(config.data),
        "design": cast(Json, experiment.plan.design.section()),
        "metric": experiment.metric.name,
        "feature_tests": config.feature_tests.model_dump() if config.feature_tests else False,
        "final": config.final.model_dump() if config.final and experiment.final else False,
        "algorithms": {algorithm.name: _shown(algorithm, names) for algorithm in experiment.algorithms},
    }


def _shown(algorithm: Algorithm, names: set[str]) -> Any:
    """An algorithm's settings as they may be shared. `names` are those that the report shows anyway."""
    entry = algorithm.entry
    words = names | documented_words(as_given(entry.estimator, entry.params, algorithm.task))
    shown = entry.model_dump(mode="json", exclude={"estimator", "params", "grid"})
    return {
        "estimator": entry.estimator if isinstance(entry.estimator, str) else plain_settings(entry.estimator, words),
        "params": plain_parameters(entry.params, words),
        **shown,
    }
