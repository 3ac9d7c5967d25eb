"""The command line. Each command imports what it needs, so that help and plain mistakes are answered at once."""

import gc
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

import mcpbench
from mcpbench.commands.command_line import as_typed, shared_command
from mcpbench.console.terminal import echo
from mcpbench.errors import InputError, RunError, refuse_windows
from mcpbench.labels import split_names
from mcpbench.redaction import redact
from mcpbench.storage.temporary import remove_scratch_folders
from mcpbench.task import Task

if TYPE_CHECKING:
    from mcpbench.commands.result import Result

FAILED = 1
BAD_INPUT = 2
DEMO_TABLE = Path(__file__).parent / "datasets" / "adult.parquet"


class _Commands(click.Group):
    """The command group, which turns errors into exit codes and lists commands in the order of their definition."""

    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a stopped job cleans up as on Ctrl-C
        gc.set_threshold(50_000)  # by default it collects so often that imports take a tenth longer
        remove_scratch_folders()
        try:
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            message = "\n".join([*getattr(error, "__notes__", []), f"Error: {error}"])  # notes need MCPBENCH_DEBUG
            echo(*redact(message).split("\n"), err=True)
            sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
        except KeyboardInterrupt:
            # Imports nothing: the interrupt may have left a library half loaded.
            echo("Interrupted. Finished work is kept; run the same command to resume.", err=True)
            sys.exit(FAILED)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(mcpbench.__version__, prog_name="mcpbench")
def main() -> None:
    """Which learning algorithm is really best on your table, which features it needs, and how sure you can be.

    \b
    To start:
      mcpbench run TABLE --target COLUMN
      mcpbench export runs/NAME --bundle DIR

    Exit codes: 0 done, 1 failed or incomplete, 2 bad input, 3 gate not passed.
    """


def _out(default: str) -> Callable[[Any], Any]:
    return click.option("--out", metavar="DIR", help=f"The folder to write, local or a URL.  [default: {default}]")


_scheduler = click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster.")
_workers = click.option("--workers", type=int, metavar="N", help="Cores to use here, one fit on each.  [default: all]")
_labels = click.option(
    "--labels",
    type=click.Choice(["exact", "merge"]),
    help="Whether target labels that differ only by case or a full stop are different classes or one.",
)
_metric = click.option(
    "--metric",
    metavar="NAME",
    help="The score that decides, such as f1 or 'pinball(0.9)'.  [default: error; roc_auc with a rare class; or rmse]",
)
_weight = click.option("--weight", metavar="COLUMN", help="How much each row counts.")
_exposure = click.option("--exposure", metavar="COLUMN", help="The target is a count or an amount over this column.")
_threshold = click.option(
    "--threshold",
    metavar="P",
    help="Predict the positive class above this probability.  [default: auto, the best for cost, f1 or balanced_error]",
)


def _gate_options(command: Any) -> Any:
    for option in (
        click.option("--runs", type=int, metavar="N", help="Share the gate's alpha among N runs.  [default: 1]"),
        click.option(
            "--require",
            type=click.Choice(["better", "no-worse"]),
            help="The challenger must beat the champion by the margin, or be within it.  [default: better]",
        ),
        click.option("--challenger", metavar="NAME", help="Exit with 0 only if this one is shown to meet --require."),
        click.option("--champion", metavar="NAME", help="The one in production. Alone: exit with 3 if it is beaten."),
        click.option("--margin", type=float, metavar="X", help="The largest gap in the metric that does not matter."),
    ):
        command = option(command)
    return command


def _run_options(command: Any) -> Any:
    for option in (
        click.option("--dry-run", is_flag=True, help="Print the design, the expected time and the detectable gap."),
        click.option("--no-prefect", is_flag=True, help="Call the stages directly. The results are the same."),
        _scheduler,
        _workers,
        click.option("--seed", type=int, metavar="N", help="Decides every random draw.  [default: 0]"),
    ):
        command = option(command)
    return command


@main.command()
@_out("runs/demo")
@_run_options
def demo(out: str | None, seed: int | None, **options: Any) -> None:
    """Compare six algorithms on the shipped Adult table, as `run` would."""
    table = as_typed(str(DEMO_TABLE))
    folder = out or (f"runs/demo-{seed}" if seed else "runs/demo")
    words = ["run", table, "--target", "income", *sys.argv[2:], *([] if out else ["--out", folder])]
    result = _run(table, {"target": "income", "seed": seed}, shared_command(words), folder, **options)
    _finish(result, "Next, try a table of your own: mcpbench run TABLE --target COLUMN")


