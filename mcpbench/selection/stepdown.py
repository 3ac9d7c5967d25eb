"""From permuted scores to adjusted p-values: Westfall and Young's step-down test on the largest standardised score."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from mcpbench.errors import RunError
from mcpbench.selection.base import Batches, Settings
from mcpbench.utils.jit import kernel

# Scores this close to the observed one are ties: a share of the score (they are stored as float32) and of its spread.
SCORE_TOLERANCE = 1e-6
Z_TOLERANCE = 1e-5

TAIL_SCORES = 128  # of each feature's highest scores, at most this many are compared with a normal tail
TAIL_SLACK = 0.5  # standard deviations, so that a tail that is long only by chance is left alone


class Exceedances(NamedTuple):
    """The standardised scores of one family, and how often permutations reached them."""

    z: np.ndarray
    raw: np.ndarray  # for each feature, the permutations in which it scored at least as high
    adjusted: np.ndarray  # those in which it, or any weaker feature, did
    maxima: np.ndarray  # the largest z of each permutation


def step_down(observed: Mapping[str, np.ndarray], batches: Batches, permutations: int) -> dict[str, Exceedances]:
    """Test each named family of scores. A batch holds float32 scores as (feature, permutation) under the same names.

    The mean and spread that standardise a feature include its observed score. Treating that like any permuted one
    is what keeps the test exact. Sums run in permutation order, so no bit depends on the batches.
    """
    scores = {name: values.astype(np.float32).astype(np.float64) for name, values in observed.items()}
    sums = {name: np.zeros((2, len(values))) for name, values in scores.items()}
    tails = {name: values.astype(np.float32)[:, None] for name, values in scores.items()}
    tail_size = min(2 + permutations // 100, TAIL_SCORES)
    seen = dict.fromkeys(scores, 0)
    for batch in batches():
        for name, values in scores.items():
            _add_moments(np.ascontiguousarray(batch[name]), values, sums[name])
            tails[name] = _highest(np.hstack([tails[name], batch[name]]), tail_size)
            seen[name] += batch[name].shape[1]
    if wrong := set(seen.values()) - {permutations}:
        raise RunError(f"The feature test has scores for {wrong.pop():,} of its {permutations:,} permutations.")
    families = {
        name: _ExceedanceCounter(values, sums[name], tails[name], permutations + 1) for name, values in scores.items()
    }
    for batch in batches():
        for name, family in families.items():
            family.add(np.ascontiguousarray(batch[name]))
    return {name: family.exceedances(permutations) for name, family in families.items()}


def p_value_fields(results: Sequence[Exceedances], settings: Settings) -> dict[str, Any]:
    """Return the fields of Findings that permutations decide. Of several tests, the best counts, with Bonferroni."""
    tests = len(results)
    draws = settings.permutations + 1
    raw = np.min([result.raw for result in results], axis=0)
    adjusted = np.min([result.adjusted for result in results], axis=0)
    maxima = np.max([result.maxima for result in results], axis=0)
    counts, edges = np.histogram(maxima.astype(np.float32).astype(np.float64), bins=40)
    p = np.minimum(tests * (1 + adjusted) / draws, 1)
    # The largest null maximum that a selected feature must still beat.
    rank = min(draws - int(settings.alpha * draws + 1e-9), len(maxima)) - 1
    return {
        "p_raw": np.minimum(tests * (1 + raw) / draws, 1),
        "p": p,
        "at_floor": adjusted == 0,
        "selected": p <= settings.alpha,
        "z": np.max([result.z for result in results], axis=0),
        "null_max": {"edges": edges.tolist(), "counts": counts.tolist()},
        "critical": float(np.partition(maxima, rank)[rank]),
    }


def _highest(scores: np.ndarray, size: int) -> np.ndarray:
    """Return each row's highest `size` scores, in descending order. `scores` is overwritten."""
    if scores.shape[1] > size:
        scores.partition(-size, axis=1)
    return np.sort(scores[:, -size:], axis=1)[:, ::-1]


def _tail_spread(gaps: np.ndarray, draws: int) -> np.ndarray:
    """Return the least spread that keeps each feature's highest `gaps` from its mean near a normal tail.

    A rare value that meets a rare class by chance lies ten deviations out. A few such features would raise the
    threshold for the others and hide strong signals. The very highest score is exempt, as it may be the real one.
    """
    limits = TAIL_SLACK - ndtri(np.arange(1, gaps.shape[1]) / draws)
    return (gaps[:, 1:] / limits).max(axis=1)


class _ExceedanceCounter:
    """The running count of exceedances for one family of scores.

    `sums` adds up their gaps from the observed ones and the squares of those, and `tail` holds the highest scores.
    """

    def __init__(self, observed: np.ndarray, sums: np.ndarray, tail: np.ndarray, draws: int) -> None:
        moments = sums / draws
        self.mean = observed + moments[0]
        spread = np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0))
        # A score that moves only by rounding tells nothing, and standardising it would turn the rounding into noise.
        moves = spread > SCORE_TOLERANCE * np.abs(self.mean)
        spread = np.maximum(spread, _tail_spread(tail - self.mean[:, None], draws))
        self.scale = np.divide(1, spread, out=np.zeros(len(spread)), where=moves)
        self.z = np.where(moves, (observed - self.mean) * self.scale, 0.0)
        self.bar = self.z - Z_TOLERANCE - SCORE_TOLERANCE * np.abs(observed) * self.scale
        self.weakest_first = np.flatnonzero(moves)[np.argsort(self.bar[moves], kind="stable")]
        self.counts = np.zeros((2, len(observed)), np.int64)
        self.maxima: list[np.ndarray] = []

    def add(self, scores: np.ndarray) -> None:
        maxima = np.full(scores.shape[1], -np.inf if len(self.weakest_first) else 0.0)
        _add_exceedances(scores, self.weakest_first, self.mean, self.scale, self.bar, maxima, self.counts)
        self.maxima.append(maxima)

    def exceedances(self, permutations: int) -> Exceedances:
        raw, adjusted = np.where(self.scale > 0, self.counts, permutations)
        strongest_first = self.weakest_first[::-1]
        adjusted[strongest_first] = np.maximum.accumulate(adjusted[strongest_first])
        return Exceedances(self.z, raw, adjusted, np.concatenate(self.maxima))


@kernel
def _add_moments(scores: np.ndarray, observed: np.ndarray, sums: np.ndarray) -> None:
    for feature in range(len(observed)):
        first, second = sums[0, feature], sums[1, feature]
        for i in range(scores.shape[1]):
            gap = scores[feature, i] - observed[feature]
            first += gap
            second += gap * gap
        sums[0, feature], sums[1, feature] = first, second


@kernel
def _add_exceedances(
    scores: np.ndarray,
    weakest_first: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    bar: np.ndarray,
    maxima: np.ndarray,
    counts: np.ndarray,
) -> None:
    for feature in weakest_first:
        row, centre, factor, least = scores[feature], mean[feature], scale[feature], bar[feature]
        raw = adjusted = 0
        for i in range(len(maxima)):
            z = (row[i] - centre) * factor
            maxima[i] = max(maxima[i], z)
            raw += z >= least
            adjusted += maxima[i] >= least
        counts[0, feature] += raw
        counts[1, feature] += adjusted
