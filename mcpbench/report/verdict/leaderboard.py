"""The leaderboard's rows as text, with its headings and notes, for every format to lay out in its own way."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from mcpbench.report.numbers import Scale, duration, level, mean_rank, p_value
from mcpbench.report.sentences import at_rows, capital, literal, name, names, shorten
from mcpbench.report.standings import scored_rows
from mcpbench.report.verdict.terms import compared_noun
from mcpbench.report.verdict.thresholds import threshold_notes, threshold_text, thresholds
from mcpbench.summary import UNSCORED, LeaderboardRow, Summary, Verdict, main_algorithm


class LeaderboardLine(NamedTuple):
    """One row of the leaderboard, written out."""

    row: LeaderboardRow
    figures: list[str]  # the value, the gap and its interval
    remarks: list[str]
    extras: list[str]  # the threshold and the times, where there are any

    @property
    def status(self) -> str:
        return "tie" if self.row["tied"] else self.row["status"].replace("_", " ")

    @property
    def cells(self) -> list[str]:
        """Every cell but the name, in the order of the headings."""
        return [*self.figures, "; ".join([self.status, *self.remarks]), *self.extras]


@dataclass(frozen=True)
class LeaderboardText:
    """The whole leaderboard, written out. The notes have users' names still marked; see `sentences.name`."""

    title: str
    subject: str  # the heading of the names
    figures: list[str]  # the headings of those columns
    extras: list[str]
    lines: list[LeaderboardLine]
    notes: list[str]

    @property
    def headings(self) -> list[str]:
        return [self.subject, *self.figures, "Status", *self.extras]


def leaderboard_text(summary: Summary) -> LeaderboardText | None:
    """Return the leaderboard as text, or None if no algorithm has a score."""
    verdict = summary["verdict"]
    if not verdict["means"]:
        return None
    rows = verdict["leaderboard"]
    scale = Scale.of(summary)
    costs = list(_costs(rows[0]))
    cut = thresholds(summary)
    extras = ["Threshold", *costs] if cut else costs
    if verdict["basis"] == "datasets":
        headings = ["Mean rank", "Behind by", "Adjusted p"]
        figures = list(map(_rank_figures, rows))
        notes = [f"Rank 1 is best. A difference from the leader is shown where p is below {summary['alpha']:g}."]
    else:
        behind = "Behind by (points)" if scale.percent else "Behind by"
        headings = [capital(shorten(scale.label, 30)), behind, f"{level(summary['alpha'])} interval"]
        figures = [_score_figures(row, scale) for row in rows]
        notes = [_how_to_read(summary, is_timed=bool(costs)), *threshold_notes(summary), *_dropped_early(summary)]
    lines = []
    for row, own in zip(rows, figures, strict=True):
        cells = {"Threshold": threshold_text(cut.get(row["algorithm"])), **_costs(row)}
        lines.append(LeaderboardLine(row, own, list(_remarks(verdict, row)), [cells.get(key, "") for key in extras]))
    title = f"Leaderboard{at_rows(verdict['train_rows'])}"
    if summary["final"] and (least := summary["final"].get("least_train_rows", 0)) and least != verdict["train_rows"]:
        title = f"Leaderboard at {least:,} to {verdict['train_rows']:,} training rows"
    return LeaderboardText(title, capital(compared_noun(summary)), headings, extras, lines, [*_legend(summary), *notes])


def _legend(summary: Summary) -> Iterator[str]:
    """Yield what the short labels stand for: one example from each grid but the headline's, and a scorer's path."""
    full_names = summary["details"].get("full_names", {})
    explained = {(main_algorithm(summary["verdict"]) or "").partition("(")[0]}
    for label, full_name in full_names.items():
        if (family := label.partition("(")[0]) not in explained:
            explained.add(family)
            yield f"{name(label)} is short for {literal(full_name)}."


