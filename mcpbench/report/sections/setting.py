"""Describe what was compared on which data, and what that means for the inference."""

import math
from collections.abc import Iterator
from statistics import NormalDist

from mcpbench.report.design_facts import DesignFacts
from mcpbench.report.numbers import Scale, level
from mcpbench.report.profit import shown_metric
from mcpbench.report.sentences import clean, count, literal, name, names
from mcpbench.report.standings import at_design_size
from mcpbench.report.verdict.score_reading import extent, how_read
from mcpbench.report.verdict.split import has_groups, holds_for, own_test_rows
from mcpbench.report.verdict.terms import backtest_periods, unit_noun
from mcpbench.report.verdict.trained_models import model_method
from mcpbench.summary import DataFacts, OwnTestRows, Summary

_KEPT_TOGETHER = {"copies": "copies of a row", "order": "runs of consecutive rows"}


def title(summary: Summary) -> str:
    return clean(summary["details"]["title"] or "Comparison of algorithms")


def facts(summary: Summary) -> Iterator[str]:
    """Yield the short phrases that head the page."""
    if data := summary["details"]["data"]:
        inferred = " (inferred)" if data["task_inferred"] else ""
        yield f"{data['task']}{inferred} of {name(data['target'])}"
        if models := summary["details"]["models"]:
            yield f"{count(len(models['kinds']), 'trained model')} on {count(data['rows'], 'row')}"
            return
        yield f"{count(data['rows'], 'row')}, {count(data['features'], 'feature')}"
    sizes = DesignFacts.of(summary)
    own = own_test_rows(summary)
    if own:
        yield f"{own['test_rows']:,} of the rows are your test rows"
    elif summary["final"]:
        yield count(summary["verdict"]["test_sets"], unit_noun(summary))
    elif sizes.crossed:
        yield f"{sizes.train_blocks:,} training by {sizes.test_blocks:,} test blocks"
    else:
        yield extent(summary) or count(sizes.train_blocks, "block")
    if data and data["group"] and not own:
        yield f"tested on unseen {name(data['group'])}"
    if (split := summary["split"]) and split["kind"] in _KEPT_TOGETHER:
        yield f"{_KEPT_TOGETHER[split['kind']]} kept together"
    if data and data["time"] and not own:
        yield f"tested on later {name(data['time'])}"
    if data and (weight := data.get("weight")):
        yield f"scores weighted by {name(weight['column'])}"
    if data and (exposure := data.get("exposure")):
        yield f"exposure {name(exposure)}"


def design(summary: Summary) -> Iterator[str]:
    """Yield sentences on which rows were used for training and which for testing."""
    sizes = DesignFacts.of(summary)
    data = summary["details"]["data"]
    if not data:
        yield "These scores were made elsewhere, and are shown in the units in which they were given."
        yield from filter(None, [how_read(summary)])
        return
    if models := summary["details"]["models"]:
        yield from model_method(summary, data, models)
        return
    train, test = sizes.train_rows or 0, sizes.test_rows or 0
    if (final := summary["final"]) and (own := own_test_rows(summary)):
        yield (
            f"The full-size comparison decides: each algorithm was fitted once, on {final['train_rows']:,} training "
            f"rows, and scored on the same {own['scored_rows']:,} test rows. The blocks give the learning curve and "
            "the statistical tables, which are about the algorithms at smaller sizes."
        )
    elif final and final["train_rows"]:
        test_sets = "folds" if backtest_periods(summary) else unit_noun(summary) + "s" * (final["folds"] > 1)
        yield (
            f"The full-size comparison decides: its algorithms were scored on the same {test_sets}, with up to "
            f"{final['train_rows']:,} training rows. The blocks give the learning curve and the statistical tables."
        )
    if sizes.crossed:
        yield (
            f"Every algorithm was trained on each of {sizes.train_blocks:,} blocks of {train:,} rows, and every "
            f"model was scored on each of {sizes.test_blocks:,} blocks of {test:,} rows. No row is in two blocks."
        )
    else:
        yield (
            f"Every algorithm was trained and scored on each of {sizes.train_blocks:,} blocks, of {train:,} training "
            f"and {test:,} test rows. No row is in two blocks."
        )
    if data["task_inferred"]:
        yield f"The task, {data['task']}, was inferred from {name(data['target'])}. Give --task if that is wrong."
    if data["positive"] is not None:
        yield f"The positive class is {name(data['positive'])}."
    if weight := data.get("weight"):
        yield (
            f"Every score, its interval and the baseline are weighted by {name(weight['column'])}, and so is each fit "
            f"that can take weights. The table is worth about {count(round(weight['effective_rows']), 'row')} of equal "
            "weight. Counts of rows, the audit and any feature tests or selection give every row the same weight."
        )
    if exposure := data.get("exposure"):
        yield (
            f"The exposure is {name(exposure)}: each model predicts a rate, which is multiplied by it, and scores are "
            "of those totals. The baseline is one rate times the exposure."
        )
    yield from _objectives(summary)
    if cap := sizes.max_pooled_rows:
        held = sizes.train_blocks * train
        effect = f"fewer than the {held:,} in the training blocks" if held > cap else "which this run did not exceed"
        pooling = "The feature tests" if summary["final"] else "The largest fit and the feature tests"
        yield f"{pooling} may pool at most {cap:,} training rows, {effect}."


