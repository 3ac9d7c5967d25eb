"""Say where mcpbench chose the metric or the task, if a reader might have expected another."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from mcpbench.limits import RARE_CLASS_SHARE
from mcpbench.metrics.catalog import ROC_AUC
from mcpbench.report.sentences import literal, name
from mcpbench.summary import Summary


def why_roc_auc(summary: Summary) -> Iterator[str]:
    """Yield why ROC AUC decides, if the config did not ask for it."""
    data = summary["details"]["data"]
    if data and data.get("metric_inferred") and summary["metric"] == ROC_AUC.name:
        yield (
            f"ROC AUC decides, since no metric was named and the rarer class is under {RARE_CLASS_SHARE:.0%} of the "
            f"{'weight' if 'weight' in data else 'rows'}: the error rate would reward always predicting the other. "
            f"To judge by something else, give {literal('--metric')}, or {literal('costs')} in a config."
        )


def counts_as_classes(summary: Summary) -> Iterator[str]:
    """Yield a caution if a target that looks like a count was taken for classes, and nothing asked for that."""
    data = summary["details"]["data"]
    if data and data.get("metric_inferred") and data["task_inferred"] and look_like_counts(data["classes"]):
        values = sorted(map(int, data["classes"]))
        other = "" if summary["details"]["models"] else f", or {literal('--task regression')}"
        yield (
            f"{name(data['target'])} looks like a count, from {values[0]} to {values[-1]}, but was read as "
            f"{len(values)} classes, so a near miss is as wrong as any other. To predict it as a number, give "
            f"{literal('--metric poisson_deviance')}{other}."
        )


def look_like_counts(classes: Mapping[str, int]) -> bool:
    """Return whether more than two classes are whole numbers from 0 or 1 that thin out towards the highest.

    Digits and codes do not thin out, and ratings seldom do.
    """
    if len(classes) < 3 or not all(label.isascii() and label.isdigit() for label in classes):
        return False
    values, rows = zip(*sorted((int(label), count) for label, count in classes.items()), strict=True)
    peak = rows.index(max(rows))
    # A later class may have more rows by chance: up to three standard deviations of the difference.
    falls = all(after - before <= 3 * (before + after) ** 0.5 for before, after in pairwise(rows[peak:]))
    return values[0] <= 1 and values[1] <= 2 and 2 * peak < len(rows) and falls and 4 * rows[-1] < rows[peak]
