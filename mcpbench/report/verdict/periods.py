"""Describe the recommended algorithm's lead over time."""

from collections.abc import Iterator

from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import clean, count, name, names
from mcpbench.report.verdict.terms import backtest_periods
from mcpbench.summary import LeadOverTime, Summary


def turn(summary: Summary, lead: LeadOverTime) -> str:
    """Describe how a lead reverses or fades."""
    scale = Scale.of(summary)
    last = lead["last"]
    pick, rival = name(summary["recommended"]), name(lead["rival"])
    if lead["turn"] == "changes_hands":
        return (
            f"The lead changes hands: {rival} is ahead of {pick} in each of the last {last} periods, by "
            f"{scale.gap(-lead['late'])} on average. The first of them is {clean(backtest_periods(summary)[-last])}."
        )
    periods = count(last, "period") if last > 1 else "period"
    return (
        f"The lead of {pick} over {rival} fades: it is {scale.gap(lead['early'])} in the first {periods}, and "
        f"{scale.gap(lead['late'])} in the last{f' {last}' if last > 1 else ''}."
    )


def _turning(summary: Summary) -> list[LeadOverTime]:
    """Return the leads whose trend casts doubt on the recommendation, the most serious first.

    A lead that fades counts only if it is the smallest by the end.
    """
    leads = over_time["leads"] if (over_time := summary["details"]["over_time"]) else []
    nearest = min(leads, key=lambda lead: sum(lead["gaps"][-max(1, len(lead["gaps"]) // 3) :]), default=None)
    turning = [lead for lead in leads if lead["turn"] == "changes_hands" or (lead["turn"] and lead is nearest)]
    return sorted(turning, key=lambda lead: (lead["turn"] != "changes_hands", lead["late"]))


def period_cautions(summary: Summary) -> Iterator[str]:
    if turning := _turning(summary):
        also = f" The lead over {names([lead['rival'] for lead in turning[1:]], 2)} turns too." if turning[1:] else ""
        yield f"{turn(summary, turning[0])}{also} The verdict is an average over all the periods, and may not last."


def period_assurance(summary: Summary) -> Iterator[str]:
    over_time = summary["details"]["over_time"]
    if over_time and (leads := over_time["leads"]) and backtest_periods(summary):
        periods = list(zip(*(lead["gaps"] for lead in leads), strict=True))
        led = sum(min(gaps) > 0 for gaps in periods)
        yield (
            f"{name(summary['recommended'])} has the best score in {led} of the {len(periods)} periods. The intervals "
            "assume that the future varies as they did, and that a good or bad spell lasts only a few periods."
        )
