from collections import Counter
from itertools import permutations

import numpy as np
from scipy import stats

from mcpbench.selection.sums import SumTerms, as_integers


def test_sums_equal_numpys_for_any_number_of_features():
    random = np.random.default_rng(0)
    values = random.integers(-(2**24), 2**24, (50, 3, 19), dtype=np.int32)
    rows, slots, weights = random.permutation(50)[:30], random.integers(3, size=30), as_integers(random.normal(size=30))
    found = SumTerms([values[:, :, :5], values[:, :, 5:]]).observed(rows, slots, weights)
    np.testing.assert_array_equal(found, (weights.astype(np.int64) @ values[rows, slots]).astype(np.float32))


def test_shuffled_sums_deal_each_ordered_sample_equally_often():
    terms = SumTerms([np.arange(8, dtype=np.int32).reshape(4, 2, 1)])
    sums = terms.shuffled(np.array([0, 1, 0], np.uint16), np.array([1, 10, 100], np.int32), 24_000, key=1)
    seen = Counter(sums[0].tolist())
    assert set(seen) == {2 * a + 10 * (2 * b + 1) + 200 * c for a, b, c in permutations(range(4), 3)}
    assert stats.chisquare(list(seen.values())).pvalue > 0.001


def test_flipped_sums_give_each_pattern_of_signs_equally_often():
    values = np.zeros((130, 1, 1), np.int32)
    values[[0, 63, 64, 129], 0, 0] = 1, 2, 4, 8
    seen = Counter(SumTerms([values]).flipped(16_000, key=1)[0].tolist())
    assert set(seen) == set(range(-15, 16, 2))
    assert stats.chisquare(list(seen.values())).pvalue > 0.001


def test_the_largest_possible_sum_does_not_overflow():
    largest = as_integers(np.full(2**20 - 1, 1e300))
    total = SumTerms([largest[:, None, None]]).observed(np.arange(len(largest)), np.zeros_like(largest), largest)
    assert total[0] == np.float32(int(largest[0]) ** 2 * len(largest))
