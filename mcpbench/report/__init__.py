"""A run's summary and tables, as one offline HTML page and a short Markdown note. Nothing is tested or fitted here."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame


def render(summary: Mapping[str, Any], tables: Mapping[str, "DataFrame"]) -> tuple[str, str]:
    """The text of report.html and of report.md. `tables` is keyed by file stem, and any of them may be absent."""
    # Imported here so that the terminal can print a verdict without loading Jinja or matplotlib.
    from mcpbench.report.html import html
    from mcpbench.report.markdown import markdown

    return html(summary, tables), markdown(summary)
