"""Group and filter a summary's warnings by their codes."""

from typing import NamedTuple

from mcpbench.limits import SMALL_TABLE
from mcpbench.notices import ABOUT_BLOCKS, Code
from mcpbench.summary import Summary


class Topic(NamedTuple):
    """The warnings of one code."""

    code: str
    title: str
    messages: list[str]


def messages(summary: Summary, code: str) -> list[str]:
    return [warning["message"] for warning in summary["warnings"] if warning["code"] == code]


def is_small(summary: Summary) -> bool:
    """Return whether a final decided on a table so small that its blocks are not worth mentioning."""
    data = summary["details"]["data"]
    return summary["final"] is not None and data is not None and data["rows"] < SMALL_TABLE


def beside_the_verdict(summary: Summary) -> frozenset[Code]:
    """Return the warning codes that do not affect this verdict. A small table has none: it omits block warnings."""
    return ABOUT_BLOCKS if summary["final"] and not is_small(summary) else frozenset()


def topics(summary: Summary) -> list[Topic]:
    """Return the warnings grouped by code. A code that this version does not know is still shown."""
    titles: dict[str, str] = {code.value: code.heading for code in Code}
    present = dict.fromkeys(warning["code"] for warning in summary["warnings"])
    codes = [code for code in titles if code in present] + [code for code in present if code not in titles]
    return [
        Topic(code, titles.get(code, code.replace("_", " ").capitalize()), messages(summary, code)) for code in codes
    ]
