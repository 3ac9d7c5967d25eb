"""report.md: the verdict and the leaderboard, for a pull request or a Prefect artifact."""

import re
from collections.abc import Iterator

from mcpbench.report import history, notices, setting, text
from mcpbench.report.standings import Standings, at_design_size, deciding, standing
from mcpbench.report.units import Summary, Units, details, duration, level
from mcpbench.report.words import capital, clean, name, pieces, sentence

# Emphasis, links, HTML, tables, maths, mentions and bare addresses. An underscore inside a word is inert.
_ACTIVE = re.compile(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_LIST_MARKER = re.compile(r"^\s*(\d*)([-+.)])")


def markdown(summary: Summary) -> str:
    return "\n\n".join(part for part in _parts(summary) if part) + "\n"


def _parts(summary: Summary) -> Iterator[str]:
    verdict = text.compose(summary)
    yield f"# {_prose(setting.title(summary))}"
    yield f"**{_prose(verdict.headline)}**"
    yield "\n>\n".join(f"> {_prose(line)}" for line in verdict.cautions)
    yield _bullets([*verdict.reasons, *verdict.assurance])
    design, decided = at_design_size(summary), deciding(summary)
    for table in [design] if decided == design else [decided, design]:
        if table.means:
            yield f"## Leaderboard{f' at {table.train_rows:,} training rows' if table.train_rows else ''}"
            yield _leaderboard(summary, table, verdict.tone)
    if topics := notices.topics(summary):
        yield "## Warnings"
        yield _bullets([f"{name(topic.code)}: {clean(message)}" for topic in topics for message in topic.messages])
    if failed := summary.get("failed"):
        yield "## Failed"
        yield _bullets([f"{name(algorithm)}: {sentence(cause)}" for algorithm, cause in failed.items()])
    if len(runs := details(summary).get("history") or ()) > 1:
        yield "## Since the last run"
        yield _bullets(history.step(*runs[-2:]))
    yield _prose(capital("; ".join(setting.facts(summary))) + ".")


def _leaderboard(summary: Summary, table: Standings, tone: text.Tone) -> str:
    units, pick = Units.of(summary), summary.get("recommended")
    direction = "higher" if summary["higher_is_better"] else "lower"
    head = [
        "Algorithm",
        f"{_prose(capital(units.label))} ({direction} is better)",
        f"{level(summary['alpha'])} interval",
    ]
    rows = [[*head, "Against the recommended", "Fit and predict"], [":--", "--:", "--:", ":--", "--:"]]
    own = "recommended (unproven)"
    if (summary.get("recommendation") or {}).get("proven"):
        own = "recommended" if tone == "proven" else "recommended, but see the warning"
    for algorithm, mean in table.means.items():
        rows.append(
            [
                _code(clean(algorithm)).replace("|", r"\|"),
                units.score(mean),
                units.span(*table.intervals.get(algorithm, (None, None))),
                own if algorithm == pick else standing(table, algorithm, pick)[1],
                duration(table.seconds.get(algorithm)),
            ]
        )
    if summary.get("baseline") is not None:
        rows.append(["*baseline*", units.score(summary["baseline"]), "", "", ""])
    return "\n".join(f"| {' | '.join(row if table.seconds else row[:-1])} |" for row in rows)


def _bullets(lines: list[str]) -> str:
    return "\n".join("- " + _LIST_MARKER.sub(r"\1\\\2", _prose(line)) for line in lines)


def _prose(marked: str) -> str:
    return "".join(_code(run) if is_name else _ACTIVE.sub(r"\\\g<0>", run) for run, is_name in pieces(marked))


def _code(literal: str) -> str:
    """A code span, fenced by more backticks than the text holds in a row."""
    fence = "`" * (1 + max(map(len, re.findall("`+", literal)), default=0))
    pad = " " if not literal or "`" in literal or literal != literal.strip() else ""
    return f"{fence}{pad}{literal}{pad}{fence}"
