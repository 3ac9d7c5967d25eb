"""The bit-sliced counter and the sampler, against naive twins."""

from collections import Counter
from math import comb

import numpy as np
import pytest
from scipy import stats

from mcpbench.selection import draw, tables
from mcpbench.selection.count import LANES, aligned_zeros, count, schedule
from mcpbench.selection.tables import PermutedTables
from mcpbench.selection.wide import WORDS


def bits(mask):
    return np.unpackbits(mask.view(np.uint8), axis=1, bitorder="little")


def labels_of(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def drawn_labels(sizes, blocks, seed=0):
    """Each permutation's labels as (permutation, row), read from the table of a feature that numbers the rows."""
    engine = PermutedTables(np.arange(sum(sizes), dtype=np.uint16)[None], labels_of(sizes))
    found = []
    for table in engine.permuted(engine.panels[0], seed, [(block, LANES) for block in range(blocks)]):
        assert (table[:, :, :LANES].sum(axis=0) == 1).all() and table[:, :, :LANES].min() == 0
        found.append(table[:, :, :LANES].argmax(axis=0).T)
    return np.concatenate(found)


@pytest.mark.parametrize("n_rows", [1, 15, 16, 17, 4080, 4081, 9001])
@pytest.mark.parametrize("all_set", [False, True])
def test_counts_equal_a_naive_count(n_rows, all_set):
    random = np.random.default_rng(n_rows)
    mask = aligned_zeros(n_rows + 1, WORDS)
    mask[:-1] = 2**64 - 1 if all_set else random.bit_generator.random_raw((n_rows, WORDS))
    codes = np.stack([np.zeros(n_rows), random.integers(7, size=n_rows)]).astype(np.uint16)
    offsets = np.array([0, 1, 8])
    sizes = np.bincount((codes + offsets[:2, None]).ravel(), minlength=8)
    out = np.zeros((8, LANES), np.int32)
    count(mask, schedule(codes, offsets, sizes), out)
    rows = bits(mask[:-1])
    np.testing.assert_array_equal(out, [rows.sum(axis=0), *(rows[codes[1] == level].sum(axis=0) for level in range(7))])


@pytest.mark.parametrize(
    "sizes", [[6000, 4500], [4000, 3], [2000, 900, 300, 20, 5, 2, 1], [10] * 40, [600, *[1] * 29]], ids=len
)
def test_permuted_tables_equal_a_naive_count_of_a_true_permutation(sizes):
    n_rows, random = sum(sizes), np.random.default_rng(0)
    features = [np.unique(random.geometric(p, n_rows), return_inverse=True)[1] for p in (0.9, 0.3, 1.0)]
    labels = drawn_labels(sizes, 1)
    assert all((np.bincount(permutation) == sizes).all() for permutation in labels)
    engine = PermutedTables(np.array(features, np.uint16), labels_of(sizes))
    (panel,) = engine.panels
    (table,) = engine.permuted(panel, 0, [(0, LANES)])
    for lane in range(0, LANES, 7):
        naive = np.zeros(table.shape[:2], int)
        for feature, offset in zip(features, panel.offsets[:-1], strict=True):
            np.add.at(naive, (labels[lane], offset + feature), 1)
        np.testing.assert_array_equal(table[:, :, lane], naive)


@pytest.mark.parametrize(
    ("sizes", "rare", "arrangements"),
    [([4, 3], 512, 35), ([6, 1], 512, 7), ([3, 2, 2], 512, 210), ([3, 2, 1], 4, 60), ([2, 2, 1], 1, 30)],
    ids=["two", "lopsided", "three masks", "a mask and a rare class", "all rare"],
)
def test_every_arrangement_of_labels_is_equally_likely(monkeypatch, sizes, rare, arrangements):
    monkeypatch.setattr(tables, "RARE", rare)
    seen = Counter(map(bytes, drawn_labels(sizes, 60).astype(np.uint8)))
    assert len(seen) == arrangements
    assert stats.chisquare(list(seen.values())).pvalue > 0.001


def test_permutations_are_independent_across_lanes_and_blocks():
    first = drawn_labels([3, 2], 40).dot(2 ** np.arange(5))
    assert len(set(first)) == comb(5, 2)
    for lag in (1, 64, LANES):
        pairs = stats.contingency.crosstab(first[:-lag], first[lag:]).count
        assert stats.chi2_contingency(pairs).pvalue > 0.001


def test_counts_in_a_large_table_are_hypergeometric():
    sizes = [14_000, 5_000, 980, 20]
    codes = (np.arange(20_000) >= 6_000).astype(np.uint16)[None]  # like a file sorted by its target
    engine = PermutedTables(codes, labels_of(sizes))
    blocks = [(block, LANES) for block in range(12)]
    counts = np.hstack([table[:, 0, :LANES].copy() for table in engine.permuted(engine.panels[0], 0, blocks)])
    for size, found in zip(sizes, counts, strict=True):
        law = stats.hypergeom(20_000, size, 6_000)
        edges = np.unique(law.ppf(np.linspace(0.05, 0.95, 10)))
        expected = np.diff([0, *law.cdf(edges), 1]) * len(found)
        assert stats.chisquare(np.bincount(np.searchsorted(edges, found)), expected).pvalue > 0.001


def test_the_vector_generator_is_numpys_sfc64():
    state = np.random.default_rng(0).bit_generator.random_raw(3 * WORDS + 1)
    mask, free = aligned_zeros(101, WORDS), ~aligned_zeros(1, WORDS)
    draw._flip_coins(mask, free, np.ones(1, np.uint8), state)
    for word in range(WORDS):
        oracle = np.random.SFC64()
        oracle.state = oracle.state | {"state": {"state": np.append(state[word:-1:WORDS], np.uint64(1))}}
        np.testing.assert_array_equal(mask[:-1, word], oracle.random_raw(100))


def test_wide_tables_are_cut_into_panels_of_bounded_size():
    codes = np.tile(np.arange(4000, dtype=np.uint16), (9, 2))
    engine = PermutedTables(codes, labels_of([5000, 3000]))
    assert [panel.features for panel in engine.panels] == [slice(0, 4), slice(4, 8), slice(8, 9)]
    first, last = (next(engine.permuted(engine.panels[i], 0, [(3, 20)]))[:, :4000, :20] for i in (0, 2))
    np.testing.assert_array_equal(first, last)
