"""Search rows: those on which something is chosen, and which therefore never score that choice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcpbench import seeds
from mcpbench.evaluation.row_cache import cached
from mcpbench.execution.units import Output, Unit, read_arrays
from mcpbench.partition.inner_splits import INNER_PARTS, inner_splits
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.load import Rows, StoredBlocks
from mcpbench.utils.shuffle import uniform

SMALL_SEARCH = 3_000  # with fewer rows, a candidate is scored on every inner split and not just the first


@dataclass(frozen=True)
class Division:
    """How the search rows were divided."""

    rows: int
    units: int  # their groups, or else the rows themselves
    splits: int  # the inner splits that have rows on both sides
    train_rows: int  # of the first


@dataclass(frozen=True)
class SearchRows:
    """Some of a split's training rows, divided into inner splits by the run's own rule."""

    stored: StoredBlocks
    source: Split
    # Their test rows are left out, with all other rows of the same groups.
    avoided: tuple[tuple[StoredBlocks, Split], ...] = ()
    most_rows: int | None = None  # if more are left, some groups or rows are drawn at random
    parts: int = INNER_PARTS

    @cached_property
    def name(self) -> str:
        avoided = [(stored.store.name, vars(split)) for stored, split in self.avoided]
        return seeds.digest(self.stored.store.name, vars(self._shuffled), avoided, self.most_rows, self.parts)

    @property
    def unit(self) -> Unit[Division]:
        """The unit that picks and divides the rows. It must have run before they are loaded."""
        return Unit(self.stored.search_folder, self.name, Division, self._divide)

    def load(self, columns: Sequence[str]) -> tuple[Rows, np.ndarray]:
        """Return the rows, and masks shaped (2, splits, rows) of those that train and of those that are scored."""
        arrays = read_arrays(self.stored.search_folder, self.name, ["chosen", "masks"])
        key = (self.stored.search_folder.url, self.name, tuple(columns))
        rows = cached(key, lambda: self.stored.load_train(self._shuffled, columns).take(arrays["chosen"]))
        return rows, arrays["masks"]

    @property
    def _shuffled(self) -> Split:
        """The source with its rows in random order, since the inner splits are consecutive rows."""
        return replace(self.source, tests=self.source.tests if self.source.apart else (), in_table_order=False)

    def _divide(self) -> Output[Division]:
        rows = self.stored.load_train(self._shuffled, [])
        chosen = np.ones(len(rows.y), bool)
        for stored, split in self.avoided:
            chosen &= ~np.isin(rows.unit, stored.load_test(split, []).unit)
        if self.most_rows and chosen.sum() > self.most_rows:
            draws = uniform(rows.unit, seeds.key(self.stored.seed, "search rows"))
            chosen &= draws < np.sort(draws[chosen])[self.most_rows]
        rows = rows.take(chosen)
        masks = np.array(inner_splits(len(rows.y), rows.group, rows.time, self.parts))
        masks = masks[:, masks.any(axis=2).all(axis=0)]
        units = np.unique(rows.unit)
        division = Division(len(rows.y), len(units), masks.shape[1], int(masks[0, :1].sum()))
        return Output(division, {"chosen": chosen, "masks": masks, "units": units})
