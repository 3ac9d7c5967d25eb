from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest

from mcpbench.partition.cut import Cutter
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.rules.placement import PlacementSolver
from mcpbench.sources import parquet
from mcpbench.sources.schema import CarriedColumn, carried_columns
from mcpbench.table import counts as counts_module
from tests.support.cutting import Workers, blocks_of, counts_of, messages, people, with_column, work_for, write


@dataclass(frozen=True)
class FoldsBesideReserve:
    """Three folds by position, which are blocks 0, 1 and 3, of the rows that an earlier rule did not reserve."""

    earlier: object
    reserve: int

    def placer(self):
        place = self.earlier.placer()
        return lambda keys: np.where(place(keys) == self.reserve, -1, np.array([0, 1, 3])[keys.position % 3])


@pytest.fixture(autouse=True)
def short_spans(monkeypatch):
    monkeypatch.setattr(parquet, "SPAN_ROWS", 200)


@pytest.mark.parametrize("roles", [{}, {"group": "n"}, {"time": "x"}], ids=str)
def test_a_second_cut_under_another_rule_can_leave_out_the_reserve(tmp_path, roles):
    table = people(600)
    path = write(tmp_path / "t.parquet", table, row_group_size=200)
    counts, blocks = counts_of(path, **roles), blocks_of(path, Design("blocked", 2, 2, 60, 20), **roles)
    placement = PlacementSolver(counts, blocks.design, 0, blocks.stored.store.folder, Workers())()
    rules = [FoldsBesideReserve(rule, blocks.design.blocks) for rule in placement.rules]
    options = {"stratify": True, "folder": work_for(path) / "folds"}
    folds = Cutter(counts, 0, work_for(path), Workers()).write(rules, 4, **options)

    reserved = set(blocks.stored.load([blocks.design.blocks]).position)
    assert reserved and sum(folds.sizes) == 600 - len(reserved) and folds.sizes[2] == 0
    for remainder, number in enumerate([0, 1, 3]):
        rows = folds.load([number, 2])
        assert sorted(rows.position) == [row for row in range(remainder, 600, 3) if row not in reserved]
        assert list(rows.X["city"]) == table["city"].take(rows.position).to_pylist()
        assert dict(zip(counts.schema.classes, folds.class_counts[number], strict=True)) == Counter(rows.y)
    with pytest.raises(IndexError, match="hold no rows"):
        folds.load([2])
    again = Workers()
    assert Cutter(counts, 0, work_for(path), again).write(rules, 4, **options) == folds and not again.sent


def test_one_more_entry_carries_a_column_of_numbers_or_text(tmp_path, monkeypatch):
    more = (CarriedColumn("weight", "w", "number", required=True), CarriedColumn("id", "name", "text", required=False))
    more += (replace(more[1], role="segment", column="city", required=True),)
    monkeypatch.setattr(counts_module, "carried_columns", lambda *given: (*carried_columns(*given), *more))
    table = with_column(people(600), "w", pa.array(np.arange(600) / 2, mask=np.arange(600) % 10 == 0))
    table = with_column(table, "name", [f"n{row}" if row % 7 else None for row in range(600)])
    path = write(tmp_path / "t.parquet", table, row_group_size=200)

    assert "60 of 600 rows, whose weight 'w'" in messages(counts_of(path, exclude=["w", "name"]), "rows_dropped")
    rows = blocks_of(path, exclude=["w", "name"]).stored.load([3, 0])
    some = rows.take(rows.position % 2 == 1)
    assert None in rows.carried["id"] and list(some.position) == [row for row in rows.position if row % 2]
    for found in (rows, rows.copy(), some, rows.take([5, 2])):
        expected = table.take(found.position).to_pydict()
        assert list(found.X["x"]) == expected["x"] and list(found.y) == expected["y"]
        assert [list(found.carried[entry.role]) for entry in more] == [expected[entry.column] for entry in more]
