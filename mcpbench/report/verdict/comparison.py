"""How sure the verdict is: what is shown against each group of rivals, in the leaderboard's own numbers."""

from collections.abc import Iterator, Sequence

from mcpbench.notices import Code
from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import count, name, names, sentence
from mcpbench.report.standings import scored_rows
from mcpbench.report.verdict.gate import gate_outcome
from mcpbench.report.verdict.terms import margin_text, unit_noun
from mcpbench.report.warnings import messages
from mcpbench.summary import LeaderboardRow, Summary


def how_sure(summary: Summary, algorithm: str) -> Iterator[str]:
    """Yield what the comparison shows or, with a challenger, what the gate does, and any score on reserved rows."""
    gate = summary["gate"]
    if not gate or "promotion" not in gate:
        yield from comparisons(summary, algorithm)
    if gate and (gate["passed"] or "promotion" in gate):  # a beaten champion is among the cautions
        yield gate_outcome(summary, gate)
    if (check := summary["reserved"]) and check["algorithm"] == algorithm:
        if check["value"] is None:
            yield "With no reserved rows, the score may be optimistic."
        else:
            yield f"On {count(check['rows'], 'reserved row')} it scored {Scale.of(summary).score(check['value'])}."


def comparisons(summary: Summary, pick: str) -> Iterator[str]:
    """Yield what is shown of the recommended algorithm. The leaderboard's gaps are its own only if it leads."""
    if few_units := messages(summary, Code.FEW_UNITS):
        yield sentence(few_units[0])
        return
    leader, *rows = scored_rows(summary)
    margin = margin_text(summary)
    if pick != leader["algorithm"]:
        own = next(row for row in rows if row["algorithm"] == pick)
        speed = _times_as_fast(own, leader)
        yield (
            f"{name(leader['algorithm'])} is ahead of it, but any gap is shown to be within {margin}"
            + (f", and {name(pick)} is {speed}." if speed else ".")
        )
        if worse := [row for row in rows if row["status"] == "worse"]:
            yield f"{_names(worse)} {'is' if len(worse) == 1 else 'are'} shown to be worse."
        return
    undecided = [row for row in rows if row["status"] == "undecided" and not row["tied"]]
    if undecided:
        yield f"Against {_names(undecided)} it is undecided: {_possible_gaps(summary, pick, undecided)}."
    if beaten := [row for row in rows if row["beaten_by"] == pick]:
        whom = f"all {len(beaten)} others" if 2 < len(beaten) == len(rows) else _names(beaten)
        if 2 < len(beaten) == len(rows) - len(undecided) and undecided:
            whom = f"the other {len(beaten)}"
        yield f"It beats {whom}{'' if undecided else _by_how_much(summary, pick, beaten)}."
    if outranked := [row for row in rows if row["beaten_by"] not in (None, pick)]:
        yield f"{_names(outranked)} {'is' if len(outranked) == 1 else 'are'} shown to be behind another algorithm."
    if tied := [row for row in rows if row["tied"]]:
        yield f"It ties with {_names(tied)}: their scores are identical on every {unit_noun(summary)}."
    if equivalent := [row for row in rows if row["status"] == "equivalent" and not row["tied"]]:
        gap = "the typical gap" if summary["across_datasets"] else "any gap"
        yield f"It is equivalent to {_names(equivalent)}: {gap} is shown to be within {margin}."
    for row in rows if summary["verdict"]["outcome"] == "too_close" else ():
        if row["algorithm"] == summary["verdict"]["cheapest"] and (speed := _times_as_fast(row, leader)):
            behind = f", and at most {Scale.of(summary).gap(row['high'])} behind" if row["high"] else ""
            yield f"{name(row['algorithm'])} is {speed}{behind}."


def _names(rows: Sequence[LeaderboardRow]) -> str:
    return names([row["algorithm"] for row in rows]) if len(rows) <= 2 else f"{len(rows)} others"


def _times_as_fast(row: LeaderboardRow, other: LeaderboardRow) -> str:
    """Return a phrase for how much faster an algorithm is to fit and predict, or nothing if it is under twice."""
    ratio = (other["seconds"] or 0) / row["seconds"] if row["seconds"] else 0
    return f"{ratio:,.0f} times as fast" if ratio >= 2 else ""


def _by_how_much(summary: Summary, pick: str, beaten: Sequence[LeaderboardRow]) -> str:
    if summary["across_datasets"]:
        return f": {_wins_and_losses(summary, pick, beaten)}"
    scale = Scale.of(summary)
    nearest = beaten[0]
    which = f"; the nearest, {name(nearest['algorithm'])}," if len(beaten) > 1 else ""
    interval = "" if nearest["high"] is None else f" ({scale.span(nearest['low'], nearest['high'])})"
    return f"{which} by {scale.gap(nearest['gap'])}{interval}"


def _possible_gaps(summary: Summary, pick: str, undecided: Sequence[LeaderboardRow]) -> str:
    if summary["across_datasets"]:
        return _wins_and_losses(summary, pick, undecided)
    lows = [row["low"] for row in undecided if row["low"]]
    if len(lows) < len(undecided):  # an end is zero or undefined where the sign test showed nothing
        return f"there are too few {unit_noun(summary)}s to tell what it could lose"
    return f"it could lose at most {Scale.of(summary).gap(max(0.0, -min(lows)))}"


def _wins_and_losses(summary: Summary, pick: str, rivals: Sequence[LeaderboardRow]) -> str:
    """Return the number of datasets that the algorithm wins and loses against the best ranked of these."""
    assert summary["details"]["datasets"]
    wins = summary["details"]["datasets"]["wins"]
    nearest = rivals[0]["algorithm"]
    against = f"against the nearest, {name(nearest)}, " if len(rivals) > 1 else ""
    return f"{against}it wins on {count(wins[pick][nearest], 'dataset')} and loses on {wins[nearest][pick]:,}"
