import numpy as np
import pytest
from scipy import stats

from benchmarks.simulations.learners import leaf_rate, noise, root_shares
from mcpbench import AdjustedTreeClassifier
from mcpbench.learners.adjusted import ADJUSTMENTS, log_bonferroni
from tests.learners.tables import from_counts


def test_bonferroni_gives_the_papers_example_and_survives_extremes():
    assert np.exp(log_bonferroni(np.log(0.005), np.log(50))) == pytest.approx(0.222, abs=5e-4)
    assert log_bonferroni(-5_000.0, 2_000.0) == pytest.approx(-3_000)
    assert log_bonferroni(-1.0, 2_000.0) == log_bonferroni(0.0, 0.0) == 0


def test_settings_and_features_both_count_against_a_split():
    # The middle cut has p = 0.024. It is one of three, or the only one once the values are paired.
    X, y = from_counts({1: [29, 21], 2: [29, 21], 3: [21, 29], 4: [21, 29]})
    assert AdjustedTreeClassifier("none").fit(X, y).n_leaves_ == 2
    assert AdjustedTreeClassifier("bonferroni").fit(X, y).n_leaves_ == 1
    paired = X > 2
    assert AdjustedTreeClassifier("bonferroni").fit(paired, y).n_leaves_ == 2
    assert AdjustedTreeClassifier("bonferroni").fit(np.tile(paired, 3), y).n_leaves_ == 1


def test_randomization_is_not_put_off_by_copies_of_a_feature():
    X, y = from_counts({0: [60, 40], 1: [40, 60]})  # p = 0.005
    copies = np.tile(X, 20)
    assert AdjustedTreeClassifier("bonferroni").fit(copies, y).n_leaves_ == 1
    assert AdjustedTreeClassifier("randomization", random_state=0).fit(copies, y).n_leaves_ == 2


@pytest.mark.slow
def test_on_noise_randomization_splits_at_the_rate_alpha():
    low, high = stats.binom.interval(0.999, 150, 0.8)
    assert low <= 150 * leaf_rate("randomization", 150, alpha=0.2) <= high


@pytest.mark.slow
@pytest.mark.parametrize("adjustment", ["bonferroni", "new_sample"])
def test_on_noise_the_tree_stays_a_leaf(adjustment):
    assert 200 * leaf_rate(adjustment, 200) >= stats.binom.ppf(0.001, 200, 0.95)


@pytest.mark.slow
def test_on_noise_the_unadjusted_tree_overfits_and_prefers_many_values():
    assert leaf_rate("none", 50) < 0.1
    assert root_shares("none", 50)["32 levels"] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("adjustment", ADJUSTMENTS[:-1])
def test_an_adjusted_tree_does_not_prefer_many_values(adjustment):
    shares = root_shares(adjustment, 100)
    assert 100 * shares["32 levels"] <= stats.binom.ppf(0.999, 100, 1 / len(shares))


@pytest.mark.parametrize("adjustment", ADJUSTMENTS[:-1])
def test_a_binary_signal_is_found_among_many_valued_noise(adjustment):
    rng = np.random.default_rng(0)
    X, _ = noise(rng, rows=1_000)
    y = rng.random(1_000) < np.where(X["2 levels"] == 1, 0.65, 0.35)
    first, second = (AdjustedTreeClassifier(adjustment, random_state=0).fit(X, y) for _ in range(2))
    assert X.columns[first.root_feature_] == "2 levels"
    assert first.n_leaves_ < 6
    assert first.export_text() == second.export_text()
