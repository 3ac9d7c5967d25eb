"""The words for what was compared, and on what."""

from mcpbench.report.numbers import Scale
from mcpbench.summary import Summary


def compared_noun(summary: Summary) -> str:
    """Return the word for one of the things that were compared."""
    return "model" if summary["verdict"]["basis"] == "models" else "algorithm"


def backtest_periods(summary: Summary) -> list[str]:
    """Return the labels of the periods that decided, or none if the test sets are not periods."""
    over_time = summary["details"]["over_time"]
    return over_time["periods"] if over_time and summary["final"] else []


def unit_noun(summary: Summary) -> str:
    """Return the word for what each score was measured on."""
    if backtest_periods(summary):
        return "period"
    if summary["verdict"].get("exact"):
        return "disjoint training set"
    if summary["verdict"]["basis"] == "final" and summary["verdict"]["test_sets"] == 1:
        return "test set"
    nouns = {"final": "fold", "folds": "fold", "models": "row", "blocks": "block", "datasets": "dataset"}
    return nouns[summary["verdict"]["basis"]]


def margin_text(summary: Summary) -> str:
    """Return the margin in the metric's units."""
    return Scale.of(summary).margin(summary["margin"] or 0)
