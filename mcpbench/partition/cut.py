"""Cutting a table into stored blocks: for a design, for the final's folds or periods, and for export.

Every cut has the same steps. A placing rule gives each row its block, the blocks are written under a digest of all that
decides them, and the splits over them are listed and checked. Finished work is not repeated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.config.model import FinalConfig
from mcpbench.errors import InputError, listing
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.partition.partition import DesignPartition, Partition
from mcpbench.partition.plan.layout import Design, FoldSizes, most_reserved, usual_folds, usual_pooled_rows
from mcpbench.partition.plan.periods import USUAL_PERIODS, Backtest, edges, moved, period_splits
from mcpbench.partition.plan.splits import Holdout, Split, Untested, design_splits, fold_splits
from mcpbench.partition.rules.by_row import apportion, reserved_size
from mcpbench.partition.rules.by_side import BySide
from mcpbench.partition.rules.by_time import ByTime, show_span, show_time, zone_of
from mcpbench.partition.rules.folds import fold_rules
from mcpbench.partition.rules.keys import PlacingRule, changed_data
from mcpbench.partition.rules.placement import PlacementSolver
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.partition.store.write import write_blocks
from mcpbench.sources.checks.magnitudes import size_notices
from mcpbench.sources.parquet import NUMBERS
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import TableCounts
from mcpbench.table.sides import Sides

WARNED_SHARE = 0.9  # of their planned rows; blocks that average fewer get a warning
LEAST_SHARE = 0.25  # of their planned rows; blocks with fewer are refused
LEAST_PERIOD_SHARE = 0.05  # of the median period's rows; a smaller period would mostly add noise


class NoFinalError(InputError):
    """The table cannot fill a final."""


@dataclass(frozen=True)
class SplitCounts:
    """The rows of each class on each side of a split. A regression counts as one class."""

    train: list[int]
    test: list[int]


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
        stored = self._write(placement.rules, placement.reserve + 1, folder, design.stratify)
        if counts.schema.group is None:
            if stored.sizes[:-1] != placement.design.block_sizes:
                raise changed_data()
        elif not all(stored.sizes[:-1]):
            group = counts.schema.group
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

    def final(self, blocks: DesignPartition, settings: FinalConfig, needed: Sequence[str] | None) -> Partition:
        """Cut the final: the user's own test rows, periods of time, or else folds. Raise NoFinalError if it cannot be.

        If the metric needs two classes in every test set, `needed` names the classes that must be among them.
        """
        most_rows = settings.train_rows or blocks.design.max_pooled_rows
        if sides := self.counts.sides:
            return self._two_sides(blocks, sides, most_rows, needed)
        if self.counts.schema.time is None:
            return self._folds(blocks, settings.folds, most_rows, needed)
        return self._periods(blocks, settings, most_rows, needed)

    def sample(self, rows: int, window: float | str | None) -> StoredBlocks:
        """Cut one block with a little over `rows` random rows, if there are that many, from the last `window`."""
        counts = self.counts
        after = moved(counts.times[-1], window, -1, zone_of(counts)) if window else -np.inf
        available = counts.rows * (np.mean(counts.times > after) if window else 1.0)
        share = _share_for(rows, available)
        rule = ByTime((float(np.nextafter(after, np.inf)), np.inf), share, seeds.key(self.seed, "export"))
        folder = self.work / f"export-{seeds.digest(counts.name, counts.schema.shortened, vars(rule))}"
        return self._write([rule] * len(counts.table.spans), 1, folder, stratify=True)

    def _write(self, rules: Sequence[PlacingRule], blocks: int, folder: Folder, stratify: bool) -> StoredBlocks:
        return write_blocks(self.counts, rules, blocks, folder, self.fan_out, seed=self.seed, stratify=stratify)

    def _two_sides(
        self, blocks: DesignPartition, sides: Sides, most_rows: int, needed: Sequence[str] | None
    ) -> Partition:
        """Cut one split, which trains on one side and tests on the other. A side that is too large is sampled."""
        counts = self.counts
        most_tested = max(most_rows, blocks.design.max_pooled_rows, usual_pooled_rows(len(counts.schema.features)))
        shares = (_share_for(most_rows, sides.train.rows), min(1.0, most_tested / sides.test.rows))
        rule = BySide(shares, seeds.key(self.seed, "sides"))
        folder = self.work / f"final-{seeds.digest(blocks.stored.store.name, vars(rule))}"
        stored = self._write([rule] * len(counts.table.spans), 2, folder, blocks.design.stratify)
        split = Split((0,), (Holdout((1,), 0),), 0, 0, in_table_order=True).capped(stored.sizes, most_rows)
        count = _count_from_blocks(stored, split)
        if fault := _fault(count, counts.schema.classes, needed):
            remedy = "Raise final.train_rows" if "to train on" in fault else "Choose another metric, or other test rows"
            raise InputError(f"The test set that data.test gives {fault}. {remedy}.")
        warning = (
            f"To bound memory, the final scores a random {stored.sizes[1]:,} of the {sides.test.rows:,} test rows. "
            "To score them all, raise design.max_pooled_rows."
        )
        notices = [Notice(Code.TEST_ROWS, warning)] if stored.sizes[1] < sides.test.rows else []
        return Partition(stored=stored, splits=(split,), train_rows=sum(count.train), notices=notices)

    def _folds(
        self, blocks: DesignPartition, asked: int | None, most_rows: int, needed: Sequence[str] | None
    ) -> Partition:
        """Cut as many folds as were asked for. By default cut the usual number, or fewer if one cannot be scored."""
        counts = self.counts
        most_folds, unit = (counts.rows, "rows") if counts.groups is None else (counts.groups, "groups")
        if asked and asked > most_folds:
            raise NoFinalError(f"final.folds is {asked}, but the table has only {most_folds:,} {unit}.")
        folds = asked or min(usual_folds(counts.rows), most_folds)
        while True:
            sizes = FoldSizes(folds, most_rows, most_reserved(counts.rows))
            folder = self.work / f"final-{seeds.digest(blocks.stored.store.name, vars(sizes))}"
            rules = fold_rules(counts, blocks, sizes, folder, self.fan_out)
            stored = self._write(rules, folds + 1, folder, blocks.design.stratify)
            splits = tuple(split.capped(stored.sizes, most_rows) for split in fold_splits(folds))
            split_counts = self._count(stored, splits)
            faults = [fault for count in split_counts if (fault := _fault(count, counts.schema.classes, needed))]
            if not faults:
                largest = max(sum(count.train) for count in split_counts)
                return Partition(stored=stored, splits=splits, train_rows=largest, reserved_rows=stored.sizes[-1])
            if asked or folds == 2:
                remedy = "Use fewer final.folds" if folds > 2 else "Set `final: false`"
                message = f"One of the final's {folds} folds {faults[0]}. {remedy}, or raise final.train_rows."
                raise NoFinalError(message)
            folder.remove()
            folds = max(2, folds * 2 // 3)

    def _periods(
        self, blocks: DesignPartition, settings: FinalConfig, most_rows: int, needed: Sequence[str] | None
    ) -> Partition:
        """Cut the periods of a backtest. Those that cannot be scored are left out, with a warning that names them."""
        counts = self.counts
        column = str(counts.schema.time)
        zone = zone_of(counts)
        backtest = Backtest(settings.periods or settings.folds or USUAL_PERIODS, settings.window, settings.gap, zone)
        backtest.check(column, dated=counts.table.kinds[column] not in NUMBERS)
        periods = backtest.lay_out(counts.times)
        too_few = f"The time column {column!r} gives the final fewer than two periods that can be scored"
        remedy = "Use shorter final.periods, a shorter final.gap, a finer time, or `final: false`."
        if len(periods) < 2:
            raise NoFinalError(f"{too_few}. {remedy}")
        most_sampled = np.diff(np.searchsorted(counts.times, [period[:2] for period in periods])).max()
        share = min(1.0, most_rows / max(1, most_sampled * counts.rows / len(counts.times)))
        rule = ByTime(tuple(edges(periods)), share, seeds.key(self.seed, "periods"))
        folder = self.work / f"final-{seeds.digest(blocks.stored.store.name, vars(rule))}"
        stored = self._write([rule] * len(counts.table.spans), len(rule.edges) - 1, folder, blocks.design.stratify)
        splits = [s.capped(stored.sizes, most_rows) for s in period_splits(periods, apart=counts.groups is not None)]
        split_counts = self._count(stored, splits)

        median_rows = float(np.median([sum(count.test) for count in split_counts if any(count.test)] or [0]))
        faults = [_fault(c, counts.schema.classes, needed, LEAST_PERIOD_SHARE * median_rows) for c in split_counts]
        labels = [show_span(counts, period.start, period.stop, zone) for period in periods]
        skipped = "; ".join([f"{label} {fault}" for label, fault in zip(labels, faults, strict=True) if fault][:5])
        kept = [index for index, fault in enumerate(faults) if not fault]
        if len(kept) < 2:
            raise NoFinalError(f"{too_few}: {skipped}. {remedy}")
        warning = (
            f"{len(periods) - len(kept)} of the final's {len(periods)} periods were not scored: {skipped}. "
            "Longer periods (final.periods) would hold more rows."
        )
        return Partition(
            stored=stored,
            splits=tuple(splits[index].renumbered(place) for place, index in enumerate(kept)),
            train_rows=max(sum(split_counts[index].train) for index in kept),
            periods=[labels[index] for index in kept],
            notices=[Notice(Code.ROWS_DROPPED, warning)] if skipped else [],
        )

    def _count(self, stored: StoredBlocks, splits: Sequence[Split]) -> list[SplitCounts]:
        """Count each split's rows. They are loaded only if keeping groups apart may drop some."""
        split_counts = {split: _count_from_blocks(stored, split) for split in splits}
        to_load = [
            split for split, count in split_counts.items() if split.apart and any(count.train) and any(count.test)
        ]
        split_counts.update(zip(to_load, _load_counts(stored, to_load, self.fan_out), strict=True))
        return list(split_counts.values())


