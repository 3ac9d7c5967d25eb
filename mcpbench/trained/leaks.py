"""Notice a challenger whose predictions seem to have been made from the answers."""

import math
from collections.abc import Iterator

from mcpbench.notices import Code, Notice
from mcpbench.stats.rules import Rules
from mcpbench.verdict.evidence import Evidence

# Distances from a perfect score.
_NEARLY_PERFECT = 0.01  # the challenger's, as a share of the champion's
_FAR_FROM_PERFECT = 0.1  # the champion's, as a share of the baseline's


def leak_notices(evidence: Evidence, rules: Rules) -> Iterator[Notice]:
    """Yield a warning if the challenger is all but perfect on a table that the champion finds hard.

    Nothing else can show a leak here, since neither the training rows nor the features are known.
    """
    perfect = rules.score_range[rules.higher_is_better]
    if rules.challenger is None or rules.champion is None or evidence.baseline is None or math.isinf(perfect):
        return
    challenger, champion = (abs(evidence.means[name] - perfect) for name in (rules.challenger, rules.champion))
    is_hard = champion > _FAR_FROM_PERFECT * abs(evidence.baseline - perfect)
    if is_hard and challenger < _NEARLY_PERFECT * champion and evidence.lead(rules.challenger, rules.champion).low > 0:
        message = (
            f"{rules.challenger!r} is all but perfect where {rules.champion!r} is far from it. It may have been "
            "trained on these rows, or on a column that gives the answer away. Check that before you promote it."
        )
        yield Notice(Code.POSSIBLE_LEAK, message, about=(rules.challenger,))
