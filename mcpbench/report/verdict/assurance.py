"""The end of the verdict: how sure we are, and what would make us surer."""

from collections.abc import Iterator

from mcpbench.report.design_facts import DesignFacts
from mcpbench.report.numbers import Scale, level
from mcpbench.report.sentences import capital, count, name, sentence
from mcpbench.report.standings import Standings, at_design_size, at_size, ranked
from mcpbench.report.verdict.model_words import model_confidence
from mcpbench.report.verdict.periods import period_assurance
from mcpbench.report.verdict.score_reading import how_read, rank_confidence
from mcpbench.report.verdict.segments import segment_assurance
from mcpbench.summary import Advice, Final, FinalDetails, Reserved, Summary

_SHORT = {
    "test_rows": "Test rows are what is short.",
    "training_blocks": "Training blocks are what is short.",
    None: "These scores cannot tell whether training blocks or test rows are short; a crossed design can.",
}


def assurance(summary: Summary, standings: Standings) -> Iterator[str]:
    """Say how sure the choice is, from the standings at the size where it was made."""
    final, details = summary["final"], summary["details"]["final"]
    if reading := how_read(summary):
        yield reading
    if summary["across_datasets"]:
        yield rank_confidence(summary)
    elif summary["details"]["models"] and (data := summary["details"]["data"]):
        yield from model_confidence(summary, data)
    elif standings.leads:
        yield _final_confidence(summary, final, details) if final and details else _confidence(summary, standings)
    if standings.leads and len(summary["details"]["periods"]) > 1 and not (details and details["periods"]):
        yield _periods(summary)
    yield from period_assurance(summary)
    yield from segment_assurance(summary)
    if reserved := summary["reserved"]:
        yield _reserved(summary, reserved)
    if (advice := summary["details"]["advice"]) and not final:
        yield _advice(summary, advice)


def _final_confidence(summary: Summary, final: Final, details: FinalDetails) -> str:
    rivals = len(final["gaps"])
    played = count(final["folds"], "period" if details["periods"] else "fold")
    if details["rounds"] < final["folds"]:
        played = f"{details['rounds']} of {played}, which was enough"
    every = "both" if rivals == 2 else f"all {rivals}"
    allowing = f", allowing for {every} comparisons" if rivals > 1 and not details["leader_is_proven"] else ""
    return (
        f"Gaps are judged at {level(summary['alpha'])} confidence on {played}{allowing}. The rule for that rests on "
        "simulation."
    )


def _confidence(summary: Summary, standings: Standings) -> str:
    pairs = len(standings.leads) // 2
    covered = [f"all {pairs:,} pairs"] if pairs > 1 else []
    if standings.alpha < summary["alpha"]:
        covered.append("the extra sizes tested")
    allowing = f", allowing for {' and '.join(covered)}" if covered else ""
    return f"Gaps are judged at {level(summary['alpha'])} confidence{allowing}."


def _periods(summary: Summary) -> str:
    periods, pick = summary["details"]["periods"], summary["recommended"]
    led = sum(list(ranked(period["means"], summary))[:1] == [pick] for period in periods)
    return (
        f"The verdict holds for one test period. At {summary['design']['train_rows']:,} training rows, {name(pick)} "
        f"has the best mean in {led} of its {len(periods)} parts."
    )


def _reserved(summary: Summary, check: Reserved) -> str:
    if check["value"] is None:
        why = capital(sentence(check["reason"] or "there was no check on unused rows"))
        return f"A winner's own score tends to flatter it, and this one is unchecked. {why}"
    trained = f", trained on {check['train_rows']:,}," if check["train_rows"] else ""
    return (
        f"Checked once on {count(check['rows'], 'row')} that played no part in the choice, "
        f"{name(check['algorithm'])}{trained} scores {Scale.of(summary).score(check['value'])}."
    )


def _advice(summary: Summary, advice: Advice) -> str:
    """The planner's advice, reworded because its own message cannot know the metric's scale."""
    scale, design, sizes = Scale.of(summary), at_design_size(summary), DesignFacts.of(summary)
    train, test, rows = advice["train_blocks"], advice["test_blocks"], advice["rows"]
    standings = at_size(summary, (rows - test * (advice["test_rows"] or 0)) // train) if rows else design
    if sizes.crossed or standings.train_rows != design.train_rows:
        run = f"{train:,} training blocks crossed with {test:,} test blocks"
    else:
        run = f"{train:,} blocks"
    if rows:
        run += f" ({standings.train_rows:,} training rows each, {rows:,} rows in all)"
    a, b, gap, data = name(advice["a"]), name(advice["b"]), scale.gap(advice["gap"]), summary["details"]["data"]
    final = " The final (final: true) compares them on the whole table." if data else ""
    if data and rows and rows > data["rows"]:  # as earlier releases could advise
        return f"The table is too small for blocks to settle {a} against {b}.{final}"
    wanted = max(abs(standings.leads[advice["a"], advice["b"]].by), summary["margin"] or 0)
    if advice["gap"] > wanted:  # the largest design allowed still falls short
        return (
            f"{a} and {b} are too close to settle: even {run} would only find a gap of {gap}. If a gap that small "
            f"does not matter, set a margin above it.{final}"
        )
    short = _SHORT[advice["short"]]
    # With curves on, the fresh run would merge its blocks and decide at a size for which this power does not hold.
    curves = " Set design.curves to false, so that it decides at that size." if summary["details"]["curve"] else ""
    return (
        f"To settle {a} against {b}, make one fresh run of {run}, which has {sizes.power:.0%} power for a gap of "
        f"{gap}. {short}{curves}{final}"
    )
