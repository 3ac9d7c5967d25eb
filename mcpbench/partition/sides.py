"""The blocks of a design, by side: numbered through as training blocks, test blocks, then the reserve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mcpbench.notices import Notice
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.store.index import Store
from mcpbench.partition.store.load import Rows, StoredBlocks
from mcpbench.sources.schema import Schema

Side = Literal["train", "test", "reserved"]


@dataclass(frozen=True)
class Blocks:
    """A table as cut for a design. It is sent with every fit, so it does not grow with the table's files."""

    design: Design  # as cut: a short period makes its blocks smaller than planned
    notices: list[Notice]
    train_sizes: list[int]
    test_sizes: list[int]
    reserved_rows: int  # one block, with index 0
    test_class_counts: list[dict[str, int]]
    cutoff: str | None  # the first test time
    periods: list[tuple[str, float]]  # a label and the last time of each part of the test period
    table_rows: int
    stored: StoredBlocks

    @property
    def schema(self) -> Schema:
        return self.stored.schema

    @property
    def seed(self) -> int:
        return self.stored.seed

    @property
    def store(self) -> Store:
        return self.stored.store

    def load(
        self, side: Side, indices: Sequence[int], *, rows: int | None = None, columns: Sequence[str] | None = None
    ) -> Rows:
        """Load these blocks of one side, as `StoredBlocks.load` does."""
        if side == "reserved":  # a sample of a giant group may come out a little larger than was meant
            rows = min(rows or self.reserved_rows, self.reserved_rows)
        return self.stored.load(self.numbers(side, indices), rows=rows, columns=columns)

    def numbers(self, side: Side, indices: Sequence[int]) -> list[int]:
        """The stored blocks' numbers for these blocks of one side."""
        train, test = self.design.train_blocks, self.design.test_blocks
        sides = {"train": (0, train), "test": (train, test), "reserved": (train + test, int(self.reserved_rows > 0))}
        first, count = sides[side]
        if not len(indices) or not all(0 <= index < count for index in indices):
            raise IndexError(f"there are {count} {side} blocks, and {list(indices)} were asked for")
        return [first + int(index) for index in indices]
