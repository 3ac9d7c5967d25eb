"""Jensen and Cohen, Figure 6: how often each test finds a relationship among correlated attributes that have none."""

import numpy as np
from scipy.special import chdtrc

from mcpbench.execution.units import Arrays
from mcpbench.papers.evidence import Claim, PaperSection, at_most, equals, every, exceeds, percent, rate, some
from mcpbench.papers.simulation import Simulation, stacked
from mcpbench.papers.two_by_two import chi_square

ROWS, ATTRIBUTES, FOLDS, SHUFFLES, LEVEL = 250, 20, 10, 99, 0.10
CORRELATIONS = (0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0)
_TOLERANCE = 0.025


def attributes(rng: np.random.Generator) -> np.ndarray:
    """Draw bits as (correlation, attribute, row). Each copies a shared coin with chance sqrt(correlation)."""
    shared, own = rng.integers(2, size=ROWS), rng.integers(2, size=(ATTRIBUTES, ROWS))
    copies = rng.random((ATTRIBUTES, ROWS)) < np.sqrt(CORRELATIONS)[:, None, None]
    return np.where(copies, shared, own).astype(np.float32)


def p_values(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Arrays:
    """Return each test's p for the best attribute, at each correlation."""
    classes = np.vstack([y, rng.permuted(np.tile(y, (SHUFFLES, 1)), axis=1)])
    best = chi_square(X @ classes.T, X.sum(axis=-1, keepdims=True), y.sum(), ROWS).max(axis=1)
    observed, shuffled = best[:, :1], best[:, 1:]
    single = chdtrc(1, observed[:, 0])
    # Ties are broken at random. Counting them all against the attribute would confuse coarse scores with dependence.
    ahead = (shuffled > observed).sum(axis=1) + rng.integers((shuffled == observed).sum(axis=1) + 1)
    return {
        "single": single,
        "bonferroni": 1 - (1 - single) ** ATTRIBUTES,
        "randomization": (1 + ahead) / (1 + SHUFFLES),
        **_cross_validated(X, y),
    }


def _cross_validated(X: np.ndarray, y: np.ndarray) -> Arrays:
    """Test the best attribute by cross-validation, in two ways: the paper does not say how folds become a test."""
    held = ROWS // FOLDS
    both, ones, positives = (
        values.reshape(*values.shape[:-1], FOLDS, held).sum(axis=-1, dtype=float) for values in (X * y, X, y)
    )
    seen_both, seen_ones, seen_positives = (
        count.sum(axis=-1, keepdims=True) - count for count in (both, ones, positives)
    )
    chosen = chi_square(seen_both, seen_ones, seen_positives, ROWS - held).argmax(axis=1)[:, None]
    agrees = (ROWS - held) * seen_both >= seen_ones * seen_positives
    both, ones, agrees = (np.take_along_axis(values, chosen, 1)[:, 0] for values in (both, ones, agrees))
    hits, predicted = np.where(agrees, both, positives - both), np.where(agrees, ones, held - ones)
    return {
        "folds_summed": chdtrc(FOLDS, chi_square(both, ones, positives, held).sum(axis=1)),
        "folds_pooled": chdtrc(1, chi_square(hits.sum(axis=1), predicted.sum(axis=1), y.sum(), ROWS)),
    }


def draw(rng: np.random.Generator, replicates: int) -> Arrays:
    trials = [p_values(attributes(rng), rng.integers(2, size=ROWS).astype(np.float32), rng) for _ in range(replicates)]
    return {test: p <= LEVEL for test, p in stacked(trials).items()}


SIMULATION = Simulation("dependence", draw, 10_000, 1_000)


def section(arrays: Arrays) -> PaperSection:
    rates = {test: [rate(events) for events in significant.T] for test, significant in arrays.items()}
    single, bonferroni = rates["single"], rates["bonferroni"]
    accurate = {test: every(equals(ours, LEVEL, _TOLERANCE) for ours in rates[test]) for test in rates}
    spans = {test: f"{min(r.value for r in row):.1%} to {max(r.value for r in row):.1%}" for test, row in rates.items()}
    claims = [
        Claim(
            "Figure 6",
            "Testing the best score as if it were the only one fails, unless the attributes are identical.",
            f"At a nominal 10%: {percent(single[0])} when independent, {percent(single[-1])} when identical.",
            every([*(exceeds(ours, LEVEL) for ours in single[:-1]), at_most(single[-1], LEVEL, _TOLERANCE)]),
        ),
        Claim(
            "Figure 6",
            "Bonferroni's adjustment is right for independent attributes, and not for dependent ones.",
            f"At a nominal 10%: {percent(bonferroni[0])} when independent, {percent(bonferroni[-1])} when identical.",
            every([equals(bonferroni[0], LEVEL, _TOLERANCE), at_most(bonferroni[-1], LEVEL - _TOLERANCE)]),
        ),
        Claim(
            "Figure 6",
            "Randomization is accurate at every degree of dependence.",
            f"At a nominal 10%: {spans['randomization']}.",
            accurate["randomization"],
        ),
        Claim(
            "Figure 6",
            "Cross-validation is accurate at every degree of dependence.",
            f"At a nominal 10%: {spans['folds_summed']} if the folds' scores are summed, {spans['folds_pooled']} if "
            "their predictions are pooled. The paper does not give its test; either reading would count.",
            some([accurate["folds_summed"], accurate["folds_pooled"]]),
        ),
    ]
    figures = {"replicates": len(arrays["single"]), "level": LEVEL, "correlations": CORRELATIONS, "rates": rates}
    return PaperSection(figures, claims)
