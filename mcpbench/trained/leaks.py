"""Notice a challenger whose predictions seem to have been made from the answers."""

import math
from collections.abc import Iterator, Mapping

from mcpbench.algorithms.roster import BASELINE
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.measure import Scoring
from mcpbench.notices import Code, Notice
from mcpbench.stats.rules import Rules
from mcpbench.verdict.evidence import Evidence

# Distances from a perfect score.
_NEARLY_PERFECT = 0.01  # the challenger's, as a share of the champion's
_FAR_FROM_PERFECT = 0.1  # the champion's, as a share of the baseline's


def leak_notices(
    predictions: Mapping[str, PredictionArrays], scoring: Scoring, evidence: Evidence, rules: Rules
) -> Iterator[Notice]:
    """Yield a warning if the challenger is all but perfect on a table that the champion finds hard.

    Nothing else can show a leak here, since neither the training rows nor the features are known. It goes by the usual
    metrics, since a user's scorer has no known perfect score.
    """
    if rules.challenger is None or rules.champion is None or evidence.lead(rules.challenger, rules.champion).low <= 0:
        return
    for metric, perfect in {"roc_auc": 1, "error": 0}.items() if scoring.classes else [("rmse", 0)]:
        names = (rules.challenger, rules.champion, BASELINE)
        challenger, champion, baseline = (abs(scoring.value(metric, predictions[name]) - perfect) for name in names)
        if not math.isnan(challenger + champion + baseline):
            break
    if champion > _FAR_FROM_PERFECT * baseline and challenger < _NEARLY_PERFECT * champion:
        message = (
            f"{rules.challenger!r} is all but perfect where {rules.champion!r} is far from it. It may have been "
            "trained on these rows, or on a column that gives the answer away. Check that before you promote it."
        )
        yield Notice(Code.POSSIBLE_LEAK, message, about=(rules.challenger,))
