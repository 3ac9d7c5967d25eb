"""The warnings' titles and their order of importance."""

from typing import NamedTuple

from mcpbench.report.units import Summary

# Most serious first.
TITLES = {
    "possible_leak": "Possible leak",
    "no_better_than_baseline": "No better than the baseline",
    "ranking_changes_with_size": "Ranking changes with size",
    "large_margin": "Margin too wide",
    "target_drift": "Target drifts",
    "duplicate_rows": "Duplicate rows",
    "independence_assumed": "Independence assumed",
    "check_failed": "A check failed",
    "similar_labels": "Similar labels",
    "outlying_block": "Outlying block",
    "few_blocks": "Few blocks",
    "id_like_column": "Id-like column",
    "rare_class": "Rare class",
    "unequal_pair_variance": "Pairs vary unequally",
    "smaller_blocks": "Smaller blocks",
    "rows_dropped": "Rows dropped",
    "column_skipped": "Column skipped",
    "values_missing": "Values treated as missing",
    "text_read_as": "How the text was read",
}

# What the verdict itself says about the warnings that weaken it.
DOUBTS = {
    "large_margin": "The margin is so wide that even a useless model could be within it; check its units.",
    "target_drift": "The target drifts along the file, so these scores may not hold on future rows.",
    "duplicate_rows": "Some test rows also occur in training, which can flatter an algorithm that memorises.",
    "independence_assumed": "This assumes independent blocks; overlapping folds make the intervals too narrow.",
    "outlying_block": "At least one block is an outlier, so the confidence may be overstated.",
    "few_blocks": "There are few blocks, so the intervals lean on assumptions that cannot be checked.",
}


class Topic(NamedTuple):
    code: str
    title: str
    messages: list[str]


def messages(summary: Summary, code: str) -> list[str]:
    return [warning["message"] for warning in summary.get("warnings") or () if warning["code"] == code]


def topics(summary: Summary) -> list[Topic]:
    """The warnings gathered by code. A code that this version does not know is still shown."""
    present = dict.fromkeys(warning["code"] for warning in summary.get("warnings") or ())
    codes = [code for code in TITLES if code in present] + [code for code in present if code not in TITLES]
    return [
        Topic(code, TITLES.get(code, code.replace("_", " ").capitalize()), messages(summary, code)) for code in codes
    ]
