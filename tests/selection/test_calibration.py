"""Short runs of the calibration benchmark's simulations. Bounds are three standard errors."""

import pytest

from benchmarks.simulations import randomization as bench


def limit(replicates):
    return bench.ALPHA + 3 * (bench.ALPHA * (1 - bench.ALPHA) / replicates) ** 0.5


@pytest.mark.slow
def test_built_in_scores_hold_their_error_rate_with_correlated_noise_beside_signals():
    rates = bench.rates(lambda random: bench.two_classes(random, bench.mixed(random)), bench.BUILT_IN, 300)
    assert all(0.1 - limit(300) < errors < limit(300) and power > 0.9 for errors, power in rates.values())


@pytest.mark.parametrize("replicates", [50, pytest.param(200, marks=pytest.mark.slow)])
def test_built_in_scores_find_a_weak_signal_among_noise_of_many_levels(replicates):
    rates = bench.rates(bench.weak_signal, bench.BUILT_IN, replicates)
    assert all(errors < limit(replicates) and power >= 0.5 for errors, power in rates.values())


@pytest.mark.slow
@pytest.mark.parametrize(("test", "noise"), [("association", bench.correlated), ("reliance", bench.independent)])
def test_a_fitted_estimator_holds_its_error_rate(test, noise):
    def table(random):
        return bench.two_classes(random, noise(random))

    errors, power = bench.rates(table, {"x": bench.LeastSquares()}, 200, test=test)["x"]
    assert errors < limit(200) and power > 0.9
