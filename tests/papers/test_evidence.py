import numpy as np
import pytest
from scipy import stats

from mcpbench.papers.evidence import CONFIDENCE, Estimate, at_most, equals, every, exceeds, falls, mean, rate, some


@pytest.mark.parametrize("hits", [0, 1, 37, 200])
def test_a_rate_has_the_exact_binomial_interval(hits):
    found = rate(np.arange(200) < hits)
    assert found.value == hits / 200
    assert (found.low, found.high) == pytest.approx(stats.binomtest(hits, 200).proportion_ci(CONFIDENCE))


def test_a_mean_has_the_t_interval():
    values = np.random.default_rng(0).normal(size=12)
    found = mean(values)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(CONFIDENCE))


@pytest.mark.parametrize(
    ("low", "high", "equal", "within", "above"),
    [
        (0.09, 0.11, "holds", "holds", "undecided"),
        (0.02, 0.30, "undecided", "undecided", "undecided"),
        (0.101, 0.11, "does not hold", "does not hold", "holds"),
        (0.01, 0.03, "does not hold", "holds", "does not hold"),
    ],
)
def test_verdicts_follow_the_interval(low, high, equal, within, above):
    found = Estimate((low + high) / 2, low, high)
    assert (equals(found, 0.1, 0.02), at_most(found, 0.1, 0.02), exceeds(found, 0.1)) == (equal, within, above)


def test_verdicts_combine():
    assert every(["holds", "undecided"]) == some(["does not hold", "undecided"]) == "undecided"
    assert every(["holds", "undecided", "does not hold"]) == some(["does not hold"]) == "does not hold"
    assert every(["holds"]) == some(["holds", "does not hold"]) == "holds"


def test_a_fall_needs_every_step():
    noise = np.random.default_rng(0).normal(size=(3, 400))
    assert falls(noise + np.array([[2], [1], [0]])) == "holds"
    assert falls(noise + np.array([[1], [2], [0]])) == "does not hold"
    assert falls(noise + np.array([[1], [1], [0]])) == "undecided"
