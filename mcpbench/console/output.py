"""Print a finished run."""

import os
import sys
import textwrap
from collections.abc import Iterable

from mcpbench.console.terminal import echo
from mcpbench.redaction import printable
from mcpbench.report.plain_text import first_screen_lines
from mcpbench.summary import Summary


def say(lines: Iterable[str]) -> None:
    """Print lines, wrapped if the output is a terminal."""
    width = min(os.get_terminal_size().columns or 100, 100) if sys.stdout.isatty() else None
    for line in lines:
        wrapped = textwrap.wrap(printable(line), width, subsequent_indent="  ") if width else []
        echo(*(wrapped or [line]))


def print_run(summary: Summary) -> None:
    """Print the warnings, the verdict and the leaderboard."""
    say(f"Warning ({warning['code']}): {warning['message']}" for warning in summary["warnings"])
    echo("")
    for line, is_prose in first_screen_lines(summary):
        if is_prose:
            say([line])
        else:
            echo(line)
