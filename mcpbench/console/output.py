"""Printing a finished run."""

import os
import sys
import textwrap
from collections.abc import Iterable

import click

from mcpbench.report.plain_text import first_screen_lines
from mcpbench.summary import Summary


def say(lines: Iterable[str]) -> None:
    """Print lines, wrapped if a person is watching."""
    width = min(os.get_terminal_size().columns or 100, 100) if sys.stdout.isatty() else None
    for line in lines:
        click.echo(textwrap.fill(line, width, subsequent_indent="  ") if width else line)


def print_run(summary: Summary, out: str | None) -> None:
    """Print the warnings, the verdict, the leaderboard, and where the report is."""
    say(f"Warning ({warning['code']}): {warning['message']}" for warning in summary["warnings"])
    click.echo()
    for line, is_prose in first_screen_lines(summary):
        if is_prose:
            say([line])
        else:
            click.echo(line)
    click.echo(f"\nReport: {out}/report.html")
