"""Group and filter a summary's warnings by their codes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcpbench.limits import SMALL_TABLE
from mcpbench.notices import ABOUT_BLOCKS, Code
from mcpbench.report.sentences import clean, name, plain, sentence
from mcpbench.summary import Summary


class Topic(NamedTuple):
    """The warnings of one code."""

    code: str
    title: str
    messages: list[str]


def messages(summary: Summary, code: str) -> list[str]:
    return [warning["message"] for warning in summary["warnings"] if warning["code"] == code]


def suspected_columns(summary: Summary) -> list[str]:
    """Return the columns that are suspected of leaking: those of the strong warnings, if there are any."""
    leaks = [warning for warning in summary["warnings"] if warning["code"] == Code.POSSIBLE_LEAK]
    strong = [leak for leak in leaks if not leak.get("mild")]
    return list(dict.fromkeys(column for leak in strong or leaks for column in leak.get("columns", ())))


def not_yet_said(summary: Summary, lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each failure and warning, without what these lines of the verdict already say."""
    said = plain(" ".join(lines))
    for algorithm, cause in summary["failed"].items():
        if f"{clean(algorithm)} failed" not in said or clean(cause) not in said:
            yield "failed", f"{name(algorithm)}: {sentence(cause)}"
    for warning in summary["warnings"]:
        message = clean(warning["message"])
        if (advice := clean(warning.get("advice", ""))) in said:
            message = message.removesuffix(advice).rstrip()
        if message not in said:
            said += f" {message}"
            yield clean(warning["code"]), message


def is_small(summary: Summary) -> bool:
    """Return whether a final decided on a table so small that its blocks are not worth mentioning."""
    data = summary["details"]["data"]
    return summary["final"] is not None and data is not None and data["rows"] < SMALL_TABLE


def beside_the_verdict(summary: Summary) -> frozenset[Code]:
    """Return the warning codes that do not affect this verdict. A small table has none: it omits block warnings."""
    if summary["final"] and not is_small(summary):
        return ABOUT_BLOCKS | {Code.RANKING_CHANGES_WITH_SIZE}
    return frozenset()


def topics(summary: Summary) -> list[Topic]:
    """Return the warnings grouped by code. A code that this version does not know is still shown."""
    titles: dict[str, str] = {code.value: code.heading for code in Code}
    present = dict.fromkeys(warning["code"] for warning in summary["warnings"])
    codes = [code for code in titles if code in present] + [code for code in present if code not in titles]
    return [
        Topic(code, titles.get(code, code.replace("_", " ").capitalize()), messages(summary, code)) for code in codes
    ]
