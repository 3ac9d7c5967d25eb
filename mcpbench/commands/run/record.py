"""What a run folder was made from: run.json, which may be shared, and the private manifest for export."""

from datetime import UTC, datetime
from typing import Any, cast

from mcpbench.algorithms.roster import Algorithm
from mcpbench.commands.run.conclude import Conclusion
from mcpbench.commands.run.job import Job
from mcpbench.commands.run.setup import left_out
from mcpbench.commands.run.tuning import for_export, shown_words
from mcpbench.config.model import Config
from mcpbench.config.tuning import BudgetPlan
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.export.manifest import FinishedRun, Manifest, Recipe
from mcpbench.redaction import plain_parameters, plain_settings
from mcpbench.run_folder.record import RunRecord
from mcpbench.run_folder.shared_sql import shared_data
from mcpbench.summary import Json, SplitChoice
from mcpbench.tuning.stage import Tuned
from mcpbench.versions import versions


def run_record(job: Job, split: SplitChoice, experiment: Experiment) -> RunRecord:
    """Return the content of run.json. A resumed run keeps its first start."""
    before = job.out.run_record()
    return {
        "started": (before and before.get("started")) or datetime.now(UTC).isoformat(timespec="milliseconds"),
        "config": resolved_config(job.config, experiment, Tuned(experiment), None),
        "data": job.source.fingerprint,
        "versions": versions(),
        "split": split,
        "found": split if split["found"] else before.get("found") if before else None,
        "planned": experiment.sizes.design.section(),
        "left_out": left_out(job.config),
        "reasons": experiment.sizes.reasons,
    }


def resolved_config(config: Config, experiment: Experiment, tuned: Tuned, plan: BudgetPlan | None) -> dict[str, Json]:
    """Return the config with every choice filled in. It repeats the run, but for live estimators and hidden text."""
    config = config.model_copy(update={"blend": config.blends, "budget_plan": plan})
    design = experiment.sizes.design.section()
    final = config.final.model_dump() if config.final and experiment.final else None
    if final and final["train_rows"] is None and (limit := tuned.experiment.memory_limit):
        final["train_rows"] = limit["train_rows"]
    if final and not config.design.max_pooled_rows and design["max_pooled_rows"] < experiment.most_export_rows:
        del design["max_pooled_rows"]  # in a config it would cap the final too
    return config.model_dump(mode="json", exclude={"algorithms"}) | {
        "data": shared_data(config.data),
        "design": cast(Json, design),
        "metric": experiment.metric.name,
        "feature_tests": config.feature_tests.model_dump() if config.feature_tests else False,
        "final": final or False,
        "algorithms": {algorithm.name: _shown(algorithm, experiment, tuned) for algorithm in experiment.algorithms},
    }


def _shown(algorithm: Algorithm, experiment: Experiment, tuned: Tuned) -> Any:
    """Return an algorithm's settings as they may be shared."""
    entry = algorithm.entry
    words = shown_words(algorithm, experiment)
    shown = entry.model_dump(mode="json", exclude={"estimator", "params", "grid", "tune"})
    shown["tune"] = entry.tune
    if tuned.tuner:  # a grid's combinations are listed as plain entries, which a budget would tune
        shown["tune"] = tuned.tuner.spaces[algorithm.name].is_searched
    if entry.tuned_values:
        shown["tune"] = plain_parameters(entry.tuned_values, words | {"low", "high", "log"})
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