@main.command()
@click.argument("config_or_data")
@click.option("--target", metavar="COLUMN", help="The column to predict.")
@click.option("--algorithms", metavar="A,B", help="Built-in names or import paths.")
@click.option("--exclude", metavar="A,B", multiple=True, help="Columns to leave out, such as leaks.")
@click.option("--include", metavar="A,B", multiple=True, help="Use only these columns as features.")
@click.option("--known", metavar="A,B", multiple=True, help="Columns that are known at prediction time, so no leaks.")
@click.option("--where", metavar="SQL", help='Use only the rows that meet this condition, such as "year >= 2020".')
@click.option(
    "--split",
    type=click.Choice(["auto", "random", "copies", "order"]),
    help="Which rows stay together when no --group or --time is given.  [default: auto, which finds out]",
)
@click.option("--group", metavar="COLUMN", help="Test on new values of this column, or new combinations of A,B.")
@click.option("--time", metavar="COLUMN", help="Test on later rows, by this column.")
@click.option("--task", type=click.Choice(list(map(str, Task))), help="[default: from the metric or the target]")
@click.option("--positive", metavar="LABEL", help="The class of interest.  [default: 1, or the rarer of two]")
@_metric
@_threshold
@_weight
@_exposure
@_labels
@click.option("--budget", metavar="TIME", help="Tune and blend the algorithms, and end within this time, such as 5m.")
@_gate_options
@_out("a folder in runs/")
@_run_options
def run(config_or_data: str, **settings: Any) -> None:
    """Compare algorithms, from a YAML config or from a table and --target.

    A table is a Parquet, CSV, xlsx, JSON Lines, Feather or ORC file, a folder, a glob, a URL, or a Delta or Iceberg
    table. A config may also query a database. Running into the same folder resumes.
    """
    options = {key: settings.pop(key) for key in ("out", "no_prefect", "dry_run", "workers", "scheduler")}
    for key in ("exclude", "include", "known"):
        settings[key] = [name for text in settings[key] for name in split_names(text)] or None
    if (group := settings["group"]) is not None:
        columns = split_names(group)
        settings["group"] = columns[0] if len(columns) == 1 and not group.endswith(",") else columns
    _finish(_run(config_or_data, settings, shared_command(sys.argv[1:]), **options))


def _run(
    data: Any, settings: dict[str, Any], command: str, out: str | None, no_prefect: bool, dry_run: bool, **cluster: Any
) -> "Result":
    """Return the result of a run. A dry run prints its plan and exits."""
    refuse_windows()
    from mcpbench.api import launch
    from mcpbench.commands.run.job import prepare
    from mcpbench.console.preview import Preview

    job = prepare(data, settings, out=out, command=command, **cluster)
    result = launch(job, no_prefect=no_prefect, dry_run=dry_run)
    if isinstance(result, Preview):
        echo(*repr(result).split("\n"))
        sys.exit(FAILED if result.summary["failed"] else 0)
    return result


@main.command()
@click.argument("table")
@click.option("--target", metavar="COLUMN", help="The column that holds the truth.")
@click.option(
    "--predictions", metavar="A,B", required=True, help="Each model's column: labels, numbers or probabilities."
)
@_metric
@_threshold
@_exposure
@click.option(
    "--positive", metavar="LABEL", help="The class that the probabilities are of.  [default: 1, or the rarer]"
)
@_labels
@click.option("--alpha", type=float, metavar="X", help="The risk of a false positive.  [default: 0.05]")
@_gate_options
@click.option("--group", metavar="COLUMN", help="Rows that share a value here are not independent.")
@click.option("--time", metavar="COLUMN", help="Judge period by period.")
@click.option("--periods", metavar="N", help="A count, or a length such as '1 month'.  [default: 12]")
@_weight
@click.option("--segments", metavar="C,D", help="Also compare within each level of these columns.")
@_out("a folder in runs/")
def compare(table: str, predictions: str, out: str | None, **settings: Any) -> None:
    """Judge trained models by their predictions on rows that they were not trained on.

    TABLE is whatever `run` reads, or a YAML config.
    """
    from mcpbench.commands.compare import compare_models
    from mcpbench.run_folder.store import run_folder

    if settings["segments"] is not None:
        settings["segments"] = [name.strip() for name in split_names(settings["segments"]) if name.strip()]
    if (settings["periods"] or "").isdecimal():
        settings["periods"] = int(settings["periods"])
    folder = None if out is None else run_folder(out)
    _finish(compare_models(table, predictions, None, settings, folder, shared_command(sys.argv[1:])))


