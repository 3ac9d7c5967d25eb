"""Describe the search for the fewest features, for the HTML page, the Markdown and the terminal."""

from collections.abc import Iterator

from mcpbench.report.numbers import Scale, level
from mcpbench.report.sentences import count, name, names
from mcpbench.summary import Summary

_MOST_NAMED = 20


def finding_sentence(summary: Summary, algorithm: str) -> str:
    """Describe one algorithm's result. A set that failed its test is not thereby shown to lose more than the margin."""
    chosen = summary["minimal_features"][algorithm]
    search = summary["details"]["minimal_features"][algorithm]
    scale = Scale.of(summary)
    kept = len(chosen["features"])
    total = search["features"]
    margin = f"the margin of {scale.margin(summary['margin'] or 0)}"
    if total == 1:
        return f"{name(algorithm)} has only one feature, so there is none to drop."
    if kept == total:
        first = search["steps"][0]
        is_over = first["low"] is not None and first["low"] > (summary["margin"] or 0)
        return (
            f"{name(algorithm)} keeps all {total:,} features. Without {names(first['dropped'], 3)} it lost "
            f"{scale.gap(first['loss'])} ({scale.span(first['low'], first['high'])}), which is "
            + (f"over {margin}." if is_over else f"not shown to be under {margin}. More rows might show it.")
        )
    change = f"lost {scale.gap(chosen['loss'])}" if chosen["loss"] >= 0 else f"gained {scale.gap(-chosen['loss'])}"
    return (
        f"{name(algorithm)} can do with {kept:,} of its {count(total, 'feature')}: with {level(summary['alpha'])} "
        f"confidence that loses less than {margin}. In the test it {change}; the loss's upper bound is "
        f"{scale.gap(chosen['high'])}."
    )


def minimal_lines(summary: Summary) -> Iterator[str]:
    """Yield a line for each algorithm, with its result and the features to keep."""
    for algorithm, chosen in summary["minimal_features"].items():
        dropped_some = len(chosen["features"]) < summary["details"]["minimal_features"][algorithm]["features"]
        kept = ", ".join(map(name, chosen["features"][:_MOST_NAMED]))
        more = f" and {rest:,} more" if (rest := len(chosen["features"]) - _MOST_NAMED) > 0 else ""
        yield finding_sentence(summary, algorithm) + f" Keep {kept}{more}." * dropped_some
