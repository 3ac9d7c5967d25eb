"""Jensen and Cohen, Figure 2 and Table 2: the largest of n chi-square scores when no attribute matters."""

from functools import cache

import numpy as np
from scipy import special, stats

from mcpbench.execution.units import Arrays
from mcpbench.papers.evidence import Claim, Estimate, PaperSection, equals, every, falls, mean, rate, series
from mcpbench.papers.simulation import Simulation
from mcpbench.papers.two_by_two import chi_square

ROWS, SAMPLES = 250, 30_000
PAPER = {1: 0.983, 10: 3.728, 30: 5.501}  # the mean of the largest of so many scores
_CRITICAL = float(special.chdtri(1, 0.05))
_EDGES = np.arange(0, 16.5, 0.5)


def draw(rng: np.random.Generator, replicates: int) -> Arrays:
    y = rng.integers(2, size=(replicates, 1, ROWS), dtype=bool)
    X = rng.integers(2, size=(replicates, max(PAPER), ROWS), dtype=bool)
    scores = chi_square((X & y).sum(axis=-1), X.sum(axis=-1), y.sum(axis=-1), ROWS)
    return {"maximum": np.stack([scores[:, :n].max(axis=1) for n in PAPER], axis=1)}


SIMULATION = Simulation("maxima", draw, SAMPLES, 3_000)


@cache
def exact_moments(rows: int, sizes: tuple[int, ...]) -> np.ndarray:
    """Return for each size the maximum's mean, standard deviation and chance of passing a 5% test, over all tables.

    Given the number of positive rows the scores are independent, so the maximum's distribution function is a power.
    """
    moments = np.zeros((len(sizes), 3))
    for positives in range(rows + 1):
        both, rest = np.arange(positives + 1)[:, None], np.arange(rows - positives + 1)
        scores = chi_square(both, both + rest, positives, rows).ravel()
        chances = (stats.binom.pmf(both, positives, 0.5) * stats.binom.pmf(rest, rows - positives, 0.5)).ravel()
        order = scores.argsort()
        below = chances[order].cumsum()
        powers = np.stack([scores, scores**2, scores >= _CRITICAL])[:, order]
        weight = stats.binom.pmf(positives, rows, 0.5)
        moments += weight * np.array([powers @ np.diff(below**n, prepend=0) for n in sizes])
    return np.column_stack([moments[:, 0], np.sqrt(moments[:, 1] - moments[:, 0] ** 2), moments[:, 2]])


def section(arrays: Arrays) -> PaperSection:
    maxima = arrays["maximum"].T
    means = [mean(scores) for scores in maxima]
    tails = [rate(scores >= _CRITICAL) for scores in maxima]
    moments = exact_moments(ROWS, tuple(PAPER))
    exact = [Estimate.around(centre, sd / np.sqrt(SAMPLES)) for centre, sd, _ in moments]  # for the paper's means
    single = float(moments[0, 2])  # counts are whole numbers, so it is not quite 5%
    formula = [1 - (1 - single) ** n for n in PAPER]
    rows = [
        {
            "n": n,
            "paper": paper,
            "mean": means[i],
            "exact": exact[i],
            "tail": tails[i],
            "formula": formula[i],
            "density": (np.histogram(maxima[i], _EDGES)[0] / len(maxima[i]) / np.diff(_EDGES)).tolist(),
            "formula_density": (np.diff(special.chdtr(1, _EDGES) ** n) / np.diff(_EDGES)).tolist(),
        }
        for i, (n, paper) in enumerate(PAPER.items())
    ]
    gaps = ", ".join(f"{paper / true.value - 1:+.1%}" for paper, true in zip(PAPER.values(), exact, strict=True))
    claims = [
        Claim(
            "Figure 2, section 5.3",
            "The expected maximum grows with the number of scores.",
            f"{series(means, '.3f')} for 1, 10 and 30 scores.",
            falls(list(maxima[::-1])),
        ),
        Claim(
            "Equation 2",
            "A score that one attribute reaches with chance p, the best of n reaches with chance 1 − (1 − p)ⁿ.",
            f"At p = {single:.1%}: {series(tails)}, where the formula gives {', '.join(f'{p:.1%}' for p in formula)}.",
            every(equals(ours, p, 0.025) for ours, p in zip(tails, formula, strict=True)),
        ),
        Claim(
            "Table 2",
            "The expected maxima are 0.983, 3.728 and 5.501.",
            f"They are exactly {series(exact, '.3f')}; the paper's differ by {gaps.replace('-', '−')}. "
            "The verdict allows for the error of its 30,000 samples.",
            every(equals(true, paper, 0.11) for true, paper in zip(exact, PAPER.values(), strict=True)),
        ),
    ]
    return PaperSection({"replicates": maxima.shape[1], "edges": _EDGES.tolist(), "rows": rows}, claims)
