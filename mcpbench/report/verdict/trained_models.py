"""Sentences for a report that compares trained models instead of algorithms."""

from collections.abc import Iterator

from mcpbench.report.profit import shown_metric
from mcpbench.report.sentences import clean, count, name, names
from mcpbench.report.verdict.terms import backtest_periods
from mcpbench.report.verdict.thresholds import thresholds
from mcpbench.summary import DataFacts, ModelDetails, Summary


def model_cautions(summary: Summary) -> Iterator[str]:
    models = summary["details"]["models"]
    if not models or not models["left_out"]:
        return
    rows = f"{count(models['left_out'], 'row')} without a prediction from {names(models['lacking'], 3)}"
    if models["filled"]:
        yield (
            f"The baseline's predictions stand in for {rows}. A gap to such a model is proven only if it holds "
            "both with and without those rows."
        )
    else:
        yield f"The verdict leaves out {rows}. A model that skips hard rows scores too well."


def model_method(summary: Summary, data: DataFacts, models: ModelDetails) -> Iterator[str]:
    """Yield sentences on how the models were scored, and what the result generalises to."""
    metric = shown_metric(summary["metric"], summary["higher_is_better"])
    yield f"Nothing was fitted. These models were all scored on the same {count(data['rows'], 'row')}."
    kinds = models["kinds"]
    by_kind = {kind: [model for model in kinds if kinds[model] == kind] for kind in kinds.values()}
    cut = thresholds(summary)
    if of_kind := by_kind.get("probabilities"):
        above = "above its threshold" if cut.keys() & set(of_kind) else "above 0.5"
        yield f"{names(of_kind)}: read as the probability of {name(data['positive'])}, which is predicted {above}."
    if of_kind := by_kind.get("scores"):
        order = "" if cut.keys() & set(of_kind) else " Only the order of the rows counts."
        yield f"{names(of_kind)}: read as higher for {name(data['positive'])}.{order}"
    if data["positive"] is not None and not by_kind.keys() & {"probabilities", "scores"}:
        yield f"The positive class is {name(data['positive'])}."
    if data["task_inferred"]:
        yield f"The task, {data['task']}, was inferred from {name(data['target'])}. Name a metric if that is wrong."
    if data["group"]:
        yield f"Rows with one {name(data['group'])} count as one unit in every interval."
    if weight := data.get("weight"):
        yield f"Every score, its interval and the baseline are weighted by {name(weight['column'])}."
    if exposure := data.get("exposure"):
        yield (
            f"Each prediction is read as the total for its row's exposure, {name(exposure)}. The baseline is one rate "
            "times the exposure."
        )
    if periods := backtest_periods(summary):
        yield (
            f"Scores are means over {len(periods)} periods of {name(data['time'])}, the first {clean(periods[0])} and "
            f"the last {clean(periods[-1])}. The intervals assume that neighbouring periods are moderately alike."
        )
    elif not data["group"]:
        yield "Rows are taken to be independent. If several come from one customer or one day, give --group or --time."
    if models["by_sums"]:
        binned = " Each model's scores were counted in fine bins." if metric.needs == "ranking" else ""
        yield f"The table was streamed, and the intervals come from a jackknife over slices of it.{binned}"
