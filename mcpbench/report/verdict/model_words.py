"""What the report says when trained models were compared, and not algorithms."""

from collections.abc import Iterator

from mcpbench.metrics.catalog import metric_named
from mcpbench.report.numbers import level
from mcpbench.report.sentences import clean, count, name, names
from mcpbench.summary import DataFacts, ModelDetails, Summary


def contestant(summary: Summary) -> str:
    """The word for what is compared."""
    return "model" if summary["details"]["models"] else "algorithm"


def model_cautions(summary: Summary) -> Iterator[str]:
    models = summary["details"]["models"]
    if not models or not models["left_out"]:
        return
    rows = f"{count(models['left_out'], 'row')} without a prediction from {names(models['lacking'], 3)}"
    if models.get("filled"):
        yield (
            f"The baseline's predictions stand in for {rows}. A gap to such a model is proven only if it holds "
            "both with and without those rows."
        )
    else:
        yield f"The verdict leaves out {rows}. Skipping hard rows flatters a model."


def model_confidence(summary: Summary, data: DataFacts) -> Iterator[str]:
    final, details = summary["final"], summary["details"]["final"]
    assert final and details
    rivals = len(final["gaps"])
    periods = f" in {final['folds']} periods" if details["periods"] else ""
    allowing = f", allowing for {rivals} comparisons" if rivals > 1 and not details["leader_is_proven"] else ""
    yield f"Gaps are judged at {level(summary['alpha'])} confidence on {count(data['rows'], 'row')}{periods}{allowing}."
    yield (
        "The verdict is about these models, not their algorithms: another fit could rank otherwise. It holds only if "
        "no model was trained or tuned on these rows."
    )


def model_method(summary: Summary, data: DataFacts, models: ModelDetails) -> Iterator[str]:
    """How the models were scored, and what that generalises to."""
    metric, details = metric_named(summary["metric"], summary["higher_is_better"]), summary["details"]["final"]
    yield f"Nothing was fitted. These models were all scored on the same {count(data['rows'], 'row')}."
    by_kind = {kind: [one for one, own in models["kinds"].items() if own == kind] for kind in models["kinds"].values()}
    if found := by_kind.get("probabilities"):
        yield f"{names(found)}: read as the probability of {name(data['positive'])}, which is predicted above 0.5."
    if found := by_kind.get("scores"):
        yield f"{names(found)}: read as higher for {name(data['positive'])}. Only the order of the rows counts."
    if data["positive"] is not None and not by_kind.keys() & {"probabilities", "scores"}:
        yield f"The positive class is {name(data['positive'])}."
    if data["task_inferred"]:
        yield f"The task, {data['task']}, was inferred from {name(data['target'])}. Name a metric if that is wrong."
    if data["group"]:
        yield f"Rows with one {name(data['group'])} count as one unit in every interval."
    if weight := data.get("weight"):
        yield f"Every score, its interval and the baseline are weighted by {name(weight['column'])}."
    if details and (periods := details["periods"]):
        yield (
            f"Scores are means over {len(periods)} periods of {name(data['time'])}, the first {clean(periods[0])} and "
            f"the last {clean(periods[-1])}. The intervals assume that neighbouring periods are moderately alike."
        )
    elif not data["group"]:
        yield "Rows are taken to be independent. If several come from one customer or one day, give --group or --time."
    if models["by_sums"]:
        binned = " Each model's scores were counted in fine bins." if metric.needs == "ranking" else ""
        yield f"The table was streamed, and the intervals come from a jackknife over slices of it.{binned}"
