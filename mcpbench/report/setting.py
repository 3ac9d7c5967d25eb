"""What was compared on what, and what that means for the inference, in words."""

import math
from collections.abc import Iterator
from statistics import NormalDist

from mcpbench.report.standings import at_design_size
from mcpbench.report.units import Summary, Units, details, level
from mcpbench.report.words import clean, count, name


def title(summary: Summary) -> str:
    return clean(details(summary).get("title") or "Comparison of algorithms")


def facts(summary: Summary) -> Iterator[str]:
    """The few phrases that head the page."""
    if data := details(summary).get("data"):
        inferred = " (inferred)" if data.get("task_inferred") else ""
        yield f"{data['task']}{inferred} of {name(data['target'])}"
        yield f"{count(data['rows'], 'row')}, {count(data['features'], 'feature')}"
    design = summary["design"]
    if design["kind"] == "crossed":
        yield f"{design['train_blocks']:,} training by {design['test_blocks']:,} test blocks"
    else:
        yield count(design["blocks"], "block")
    if data and data.get("group"):
        yield f"tested on unseen {name(data['group'])}"
    if data and data.get("time"):
        yield f"tested on later {name(data['time'])}"


def design(summary: Summary) -> Iterator[str]:
    sizes, data = summary["design"], details(summary).get("data")
    if not data:
        yield "These scores were made elsewhere, and are shown as they were given."
        return
    train, test = sizes["train_rows"], sizes["test_rows"]
    if sizes["kind"] == "crossed":
        yield (
            f"Every algorithm was trained on each of {sizes['train_blocks']:,} blocks of {train:,} rows, and every "
            f"model was scored on each of {sizes['test_blocks']:,} blocks of {test:,} rows. No row is in two blocks."
        )
    else:
        yield (
            f"Every algorithm was trained and scored on each of {sizes['blocks']:,} blocks, of {train:,} training and "
            f"{test:,} test rows. No row is in two blocks."
        )
    if data.get("task_inferred"):
        yield f"The task, {data['task']}, was inferred from {name(data['target'])}. Set data.task if that is wrong."
    if data.get("positive") is not None:
        yield f"The positive class is {name(data['positive'])}."
    if cap := sizes.get("max_pooled_rows"):
        held = (sizes.get("blocks") or sizes["train_blocks"]) * train
        effect = f"fewer than the {held:,} in the training blocks" if held > cap else "which this run did not exceed"
        yield f"The largest fit and the feature tests may pool at most {cap:,} training rows, {effect}."


def sampling_error(summary: Summary) -> str:
    """The binomial margin of an error rate: why one block's score is not worth much alone."""
    means, rows = at_design_size(summary).means, summary["design"].get("test_rows")
    if (
        not details(summary).get("data")
        or summary["metric"] != "error"
        or not means
        or not 0 < (rate := next(iter(means.values()))) < 1
    ):
        return ""
    units = Units.of(summary)
    half = NormalDist().inv_cdf(1 - summary["alpha"] / 2) * math.sqrt(rate * (1 - rate) / rows)
    grouped = ", and more if rows in a group are alike" if details(summary)["data"].get("group") else ""
    return (
        f"At {units.score(rate)} error, one test block of {count(rows, 'row')} has a sampling error of about "
        f"±{units.gap(half)} at {level(summary['alpha'])}{grouped}. Comparing on the same rows, over many blocks, "
        "resolves smaller gaps."
    )


def scope(summary: Summary) -> Iterator[str]:
    """What the verdict generalises to."""
    if not (data := details(summary).get("data")):
        return
    if data.get("group"):
        yield (
            f"Rows with one {name(data['group'])} stay together: no group is in two blocks, or in both training and "
            "test. The scores are those to expect on groups that the model has never seen."
        )
    if data.get("time"):
        cutoff = f" ({clean(data['cutoff'])})" if data.get("cutoff") else ""
        yield (
            f"There is one cutoff in {name(data['time'])}{cutoff}, and every model was tested only on rows later than "
            "all its training rows. The verdict holds for that test period. The intervals allow for which rows were "
            "drawn, but not for how another period may differ."
        )
    if not data.get("group") and not data.get("time"):
        yield (
            "Rows were dealt to blocks at random, so the verdict holds for new rows like these. If the model will meet "
            "new customers or the future, set data.group or data.time: the winner can change."
        )
