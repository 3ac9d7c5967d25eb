"""How the recommended algorithm's lead over each other one moved from period to period."""

import math
from typing import Literal

import numpy as np
from scipy import special

from mcpbench.stats.intervals.fold_scores import FoldScores
from mcpbench.stats.intervals.folds import assumed_correlation, widening
from mcpbench.stats.race import Race
from mcpbench.summary import LeadOverTime

FADED = 0.5  # of the early lead, or less, is left


def leads_over_time(race: Race, pick: str) -> list[LeadOverTime]:
    """A series for each other algorithm, nearest first. A turn is a reason to look, and is no part of the verdict."""
    others = [name for name in race.names if name != pick]
    leads = [_lead(race.scores, pick, name, race.rules.alpha / len(others), race.rules.margin or 0) for name in others]
    return sorted(leads, key=lambda lead: sum(lead["gaps"]))


def _lead(scores: FoldScores, pick: str, rival: str, alpha: float, margin: float) -> LeadOverTime:
    gaps = scores.sign * (np.array(scores.values[pick]) - np.array(scores.values[rival]))
    errors = np.array([fold.of(pick, rival) if fold.df else math.inf for fold in scores.errors])
    turn: Literal["changes_hands", "fades"] | None = None
    last = int(np.argmax(gaps[::-1] >= 0))  # the periods at the end in which the rival is ahead
    noise = (
        -special.ndtri(alpha / len(gaps)) * math.hypot(*errors[-last:]) / max(1, last)
    )  # the run could be any length
    if last >= 2 and -gaps[-last:].mean() > margin + noise:
        turn = "changes_hands"
    else:
        last = max(1, len(gaps) // 3)
        early, late = gaps[:last].mean(), gaps[-last:].mean()
        if early > margin and late < FADED * early and _falls(gaps, alpha):
            turn = "fades"
    early = gaps[:-last] if turn == "changes_hands" else gaps[:last]
    return {
        "rival": rival,
        "gaps": gaps.tolist(),
        "turn": turn,
        "last": last,
        "early": float(early.mean()),
        "late": float(gaps[-last:].mean()),
    }


@np.errstate(over="ignore", invalid="ignore")
def _falls(gaps: np.ndarray, alpha: float) -> bool:
    """Whether a straight line through the gaps is shown to slope down, allowing for neighbours' being alike."""
    if len(gaps) < 4:
        return False
    time = np.arange(len(gaps)) - (len(gaps) - 1) / 2
    slope = time @ gaps / (time @ time)
    rest = gaps - gaps.mean() - slope * time
    error = math.sqrt(rest @ rest / (len(gaps) - 2) / (time @ time)) * widening(len(gaps), assumed_correlation(rest))
    return bool(slope < special.stdtrit(len(gaps) - 2, alpha) * error)
