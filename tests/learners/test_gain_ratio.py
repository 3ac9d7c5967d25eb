import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mcpbench import GainRatioClassifier
from mcpbench.learners.gain_ratio import pessimistic_errors
from tests.learners.tables import conditions, from_counts, weather


def test_quinlans_weather_tree():
    assert GainRatioClassifier().fit(*weather()).export_text().splitlines() == [
        "outlook = overcast: play (4 rows, 0 wrong)",
        "outlook = rain",
        "|   windy = no: play (3 rows, 0 wrong)",
        "|   windy = yes: stay (2 rows, 0 wrong)",
        "outlook = sunny",
        "|   humidity = high: stay (3 rows, 0 wrong)",
        "|   humidity = normal: play (2 rows, 0 wrong)",
    ]


def test_of_two_perfect_features_the_one_with_fewer_levels_wins():
    level = np.arange(80) % 8
    X = pd.DataFrame({"eight": pd.Categorical(level), "two": pd.Categorical(level % 2)})
    assert GainRatioClassifier().fit(X, level % 2).root_feature_ == 1


def test_a_high_ratio_needs_at_least_the_average_gain():
    # "sliver" has gain 0.05 bits and ratio 0.18; "broad" has gain 0.19 and ratio 0.06.
    y = np.repeat([0, 1], 160)
    broad = np.concatenate([np.repeat(range(8), [30] * 4 + [10] * 4), np.repeat(range(8), [10] * 4 + [30] * 4)])
    X = pd.DataFrame({"sliver": pd.Categorical(np.arange(320) < 16), "broad": pd.Categorical(broad)})
    assert GainRatioClassifier().fit(X, y).root_feature_ == 1


def test_many_valued_noise_does_not_crowd_out_a_weak_signal():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": pd.Categorical(rng.integers(500, size=5_000)), "signal": rng.integers(2, size=5_000)})
    assert GainRatioClassifier().fit(X, rng.random(5_000) < 0.4 + 0.2 * X.signal).root_feature_ == 1


def test_a_threshold_lies_between_the_classes_and_missing_values_join_their_like():
    model = GainRatioClassifier().fit(*from_counts({1: [9, 0], 2: [9, 0], 5: [0, 9], np.nan: [0, 9]}))
    assert conditions(model) == ["x <= 3.5", "x > 3.5 or missing"]


def test_pessimistic_errors_are_near_the_binomial_limit():
    size, errors = np.array([6, 9, 1, 16, 100, 1_000]), np.array([0, 0, 0, 1, 20, 300])
    exact = size * stats.beta.ppf(0.75, errors + 1, size - errors)
    assert pessimistic_errors(size, errors, 0.25) == pytest.approx(exact, rel=0.04)


def test_a_split_must_save_enough_errors_to_escape_pruning():
    # At 25% the three leaves are charged 3.27 errors and a single leaf 2.48.
    X, y = from_counts({"n": [6, 0], "y": [9, 0], "u": [0, 1]})
    assert GainRatioClassifier().fit(X, y).n_leaves_ == 1
    X, y = from_counts({"n": [6, 0], "y": [9, 0], "u": [0, 2]})
    assert GainRatioClassifier().fit(X, y).n_leaves_ == 3
    assert GainRatioClassifier(confidence=0.01).fit(X, y).n_leaves_ == 1
