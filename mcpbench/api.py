"""`run`, `compare` and `analyze`. Each loads its heavy libraries only once its input has been checked."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from mcpbench.commands.run.job import Job, prepare, run_folder
from mcpbench.errors import InputError, refuse_windows
from mcpbench.execution.cluster import Scheduler

if TYPE_CHECKING:
    from pandas import DataFrame

    from mcpbench.commands.result import Result
    from mcpbench.console.preview import Preview

Location = str | os.PathLike[str]
Request: TypeAlias = "Location | Mapping[str, Any] | DataFrame"


@overload
def run(config_or_data: "Request", *, dry_run: Literal[False] = False, **settings: Any) -> "Result": ...
@overload
def run(config_or_data: "Request", *, dry_run: Literal[True], **settings: Any) -> "Preview": ...
@overload
def run(config_or_data: "Request", *, dry_run: bool, **settings: Any) -> "Result | Preview": ...
def run(
    config_or_data: "Request",
    *,
    target: str | None = None,
    algorithms: Sequence[str] | Mapping[str, Any] | None = None,
    out: Location | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    no_prefect: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> "Result | Preview":
    """Compare algorithms on a table, test their features, and write a run folder with the report.

    `config_or_data` is a config (a YAML file or a mapping), a table's path or URL, or a DataFrame. `algorithms` lists
    built-in names or import paths, or maps names to estimators or to config entries. `settings` are any other config
    keys, such as `metric`, `margin` or `design`, and override the config's key by key, in any order. A key of `data`,
    `design`, `final` or `gate` may be given bare, as in `time="day"`.
    `scheduler` is a running Dask cluster: its address, a Client, or a cluster object.

    Returns a result with `summary`, `tables`, `best`, `recommended` and `out`, which shows the report in a notebook.
    An algorithm that failed, or a gate that was not passed, is in the summary and raises nothing. With `dry_run`, the
    result has only `summary`. Raises InputError for bad input, and RunError if the run could not finish.
    """
    refuse_windows()
    settings |= {"target": target, "algorithms": algorithms, "seed": seed}
    job = prepare(config_or_data, settings, out=out, workers=workers, scheduler=scheduler)
    return launch(job, no_prefect=no_prefect, dry_run=dry_run)


def launch(job: Job, *, no_prefect: bool, dry_run: bool) -> "Result | Preview":
    """Do a job, with its progress shown: as a dry run, directly, or as a Prefect flow."""
    from mcpbench.console.progress import show_progress

    with show_progress() as progress:
        if dry_run:
            from mcpbench.commands.run.dry_run import preview

            return preview(job, progress)
        if no_prefect:
            from mcpbench.commands.run.execute import execute

            return execute(job, progress)
        from mcpbench.flows.launch import run_as_flow

        return run_as_flow(job, progress)


def compare(
    table: "Request",
    *,
    target: str | None = None,
    predictions: Sequence[str] | None = None,
    models: Mapping[str, Any] | None = None,
    classes: Sequence[Any] | None = None,
    metric: str | Callable[..., float] | None = None,
    positive: str | int | bool | None = None,
    margin: float | None = None,
    alpha: float | None = None,
    champion: str | None = None,
    group: str | None = None,
    time: str | None = None,
    periods: int | str | None = None,
    weight: str | None = None,
    segments: Sequence[str] | None = None,
    out: Location | None = None,
    **settings: Any,
) -> "Result":
    """Judge trained models on rows that none of them was trained on. Nothing is fitted.

    `table` is a path or URL, a DataFrame, or a config. `predictions` lists its columns of labels, of numbers or of the
    positive class's probability, and `models` maps names to fitted estimators. `classes` lists the labels that 0, 1
    and so on stand for, in models that were trained on class numbers. `settings` are other config keys, such as `costs`
    or `where`. Nothing is written unless `out` is given. Raises InputError for bad input.
    """
    from mcpbench.commands.compare import compare_models

    settings |= {"target": target, "metric": metric, "positive": positive, "margin": margin, "alpha": alpha}
    settings |= {"group": group, "time": time, "periods": periods, "weight": weight, "segments": segments}
    settings["classes"] = classes
    return compare_models(table, predictions, models, champion, settings, None if out is None else run_folder(out))


def analyze(
    scores: "Location | DataFrame",
    *,
    out: Location | None = None,
    higher_is_better: bool | None = None,
    lower_is_better: bool | None = None,
    margin: float | None = None,
    alpha: float = 0.05,
    score: str | None = None,
    algorithm: str | None = None,
    block: str | Sequence[str] | None = None,
    dataset: str | None = None,
    independent: bool = False,
) -> "Result":
    """Compare algorithms from scores made elsewhere: a long table, or a wide one with a column for each algorithm.

    A search's `cv_results_` as a DataFrame, and a folder of runs on different tables, are read too. `score`,
    `algorithm`, `block` and `dataset` choose the columns. Folds are tested with a correction for their overlap, and
    datasets by ranks; `independent` takes every row for an independent block instead.

    The direction is needed unless the score column names a known metric. Values are never rescaled, so `margin` is
    in their units. Nothing is written unless `out` is given.
    """
    from mcpbench.commands.analyze import analyze_scores
    from mcpbench.score_tables.roles import Choices

    if lower_is_better is not None:
        if higher_is_better == lower_is_better:
            raise InputError("higher_is_better and lower_is_better contradict each other; give one.")
        higher_is_better = not lower_is_better
    choices = Choices(score, algorithm, block, dataset, independent)
    return analyze_scores(
        scores, choices, None if out is None else run_folder(out), higher_is_better, margin, alpha, None
    )
