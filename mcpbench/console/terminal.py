"""The one way in which a command prints, so that a name from a table or a config never controls the terminal."""

import click

from mcpbench.redaction import printable


def echo(*lines: str, err: bool = False) -> None:
    """Print each argument as one line, with its control characters spelt out."""
    for line in lines:
        click.echo(printable(line), err=err)
