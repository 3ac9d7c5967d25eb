"""The sentences that support the headline: the score, the gaps to the others, and the cost."""

from collections.abc import Iterator, Sequence

from mcpbench.notices import Code
from mcpbench.report.numbers import Scale, duration, mean_rank
from mcpbench.report.profit import shown_metric
from mcpbench.report.sentences import at_rows, count, name, names, sentence
from mcpbench.report.standings import scored_rows
from mcpbench.report.verdict.gate import gate_outcome
from mcpbench.report.verdict.headline import MOST_NAMED, is_tie
from mcpbench.report.verdict.metric_choice import why_roc_auc
from mcpbench.report.verdict.quantities import coverage_finding
from mcpbench.report.verdict.terms import margin_text, unit_noun
from mcpbench.report.verdict.tuning import gain_findings
from mcpbench.report.warnings import messages
from mcpbench.summary import LeaderboardRow, Summary


def findings(summary: Summary) -> Iterator[str]:
    """Yield the sentences. There are none if no algorithm has a score."""
    verdict = summary["verdict"]
    if (pick := verdict["recommended"]) is None:
        return
    codes = [reason["code"] for reason in verdict["reasons"]]
    if "few_units" in codes:
        yield sentence(messages(summary, Code.FEW_UNITS)[0])
        yield _score(summary, pick)
    elif codes[:1] == ["undecided"] and verdict["basis"] != "datasets":
        yield from _close_call(summary, pick)
    else:
        yield _mean_rank(summary, pick) if verdict["basis"] == "datasets" else _score(summary, pick)
        yield from _comparisons(summary, pick)
        yield from _cost(summary, pick)
    yield from gain_findings(summary)
    yield from _lift(summary, pick)
    yield from coverage_finding(summary)
    yield from why_roc_auc(summary)
    change = summary["details"]["size_change"]
    if change and change["train_rows"] == verdict["train_rows"]:
        smaller = at_rows(summary["design"].get("train_rows"))
        yield f"Size matters: {name(change['loser'])} is ahead{smaller}, but falls behind."
    if (gate := verdict["gate"]) and gate["passed"]:
        yield gate_outcome(summary, gate)


def _score(summary: Summary, pick: str) -> str:
    scale = Scale.of(summary)
    label = scale.label
    data = summary["details"]["data"]
    metric = shown_metric(summary["metric"], summary["higher_is_better"])
    if data and data["positive"] is not None and metric.depends_on_positive(len(data["classes"])):
        label += f" (positive class {name(data['positive'])})"
    line = f"The mean {label} of {name(pick)} is {scale.score(summary['means'][pick])}"
    if (baseline := summary["verdict"]["baseline"]) is not None:
        return f"{line}, against {scale.score(baseline)} for a baseline that ignores the features."
    return f"{line}; {'higher' if summary['higher_is_better'] else 'lower'} is better."


def _lift(summary: Summary, pick: str) -> Iterator[str]:
    """Yield the precision in the top rows over the baseline's, which is the positive class's share of all rows."""
    share = shown_metric(summary["metric"], summary["higher_is_better"]).top_share
    data = summary["details"]["data"]
    if share and data and (base_rate := summary["verdict"]["baseline"]):
        lift = f"{summary['means'][pick] / base_rate:,.2f}"
        what = "a class, on average," if data["positive"] is None else name(data["positive"])
        yield (
            f"The lift of {name(pick)} is {lift}: in the {100 * share:g}% of rows that it ranks highest, {what} is "
            f"{lift} times as common as in all rows."
        )


def _mean_rank(summary: Summary, pick: str) -> str:
    ranks = {row["algorithm"]: row["value"] for row in scored_rows(summary)}
    first = "highest" if summary["higher_is_better"] else "lowest"
    return (
        f"The mean rank of {name(pick)} is {mean_rank(ranks[pick])} of {len(ranks)}, where rank 1 goes to the {first} "
        f"{Scale.of(summary).label} on a dataset."
    )


def _comparisons(summary: Summary, pick: str) -> Iterator[str]:
    """Yield what is shown of each group of rivals. The leaderboard's gaps are the pick's own only if it leads."""
    leader, *rows = scored_rows(summary)
    margin = margin_text(summary)
    if pick != leader["algorithm"]:
        yield f"{name(leader['algorithm'])} is ahead of it, but any gap is shown to be within {margin}."
        yield from _shown_to_be_worse([row for row in rows if row["status"] == "worse"])
        return
    if beaten := [row for row in rows if row["beaten_by"] == pick]:
        whom = f"all {len(beaten)} others" if 2 < len(beaten) == len(rows) else _names(beaten)
        yield f"It is shown to beat {whom}{_by_how_much(summary, pick, beaten)}."
    if outranked := [row for row in rows if row["beaten_by"] not in (None, pick)]:
        yield f"{_names(outranked)} {'is' if len(outranked) == 1 else 'are'} shown to be behind another algorithm."
    if tied := [row for row in rows if row["tied"]]:
        yield f"It ties with {_names(tied)}: their scores are identical on every {unit_noun(summary)}."
    if equivalent := [row for row in rows if row["status"] == "equivalent" and not row["tied"]]:
        gap = "the typical gap" if summary["across_datasets"] else "any gap"
        yield f"It is equivalent to {_names(equivalent)}: {gap} is shown to be within {margin}."
    if undecided := [row for row in rows if row["status"] == "undecided" and not row["tied"]]:
        yield f"Against {_names(undecided)} it is undecided: {_possible_gaps(summary, pick, undecided)}."


