import numpy as np
import pytest
from statsmodels.stats.power import TTestPower

from mcpbench.stats.power import Noise, detectable_gap, smallest_gap
from mcpbench.stats.scores import Scores
from tests.stats.tables import LOWER, table


@pytest.mark.parametrize("blocks", [5, 20, 200])
@pytest.mark.parametrize("power", [0.8, 0.95])
def test_a_blocked_gap_has_the_power_that_statsmodels_gives_it(blocks, power):
    gap = smallest_gap(Noise(0.5, 0.3, 0.2, 1.0), (blocks,), 0.01, power)
    assert TTestPower().power(gap, blocks, 0.01, alternative="two-sided") == pytest.approx(power, abs=0.02)


def test_the_worst_pair_needs_a_larger_gap_than_the_typical_one():
    noise = np.array([0.001] * 4 + [0.02]).reshape(5, 1, 1)
    pilot = table(dict.fromkeys("abcde", 0.2), (4, 4), noise=noise)
    gaps = detectable_gap(pilot, (20,), LOWER)
    assert 0 < 5 * gaps["typical"] < gaps["worst"]


def test_a_pilot_without_variation_gives_zero():
    pilot = Scores(("a", "b"), np.ones((2, 3, 3)))
    assert detectable_gap(pilot, (6, 5), LOWER) == {"typical": 0, "worst": 0}
