"""Error rates and power by simulation: quick cells of the long benchmark."""

import numpy as np
import pytest

from benchmarks.simulations import blocks as simulation
from benchmarks.simulations.blocks import World
from mcpbench.stats.intervals.blocks import pair_intervals
from mcpbench.stats.scores import Scores
from tests.stats.tables import LOWER, summary_of


@pytest.mark.parametrize("unstable", [1, 4])
@pytest.mark.parametrize("algorithms", [2, 8])
@pytest.mark.parametrize(("shape", "bound"), [((20,), 0.055), ((5,), 0.055), ((6, 5), 0.07)])
@pytest.mark.slow
def test_false_positive_rate_over_20000_null_runs(shape, bound, algorithms, unstable):
    assert 0 < simulation.false_positive_rate(World(algorithms, unstable=unstable), shape) <= bound


@pytest.mark.parametrize("shape", [(7,), (4, 6)])
def test_the_simulated_intervals_are_those_of_the_verdict(shape):
    values = World(4).draw(np.random.default_rng(0), 3, shape)
    for run, low, high in zip(values, *pair_intervals(values, 0.05, crossed=len(shape) == 2), strict=True):
        pairs = summary_of(Scores(tuple("abcd"), run), LOWER)["pairs"]
        assert np.allclose([(row["low"], row["high"]) for row in pairs], np.transpose([low, high]))


def test_tukey_does_not_hold_its_level_with_an_unstable_algorithm():
    assert simulation.tukey_false_positive_rate(World(8, 1, 0.1, 0.1, unstable=4), (20,), 200) > 0.1


@pytest.mark.parametrize("algorithms", [2, 6])
@pytest.mark.slow
def test_equal_algorithms_seldom_raise_the_size_warning_or_fail_the_gate(algorithms):
    assert max(simulation.size_false_alarm_rates(World(algorithms), 300)) <= 0.05


@pytest.mark.parametrize("shape", [(20,), (6, 5)])
@pytest.mark.slow
def test_healthy_scores_seldom_raise_a_warning(shape):
    assert max(simulation.warning_rates(World(6), shape, 150)) <= 0.03


@pytest.mark.parametrize("kind", ["blocked", "crossed"])
@pytest.mark.parametrize(("margin", "power"), [(0.002, 0.8), (0.001, 0.9)])
def test_the_planned_design_reaches_its_stated_power(kind, margin, power):
    assert simulation.planned_power(kind, margin, power, runs=1_000)[1] == pytest.approx(power, abs=0.05)


@pytest.mark.parametrize("shape", [(20,), (6, 5)])
def test_the_detectable_gap_is_detected_with_the_stated_power(shape):
    assert simulation.pilot_power(World(4), (5, 5), shape, 100) == pytest.approx(0.8, abs=0.05)


@pytest.mark.slow
def test_the_advised_run_has_its_stated_power():
    assert simulation.advised_power(World(4), (20,), 100) == pytest.approx(0.8, abs=0.05)
