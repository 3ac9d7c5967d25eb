"""What a run folder was made from: run.json, which may be shared, and the private manifest for export."""

from datetime import UTC, datetime
from typing import Any, cast

from mcpbench.algorithms.build import BUILT_IN, as_given
from mcpbench.algorithms.names import BOOSTERS
from mcpbench.algorithms.roster import Algorithm
from mcpbench.commands.run.conclude import Conclusion
from mcpbench.commands.run.job import Job
from mcpbench.commands.run.setup import left_out
from mcpbench.commands.run.tuning import for_export
from mcpbench.config.model import Config
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.export.manifest import FinishedRun, Manifest, Recipe
from mcpbench.redaction import documented_words, plain_parameters, plain_settings
from mcpbench.run_folder.record import RunRecord
from mcpbench.run_folder.shared_sql import shared_data
from mcpbench.summary import Json, SplitChoice
from mcpbench.versions import versions


def run_record(job: Job, split: SplitChoice, experiment: Experiment) -> RunRecord:
    """Return the content of run.json. A resumed run keeps its first start."""
    before = job.out.run_record()
    return {
        "started": (before and before.get("started")) or datetime.now(UTC).isoformat(timespec="milliseconds"),
        "config": resolved_config(job.config, experiment),
        "data": job.source.fingerprint,
        "versions": versions(),
        "split": split,
        "found": split if split["found"] else before.get("found") if before else None,
        "planned": experiment.sizes.design.section(),
        "left_out": left_out(job.config),
        "reasons": experiment.sizes.reasons,
    }


def resolved_config(config: Config, experiment: Experiment) -> dict[str, Json]:
    """Return the config with every choice filled in. It repeats the run, but for live estimators and hidden text."""
    schema = experiment.blocks.schema
    names = {*schema.features, *experiment.scoring.classes, *BUILT_IN[schema.task], *BOOSTERS}
    return config.model_dump(mode="json", exclude={"algorithms"}) | {
        "data": shared_data(config.data),
        "design": cast(Json, experiment.sizes.design.section()),
        "metric": experiment.metric.name,
        "feature_tests": config.feature_tests.model_dump() if config.feature_tests else False,
        "final": config.final.model_dump() if config.final and experiment.final else False,
        "algorithms": {algorithm.name: _shown(algorithm, names) for algorithm in experiment.algorithms},
    }


def _shown(algorithm: Algorithm, names: set[str]) -> Any:
    """Return an algorithm's settings as they may be shared. `names` are those that the report shows anyway."""
    entry = algorithm.entry
    words = names | documented_words(as_given(entry.estimator, entry.params, algorithm.task))
    shown = entry.model_dump(mode="json", exclude={"estimator", "params", "grid"})
    return {
        "estimator": entry.estimator if isinstance(entry.estimator, str) else plain_settings(entry.estimator, words),
        "params": plain_parameters(entry.params, words),
        **shown,
    }


def finished_run(job: Job, experiment: Experiment, final: Evaluation | None, conclusion: Conclusion) -> FinishedRun:
    """Return the manifest for work/, with the algorithms as they are in this process."""
    config = experiment.config
    algorithms = {own.name: for_export(own, experiment, conclusion.deciding) for own in experiment.algorithms}
    manifest = Manifest(
        work=experiment.work,
        data=config.data,
        fingerprint=job.source.fingerprint,
        seed=config.seed,
        task=experiment.blocks.schema.task,
        most_rows=experiment.most_export_rows,
        window=config.final.window if config.final else None,
        recommended=conclusion.verdict["recommended"],
        recipes={name: Recipe.of(algorithm) for name, algorithm in algorithms.items()},
        final=final.predictions.only(name for name in algorithms if final.results.get(name)) if final else None,
    )
    return FinishedRun(manifest, algorithms)