def _names(rows: Sequence[LeaderboardRow]) -> str:
    return names([row["algorithm"] for row in rows], 3)


def _by_how_much(summary: Summary, pick: str, beaten: Sequence[LeaderboardRow]) -> str:
    if summary["across_datasets"]:
        return f": {_wins_and_losses(summary, pick, beaten)}"
    scale = Scale.of(summary)
    nearest = beaten[0]
    which = f"; the nearest, {name(nearest['algorithm'])}," if len(beaten) > 1 else ""
    interval = "" if nearest["high"] is None else f" (interval {scale.span(nearest['low'], nearest['high'])})"
    return f"{which} by {scale.gap(nearest['gap'])}{interval}"


def _possible_gaps(summary: Summary, pick: str, undecided: Sequence[LeaderboardRow]) -> str:
    if summary["across_datasets"]:
        return _wins_and_losses(summary, pick, undecided)
    lows = [row["low"] for row in undecided if row["low"]]
    highs = [row["high"] for row in undecided if row["high"]]
    if min(len(lows), len(highs)) < len(undecided):  # an end is zero or undefined where the sign test showed nothing
        return f"there are too few {unit_noun(summary)}s to tell"
    scale = Scale.of(summary)
    return f"it could be up to {scale.gap(-min(lows))} worse, or up to {scale.gap(max(highs))} better"


def _wins_and_losses(summary: Summary, pick: str, rivals: Sequence[LeaderboardRow]) -> str:
    """Return the number of datasets that the pick wins and loses against the best ranked of these."""
    assert summary["details"]["datasets"]
    wins = summary["details"]["datasets"]["wins"]
    nearest = rivals[0]["algorithm"]
    against = f"against the nearest, {name(nearest)}, " if len(rivals) > 1 else ""
    return f"{against}it wins on {count(wins[pick][nearest], 'dataset')} and loses on {wins[nearest][pick]:,}"


def _seconds(summary: Summary, algorithms: Sequence[str]) -> dict[str, float]:
    rows = [row for row in scored_rows(summary) if row["algorithm"] in algorithms]
    return {row["algorithm"]: row["seconds"] for row in rows if row["seconds"] is not None}


def _cost(summary: Summary, pick: str) -> Iterator[str]:
    seconds = _seconds(summary, summary["verdict"]["within_margin"])
    if summary["verdict"]["proven"] and pick in seconds and len(seconds) > 1:
        other = next(algorithm for algorithm in seconds if algorithm != pick)
        yield (
            f"It takes {duration(seconds[pick])} to fit and predict, against {duration(seconds[other])} "
            f"for {name(other)}, which is also within the margin."
        )


def _close_call(summary: Summary, pick: str) -> Iterator[str]:
    """Yield who is unbeaten, and what taking the cheapest or the one with the best mean could lose."""
    best = [algorithm for algorithm in summary["means"] if algorithm in summary["best"]]
    cheapest = summary["verdict"]["cheapest"]
    seconds = _seconds(summary, best)
    tied = is_tie(summary)
    if len(best) > MOST_NAMED and not tied:
        yield f"The {len(best)} are {names(best)}; the leaderboard has them all."
    if cheapest == pick or cheapest not in seconds or pick not in seconds:
        also = ""
        if pick in seconds:
            is_quickest = seconds[pick] == min(seconds.values())
            also = " and is also the cheapest of them" if is_quickest else ", and none of the others is clearly cheaper"
        yield f"{name(pick)} {'is the pick' if tied else 'has the best mean'}{also}. {_risk(summary, pick)}"
    else:
        yield (
            f"The cheapest of them is {name(cheapest)}: {duration(seconds[cheapest])} to fit and predict, against "
            f"{duration(seconds[pick])} for {name(pick)}. {_risk(summary, cheapest)}"
        )
        if not tied:
            yield f"If speed does not matter, take {name(pick)}, which has the best mean. {_risk(summary, pick)}"
    yield _score(summary, pick)
    yield from _shown_to_be_worse([row for row in scored_rows(summary) if row["status"] == "worse"])


def _shown_to_be_worse(rows: Sequence[LeaderboardRow]) -> Iterator[str]:
    if rows:
        who = _names(rows) if len(rows) <= MOST_NAMED else f"{len(rows)} others"
        yield f"{who} {'is' if len(rows) == 1 else 'are'} shown to be worse."


def _risk(summary: Summary, algorithm: str) -> str:
    lost = summary["verdict"]["most_lost"].get(algorithm)
    if lost is None:
        return "The scores vary too much to say what choosing it could lose."
    if lost:
        return f"Choosing it could lose at most {Scale.of(summary).gap(lost)}."
    if is_tie(summary):
        return "Choosing it loses nothing."
    return f"There are too few {unit_noun(summary)}s to tell what choosing it could lose."