@main.command()
@click.argument("scores")
@_out("a folder in runs/")
@click.option("--higher-is-better", is_flag=True, help="Needed unless the score column names a known metric.")
@click.option("--lower-is-better", is_flag=True)
@click.option("--margin", type=float, metavar="X", help="The largest gap that does not matter, in the scores' units.")
@click.option("--alpha", type=float, default=0.05, show_default=True, metavar="X", help="The risk of a false positive.")
@click.option("--score", metavar="COLUMN", help="The column of scores, or one metric of several.")
@click.option("--algorithm", metavar="COLUMN", help="The column that names the algorithms.")
@click.option("--block", metavar="C,D", help="The columns that number the folds, repeats or seeds.")
@click.option("--dataset", metavar="COLUMN", help="The column that names the datasets, which are then ranked.")
@click.option("--independent", is_flag=True, help="Take the rows for independent blocks, not folds or datasets.")
def analyze(scores: str, out: str | None, margin: float | None, alpha: float, **options: Any) -> None:
    """Compare algorithms from scores made elsewhere.

    SCORES is a CSV, xlsx or Parquet table: algorithm,fold,error, or algorithm,dataset,error, or a column for each
    algorithm. Or it is a folder of runs on different tables.
    """
    higher_is_better = options.pop("higher_is_better")
    lower_is_better = options.pop("lower_is_better")
    if higher_is_better and lower_is_better:
        raise InputError("Give --higher-is-better or --lower-is-better, not both.")
    from mcpbench.commands.analyze import analyze_scores
    from mcpbench.run_folder.store import run_folder
    from mcpbench.score_tables.roles import Choices

    direction = higher_is_better if higher_is_better or lower_is_better else None
    folder = None if out is None else run_folder(out)
    _finish(analyze_scores(scores, Choices(**options), folder, direction, margin, alpha, shared_command(sys.argv[1:])))


@main.command()
@click.argument("run")
@click.option("--bundle", metavar="DIR", help="Fit on all the rows, and write a folder that predicts without mcpbench.")
@click.option("--model", metavar="FILE", help="The same model as one file for joblib.load, which needs mcpbench.")
@click.option("--predictions", metavar="FILE", help="Save the out-of-fold predictions, as .csv or .parquet.")
@click.option("--algorithm", metavar="NAME", help="[default: the recommended one's model, and everyone's predictions]")
@click.option("--force", is_flag=True, help="Replace a file that this run did not export. Never the run's data.")
def export(
    run: str, bundle: str | None, model: str | None, predictions: str | None, algorithm: str | None, force: bool
) -> None:
    """Take a fitted model or the predictions out of a run folder."""
    if not (bundle or model or predictions):
        raise InputError("Say what to export: --bundle DIR, --model FILE or --predictions FILE.")
    from mcpbench.export.files import export
    from mcpbench.run_folder.store import run_folder, storage_errors

    with storage_errors():
        for line in export(run_folder(run), model, predictions, algorithm, force, bundle):
            echo(line)


@main.command()
@click.argument("run")
def report(run: str) -> None:
    """Rebuild the report from a run folder."""
    from mcpbench.run_folder.store import run_folder, storage_errors

    folder = run_folder(run)
    with storage_errors():
        folder.rebuild_pages()
    echo(f"Report: {folder.folder.address('report.html')}")


@main.command()
@click.argument("folder", metavar="DIR")
def history(folder: str) -> None:
    """Show how verdicts moved over the runs in a folder."""
    from mcpbench.console.history import describe_history
    from mcpbench.run_folder.store import run_folder, storage_errors

    with storage_errors():
        echo(*describe_history(run_folder(folder).folder))


@main.command()
@_out("runs/papers")
@_scheduler
@_workers
def reproduce(out: str | None, scheduler: str | None, workers: int | None) -> None:
    """Recompute the two papers' tables and figures."""
    refuse_windows()
    from mcpbench.console.output import say
    from mcpbench.console.progress import show_progress
    from mcpbench.papers.reproduce import reproduce
    from mcpbench.run_folder.store import run_folder

    folder = run_folder(out or "runs/papers").folder
    with show_progress() as progress:
        lines = reproduce(folder, workers=workers, scheduler=scheduler, progress=progress)
    say(lines)
    echo(f"Report: {folder.address('report.html')}")


def _finish(result: "Result", *closing: str) -> NoReturn:
    from mcpbench.commands.result import exit_code
    from mcpbench.console.output import print_run

    print_run(result.summary)
    if result._is_published:
        echo("", f"Report: {result.out}/report.html", *closing)
    else:
        echo("", f"No algorithm finished, so the earlier results in {result.out} were kept.")
    gc.freeze()  # spares the interpreter a last, slow collection
    sys.exit(exit_code(result))
