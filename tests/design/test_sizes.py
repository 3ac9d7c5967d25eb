import pytest

from mcpbench.design.layout import Design
from mcpbench.design.sizes import curve_sizes


def test_the_papers_blocked_design():
    sizes = curve_sizes(Design("blocked", 20, 20, 1250, 1000))
    assert [(size.train_rows, len(size.sets), size.prefix, size.crossed) for size in sizes] == [
        (312, 20, 312, False),
        (5000, 5, None, True),
        (25_000, 1, None, True),
    ]


def test_curves_can_be_off():
    assert curve_sizes(Design("blocked", 20, 20, 1250, 1000, curves=False)) == []


@pytest.mark.parametrize("blocks", [2, 6, 10, 23, 1000])
@pytest.mark.parametrize("cap", [10, 250, 10**6])
def test_sets_are_disjoint_and_within_the_cap(blocks, cap):
    sizes = curve_sizes(Design("crossed", blocks, 5, 100, 50, max_pooled_rows=cap))
    rows = [size.train_rows for size in sizes]
    assert rows == sorted(set(rows) - {100})
    for size in sizes:
        used = [block for blocks_of_set in size.sets for block in blocks_of_set]
        assert len(used) == len(set(used)) and max(used) < blocks
        assert {len(blocks_of_set) * (size.prefix or 100) for blocks_of_set in size.sets} == {size.train_rows}
        assert size.crossed and size.train_rows <= max(cap, 100)
