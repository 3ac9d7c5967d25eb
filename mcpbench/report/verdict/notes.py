"""The notes below the leaderboard: the lesser findings, how gaps were judged, and what would settle them."""

from collections.abc import Iterator

from mcpbench.report.design_facts import DesignFacts
from mcpbench.report.numbers import Scale, level
from mcpbench.report.sentences import capital, count, name, sentence
from mcpbench.report.standings import at_deciding_size, scored_rows
from mcpbench.report.verdict.comparison import comparisons
from mcpbench.report.verdict.periods import period_assurance
from mcpbench.report.verdict.scope import is_catching_up, left_behind, size_limits
from mcpbench.report.verdict.score import why_roc_auc
from mcpbench.report.verdict.score_reading import how_read
from mcpbench.report.verdict.segments import segment_assurance
from mcpbench.report.verdict.split import both_answers, own_test_rows
from mcpbench.report.verdict.terms import backtest_periods, unit_noun
from mcpbench.report.verdict.tuning import gain_findings, search_notes
from mcpbench.summary import Advice, Reserved, Summary, main_algorithm

_NOISIER_SIDE = {
    "test_rows": "Most of the uncertainty comes from the test rows.",
    "training_blocks": "Most of the uncertainty comes from the training blocks.",
    None: "These scores cannot tell whether training blocks or test rows add more uncertainty; a crossed design can.",
}


def notes(summary: Summary) -> Iterator[str]:
    """Yield the findings that do not undermine the verdict, then the methods, then any advice for a larger run."""
    verdict = summary["verdict"]
    if (pick := verdict["recommended"]) is not None:
        if (gate := summary["gate"]) and "promotion" in gate:  # the first screen is about the gate
            yield " ".join([f"Apart from the gate, {name(pick)} is recommended.", *comparisons(summary, pick)])
        yield from gain_findings(summary)
        yield from why_roc_auc(summary)
    yield from both_answers(summary)
    yield from left_behind(summary)
    if not is_catching_up(summary) and (limits := size_limits(summary)):
        yield limits
    if reading := how_read(summary):
        yield reading
    if len(summary["means"]) > 1:
        yield _confidence(summary)
    if summary["verdict"]["basis"] == "models" and own_test_rows(summary):
        yield (
            "Each algorithm was fitted once, so the verdict is about these fitted models, not their algorithms: "
            "another fit could rank otherwise. The same test rows chose the recommended one and scored it, so its "
            "score may be optimistic."
        )
    elif summary["verdict"]["basis"] == "models":
        yield "The verdict is about these models, not their algorithms: another fit could rank otherwise."
    yield from period_assurance(summary)
    yield from segment_assurance(summary)
    if reserved := summary["reserved"]:
        yield from _reserved(summary, reserved)
    if advice := summary["details"]["advice"]:
        yield _advice(summary, advice)
    yield from search_notes(summary)


def _confidence(summary: Summary) -> str:
    verdict = summary["verdict"]
    leader, *rivals = scored_rows(summary)
    confidence = f"at {level(summary['alpha'])} confidence"
    pairs = len(rivals) * (len(rivals) + 1) // 2
    if verdict["basis"] == "datasets":
        allowing = f", allowing for all {pairs:,} pairs by Holm's method" if pairs > 1 else ""
        return f"Differences are judged by Wilcoxon's signed-rank test {confidence}{allowing}."
    if summary["final"] is None:
        covered = [f"all {pairs:,} pairs"] if pairs > 1 else []
        if at_deciding_size(summary).alpha < summary["alpha"]:
            covered.append("the extra sizes tested")
        return f"Gaps are judged {confidence}{', allowing for ' if covered else ''}{' and '.join(covered)}."

    # The intervals of a leader that beats all the others are not adjusted.
    is_adjusted = len(rivals) > 1 and not all((row["low"] or 0) > 0 for row in rivals)
    every = "both" if len(rivals) == 2 else f"all {len(rivals)}"
    allowing = f", allowing for {every} comparisons" if is_adjusted else ""
    test_sets = count(verdict["test_sets"], unit_noun(summary))
    if verdict["basis"] == "models" and (data := summary["details"]["data"]):
        periods = f" in {test_sets}" if backtest_periods(summary) else ""
        rows = count(own["scored_rows"] or 0, "test row") if (own := data.get("test")) else count(data["rows"], "row")
        return f"Gaps are judged {confidence} on {rows}{periods}{allowing}."
    if verdict.get("exact"):
        return f"Gaps are judged {confidence} on {test_sets}{allowing}. They share no rows, so the test is exact."
    if leader["test_sets"] < verdict["test_sets"]:
        test_sets = f"{leader['test_sets']} of {test_sets}, which was enough"
    return f"Gaps are judged {confidence} on {test_sets}{allowing}. The rule for that rests on simulation."


def _reserved(summary: Summary, check: Reserved) -> Iterator[str]:
    """Yield why there is no score on reserved rows, or that score if the first screen is about another algorithm."""
    if check["value"] is None:
        yield f"The score was not checked on reserved rows. {capital(sentence(check['reason'] or 'There were none'))}"
    elif check["algorithm"] != main_algorithm(summary["verdict"]):
        score = Scale.of(summary).score(check["value"])
        yield f"On {count(check['rows'], 'reserved row')}, {name(check['algorithm'])} scored {score}."


def _advice(summary: Summary, advice: Advice) -> str:
    design = DesignFacts.of(summary)
    if design.crossed or advice["train_rows"] not in (None, design.train_rows):
        run = f"{advice['train_blocks']:,} training blocks crossed with {advice['test_blocks']:,} test blocks"
    else:
        run = f"{advice['train_blocks']:,} blocks"
    if advice["rows"]:
        run += f" ({advice['train_rows']:,} training rows each, {advice['rows']:,} rows in all)"
    a = name(advice["a"])
    b = name(advice["b"])
    gap = Scale.of(summary).gap(advice["gap"])
    final = " With final: true they are compared on the whole table." if summary["details"]["data"] else ""
    if not advice["settles"]:
        return (
            f"{a} and {b} are too close to settle: even {run} would only find a gap of {gap}. If a gap that small "
            f"does not matter, set a margin above it.{final}"
        )
    # With curves on, the fresh run would merge its blocks and decide at a size for which this power does not hold.
    curves = " Set design.curves to false, so that it decides at that size." if summary["details"]["curve"] else ""
    return (
        f"To settle {a} against {b}, make one fresh run of {run}, which has {design.power:.0%} power for a gap of "
        f"{gap}. {_NOISIER_SIDE[advice['short']]}{curves}{final}"
    )
