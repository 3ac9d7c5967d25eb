"""The one way in which a command prints, so that a name from a table or a config never controls the terminal."""

import os
import sys

import click

from mcpbench.redaction import printable


def echo(*lines: str, err: bool = False) -> None:
    """Print each argument as one line, with its control characters spelt out.

    If the reader has gone, as `head` does, the rest is dropped. The command still writes its files and gives its own
    exit code.
    """
    try:
        for line in lines:
            click.echo(printable(line), err=err)
    except BrokenPipeError:
        with open(os.devnull, "wb") as nowhere:  # or Python would fail again when it flushes at exit
            os.dup2(nowhere.fileno(), (sys.stderr if err else sys.stdout).fileno())
