"""How good the model is, in the metric's everyday words, and why that metric or task was chosen."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from mcpbench.limits import RARE_CLASS_SHARE
from mcpbench.metrics.catalog import ROC_AUC
from mcpbench.report.next_command import run_again
from mcpbench.report.numbers import Scale, mean_rank
from mcpbench.report.profit import PROFIT, shown_metric
from mcpbench.report.sentences import literal, name
from mcpbench.report.standings import scored_rows
from mcpbench.report.verdict.quantities import coverage_finding
from mcpbench.report.verdict.thresholds import threshold_text, thresholds
from mcpbench.summary import Summary
from mcpbench.task import Task

# What a model does if it has this score, by the name of the metric or of its family.
_IN_WORDS = {
    "error": "is wrong on {score} of rows",
    "balanced_error": "is wrong on {score} of the average class's rows",
    "f1": "has an F1 score{of_class} of {score} (1 means no misses and no false alarms)",
    "cost": "costs {score} per row",
    PROFIT.name: "earns {score} per row",
    "roc_auc": "has a ROC AUC of {score} (its chance of ranking {a_positive} above another row)",
    "average_precision": "has an average precision{of_class} of {score} (the share of alarms that are right, "
    "averaged over all thresholds)",
    "precision_at": "has {score} of {positive} in the {top_share:g}% of rows that it ranks highest",
    "log_loss": "has a log loss of {score} (0 means sure and always right)",
    "brier": "has a Brier score of {score} (0 means sure and always right)",
    "rmse": "is typically off by {score} (RMSE)",
    "mae": "is off by {score} on average (MAE)",
    "r2": "explains {score} of the variance (R²)",
}


def how_good(summary: Summary, algorithm: str) -> Iterator[str]:
    """Yield an algorithm's score against the baseline's and any champion's, and how it turns scores into classes."""
    scale = Scale.of(summary)
    direction = "higher" if summary["higher_is_better"] else "lower"
    if summary["verdict"]["basis"] == "datasets":
        ranks = {row["algorithm"]: row["value"] for row in scored_rows(summary)}
        yield (
            f"The mean rank of {name(algorithm)} is {mean_rank(ranks[algorithm])} of {len(ranks)}, where rank 1 goes "
            f"to the {direction.removesuffix('er')}est {scale.label} on a dataset."
        )
        return
    score = scale.score(summary["means"][algorithm])
    data = summary["details"]["data"]
    metric = shown_metric(summary["metric"], summary["higher_is_better"])
    of_class = ""
    if data and data["positive"] is not None and metric.depends_on_positive(len(data["classes"])):
        of_class = f" (positive class {name(data['positive'])})"
    words = f"has a mean {scale.label}{of_class} of {score} ({direction} is better)"
    # A scorer, or a column of scores made elsewhere, may mean anything by such a name.
    if data and metric.needs != "model" and (pattern := _IN_WORDS.get(metric.name.partition("(")[0])):
        positive = "the average class" if data["positive"] is None else name(data["positive"])
        a_positive = "a class's own row" if data["positive"] is None else positive
        words = pattern.format(
            score=score,
            of_class=of_class,
            positive=positive,
            a_positive=a_positive,
            top_share=100 * (metric.top_share or 0),
        )
    if data and "weight" in data:
        words += f", weighted by {name(data['weight']['column'])}"
    others = []
    if (gate := summary["gate"]) and "promotion" in gate and gate["champion"] in summary["means"].keys() - {algorithm}:
        others.append(f"{scale.score(summary['means'][gate['champion']])} for {name(gate['champion'])}")
    if (baseline := summary["verdict"]["baseline"]) is not None:
        what = baseline_description(summary)
        others.append(f"{scale.score(baseline)} for the baseline{what and f' ({what})'}")
    yield f"{name(algorithm)} {words}{', against ' if others else ''}{' and '.join(others)}."
    if data and metric.top_share and baseline:
        yield f"That is a lift of {summary['means'][algorithm] / baseline:,.2f}."
    if data and (cut := thresholds(summary).get(algorithm)):
        unit = "score" if cut.get("on_margins") else "probability"
        yield f"It predicts {name(data['positive'])} above a {unit} of {threshold_text(cut)}."
    yield from coverage_finding(summary)


def baseline_description(summary: Summary) -> str:
    """Return what the baseline predicts, without looking at the features, if that can be said simply."""
    metric = shown_metric(summary["metric"], summary["higher_is_better"])
    data = summary["details"]["data"]
    if data and "exposure" in data:
        return "one rate times the exposure"
    if data and metric.needs == "model":
        return "the best constant for the scorer"
    if data and not Task(data["task"]).has_classes:
        if metric.quantile is not None:
            return f"always the {metric.quantile:g} quantile"
        return f"always the {'mean' if metric.baseline_quantile is None else 'median'}"
    if metric.baseline == "cheapest":
        return f"always the {'most profitable' if metric.higher_is_better else 'cheapest'} class"
    if metric.top_share:
        return "rows picked at random"
    if metric.baseline == "prior" and metric.needs == "predictions":
        return "always the majority class"
    return ""


def why_roc_auc(summary: Summary) -> Iterator[str]:
    """Yield why ROC AUC decides, if the config did not ask for it."""
    data = summary["details"]["data"]
    if data and data.get("metric_inferred") and summary["metric"] == ROC_AUC.name:
        yield (
            f"ROC AUC decides, since no metric was named and the rarer class is under {RARE_CLASS_SHARE:.0%} of the "
            f"{'weight' if 'weight' in data else 'rows'}: the error rate would reward always predicting the other. "
            f"To judge by what mistakes cost you, give {literal('costs')} in a config. To judge by F1, "
            f"{run_again(summary['details']['command'], {'--metric': 'f1'})}"
        )


def counts_as_classes(summary: Summary) -> Iterator[str]:
    """Yield a caution if a target that looks like a count was taken for classes, and nothing asked for that."""
    data = summary["details"]["data"]
    if data and data.get("metric_inferred") and data["task_inferred"] and look_like_counts(data["classes"]):
        values = sorted(map(int, data["classes"]))
        options = {"--metric": "poisson_deviance"}
        yield (
            f"{name(data['target'])} looks like a count, from {values[0]} to {values[-1]}, but was read as "
            f"{len(values)} classes, so a near miss is as wrong as any other. To predict it as a number, "
            f"{run_again(summary['details']['command'], options, is_new_experiment=True)}"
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
