"""Write report.md: the verdict and the leaderboard, for a pull request or a Prefect artifact."""

import re
from collections.abc import Iterator

from mcpbench.report import history, warnings
from mcpbench.report.minimal_text import minimal_lines
from mcpbench.report.sections import setting
from mcpbench.report.sections.tuning import PASTE_NOTE, chosen_config
from mcpbench.report.sentences import capital, clean, name, pieces
from mcpbench.report.shown import as_shown
from mcpbench.report.verdict.compose import compose
from mcpbench.report.verdict.leaderboard import LeaderboardText, leaderboard_text
from mcpbench.report.verdict.quantities import decile_lines
from mcpbench.report.verdict.tuning import search_method
from mcpbench.summary import Summary

# Emphasis, links, HTML, tables, maths, mentions and bare addresses. An underscore inside a word is inert.
_ACTIVE = re.compile(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_LIST_MARKER = re.compile(r"^\s*(\d*)([-+.)])")


def markdown(summary: Summary) -> str:
    """Return the text of report.md."""
    return "\n\n".join(part for part in _parts(as_shown(summary)) if part) + "\n"


def _parts(summary: Summary) -> Iterator[str]:
    verdict = compose(summary)
    yield f"# {_prose(setting.title(summary))}"
    yield f"**{_prose(verdict.headline)}**"
    yield _prose(verdict.legend)
    yield "\n>\n".join(f"> {_prose(line)}" for line in verdict.cautions)
    yield "\n".join(f"- **{question}:** {_prose(text)}" for question, text in verdict.answers)
    if board := leaderboard_text(summary):
        yield f"## {board.title}"
        yield _table(board)
        yield from map(_prose, board.notes)
    troubles = warnings.not_yet_said(summary, [*verdict.first_screen, *verdict.next_steps])
    yield _section("Next", verdict.next_steps)
    yield _section("Warnings", [f"{name(label)}: {text}" for label, text in troubles])
    yield _section("Notes", verdict.notes)
    if config := chosen_config(summary):
        yield "## The chosen settings"
        yield f"{_prose(search_method(summary))} {PASTE_NOTE}"
        fence = "`" * max(3, _longest_run_of_backticks(config) + 1)
        yield f"{fence}yaml\n{config}{fence}"
    yield _section("Actual against predicted", list(decile_lines(summary)))
    if minimal := list(minimal_lines(summary)):
        yield _section("The fewest features", minimal)
        yield "Another set might do as well, and this is no claim about causes."
    if len(runs := summary["details"]["history"]) > 1:
        yield _section("Since the last run", history.step(*runs[-2:]))
    yield _prose(capital("; ".join(setting.facts(summary))) + ".")


def _table(board: LeaderboardText) -> str:
    rows = [
        list(map(_prose, board.headings)),
        [":--", *["--:"] * len(board.figures), ":--", *["--:"] * len(board.extras)],
        *([_code(clean(line.row["algorithm"])).replace("|", r"\|"), *line.cells] for line in board.lines),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _section(title: str, lines: list[str]) -> str:
    """Return a heading with a list, or nothing if there are no lines."""
    bullets = "\n".join("- " + _LIST_MARKER.sub(r"\1\\\2", _prose(line)) for line in lines)
    return bullets and f"## {title}\n\n{bullets}"


def _prose(marked: str) -> str:
    return "".join(_code(part) if is_name else _ACTIVE.sub(r"\\\g<0>", part) for part, is_name in pieces(marked))


def _code(literal: str) -> str:
    """Return a code span, fenced by more backticks than the text holds in a row."""
    fence = "`" * (1 + _longest_run_of_backticks(literal))
    pad = " " if not literal or "`" in literal or literal != literal.strip() else ""
    return f"{fence}{pad}{literal}{pad}{fence}"


def _longest_run_of_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
