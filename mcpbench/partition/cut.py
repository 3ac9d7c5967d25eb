"""Cutting a table into the disjoint random blocks of a design."""

import numpy as np

from mcpbench import seeds
from mcpbench.errors import InputError, listing
from mcpbench.execution.units import FanOut
from mcpbench.notices import Code, Notice
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.rules.by_row import reserved_size
from mcpbench.partition.rules.keys import changed_data
from mcpbench.partition.rules.placement import periods, settle, show_time
from mcpbench.partition.sides import Blocks
from mcpbench.partition.store.write import write_blocks
from mcpbench.sources.checks.magnitudes import size_notices
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import TableCounts

NOTED_SHORTFALL = 0.9
LEAST_SHARE = 0.25  # of a block's planned rows


def cut(
    counts: TableCounts, design: Design, seed: int, work: Folder, fan_out: FanOut, *, any_size: bool = False
) -> Blocks:
    """Write the design's training blocks, test blocks and reserve under `work`, unless they are there already.

    Uneven groups or times can leave blocks far smaller than planned. That is refused unless `any_size` will do.
    """
    shape = [design.train_blocks, design.test_blocks, design.train_rows, design.test_rows, design.stratify]
    folder = work / f"blocks-{seeds.digest(counts.name, shape, seed)}"
    placement = settle(counts, design, seed, folder, fan_out, 0 if any_size else LEAST_SHARE)
    schema, fitted, cutoff = counts.schema, placement.design, placement.cutoff
    stored = write_blocks(
        counts.table.spans,
        placement.rules,
        placement.reserve + 1,
        schema=schema,
        seed=seed,
        stratify=design.stratify,
        folder=folder,
        fan_out=fan_out,
    )
    tests = slice(design.train_blocks, placement.reserve)
    train, test = stored.sizes[: design.train_blocks], stored.sizes[tests]
    if schema.group is None:
        if train + test != [fitted.train_rows] * design.train_blocks + [fitted.test_rows] * design.test_blocks:
            raise changed_data()
    elif not all(train + test):
        raise InputError(f"The groups in {schema.group!r} leave a block without rows; use fewer, larger blocks.")
    return Blocks(
        design=fitted,
        notices=[
            *_infinite(stored.infinite),
            *size_notices(stored.too_large),
            *_shortfall(counts, design, train, test),
        ],
        train_sizes=train,
        test_sizes=test,
        reserved_rows=reserved_size(stored.sizes[placement.reserve], fitted.test_rows),
        test_class_counts=[dict(zip(schema.classes, found, strict=True)) for found in stored.class_counts[tests]],
        cutoff=None if cutoff is None else show_time(counts, cutoff),
        periods=[] if cutoff is None else periods(counts, cutoff),
        table_rows=counts.table.rows,
        stored=stored,
    )


def are_far_too_small(blocks: Blocks, planned: Design) -> bool:
    """Whether the blocks are of a size that only `any_size` allows, so that no verdict should rest on them."""
    sides = ((blocks.train_sizes, planned.train_rows), (blocks.test_sizes, planned.test_rows))
    return any(np.mean(sizes) < LEAST_SHARE * rows for sizes, rows in sides)


def _infinite(found: dict[str, int]) -> list[Notice]:
    if not found:
        return []
    message = (
        f"Infinite values in {listing(found)} ({sum(found.values()):,} in the rows used) are treated as missing. "
        "If they mean something else, replace them in the data."
    )
    return [Notice(Code.VALUES_MISSING, message)]


def _shortfall(counts: TableCounts, design: Design, train: list[int], test: list[int]) -> list[Notice]:
    mean_train, mean_test = round(np.mean(train)), round(np.mean(test))
    if mean_train >= NOTED_SHORTFALL * design.train_rows and mean_test >= NOTED_SHORTFALL * design.test_rows:
        return []
    schema = counts.schema
    causes = [] if schema.group is None else [f"keeping each {schema.group!r} in one block"]
    causes += [] if schema.time is None else [f"testing only on a later {schema.time!r}"]
    message = (
        f"After {' and '.join(causes)}, blocks average {mean_train:,} training and {mean_test:,} test rows, not the "
        f"planned {design.train_rows:,} and {design.test_rows:,}. Use fewer blocks to make them larger."
    )
    return [Notice(Code.SMALLER_BLOCKS, message)]
