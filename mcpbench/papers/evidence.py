"""Measured figures with their Monte Carlo error, and the rules that turn them into a verdict on a claim."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from scipy import special

# The report tests dozens of figures, so at 95% a few of them would be called wrong by chance alone.
CONFIDENCE = 0.999
_TAIL = (1 - CONFIDENCE) / 2

Verdict = Literal["holds", "does not hold", "undecided"]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, se: float, df: float = np.inf) -> "Estimate":
        half = -special.stdtrit(df, _TAIL) * se
        return cls(float(value), float(value - half), float(value + half))


@dataclass(frozen=True)
class Claim:
    where: str
    claim: str
    found: str
    verdict: Verdict
    source: str = ""  # only if it is not the paper that the section is about


@dataclass(frozen=True)
class Section:
    figures: dict[str, Any]
    claims: list[Claim]


def mean(values: np.ndarray) -> Estimate:
    """The mean of independent replicates, with a t interval."""
    return Estimate.around(values.mean(), values.std(ddof=1) / np.sqrt(len(values)), len(values) - 1)


def difference(a: np.ndarray, b: np.ndarray) -> Estimate:
    """The mean difference of two figures that were measured on the same replicates."""
    return mean(a.astype(float) - b)


def rate(events: np.ndarray) -> Estimate:
    """A share of trials.

    It has Clopper and Pearson's interval, which is still valid when nothing or everything happened.
    """
    hits, misses = int(events.sum()), len(events) - int(events.sum())
    low = special.betaincinv(hits, misses + 1, _TAIL) if hits else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1.0
    return Estimate(hits / len(events), float(low), float(high))


def equals(found: Estimate, target: float, tolerance: float) -> Verdict:
    """Judge whether an estimate agrees with a published figure.

    A wide interval agrees with anything, so agreement counts only if the interval stays within `tolerance`.
    """
    if not found.low <= target <= found.high:
        return "does not hold"
    return "holds" if target - tolerance <= found.low and found.high <= target + tolerance else "undecided"


def at_most(found: Estimate, limit: float, tolerance: float = 0.0) -> Verdict:
    if found.low > limit:
        return "does not hold"
    return "holds" if found.high <= limit + tolerance else "undecided"


def exceeds(found: Estimate, limit: float = 0.0) -> Verdict:
    return "holds" if found.low > limit else "does not hold" if found.high < limit else "undecided"


def falls(steps: Sequence[np.ndarray]) -> Verdict:
    """Judge whether each figure is below the one before it."""
    return every(exceeds(difference(before, after)) for before, after in pairwise(steps))


def every(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return "does not hold" if "does not hold" in found else "undecided" if "undecided" in found else "holds"


def some(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return "holds" if "holds" in found else "undecided" if "undecided" in found else "does not hold"


def percent(found: Estimate) -> str:
    return f"{found.value:.1%} ({found.low:.1%} to {found.high:.1%})"


def points(found: Estimate) -> str:
    return f"{100 * found.value:.1f} points ({100 * found.low:.1f} to {100 * found.high:.1f})".replace("-", "−")


def series(found: Iterable[Estimate], form: str = ".1%") -> str:
    return ", ".join(format(estimate.value, form) for estimate in found)
