"""What a verdict holds for: which rows, at which training size, and whether a larger size could change it."""

from collections.abc import Iterator, Mapping

from mcpbench.config.tuning import STEP_TO
from mcpbench.report.design_facts import DesignFacts
from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import capital, count, literal, name, names
from mcpbench.report.verdict.split import holds_for, related_rows, split_flag
from mcpbench.report.verdict.terms import backtest_periods, unit_noun
from mcpbench.report.verdict.tuning import budget_plan, is_untuned
from mcpbench.summary import Summary

WELL_UNDER = 0.6  # of the table's rows


def what_it_holds_for(summary: Summary) -> Iterator[str]:
    """Yield the rows and the training size for which the verdict holds, and what random folds would have said."""
    verdict = summary["verdict"]
    data = summary["details"]["data"]
    split = summary["split"]
    if not data:
        sets = count(verdict["test_sets"], unit_noun(summary))
        is_ranked = verdict["basis"] == "datasets"
        yield (
            f"Datasets like these {verdict['test_sets']:,}."
            if is_ranked
            else f"The data and the training size of these {sets}."
        )
        return
    if summary["details"]["models"]:
        yield f"These models on rows like these {data['rows']:,}, if none was trained or tuned on them."
        return
    least = summary["final"].get("least_train_rows") if summary["final"] else None
    rows = verdict["train_rows"] or 0
    size = f"{least:,} to {rows:,} training rows" if least and least < rows else count(rows, "training row")
    share = f" ({small})" if (small := _small_share(summary)) else ""
    tuning = " and no tuning" if is_untuned(summary) and not summary["grids"] else ""
    found = f" ({literal(split_flag(split))})" if split and split["found"] else ""
    yield f"{capital(holds_for(split)) if split else 'Rows like these'}{found}, with {size}{share}{tuning}."
    if split and (on_random := summary["random_split"]):
        score = Scale.of(summary).score(on_random["means"][on_random["leader"]])
        but = "" if verdict["outcome"] == "depends" else f", but {related_rows(split)}"
        yield f"Random folds give {name(on_random['leader'])} {score}{but}."


def _small_share(summary: Summary) -> str | None:
    """Return a phrase for the share of the table that trained the models, if that is well under all of it."""
    data = summary["details"]["data"]
    rows = summary["verdict"]["train_rows"]
    if not data or not rows or not summary["means"]:
        return None
    available, whole = data["rows"], "the table"
    if own := data.get("test"):
        available, whole = own["train_rows"], "those outside the test rows"
    percent = 100 * rows / available
    return f"{percent:{'.0f' if percent >= 1 else '.1g'}}% of {whole}" if rows < WELL_UNDER * available else None


def size_limits(summary: Summary) -> str | None:
    """Describe the share of the table used for training, whether the gap was still moving, and how to train on more."""
    if not (share := _small_share(summary)):
        return None
    rows = summary["verdict"]["train_rows"] or 0
    trend = [_trend(summary)] if len(summary["means"]) > 1 else []
    size = f"This is for {rows:,} training rows, {share}."
    return " ".join([size, *_last_gain(summary, rows), *trend, _remedy(summary, rows)])


def left_behind(summary: Summary) -> Iterator[str]:
    """Yield a sentence on the algorithms that were not fitted at the size that decided."""
    verdict = summary["verdict"]
    if left := [row["algorithm"] for row in verdict["leaderboard"] if row["status"] == "not_tried"]:
        were, they = ("was", "it was") if len(left) == 1 else ("were", "each was")
        yield (
            f"{names(left, 3)} {were} not tried at {verdict['train_rows']:,} rows: at a smaller size {they} shown to "
            "be worse, and was not catching up."
        )


def _last_gain(summary: Summary, rows: int) -> Iterator[str]:
    """Yield how the recommended algorithm's score changed between the two largest sizes that have it."""
    pick = summary["recommended"] or ""
    points = [own for own in summary["details"]["curve"] if own["train_rows"] <= rows and pick in own["means"]]
    if len(points) > 1:
        scale = Scale.of(summary)
        before, after = (point["means"][pick] for point in points[-2:])
        gain = after - before if summary["higher_is_better"] else before - after
        step = f"The last step in size, from {points[-2]['train_rows']:,} to {points[-1]['train_rows']:,} rows,"
        yield f"{step} gained {scale.gap(gain) if gain > 0 else 'nothing'} in {scale.label}."


def is_catching_up(summary: Summary) -> bool:
    """Return whether a rival is shown to gain on the recommended algorithm as the training size grows."""
    trend = summary["details"]["trend"]
    return trend is not None and trend["moving"] == "shrinking"


def _trend(summary: Summary) -> str:
    if not (trend := summary["details"]["trend"]):
        return "Whether the gap was still moving with size was not measured."
    scale = Scale.of(summary)
    lead = f"the lead of {name(summary['recommended'])} over {name(trend['rival'])}"
    since = f"since {trend['from_rows']:,} rows"
    if trend["moving"] is None:
        return f"The gap was not shown to be moving: {since}, no change shows in {lead}."
    verb = "grew" if trend["moving"] == "growing" else "shrank"
    change = f"from {scale.bare(trend['from_gap'])} to {scale.gap(trend['to_gap'])}"
    return f"The gap was still moving: {since}, {lead} {verb} {change}."


def _remedy(summary: Summary, rows: int) -> str:
    """Return advice that names the setting that limited the training size."""
    given = summary["details"]["config"].get("final")
    settings = given if isinstance(given, Mapping) else {}
    if not summary["final"]:
        return "The full-size comparison gave no result." if settings else "To decide at full size, set final: true."
    plan = budget_plan(summary)
    if plan.get("train_rows") or any(stage.startswith(STEP_TO) for stage in plan.get("skipped", ())):
        return "To train on more, raise the budget."
    if limit := summary["final"].get("memory_limit"):
        memory = f"{limit['worker_bytes'] / 1e9:.2g} GB"
        return (
            f"That is as many as {name(limit['algorithm'])} can fit in a worker's {memory}. To train on more, leave it "
            "out, or set final.train_rows: all on workers with more memory."
        )
    cap = DesignFacts.of(summary).max_pooled_rows
    if settings.get("window"):
        return "To train on more, widen final.window."
    if settings.get("train_rows") != "all" and (settings.get("train_rows") or (cap and rows >= 0.9 * cap)):
        return "To train on the whole table, set final.train_rows: all."
    return f"To train on more, use more final.{'periods' if backtest_periods(summary) else 'folds'}."
