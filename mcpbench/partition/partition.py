"""The result of cutting a table: stored blocks of rows, and the splits over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcpbench.notices import Notice
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.splits import Holdout, Split
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.sources.schema import Schema


@dataclass(frozen=True, kw_only=True)
class Partition:
    """Stored blocks, and the splits over them at one training size. Its size does not grow with the table's files."""

    stored: StoredBlocks
    splits: tuple[Split, ...]
    train_rows: int  # the planned size for a design's blocks, and the largest training set for the final
    reserved_rows: int = 0  # in the last block, which no split uses
    periods: Sequence[str] = ()  # a label for each split, if the splits are the periods of a backtest
    disjoint: bool = False  # no row is in two of the final's splits, so their scores are independent
    notices: Sequence[Notice] = ()

    @property
    def schema(self) -> Schema:
        return self.stored.schema

    @property
    def shares_tests(self) -> bool:
        """Whether every split is scored on the same several test sets."""
        return len(self.splits[0].tests) > 1

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one candidate's scores: (splits,), or (splits, test sets) if the splits share their tests."""
        return (len(self.splits), len(self.splits[0].tests)) if self.shares_tests else (len(self.splits),)

    @property
    def test_rows(self) -> int:
        """The number of test rows, summed over the splits."""
        return sum(split.test_rows(self.stored.sizes) for split in self.splits)

    @property
    def last_split_rows(self) -> Split:
        """A split that trains on the last split's training and test rows. Those choose the export's settings."""
        last = self.splits[-1]
        return Split(tuple(sorted({*last.train, *last.tests[0].blocks})), (), 0, 0)

    def capped(self, most_rows: int | None) -> "Partition":
        """Return the partition with at most so many training rows in a split, and no more test rows in a fold."""
        if most_rows is None or most_rows >= self.train_rows:
            return self
        sizes = self.stored.sizes
        splits = [own.capped(sizes, most_rows) if own.train_rows(sizes) > most_rows else own for own in self.splits]
        if not (self.periods or self.schema.has_test_rows):
            splits = [replace(own, tests=(own.tests[0]._replace(rows=most_rows),)) for own in splits]
        return replace(self, splits=tuple(splits), train_rows=max(own.train_rows(sizes) for own in splits))

    def on_reserve(self) -> "Partition":
        """Return a partition with one split, which trains as the first split does and tests on the reserve."""
        reserve = Holdout((len(self.stored.sizes) - 1,), 0, self.reserved_rows)
        return replace(self, splits=(replace(self.splits[0], tests=(reserve,), untested=None),))


@dataclass(frozen=True, kw_only=True)
class DesignPartition(Partition):
    """The partition of a design, whose blocks are numbered in order: training blocks, test blocks, the reserve."""

    design: Design  # as cut: too few rows on one side of the cutoff make blocks smaller than planned
    cutoff: str | None  # the first test time

    @property
    def train_sizes(self) -> list[int]:
        return self.stored.sizes[: self.design.train_blocks]

    @property
    def test_sizes(self) -> list[int]:
        return self.stored.sizes[self.design.train_blocks : -1]

    @property
    def test_class_counts(self) -> list[dict[str, int]]:
        test_blocks = self.stored.class_counts[self.design.train_blocks : -1]
        return [dict(zip(self.schema.classes, counts, strict=True)) for counts in test_blocks]

    def with_splits(self, splits: tuple[Split, ...]) -> "DesignPartition":
        """Return the same blocks under other splits, such as those of one size on the learning curve."""
        train_rows = len(splits[0].train) * (splits[0].rows or self.design.train_rows)
        return replace(self, splits=splits, train_rows=train_rows)
