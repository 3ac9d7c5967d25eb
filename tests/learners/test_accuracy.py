import numpy as np
import pytest
from sklearn.datasets import make_blobs

from tests.learners.tables import TREES, adult, adult_blocks, make

ADULT_LIMITS = {
    "GainRatioClassifier": 0.168,
    "GiniClassifier": 0.168,
    "CHAIDClassifier": 0.19,
    "NaiveBayesClassifier": 0.18,
}


def error(name, X, y, train, test):
    return 1 - make(name).fit(X.take(train, axis=0), y[train]).score(X.take(test, axis=0), y[test])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "limit"), ADULT_LIMITS.items())
def test_adult_error_over_twenty_blocks_and_five_seeds(name, limit):
    X, y = adult()
    assert np.mean([error(name, X, y, *block) for seed in range(5) for block in adult_blocks(y, seed)]) <= limit


@pytest.mark.parametrize("name", ADULT_LIMITS)
def test_adult_error_on_a_few_blocks_is_well_below_the_baseline(name):
    X, y = adult()
    assert np.mean([error(name, X, y, *block) for block in adult_blocks(y, 0)[:3]]) < 0.21  # the baseline's is 0.24


@pytest.mark.parametrize("name", TREES)
def test_trees_beat_the_baseline_with_six_percent_positives(name):
    X, y = adult()
    rng = np.random.default_rng(0)
    positive = y == min(set(y), key=list(y).count)
    rows = rng.permutation(np.flatnonzero(~positive | (rng.random(len(y)) < 0.194)))
    baseline = positive[rows[5_000:]].mean()
    assert baseline == pytest.approx(0.06, abs=0.003)
    assert error(name, X, y, rows[:5_000], rows[5_000:]) < baseline - 0.004  # three standard errors


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize(("classes", "rows"), [(10, 3_000), (26, 20_000)])
def test_trees_separate_many_clusters(name, classes, rows):
    X, y = make_blobs(rows + 5_000, 8, centers=classes, cluster_std=0.5, random_state=0)
    assert error(name, X, y, np.arange(rows), rows + np.arange(5_000)) < 0.01


@pytest.mark.parametrize("name", TREES)
def test_trees_separate_forty_classes_along_one_feature(name):
    rng = np.random.default_rng(0)
    y = rng.integers(40, size=8_000)
    X = np.column_stack([rng.random((8_000, 3)), y + rng.normal(0, 0.15, 8_000)])
    assert error(name, X, y, np.arange(4_000), np.arange(4_000, 8_000)) < 0.01
