"""`mcpbench.run` and `mcpbench.analyze`. Each loads its heavy libraries only once its input has been checked."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mcpbench.errors import InputError
from mcpbench.pipeline.job import Job, prepare, run_folder

if TYPE_CHECKING:
    from pandas import DataFrame

    from mcpbench.pipeline.result import Result

Location = str | os.PathLike[str]


def run(
    config_or_data: "Location | Mapping[str, Any] | DataFrame",
    *,
    target: str | None = None,
    algorithms: Sequence[str] | Mapping[str, Any] | None = None,
    out: Location | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    no_prefect: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> Any:
    """Compare algorithms on a table, test their features, and write a run folder with the report.

    `config_or_data` is a config (a YAML file or a mapping), a table's path or URL, or a DataFrame. `algorithms` lists
    built-in names or import paths, or maps names to estimators or to config entries. `settings` are any other config
    keys, such as `metric`, `margin` or `design`; a key of `data` or `design` may be given bare, as in `time="day"`.

    Returns a result with `summary`, `tables`, `best`, `recommended` and `out`, which shows the report in a notebook.
    An algorithm that failed, or a gate that was not passed, is in the summary and raises nothing. With `dry_run`, the
    result has only `summary`. Raises InputError for bad input, and RunError if the run could not finish.
    """
    settings |= {"target": target, "algorithms": algorithms, "seed": seed}
    job = prepare(config_or_data, settings, out=out, workers=workers, scheduler=scheduler)
    return launch(job, no_prefect=no_prefect, dry_run=dry_run)


def launch(job: Job, *, no_prefect: bool, dry_run: bool) -> Any:
    from mcpbench.pipeline.progress import show_progress

    with show_progress() as progress:
        if dry_run:
            from mcpbench.pipeline.dry_run import preview

            return preview(job, progress)
        if no_prefect:
            from mcpbench.pipeline.run import execute

            return execute(job, progress)
        from mcpbench.flows.launch import run_as_flow

        return run_as_flow(job, progress)


def analyze(
    scores: "Location | DataFrame",
    *,
    out: Location | None = None,
    higher_is_better: bool | None = None,
    lower_is_better: bool | None = None,
    margin: float | None = None,
    alpha: float = 0.05,
) -> "Result":
    """Compare algorithms from scores made elsewhere: a long table, or a wide one with a column for each algorithm.

    The direction is needed unless the score column names a known metric. Values are never rescaled, so `margin` is
    in their units. Nothing is written unless `out` is given.
    """
    from mcpbench.pipeline.analysis import analyze_scores

    if lower_is_better is not None:
        if higher_is_better == lower_is_better:
            raise InputError("higher_is_better and lower_is_better contradict each other; give one.")
        higher_is_better = not lower_is_better
    return analyze_scores(scores, None if out is None else run_folder(out), higher_is_better, margin, alpha, None)
