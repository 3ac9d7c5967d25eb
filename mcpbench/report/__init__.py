"""A run's summary and tables, as one offline HTML page and a short Markdown note. Nothing is tested or fitted here."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from mcpbench.summary import completed

if TYPE_CHECKING:
    from pandas import DataFrame


def render(stored: Mapping[str, object], tables: Mapping[str, "DataFrame"]) -> tuple[str, str]:
    """The text of report.html and of report.md, from the summary of any release.

    `tables` is keyed by file stem, and any of them may be absent.
    """
    # Imported here so that the terminal can print a verdict without loading Jinja or matplotlib.
    from mcpbench.report.html import html
    from mcpbench.report.markdown import markdown

    summary = completed(stored)
    return html(summary, tables), markdown(summary)