def _objectives(summary: Summary) -> Iterator[str]:
    """Yield the parameters that were set for the metric, with the algorithms that got each set of them."""
    by_params: dict[str, list[str]] = {}
    for algorithm, tuning in summary["tuning"].items():
        own = {} if tuning["trials"] else tuning["params"]  # those of a tuned one are among its chosen settings
        if params := ", ".join(f"{key}={value}" for key, value in own.items()):
            by_params.setdefault(params, []).append(algorithm)
    if by_params:
        fitted = [f"{names(algorithms, 3)} with {literal(params)}" for params, algorithms in by_params.items()]
        yield f"To suit the metric, the run fitted {'; '.join(fitted)}."


def sampling_error(summary: Summary) -> str:
    """Describe the binomial margin of an error rate, which shows why one block's score says little alone."""
    means = at_design_size(summary).means
    rows = DesignFacts.of(summary).test_rows
    data = summary["details"]["data"]
    rate = next(iter(means.values()), 0.0)
    metric = shown_metric(summary["metric"], summary["higher_is_better"])
    if not data or "weight" in data or not rows or not metric.share_of_rows or not 0 < rate < 1:
        return ""
    scale = Scale.of(summary)
    half = NormalDist().inv_cdf(1 - summary["alpha"] / 2) * math.sqrt(rate * (1 - rate) / rows)
    grouped = ", and more if rows in a group are alike" if has_groups(summary) else ""
    return (
        f"At {scale.score(rate)} error, one test block of {count(rows, 'row')} has a sampling error of about "
        f"±{scale.gap(half)} at {level(summary['alpha'])}{grouped}. Comparing on the same rows, over many blocks, "
        "resolves smaller gaps."
    )


def _scope_of_test_rows(data: DataFacts, own: OwnTestRows) -> Iterator[str]:
    yield (
        f"data.test names {count(own['test_rows'], 'test row')}, and leaves {count(own['train_rows'], 'row')} to train "
        "on. Every score is from test rows, by a model that was trained on none of them. The verdict holds for rows "
        "like them. Whether they are independent of the training rows was not checked."
    )
    if data["group"]:
        yield f"Test rows with one {name(data['group'])} count as one unit in every interval."
    else:
        yield "Test rows are taken to be independent of each other. If several come from one customer, pass --group."
    if data["time"]:
        yield f"{name(data['time'])} only orders the training rows. It does not decide which rows are tested."


def scope(summary: Summary) -> Iterator[str]:
    """Yield sentences on what the verdict generalises to."""
    if not (data := summary["details"]["data"]) or summary["details"]["models"]:
        return
    if own := own_test_rows(summary):
        yield from _scope_of_test_rows(data, own)
        return
    if data["group"]:
        yield (
            f"Rows with one {name(data['group'])} stay together: no group is in two blocks, or in both training and "
            "test. The scores are those to expect on groups that the model has never seen."
        )
    cutoff = f" ({clean(data['cutoff'])})" if data["cutoff"] else ""
    if data["time"] and (periods := backtest_periods(summary)):
        yield (
            f"The full-size comparison is a rolling backtest. It has {len(periods)} periods of {name(data['time'])}, "
            f"the first {clean(periods[0])} and the last {clean(periods[-1])}, each tested on models trained only on "
            "earlier rows. The intervals assume that neighbouring periods are moderately alike; if a lead lasts for "
            "many periods and then turns, they are too narrow."
        )
        yield f"The blocks have one cutoff{cutoff}, so their tables hold only for the one test period after it."
    elif data["time"]:
        yield (
            f"There is one cutoff in {name(data['time'])}{cutoff}, and every model was tested only on rows later than "
            "all its training rows. The verdict holds for that test period. The intervals allow for which rows were "
            "drawn, but not for how another period may differ."
        )
    if (split := summary["split"]) and split["kind"] in _KEPT_TOGETHER:
        yield (
            f"The {_KEPT_TOGETHER[split['kind']]} stay together, as one group, and no group is in both training and "
            f"test. The scores are those to expect on {holds_for(split)}."
        )
    elif not data["group"] and not data["time"]:
        yield (
            "Rows were split at random, so the verdict holds for new rows like these. If the model will meet "
            "new customers or the future, and you know which column says so, pass --group or --time."
        )
