"""The end of the verdict: how sure we are, and what would make us surer."""

from collections.abc import Iterator

from mcpbench.report.standings import Standings, at_design_size, at_size, ranked
from mcpbench.report.units import Summary, Units, details, level
from mcpbench.report.words import capital, count, name, sentence

_SHORT = {
    "test_rows": "Test rows are what is short.",
    "training_blocks": "Training blocks are what is short.",
    None: "These scores cannot tell whether training blocks or test rows are short; a crossed design can.",
}


def assurance(summary: Summary, table: Standings) -> Iterator[str]:
    """`table` is the standings at the size where the choice was made."""
    if table.leads:
        yield _confidence(summary, table)
    if table.leads and len(details(summary).get("periods") or ()) > 1:
        yield _periods(summary)
    if summary.get("reserved"):
        yield _reserved(summary)
    if details(summary).get("advice"):
        yield _advice(summary)


def _confidence(summary: Summary, table: Standings) -> str:
    pairs = len(table.leads) // 2
    covered = [f"all {pairs:,} pairs"] if pairs > 1 else []
    if table.alpha < summary["alpha"]:
        covered.append("the extra sizes tested")
    allowing = f", allowing for {' and '.join(covered)}" if covered else ""
    return f"Gaps are judged at {level(summary['alpha'])} confidence{allowing}."


def _periods(summary: Summary) -> str:
    periods, pick = details(summary)["periods"], summary["recommended"]
    led = sum(list(ranked(period["means"], summary))[:1] == [pick] for period in periods)
    return (
        f"The verdict holds for one test period. At {summary['design']['train_rows']:,} training rows, {name(pick)} "
        f"has the best mean in {led} of its {len(periods)} parts."
    )


def _reserved(summary: Summary) -> str:
    check = summary["reserved"]
    if check["value"] is None:
        why = capital(sentence(check.get("reason") or "there was no check on unused rows"))
        return f"A winner's own score tends to flatter it, and this one is unchecked. {why}"
    trained = f", trained on {check['train_rows']:,}," if check.get("train_rows") else ""
    return (
        f"Checked once on {count(check['rows'], 'row')} that played no part in the choice, "
        f"{name(check['algorithm'])}{trained} scores {Units.of(summary).score(check['value'])}."
    )


def _advice(summary: Summary) -> str:
    """The planner's advice, reworded because its own message cannot know the metric's units."""
    advice, units, design = details(summary)["advice"], Units.of(summary), at_design_size(summary)
    train, test, rows = advice["train_blocks"], advice["test_blocks"], advice["rows"]
    table = at_size(summary, (rows - test * advice["test_rows"]) // train) if rows else design
    if summary["design"]["kind"] == "crossed" or table.train_rows != design.train_rows:
        run = f"{train:,} training blocks crossed with {test:,} test blocks"
    else:
        run = f"{train:,} blocks"
    if rows:
        have = details(summary)["data"]["rows"]
        lack = f"; the table has {have:,}" if rows > have else ""
        run += f" ({table.train_rows:,} training rows each, {rows:,} rows in all{lack})"
    a, b, gap = name(advice["a"]), name(advice["b"]), units.gap(advice["gap"])
    wanted = max(abs(table.leads[advice["a"], advice["b"]].by), summary.get("margin") or 0)
    if advice["gap"] > wanted:  # the largest design allowed still falls short
        return (
            f"{a} and {b} are too close to settle: even {run} would only find a gap of {gap}. If a gap that small "
            "does not matter, set a margin above it."
        )
    power = summary["design"].get("power", 0.8)
    short = _SHORT[advice["short"]]
    # With curves on, the fresh run would merge its blocks and decide at a size for which this power does not hold.
    curves = " Set design.curves to false, so that it decides at that size." if details(summary).get("curve") else ""
    return (
        f"To settle {a} against {b}, make one fresh run of {run}, which has {power:.0%} power for a gap of "
        f"{gap}. {short}{curves}"
    )
