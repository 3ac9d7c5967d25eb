"""What a finished run hands to export."""

from mcpbench.commands.run.job import Job
from mcpbench.commands.run.summarize import Outcomes
from mcpbench.evaluation.final import final_unit
from mcpbench.export.manifest import FinalFiles, FinishedRun, Manifest, Recipe


def finished_run(job: Job, outcomes: Outcomes, recommended: str | None) -> FinishedRun:
    """The manifest for work/, with the algorithms as they are in this process."""
    experiment, config = outcomes.experiment, job.config
    algorithms, final = {algorithm.name: algorithm for algorithm in experiment.algorithms}, None
    if (cut := experiment.final) and (played := outcomes.played):
        fits = {
            name: [final_unit(experiment, cut, algorithm, fold).name for fold in range(len(played.results[name]))]
            for name, algorithm in algorithms.items()
            if played.results.get(name)
        }
        final = FinalFiles(cut.stored, cut.splits.splits, fits)
    manifest = Manifest(
        work=experiment.work,
        data=config.data,
        fingerprint=job.source.fingerprint,
        seed=config.seed,
        task=experiment.blocks.schema.task,
        most_rows=(config.final and config.final.train_rows) or experiment.design.max_pooled_rows,
        window=config.final.window if config.final else None,
        recommended=recommended,
        recipes={name: Recipe.of(algorithm) for name, algorithm in algorithms.items()},
        final=final,
    )
    return FinishedRun(manifest, algorithms)
