"""The conclusion from cross-validation folds, whose scores are correlated since the folds share training rows."""

from dataclasses import replace

from mcpbench.notices import Code
from mcpbench.stats.conclude import Conclusion, conclude
from mcpbench.stats.scores import Rules, Scores


def conclude_from_folds(scores: Scores, folds: int, rules: Rules) -> Conclusion:
    """Judge by the corrected resampled t, and leave out the advice that holds for independent blocks only.

    `scores` are from one or more repeats of a cross-validation with this many folds.
    """
    found = conclude(replace(scores, folds=folds), rules)
    notices = [notice for notice in found.notices if notice.code != Code.UNEQUAL_PAIR_VARIANCE]
    return replace(found, notices=notices, disagreements=[], advice=None)