def without_search_rows(folds: Partition, unit: str, needed: Sequence[str] | None, fan_out: FanOut) -> Partition | None:
    """Return the folds without the search rows of this unit among their test rows, or None if one needs them."""
    stored = folds.stored
    splits = [replace(split, untested=Untested(unit, 0.0)) for split in folds.splits]
    kept = []
    for split, count in zip(splits, _load_counts(stored, splits, fan_out), strict=True):
        rows = split.test_rows(stored.sizes)
        if _fault(count, stored.schema.classes, needed, LEAST_SHARE * rows):
            return None
        kept.append(replace(split, untested=Untested(unit, 1 - sum(count.test) / rows)))
    return replace(folds, splits=tuple(kept))


def are_far_too_small(blocks: DesignPartition, planned: Design) -> bool:
    """Return whether the blocks are of a size that only `any_size` allows, so that no verdict should rest on them."""
    sides = ((blocks.train_sizes, planned.train_rows), (blocks.test_sizes, planned.test_rows))
    return any(np.mean(sizes) < LEAST_SHARE * rows for sizes, rows in sides)


def _share_for(rows: int, available: float) -> float:
    """Return the share of the available rows to draw at random, so as to be sure of at least this many."""
    return min(1.0, (1.05 * rows + 5 * rows**0.5) / available)


