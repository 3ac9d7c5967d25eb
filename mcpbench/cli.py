"""The command line. Each command imports what it needs, so that help and plain mistakes are answered at once."""

import gc
import os
import shlex
import signal
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

import mcpbench
from mcpbench.errors import InputError, RunError

FAILED, BAD_INPUT = 1, 2
DEMO = {
    "data": {"path": str(Path(__file__).parent / "datasets" / "adult.parquet"), "target": "income"},
    "design": {"blocks": 20, "train_rows": 1250, "test_rows": 1000},
}


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a stopped job cleans up as on Ctrl-C
        try:
            return super().invoke(ctx)
        except InputError as error:
            _quit(f"Error: {error}", BAD_INPUT)
        except RunError as error:
            details = getattr(error, "__notes__", []) if os.environ.get("MCPBENCH_DEBUG") else []
            _quit("\n".join([*details, f"Error: {error}"]), FAILED)
        except KeyboardInterrupt:
            # Imports nothing: the interrupt may have left a library half loaded.
            click.echo("Interrupted. Finished work is kept; run the same command to resume.", err=True)
            sys.exit(FAILED)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def _quit(message: str, code: int) -> NoReturn:
    from mcpbench.pipeline.redaction import redact

    click.echo(redact(message), err=True)
    sys.exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(mcpbench.__version__, prog_name="mcpbench")
def main() -> None:
    """Which learning algorithm is really best on your table, which features it needs, and how sure you can be.

    Exit codes: 0 done, 1 failed or incomplete, 2 bad input, 3 gate not passed.
    """


def _out(default: str) -> Callable[[Any], Any]:
    return click.option("--out", metavar="DIR", help=f"The folder to write, local or a URL.  [default: {default}]")


def _run_options(command: Any) -> Any:
    for option in (
        click.option("--dry-run", is_flag=True, help="Print the design, the expected time and the detectable gap."),
        click.option("--no-prefect", is_flag=True, help="Call the stages directly. The results are the same."),
        click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster."),
        click.option("--workers", type=int, metavar="N", help="Local worker processes.  [default: one a core]"),
        click.option("--seed", type=int, metavar="N", help="Decides the blocks and every other draw.  [default: 0]"),
    ):
        command = option(command)
    return command


@main.command()
@_out("runs/demo")
@_run_options
def demo(out: str | None, seed: int | None, **options: Any) -> None:
    """Compare six algorithms on the shipped Adult table."""
    _run(DEMO, {"seed": seed}, out or (f"runs/demo-{seed}" if seed else "runs/demo"), **options)


@main.command()
@click.argument("config_or_data")
@click.option("--target", metavar="COLUMN", help="The column to predict.")
@click.option("--algorithms", metavar="A,B", help="Built-in names or import paths.")
@_out("a folder in runs/")
@_run_options
def run(config_or_data: str, target: str | None, algorithms: str | None, seed: int | None, **options: Any) -> None:
    """Compare algorithms, from a YAML config or from a table and --target.

    A table is a Parquet or CSV file, a folder, a glob or a URL. Running into the same folder resumes.
    """
    _run(config_or_data, {"target": target, "algorithms": algorithms, "seed": seed}, **options)


def _run(what: Any, settings: dict[str, Any], out: str | None, no_prefect: bool, dry_run: bool, **cluster: Any) -> None:
    from mcpbench.api import launch
    from mcpbench.pipeline.job import prepare

    job = prepare(what, settings, out=out, command=_command(), **cluster)
    result = launch(job, no_prefect=no_prefect, dry_run=dry_run)
    if dry_run:
        click.echo(repr(result))
        sys.exit(FAILED if result.summary["failed"] else 0)
    _finish(result)


@main.command()
@click.argument("scores")
@_out("runs/NAME-analysis")
@click.option("--higher-is-better", is_flag=True, help="Needed unless the score column names a known metric.")
@click.option("--lower-is-better", is_flag=True)
@click.option("--margin", type=float, metavar="X", help="The largest gap that does not matter, in the scores' units.")
@click.option("--alpha", type=float, default=0.05, show_default=True, metavar="X", help="The risk of a false winner.")
def analyze(
    scores: str, out: str | None, higher_is_better: bool, lower_is_better: bool, margin: float | None, alpha: float
) -> None:
    """Compare algorithms from scores made elsewhere.

    SCORES is a CSV, xlsx or Parquet table: algorithm,block,error, or algorithm,train,test,error, or a column for
    each algorithm.
    """
    if higher_is_better and lower_is_better:
        raise InputError("Give --higher-is-better or --lower-is-better, not both.")
    from mcpbench.pipeline.analysis import analyze_scores
    from mcpbench.pipeline.job import run_folder

    direction = higher_is_better if higher_is_better or lower_is_better else None
    folder = run_folder(out or f"runs/{Path(scores).name.partition('.')[0]}-analysis")
    _finish(analyze_scores(scores, folder, direction, margin, alpha, _command()))


@main.command()
@click.argument("run")
def report(run: str) -> None:
    """Rebuild the report from a run folder."""
    from mcpbench.pipeline.job import run_folder
    from mcpbench.pipeline.store import storage_errors
    from mcpbench.report import render

    folder = run_folder(run)
    with storage_errors():
        folder.write_pages(*render(*folder.read()))
    click.echo(f"Report: {folder.folder.address('report.html')}")


@main.command()
@click.argument("folder", metavar="DIR")
def history(folder: str) -> None:
    """Show how verdicts moved over the runs in a folder."""
    from mcpbench.pipeline.history import describe_history
    from mcpbench.pipeline.job import run_folder
    from mcpbench.pipeline.store import storage_errors

    with storage_errors():
        click.echo("\n".join(describe_history(run_folder(folder).folder)))


@main.command()
@_out("runs/papers")
@click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster.")
@click.option("--workers", type=int, metavar="N", help="Local worker processes.  [default: one a core]")
def reproduce(out: str | None, scheduler: str | None, workers: int | None) -> None:
    """Recompute the two papers' tables and figures."""
    from mcpbench.papers.reproduce import reproduce
    from mcpbench.pipeline.job import run_folder
    from mcpbench.pipeline.progress import show_progress

    folder = run_folder(out or "runs/papers").folder
    with show_progress() as progress:
        lines = reproduce(folder, workers=workers, scheduler=scheduler, progress=progress)
    _say(lines)
    click.echo(f"Report: {folder.address('report.html')}")


def _command() -> str:
    from mcpbench.pipeline.redaction import redact

    return redact(shlex.join(["mcpbench", *sys.argv[1:]]))


def _say(lines: list[str]) -> None:
    width = min(os.get_terminal_size().columns or 100, 100) if sys.stdout.isatty() else None
    for line in lines:
        click.echo(textwrap.fill(line, width, subsequent_indent="  ") if width else line)


def _finish(result: Any) -> NoReturn:
    from mcpbench.pipeline.result import exit_code
    from mcpbench.report.text import verdict

    _say([f"Warning ({warning['code']}): {warning['message']}" for warning in result.summary["warnings"]])
    click.echo()
    _say(verdict(result.summary))
    click.echo(f"\nReport: {result.out}/report.html")
    gc.freeze()  # spares the interpreter a last, slow collection
    sys.exit(exit_code(result))
