import numpy as np
import pytest
from scipy import stats

from mcpbench import seeds
from mcpbench.partition.rules.by_row import apportion
from mcpbench.utils.shuffle import Permutation, scramble


def test_scramble_is_splitmix64():
    # The generator's published first outputs from the state 1234567.
    assert scramble(np.arange(1, 4), 1234567).tolist() == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
    ]


@pytest.mark.parametrize("size", [1, 2, 3, 4096, 4097, 8192, 8193, 100_003])
def test_permutation_is_one_to_one(size):
    assert np.array_equal(np.sort(Permutation(size, 5)(np.arange(size))), np.arange(size))


def test_ten_billion_rows_need_no_table():
    size = 10**10
    places = Permutation(size, 5)(np.arange(size - 100_000, size))
    assert len(np.unique(places)) == 100_000 and places.min() >= 0 and places.max() < size
    assert stats.kstest(places / size, "uniform").pvalue > 0.001


@pytest.mark.parametrize("size", [3000, 5000, 70_000, 10**10])
@pytest.mark.parametrize("lag", [1, pytest.param(64, marks=pytest.mark.slow)])
def test_neighbours_get_independent_blocks(size, lag):
    """Over many keys, the p-values of a test of independence are uniform, for dealt and for sampled rows alike."""
    dealt, sampled = [], []
    for index in range(150):
        places = Permutation(size, seeds.key(0, "test", index=index))(np.arange(3000))
        for found, block in ((dealt, places % 4), (sampled, places * 4 // size)):
            pairs = np.bincount(4 * block[:-lag] + block[lag:], minlength=16).reshape(4, 4)
            found.append(stats.chi2_contingency(pairs).pvalue)
    assert stats.kstest(dealt, "uniform").pvalue > 0.001
    assert stats.kstest(sampled, "uniform").pvalue > 0.001


def test_apportion_is_exact_and_within_one_of_the_share():
    rng = np.random.default_rng(0)
    for scale in (5, 1000, 10**10):
        counts = rng.integers(0, scale, 7)
        for total in (0, 1, int(counts.sum()) // 3, int(counts.sum())):
            shares = apportion(total, counts)
            assert shares.sum() == total and (shares <= counts).all()
            assert np.abs(shares - counts / counts.sum() * total).max() < 1