def _fault(count: SplitCounts, classes: Sequence[str], needed: Sequence[str] | None, least: float = 0) -> str | None:
    """Return why a split cannot be scored, or None if it can. It needs at least `least` test rows."""
    present = [label for label, rows in zip(classes, count.test, strict=False) if rows]
    if not any(count.test):
        return "has no rows"
    if sum(count.test) < least:
        return f"has only {sum(count.test):,} rows"
    if sum(count.train) < 2 or (classes and np.count_nonzero(count.train) < 2):
        return f"has too few {'classes' if classes else 'rows'} to train on"
    if needed is not None and (len(present) < 2 or not set(needed) <= set(present)):
        return f"holds only {listing(present)}, on which the metric is undefined"
    return None


def _count_from_blocks(stored: StoredBlocks, split: Split) -> SplitCounts:
    """Count a split from its blocks' counts. A block that is loaded in part keeps its classes' shares."""
    by_class = np.array([counts or [size] for counts, size in zip(stored.class_counts, stored.sizes, strict=True)])
    train = apportion(split.train_rows(stored.sizes), by_class[list(split.train)].sum(axis=0))
    return SplitCounts(train.tolist(), by_class[list(split.tests[0].blocks)].sum(axis=0).tolist())


def _load_counts(stored: StoredBlocks, splits: Sequence[Split], fan_out: FanOut) -> Iterator[SplitCounts]:
    folder = stored.store.folder / "splits"
    units = [Unit(folder, seeds.digest(vars(s)), SplitCounts, partial(_count_rows, stored, s)) for s in splits]
    return finish(units, fan_out)


def _count_rows(stored: StoredBlocks, split: Split) -> Output[SplitCounts]:
    sides = (stored.load_train(split, []), stored.load_test(split, []))
    counts = ([int((rows.y == label).sum()) for label in stored.class_labels] or [len(rows.y)] for rows in sides)
    return Output(SplitCounts(*counts))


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
