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

ClaimVerdict = Literal["holds", "does not hold", "undecided"]


@dataclass(frozen=True)
class Estimate:
    """A measured figure, with its interval."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, se: float, df: float = np.inf) -> "Estimate":
        half = -special.stdtrit(df, _TAIL) * se
        return cls(float(value), float(value - half), float(value + half))


@dataclass(frozen=True)
class Claim:
    """A paper's claim, what we measured, and our verdict. These are the fields of results.json."""

    where: str
    claim: str
    found: str
    verdict: ClaimVerdict
    source: str = ""  # only if it is not the paper that the section is about


@dataclass(frozen=True)
class PaperSection:
    figures: dict[str, Any]
    claims: list[Claim]


def mean(values: np.ndarray) -> Estimate:
    """Return the mean of independent replicates, with a t interval."""
    return Estimate.around(values.mean(), values.std(ddof=1) / np.sqrt(len(values)), len(values) - 1)


def difference(a: np.ndarray, b: np.ndarray) -> Estimate:
    """Return the mean difference of two figures that were measured on the same replicates."""
    return mean(a.astype(float) - b)


def rate(events: np.ndarray) -> Estimate:
    """Return a share of trials with its Clopper-Pearson interval, which is valid even for a share of 0 or 1."""
    hits = int(events.sum())
    misses = len(events) - hits
    low = special.betaincinv(hits, misses + 1, _TAIL) if hits else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1.0
    return Estimate(hits / len(events), float(low), float(high))


def equals(estimate: Estimate, target: float, tolerance: float) -> ClaimVerdict:
    """Judge whether an estimate agrees with a published figure.

    A wide interval agrees with anything, so agreement counts only if the interval stays within `tolerance`.
    """
    if not estimate.low <= target <= estimate.high:
        return "does not hold"
    return "holds" if target - tolerance <= estimate.low and estimate.high <= target + tolerance else "undecided"


def at_most(estimate: Estimate, limit: float, tolerance: float = 0.0) -> ClaimVerdict:
    if estimate.low > limit:
        return "does not hold"
    return "holds" if estimate.high <= limit + tolerance else "undecided"


def exceeds(estimate: Estimate, limit: float = 0.0) -> ClaimVerdict:
    return "holds" if estimate.low > limit else "does not hold" if estimate.high < limit else "undecided"


def falls(steps: Sequence[np.ndarray]) -> ClaimVerdict:
    """Judge whether each figure is below the one before it."""
    return every(exceeds(difference(before, after)) for before, after in pairwise(steps))


def every(verdicts: Iterable[ClaimVerdict]) -> ClaimVerdict:
    distinct = set(verdicts)
    return "does not hold" if "does not hold" in distinct else "undecided" if "undecided" in distinct else "holds"


def some(verdicts: Iterable[ClaimVerdict]) -> ClaimVerdict:
    distinct = set(verdicts)
    return "holds" if "holds" in distinct else "undecided" if "undecided" in distinct else "does not hold"


def percent(estimate: Estimate) -> str:
    return f"{estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"


def points(estimate: Estimate) -> str:
    text = f"{100 * estimate.value:.1f} points ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})"
    return text.replace("-", "−")


def series(estimates: Iterable[Estimate], form: str = ".1%") -> str:
    return ", ".join(format(estimate.value, form) for estimate in estimates)
