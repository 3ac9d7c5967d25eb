"""The counts of a table's training rows and of its test rows, where `data.test` says which are which."""

from collections.abc import Mapping
from typing import NamedTuple


class SideCounts(NamedTuple):
    """The usable rows on one side."""

    rows: int
    class_counts: dict[str, int]  # of every class of the table; empty for regression
    class_weights: Mapping[str, float]  # the same as sums of weights
    groups: int | None


class Sides(NamedTuple):
    """The rows that `data.test` does not match, and those that it does."""

    train: SideCounts
    test: SideCounts
