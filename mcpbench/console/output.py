"""Print a finished run."""

import os
import sys
import textwrap
from collections.abc import Iterable

from mcpbench.console.terminal import echo
from mcpbench.redaction import printable
from mcpbench.report.plain_text import first_screen_lines
from mcpbench.report.profit import as_shown
from mcpbench.summary import Summary


def say(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines, wrapped if they go to a terminal's standard output."""
    width = min(os.get_terminal_size().columns or 100, 100) if sys.stdout.isatty() and not err else None
    for line in lines:
        wrapped = textwrap.wrap(printable(line), width, subsequent_indent="  ") if width else []
        echo(*(wrapped or [line]), err=err)


def print_run(summary: Summary) -> None:
    """Print the warnings, the verdict and the leaderboard."""
    say(f"Warning ({warning['code']}): {warning['message']}" for warning in as_shown(summary)["warnings"])
    echo("")
    for line, is_prose in first_screen_lines(summary):
        if is_prose:
            say([line])
        else:
            echo(line)
