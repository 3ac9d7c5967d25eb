"""Render a summary and its tables as an offline HTML page and a Markdown note. Nothing is tested or decided here."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from mcpbench.summary import Summary

if TYPE_CHECKING:
    from pandas import DataFrame


def render(summary: Summary, tables: Mapping[str, "DataFrame"]) -> tuple[str, str]:
    """Return the text of report.html and of report.md. `tables` is keyed by file stem, and any may be absent."""
    # Imported here so that the terminal can print a verdict without loading Jinja or matplotlib.
    from mcpbench.report.html import html
    from mcpbench.report.markdown import markdown

    return html(summary, tables), markdown(summary)
