"""Describe how each model's scores became classes: by a threshold, by expected cost, or by its own `predict`."""

from collections.abc import Iterator

from mcpbench.report.numbers import chance, statistic
from mcpbench.report.profit import holds_profits
from mcpbench.report.sentences import capital, count, literal, name, names
from mcpbench.report.verdict.split import own_test_rows
from mcpbench.report.verdict.terms import backtest_periods, compared_noun, unit_noun
from mcpbench.summary import Summary, Tuning


def thresholds(summary: Summary) -> dict[str, Tuning]:
    """Return the tuning of each algorithm on the leaderboard that has a threshold."""
    tuning = summary["tuning"]
    return {one: tuning[one] for one in summary["means"] if one in tuning and tuning[one]["threshold"] is not None}


def threshold_text(tuning: Tuning | None) -> str:
    """Write a threshold on a probability in percent, and one on a decision function as a plain number."""
    if tuning is None or (threshold := tuning["threshold"]) is None:
        return ""
    return statistic(threshold, 3) if tuning.get("on_margins") else chance(threshold, 3)


def threshold_notes(summary: Summary) -> Iterator[str]:
    """Yield the leaderboard's note on the thresholds or on the cheapest class, if any algorithm has either."""
    cut = thresholds(summary)
    cheapest = [one for one, own in summary["tuning"].items() if own.get("cheapest_class") and one in summary["means"]]
    sentences = list(_about_thresholds(summary, cut)) if cut else []
    if cheapest:
        who = f"each {compared_noun(summary)}" if len(cheapest) == len(summary["means"]) else names(cheapest, 3)
        best = "highest expected profit" if holds_profits(summary) else "lowest expected cost"
        sentences.append(f"With {who}, a row gets the class with the {best}, which need not be the likeliest.")
    if sentences and (own := [one for one in summary["means"] if one not in cut and one not in cheapest]):
        uses = "uses its" if len(own) == 1 else "use their"
        sentences.append(f"{names(own, 3)} {uses} own {'classes' if summary['details']['models'] else 'predict'}.")
    if sentences:
        yield " ".join(sentences)


def _about_thresholds(summary: Summary, cut: dict[str, Tuning]) -> Iterator[str]:
    data = summary["details"]["data"]
    models = summary["details"]["models"]
    assert data is not None
    yield f"The class {name(data['positive'])} is predicted above the threshold."
    if not any(own.get("chosen") for own in cut.values()):
        exported = "" if models else ", and the exported model uses it"
        yield f"It was fixed by the setting {literal('threshold')}{exported}."
    elif not models:
        yield f"Each fit chose its own by cross-validation within its training rows. {_which_is_shown(summary)}"
    elif rows := models.get("threshold_rows"):
        yield f"Each model's was chosen on {count(rows, 'row')}, which were then left out of the scores."
    else:
        yield "There were too few rows to choose it on, so it is the best one if the probabilities are calibrated."
    if on_margins := [one for one, own in cut.items() if own.get("on_margins")]:
        yield f"For {names(on_margins, 3)} it is a value of the decision function, and not a probability."


def _which_is_shown(summary: Summary) -> str:
    use = "the exported model uses it"
    if any(own.get("checked_on_export") for own in summary["tuning"].values()):
        use += " unless, on its far greater number of rows, another is clearly better"
    if summary["final"] and own_test_rows(summary):
        return f"{capital(use)}."
    which = "that of the latest period" if backtest_periods(summary) else f"the median over the {unit_noun(summary)}s"
    return f"{capital(which)} is shown, and {use}."
