"""Say whether the gate is passed, and why."""

from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import at_rows, count, name, names
from mcpbench.report.verdict.terms import backtest_periods, margin_text
from mcpbench.summary import Gate, Promotion, Summary


def gate_outcome(summary: Summary, gate: Gate) -> str:
    """Return the gate's line."""
    why = _promotion(summary, gate, gate["promotion"]) if "promotion" in gate else _champion(summary, gate)
    shared = (
        f" It allows for {gate['runs']:,} runs, so it asks for more than the verdict does." if "runs" in gate else ""
    )
    return f"The gate is {'passed' if gate['passed'] else 'not passed'}: {why}{shared}"


def _champion(summary: Summary, gate: Gate) -> str:
    champion = f"the champion, {name(gate['champion'])},"
    at = at_rows(gate["train_rows"])
    by = f" by more than {margin_text(summary)}" if summary["margin"] else ""
    if gate["passed"]:
        return f"{champion} is not shown to be beaten{by}{at}."
    if gate["champion"] in summary["failed"]:
        return f"{champion} failed."
    if not gate["beaten_by"]:
        return f"{champion} has no score{at}."
    return f"{champion} is shown to trail {names(gate['beaten_by'])}{by}{at}."


def _promotion(summary: Summary, gate: Gate, promotion: Promotion) -> str:
    challenger = name(promotion["challenger"])
    champion = name(gate["champion"])
    margin = margin_text(summary)
    goal = f"be within {margin} of {champion}, or better"
    if promotion["require"] == "better":
        goal = f"beat {champion}" + (f" by more than {margin}" if summary["margin"] else "")
    match promotion["result"]:
        case "promoted":
            return f"{challenger} is shown to {goal}{at_rows(gate['train_rows'])}. {_gap(summary, promotion)}"
        case "lost":
            how = "its lead is shown to be less" if (promotion["gap"] or 0) > 0 else "is shown not to"
            return f"{challenger} lost. It had to {goal}, and {how}. {_gap(summary, promotion)}"
        case "undecided":
            too_few = f"there are too few rows to tell whether {challenger} would {goal}"
            return f"{too_few}. {_gap(summary, promotion)} {_what_would_settle_it(summary, promotion)}"
        case "possible_leak":
            return f"{challenger} may owe its score to a leak."
        case "worse_in_segment":
            (column, segment), *others = promotion["worse_in"]
            more = f", and in {count(len(others), 'more segment')}" if others else ""
            return f"{challenger} is shown to be worse than {champion} where {name(column)} is {name(segment)}{more}."
        case "behind_at_larger_size":
            return f"{challenger} falls behind {champion} on more training rows than those that decided."
        case "missing_predictions":
            return (
                f"whether {challenger} would {goal} depends on the rows that lack a prediction. More rows would not "
                "settle it: fill those in with what would be used there."
            )
        case "check_failed":
            return f"{challenger} could not be checked for leaks or by segment. See the warnings."
        case "large_margin":
            gap = _gap(summary, promotion)
            return f"{challenger} may lose much, and even a useless model is within the margin of {margin}. {gap}"
    unscored = [own for own in (gate["champion"], promotion["challenger"]) if own not in summary["means"]]
    return f"{names(unscored or [promotion['challenger']])} failed, so the two could not be compared at full size."


def _gap(summary: Summary, promotion: Promotion) -> str:
    scale = Scale.of(summary)
    gap, low, high = promotion["gap"] or 0, promotion["low"], promotion["high"]
    if gap == 0:
        return "Their scores are equal."
    if low is None or high is None:
        return f"It is {'ahead' if gap > 0 else 'behind'} by {scale.gap(abs(gap))}."
    if gap > 0:
        return f"It is ahead by {scale.gap(gap)} ({scale.span(low, high)})."
    return f"It is behind by {scale.gap(-gap)} ({scale.span(-high, -low)})."


def _what_would_settle_it(summary: Summary, promotion: Promotion) -> str:
    rows = count(promotion["test_rows"] or 0, "test row")
    if needed := promotion["rows_needed"]:
        spread = ", over as many times the periods" if backtest_periods(summary) else ""
        held = promotion["test_rows"]
        return f"If that gap holds, about {needed:,} test rows would settle it{spread}; there are {held:,}."
    if promotion["low"] is None or promotion["high"] is None:
        return f"The {rows} are in too few independent groups or periods to say how many would settle it."
    advice = " To promote one that is as good, require no-worse with a margin." * (promotion["require"] == "better")
    return f"At that gap, even a thousand times these {rows} would not settle it.{advice}"
