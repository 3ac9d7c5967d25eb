"""Cutting a table into stored blocks, for a design and for export. The final's cuts use the same writer.

Every cut has the same steps. A placing rule gives each row its block, the blocks are written under a digest of all that
decides them, and the splits over them are listed and checked. Finished work is not repeated.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.errors import InputError
from mcpbench.execution.units import FanOut, Unit
from mcpbench.notices import Code, Notice
from mcpbench.partition.partition import DesignPartition
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.periods import moved
from mcpbench.partition.plan.splits import design_splits
from mcpbench.partition.rules.by_row import reserved_size
from mcpbench.partition.rules.by_time import ByTime, show_time, zone_of
from mcpbench.partition.rules.keys import PlacingRule, changed_data
from mcpbench.partition.rules.placement import PlacementSolver
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.partition.store.row_files import PARTS, Store
from mcpbench.partition.store.write import CutContents, write_blocks
from mcpbench.portable.text import listing
from mcpbench.sources.checks.magnitudes import size_notices
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import TableCounts

WARNED_SHARE = 0.9  # of their planned rows; blocks that average fewer get a warning
LEAST_SHARE = 0.25  # of their planned rows; blocks with fewer are refused


@dataclass(frozen=True)
class Cutter:
    """The writer of one table's blocks, which it keeps under `work`."""

    counts: TableCounts
    seed: int
    work: Folder
    fan_out: FanOut

    def blocks(self, design: Design, *, any_size: bool = False) -> DesignPartition:
        """Cut the design's training blocks, test blocks and reserve.

        Uneven groups or times can leave blocks far smaller than planned. That is refused, unless `any_size` is set.
        """
        counts = self.counts
        shape = [design.train_blocks, design.test_blocks, design.train_rows, design.test_rows, design.stratify]
        folder = self.work / f"blocks-{seeds.digest(counts.name, shape, self.seed)}"
        placement = PlacementSolver(counts, design, self.seed, folder, self.fan_out, 0 if any_size else LEAST_SHARE)()
        stored = self.write(placement.rules, design.blocks + 1, folder, design.stratify)
        if (group := counts.schema.group) is None:
            if stored.sizes[:-1] != placement.design.block_sizes:
                raise changed_data()
        elif not all(stored.sizes[:-1]):
            raise InputError(f"The groups in {group!r} leave a block without rows; use fewer, larger blocks.")
        return DesignPartition(
            stored=stored,
            splits=design_splits(design),
            train_rows=placement.design.train_rows,
            reserved_rows=reserved_size(stored.sizes[-1], placement.design.test_rows),
            notices=[*_infinite_notices(stored.infinite), *size_notices(stored.too_large), *_shortfall(stored, design)],
            design=placement.design,
            cutoff=None if placement.cutoff is None else show_time(counts, placement.cutoff),
        )

    def sample(self, rows: int, window: float | str | None) -> StoredBlocks:
        """Cut one block with a little over `rows` random rows, if there are that many, from the last `window`."""
        counts = self.counts
        after = moved(counts.times[-1], window, -1, zone_of(counts)) if window else -np.inf
        available = counts.rows * (np.mean(counts.times > after) if window else 1.0)
        share = share_for(rows, available)
        rule = ByTime((float(np.nextafter(after, np.inf)), np.inf), share, seeds.key(self.seed, "export"))
        folder = self.work / f"export-{seeds.digest(counts.name, counts.schema.shortened, vars(rule))}"
        return self.write([rule] * len(counts.table.spans), 1, folder, stratify=True)

    def write(self, rules: Sequence[PlacingRule], blocks: int, folder: Folder, stratify: bool) -> StoredBlocks:
        """Write blocks 0 to `blocks` - 1, placing each span's rows by its rule.

        The folder's name must be a digest of all that decides the rows and their blocks. `stratify` decides only the
        order in which rows are loaded.
        """
        # The driver runs the whole cut as a unit too, since the parts' own records are removed once they are joined.
        compute = partial(write_blocks, self.counts, rules, blocks, folder, self.fan_out)
        written = Unit(folder, "written", CutContents, compute)()
        if written.first_blocks is not None:
            folder.remove(PARTS)
        return StoredBlocks(
            schema=self.counts.schema,
            seed=self.seed,
            stratify=stratify,
            sizes=[sum(counts) for counts in written.counts],
            class_counts=[counts if self.counts.schema.classes else [] for counts in written.counts],
            infinite=written.infinite,
            too_large=written.too_large,
            store=Store(folder, len(rules), written.first_blocks),
        )


def are_far_too_small(blocks: DesignPartition, planned: Design) -> bool:
    """Return whether the blocks are of a size that only `any_size` allows, so that no verdict should rest on them."""
    sides = ((blocks.train_sizes, planned.train_rows), (blocks.test_sizes, planned.test_rows))
    return any(np.mean(sizes) < LEAST_SHARE * rows for sizes, rows in sides)


def share_for(rows: int, available: float) -> float:
    """Return the share of the available rows to draw at random, so as to be sure of at least this many."""
    return min(1.0, (1.05 * rows + 5 * rows**0.5) / available)


def _infinite_notices(infinite: dict[str, int]) -> list[Notice]:
    message = (
        f"Infinite values in {listing(infinite)} ({sum(infinite.values()):,} in the rows used) are treated as missing. "
        "If they mean something else, replace them in the data."
    )
    return [Notice(Code.VALUES_MISSING, message)] if infinite else []


def _shortfall(stored: StoredBlocks, planned: Design) -> list[Notice]:
    """Warn if groups or time left the blocks clearly smaller than planned."""
    mean_train = round(np.mean(stored.sizes[: planned.train_blocks]))
    mean_test = round(np.mean(stored.sizes[planned.train_blocks : -1]))
    if mean_train >= WARNED_SHARE * planned.train_rows and mean_test >= WARNED_SHARE * planned.test_rows:
        return []
    schema = stored.schema
    causes = [] if schema.group is None else [f"keeping each {schema.group!r} in one block"]
    causes += [] if schema.time is None or schema.has_test_rows else [f"testing only on a later {schema.time!r}"]
    message = (
        f"After {' and '.join(causes)}, blocks average {mean_train:,} training and {mean_test:,} test rows, not the "
        f"planned {planned.train_rows:,} and {planned.test_rows:,}. Use fewer blocks to make them larger."
    )
    return [Notice(Code.SMALLER_BLOCKS, message)]
