"""`run`, `compare` and `analyze`. Each loads its heavy libraries only once its input has been checked."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from mcpbench.commands.run.job import Job, prepare, run_folder
from mcpbench.errors import refuse_windows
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
    """Compare learning algorithms on a table, test their features, and write a run folder with the report.

    An algorithm that fails, or a gate that is not passed, raises nothing: see the result's `outcome` and `summary`.

    Args:
        config_or_data: A table, as a path, a URL or a DataFrame; or a config, as a YAML file or a mapping.
        target: The column to predict.
        algorithms: Built-in names or import paths, or a mapping from a name to an estimator or a config entry.
            By default, the built-in algorithms for the task.
        out: The run folder. By default, one under `runs/` that is named after the experiment. A run resumes from
            the work that the folder already holds.
        seed: The seed of every random choice. By default 0.
        workers: The number of local worker processes. By default, one for each core.
        scheduler: A running Dask cluster to use instead: its address, a Client, or a cluster object.
        no_prefect: Run the stages directly, and not as a Prefect flow.
        dry_run: Only plan the run, and estimate its time and the smallest gap that it would find.
        **settings: Any other config keys, such as `budget`, `metric` or `design`. They override the config's key by
            key. A key of `data`, `design`, `final` or `gate` may be given by itself, as in `time="day"`.

    Returns:
        A `Result`, with `outcome`, `recommended`, `best`, `summary`, `tables` and `out`. That of a dry run has only
        `summary`.

    Raises:
        InputError: If the table or a setting cannot be used.
        RunError: If the run could not finish. Its finished work is kept.
    """
    refuse_windows()
    settings |= {"target": target, "algorithms": algorithms, "seed": seed}
    job = prepare(config_or_data, settings, out=out, workers=workers, scheduler=scheduler)
    return launch(job, no_prefect=no_prefect, dry_run=dry_run)


def launch(job: Job, *, no_prefect: bool, dry_run: bool) -> "Result | Preview":
    """Run a job as a dry run, directly or as a Prefect flow, and show its progress."""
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
    threshold: float | str | None = None,
    positive: str | int | bool | None = None,
    margin: float | None = None,
    alpha: float | None = None,
    champion: str | None = None,
    challenger: str | None = None,
    require: Literal["better", "no-worse"] | None = None,
    runs: int | None = None,
    group: str | None = None,
    time: str | None = None,
    periods: int | str | None = None,
    weight: str | None = None,
    exposure: str | None = None,
    segments: Sequence[str] | None = None,
    out: Location | None = None,
    **settings: Any,
) -> "Result":
    """Compare trained models on rows that none of them was trained on. Nothing is fitted.

    Args:
        table: The test rows, as a path, a URL or a DataFrame; or a config that names them.
        target: The column with the true values.
        predictions: The columns that hold a model's labels, numbers or probabilities of the positive class.
        models: A mapping from a name to a fitted estimator or a bundle's folder. Each predicts from the other columns.
        classes: The labels that 0, 1 and so on stand for, in models that were trained on class numbers.
        metric: A built-in metric's name, a scorer, or a scorer's name or import path. By default `error` or `rmse`, or
            `roc_auc` if a class is rare and every model gives scores.
        threshold: The probability above which the positive class is predicted. By default "auto": for `cost`, `f1`
            and `balanced_error`, each model's is chosen on some rows, and all models are judged on the others.
        positive: The class that probabilities and one-class metrics refer to.
        margin: A gap smaller than this, in the metric's units, does not matter.
        alpha: The accepted chance of a false winner. By default 0.05.
        champion: The model in production. The gate fails if another is shown to beat it by more than the margin.
        challenger: The model to promote. The gate then passes only if it is shown to meet `require`.
        require: "better", the default, to beat the champion by the margin; or "no-worse", to be within the margin.
        runs: The number of runs of this gate, such as a month's, that share alpha. By default 1.
        group: A column whose rows with one value, such as a customer's, count as one unit in every interval.
        time: The column that says when each row happened. The models are then compared period by period.
        periods: The number of periods, or their length, such as "1 month".
        weight: The column with each row's weight in every score.
        exposure: The column that the target is a count or an amount over. Predictions are totals, and not rates.
        segments: Columns for each of whose values the recommended model is compared with the champion or runner-up.
        out: The run folder to write. By default nothing is written.
        **settings: Other config keys, such as `costs` or `where`.

    Returns:
        A `Result`, with `outcome`, `recommended`, `best`, `summary`, `tables` and `out`.

    Raises:
        InputError: If the table, a model or a setting cannot be used.
        RunError: If the table changed while it was read, or the storage failed.
    """
    from mcpbench.commands.compare import compare_models

    settings |= {"target": target, "metric": metric, "positive": positive, "margin": margin, "alpha": alpha}
    settings |= {"group": group, "time": time, "periods": periods, "weight": weight, "segments": segments}
    settings |= {"classes": classes, "threshold": threshold, "exposure": exposure}
    settings |= {"champion": champion, "challenger": challenger, "require": require, "runs": runs}
    return compare_models(table, predictions, models, settings, None if out is None else run_folder(out))


def analyze(
    scores: "Location | DataFrame",
    *,
    out: Location | None = None,
    higher_is_better: bool | None = None,
    margin: float | None = None,
    alpha: float = 0.05,
    score: str | None = None,
    algorithm: str | None = None,
    block: str | Sequence[str] | None = None,
    dataset: str | None = None,
    independent: bool = False,
) -> "Result":
    """Compare algorithms from scores that were made elsewhere.

    Folds are tested with a correction for their overlap, and datasets by ranks. Scores are never rescaled.

    Args:
        scores: A path, a URL or a DataFrame. It is a long table, a wide one with a column for each algorithm, a
            search's `cv_results_`, or a folder of runs on different tables.
        out: The run folder to write. By default nothing is written.
        higher_is_better: The direction of the scores. It is needed unless their column names a known metric.
        margin: A gap smaller than this, in the scores' units, does not matter.
        alpha: The accepted chance of a false winner.
        score: The column with the scores. By default this and the next three are found from the columns' names.
        algorithm: The column with the algorithms' names.
        block: The column or columns that say on which block, fold or repeat each score was measured.
        dataset: The column that says on which dataset each score was measured.
        independent: Treat every row as an independent block, even if the columns suggest folds or datasets.

    Returns:
        A `Result`, with `outcome`, `recommended`, `best`, `summary`, `tables` and `out`.

    Raises:
        InputError: If the scores cannot be read, or a setting cannot be used.
    """
    from mcpbench.commands.analyze import analyze_scores
    from mcpbench.score_tables.roles import Choices

    choices = Choices(score, algorithm, block, dataset, independent)
    return analyze_scores(
        scores, choices, None if out is None else run_folder(out), higher_is_better, margin, alpha, None
    )
