import pytest

from mcpbench.partition.partition import DesignPartition
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.splits import curve_splits, design_splits


def blocks_of(design):
    return DesignPartition(stored=None, splits=design_splits(design), train_rows=0, design=design, cutoff=None)


def curve(design, **options):
    return [blocks_of(design).with_splits(splits) for splits in curve_splits(design, **options)]


def test_blocked_pairs_each_training_block_with_a_test_block_and_crossed_with_all():
    blocked, crossed = (blocks_of(Design(kind, 3, 3, 50, 20)) for kind in ("blocked", "crossed"))
    assert [(s.train, [test.blocks[0] for test in s.tests]) for s in blocked.splits] == [
        ((0,), [3]),
        ((1,), [4]),
        ((2,), [5]),
    ]
    assert {tuple(test.blocks[0] for test in split.tests) for split in crossed.splits} == {(3, 4, 5)}
    assert (blocked.shape, crossed.shape) == ((3,), (3, 3))


def test_the_papers_blocked_design():
    sizes = curve(Design("blocked", 20, 20, 1250, 1000))
    assert [(size.train_rows, size.shape, size.splits[0].rows) for size in sizes] == [
        (312, (20,), 312),
        (5000, (5, 20), None),
        (25_000, (1, 20), None),
    ]


def test_curves_can_be_off():
    assert curve(Design("blocked", 20, 20, 1250, 1000, curves=False)) == []


@pytest.mark.parametrize("blocks", [2, 6, 10, 23, 1000])
@pytest.mark.parametrize("cap", [10, 250, 10**6])
def test_sets_are_disjoint_and_within_the_cap(blocks, cap):
    sizes = curve(Design("crossed", blocks, 5, 100, 50, max_pooled_rows=cap))
    rows = [size.train_rows for size in sizes]
    assert rows == sorted(set(rows) - {100})
    for size in sizes:
        used = [block for split in size.splits for block in split.train]
        assert len(used) == len(set(used)) and max(used) < blocks
        assert {len(split.train) * (split.rows or 100) for split in size.splits} == {size.train_rows}
        assert size.shares_tests and size.train_rows <= max(cap, 100)


def test_a_final_replaces_the_pooled_size_and_the_smallest():
    sizes = curve(Design("blocked", 20, 20, 1250, 1000), ends_in_final=True)
    assert [(size.train_rows, size.shape) for size in sizes] == [(5000, (5, 20))]
    too_few_to_merge = curve(Design("blocked", 8, 8, 1250, 1000), ends_in_final=True)
    assert [(size.train_rows, size.shape) for size in too_few_to_merge] == [(312, (5,))]