def _costs(row: LeaderboardRow) -> dict[str, str]:
    """Return the row's times by their headings."""
    if row["fit_seconds"] is not None:
        return {"Fit": duration(row["fit_seconds"]), "Predict": duration(row["predict_seconds"])}
    return {} if row["seconds"] is None else {"Fit and predict": duration(row["seconds"])}


def _rank_figures(row: LeaderboardRow) -> list[str]:
    if row["status"] == "leader":
        return [mean_rank(row["value"]), "", ""]
    return [mean_rank(row["value"]), mean_rank(row["gap"]), p_value(row["p"])]


def _score_figures(row: LeaderboardRow, scale: Scale) -> list[str]:
    if row["status"] in ("leader", *UNSCORED):
        return ["" if row["value"] is None else scale.score(row["value"]), "", ""]
    interval = "no bounds" if row["low"] is None or row["high"] is None else scale.span(row["low"], row["high"])
    return [scale.score(row["value"]), scale.bare(row["gap"]), interval]


def _remarks(verdict: Verdict, row: LeaderboardRow) -> Iterator[str]:
    algorithm = row["algorithm"]
    if algorithm == verdict["recommended"]:
        if verdict["proven"]:
            yield "recommended"
        elif row["status"] != "leader":
            yield "best choice, unproven"
    is_close_call = len(verdict["best"]) > 1 and not verdict["within_margin"]
    if is_close_call and algorithm == verdict["cheapest"] and row["seconds"] is not None:
        unbeaten = [other["seconds"] or 0 for other in verdict["leaderboard"] if other["algorithm"] in verdict["best"]]
        if row["seconds"] == min(unbeaten):  # otherwise another is quicker, though not clearly
            yield "cheapest"
    if verdict["gate"] and verdict["gate"]["champion"] == algorithm:
        yield "champion"
    if (gate := verdict["gate"]) and "promotion" in gate and gate["promotion"]["challenger"] == algorithm:
        yield "challenger"
    if row["status"] == "worse" and row["beaten_by"] != verdict["leaderboard"][0]["algorithm"]:
        yield "beaten by another"
    if row["status"] not in ("leader", *UNSCORED) and row["test_sets"] < verdict["test_sets"]:
        yield f"dropped after fold {row['test_sets']}"
    if rows := row.get("left_behind_at"):
        yield f"dropped at {rows:,} rows"


def _how_to_read(summary: Summary, *, is_timed: bool) -> str:
    note = f"{'Higher' if summary['higher_is_better'] else 'Lower'} is better."
    if len(summary["means"]) > 1:
        unless = ", unless it is shown to be within the margin" if summary["margin"] else ""
        note += f" A gap is to the leader, and is undecided while its interval includes zero{unless}."
    return f"{note} Times are for one model." if is_timed else note


def _dropped_early(summary: Summary) -> Iterator[str]:
    """Yield a note on the algorithms that were dropped before the last fold, and on the time that this saved."""
    folds = summary["verdict"]["test_sets"]
    leader, *rivals = rows = scored_rows(summary)
    dropped = sorted((row for row in rivals if row["test_sets"] < folds), key=lambda row: row["test_sets"])
    if not dropped:
        return
    exits = [
        f"{names([row['algorithm'] for row in together], 2)} after fold {fold}"
        for fold, together in groupby(dropped, key=lambda row: row["test_sets"])
    ]
    total = sum((row["seconds"] or 0) * folds for row in rows)
    saved = sum((row["seconds"] or 0) * (folds - row["test_sets"]) for row in rows)
    or_tied = "" if all(row["status"] == "worse" for row in dropped) else ", or to be nearly tied with the leader,"
    note = (
        f"Those shown to be beaten{or_tied} were dropped early: {'; '.join(exits)}. That saved about "
        f"{duration(saved)} of {duration(total)} of fitting."
    )
    if leader["test_sets"] < folds:
        note += f" Fitting ended after {leader['test_sets']} of {folds} folds."
    if dropped[0]["test_sets"] < leader["test_sets"]:
        note += " A dropped one's score is placed by its gap to the leader, on the folds that both were scored on."
    yield note
