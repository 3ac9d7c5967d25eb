"""How the recommended algorithm's lead over each other one moved from period to period."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import special

from mcpbench.stats.intervals.folds import assumed_correlation, widening
from mcpbench.stats.race import Race
from mcpbench.stats.scores import ignore_overflow
from mcpbench.summary import LeadOverTime, OverTime
from mcpbench.utils.strict_json import strict

FADED = 0.5  # a lead has faded when less than this share of it is left


def leads_over_time(race: Race, recommended: str | None, periods: Sequence[str]) -> OverTime | None:
    """Return the lead over each rival in each period, or None if the folds are not periods.

    A lead that turns is a reason to look closer, and is no part of the verdict.
    """
    if not periods or recommended is None:
        return None
    rivals = [name for name in race.names if name != recommended]
    leads = [_lead_over_time(race, recommended, rival, race.rules.alpha / len(rivals)) for rival in rivals]
    return strict(OverTime(periods=list(periods), leads=sorted(leads, key=lambda lead: sum(lead["gaps"]))))


def _lead_over_time(race: Race, name: str, rival: str, alpha: float) -> LeadOverTime:
    scores = race.scores
    margin = race.rules.margin or 0
    gaps = scores.sign * (np.array(scores.values[name]) - np.array(scores.values[rival]))
    errors = np.array([fold.of(name, rival) if fold.df else math.inf for fold in scores.errors])
    turn: Literal["changes_hands", "fades"] | None = None
    last = int(np.argmax(gaps[::-1] >= 0))  # the number of periods at the end in which the rival is ahead
    # Alpha is divided among the periods, since the rival's run could have begun in any of them.
    noise = -special.ndtri(alpha / len(gaps)) * math.hypot(*errors[-last:]) / max(1, last)
    if last >= 2 and -gaps[-last:].mean() > margin + noise:
        turn = "changes_hands"
        early = gaps[:-last].mean()
    else:
        last = max(1, len(gaps) // 3)
        early = gaps[:last].mean()
        if early > margin and gaps[-last:].mean() < FADED * early and _slopes_down(gaps, alpha):
            turn = "fades"
    late = gaps[-last:].mean()
    return {"rival": rival, "gaps": gaps.tolist(), "turn": turn, "last": last, "early": early, "late": late}


@ignore_overflow
def _slopes_down(gaps: np.ndarray, alpha: float) -> bool:
    """Return whether a line through the gaps is shown to slope down, allowing for autocorrelation."""
    if len(gaps) < 4:
        return False
    time = np.arange(len(gaps)) - (len(gaps) - 1) / 2
    slope = time @ gaps / (time @ time)
    residuals = gaps - gaps.mean() - slope * time
    error = math.sqrt(residuals @ residuals / (len(gaps) - 2) / (time @ time))
    error *= widening(len(gaps), assumed_correlation(residuals))
    return bool(slope < special.stdtrit(len(gaps) - 2, alpha) * error)
