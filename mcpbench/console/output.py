"""Print a finished run."""

import os
import sys
import textwrap
from collections.abc import Iterable

from mcpbench.console.terminal import echo
from mcpbench.redaction import printable
from mcpbench.report.plain_text import text_lines
from mcpbench.summary import Summary


def say(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines, wrapped if they go to a terminal's standard output."""
    width = min(os.get_terminal_size().columns or 100, 100) if sys.stdout.isatty() and not err else None
    for line in lines:
        wrapped = textwrap.wrap(printable(line), width, subsequent_indent="  ") if width else []
        echo(*(wrapped or [line]), err=err)


def print_run(summary: Summary) -> None:
    """Print the verdict, then the leaderboard, the warnings and what to do next."""
    for line, is_prose in text_lines(summary):
        if is_prose:
            say([line])
        else:
            echo(line)
