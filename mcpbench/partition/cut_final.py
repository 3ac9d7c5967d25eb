"""Cutting a table for the final, at the size of its folds and at any larger step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.config.model import FinalConfig
from mcpbench.errors import InputError
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.partition.cut import LEAST_SHARE, WARNED_SHARE, Cutter, share_for
from mcpbench.partition.partition import DesignPartition, Partition
from mcpbench.partition.plan.layout import (
    FoldSizes,
    disjoint_sizes,
    held_out_rows,
    most_reserved,
    sizes_up_to,
    usual_folds,
    usual_pooled_rows,
)
from mcpbench.partition.plan.periods import USUAL_PERIODS, Backtest, Period, edges, period_splits
from mcpbench.partition.plan.splits import Holdout, Split, Untested, disjoint_fold_splits, fold_splits
from mcpbench.partition.rules.by_time import ByTime, show_span, zone_of
from mcpbench.partition.rules.final import BySide, ByUnit, fold_rules
from mcpbench.partition.rules.keys import PlacingRule
from mcpbench.partition.rules.placement import PlacementSolver
from mcpbench.partition.split_counts import count_from_blocks, count_splits, fault_of, load_counts
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.sources.parquet import NUMBERS
from mcpbench.stats.scores import TESTABLE_SETS
from mcpbench.table.sides import Sides

LEAST_PERIOD_SHARE = 0.05  # of the median period's rows; a smaller period would mostly add noise
FEWEST_UNITS_IN_A_FOLD = 20  # rows or groups, for disjoint sets
FEWEST_GROUPS_FOR_STEPS = 50  # in a fold, and in the one test set of the steps
_ONE_SPLIT = Split((0,), (Holdout((1,), 0),), 0, 0, in_table_order=True)


class NoFinalError(InputError):
    """The table cannot fill a final."""


@dataclass(frozen=True)
class FinalCutter:
    """The cuts of one run's final. Each is given the most rows that a fit may have."""

    cutter: Cutter
    blocks: DesignPartition
    settings: FinalConfig
    needed: Sequence[str] | None  # if the metric needs two classes in every test set, those that must be among them

    def at(self, most_rows: int) -> Partition:
        """Cut the user's own test rows, periods of time, disjoint sets or folds. It may raise NoFinalError."""
        if sides := self.cutter.counts.sides:
            return self._two_sides(sides, most_rows)
        if self.cutter.counts.schema.time is None:
            disjoint = self._disjoint_sets(self.settings.folds or TESTABLE_SETS, most_rows)
            return disjoint or self._folds(self.settings.folds, most_rows)
        return self._periods(most_rows)

    def steps_beyond(self, usual_rows: int) -> tuple[int, ...]:
        """Return the training sizes from the usual one up to the most that the table can give."""
        counts = self.cutter.counts
        if counts.sides:
            return sizes_up_to(counts.sides.train.rows, usual_rows)
        if counts.schema.time is not None:
            # With groups, a larger sample of a period could test some that chose the settings.
            return () if counts.groups else sizes_up_to(int(self._most_training_rows(self._layout())), usual_rows)
        tested = held_out_rows(counts.rows)
        if counts.groups and min(tested, usual_rows / 4) * counts.groups / counts.rows < FEWEST_GROUPS_FOR_STEPS:
            return ()
        return sizes_up_to(counts.rows - tested, usual_rows)

    def step(self, folds: Partition, most_rows: int) -> Partition:
        """Cut the final at a larger size than its `folds`: the same periods or own test rows, or else one test set."""
        if self.cutter.counts.sides:
            return self.at(most_rows)
        if not folds.periods:
            return self._one_test_set(folds, most_rows)
        larger = self._periods(most_rows)
        kept = [index for index, label in enumerate(larger.periods) if label in folds.periods]
        splits = tuple(larger.splits[index].renumbered(place) for place, index in enumerate(kept))
        return replace(larger, splits=splits, periods=[larger.periods[index] for index in kept])

    def _one_test_set(self, folds: Partition, most_rows: int) -> Partition:
        """Cut one split, whose test set avoids the rows of the folds that may have chosen the export's settings."""
        counts = self.cutter.counts
        folder = folds.stored.search_folder
        source = folds.last_split_rows
        untested = Unit(folder, seeds.digest("units", source.train), int, partial(_units, folds, source))
        (n_untested,) = finish([untested], self.cutter.fan_out)
        tested = held_out_rows(counts.rows)
        test_share = min(1.0, tested / max(1, counts.rows - n_untested))
        rule = ByUnit(share_for(most_rows, counts.rows - tested), test_share, self.cutter.seed, folder, untested.name)
        stored = self._write(rule, 2, seeds.digest(folds.stored.store.name, rule.train_share, rule.test_share))
        partition = _partition(stored, [_ONE_SPLIT], most_rows)
        if fault := self._fault(partition):
            raise NoFinalError(f"The test set for {most_rows:,} training rows {fault}. Give final.train_rows a number.")
        return partition

    def _two_sides(self, sides: Sides, most_rows: int) -> Partition:
        """Cut one split, which trains on one side and tests on the other. A side that is too large is sampled."""
        counts = self.cutter.counts
        asked = most_rows if self.settings.train_rows else 0
        most_tested = max(asked, self.blocks.design.max_pooled_rows, usual_pooled_rows(len(counts.schema.features)))
        shares = (share_for(most_rows, sides.train.rows), min(1.0, most_tested / sides.test.rows))
        rule = BySide(shares, seeds.key(self.cutter.seed, "sides"))
        stored = self._write(rule, 2, seeds.digest(self.blocks.stored.store.name, vars(rule)))
        partition = _partition(stored, [_ONE_SPLIT], most_rows)
        if fault := self._fault(partition):
            remedy = "Raise final.train_rows" if "to train on" in fault else "Choose another metric, or other test rows"
            raise InputError(f"The test set that data.test gives {fault}. {remedy}.")
        warning = (
            f"To bound memory, the run scores a random {stored.sizes[1]:,} of the {sides.test.rows:,} test rows. "
            "To score them all, raise design.max_pooled_rows."
        )
        notices = [Notice(Code.TEST_ROWS, warning)] if stored.sizes[1] < sides.test.rows else []
        return replace(partition, notices=notices)

    def _disjoint_sets(self, sets: int, most_rows: int) -> Partition | None:
        """Cut training sets that share no row, or return None if the table lacks the rows, groups or classes."""
        counts = self.cutter.counts
        reserved = min(most_reserved(counts.rows), self.blocks.reserved_rows)
        sizes = disjoint_sizes(counts.rows, sets, most_rows, reserved) if sets >= TESTABLE_SETS else None
        if sizes is None:
            return None
        groups = (counts.groups or counts.rows) * sizes.rows(counts.rows) / counts.rows
        if groups < FEWEST_UNITS_IN_A_FOLD * sizes.blocks:
            return None
        stored = self._write_folds(sizes)
        partition = _partition(stored, disjoint_fold_splits(sets, sizes.folds), most_rows)
        smallest = min(split.train_rows(stored.sizes) for split in partition.splits)
        if self._fault(partition) or smallest < WARNED_SHARE * most_rows:
            return None
        return replace(partition, reserved_rows=stored.sizes[-1], disjoint=True)

    def _fault(self, partition: Partition) -> str | None:
        """Return why one of the splits cannot be scored, or None if all can."""
        split_counts = (count_from_blocks(partition.stored, split) for split in partition.splits)
        return next(filter(None, (fault_of(own, partition.schema.classes, self.needed) for own in split_counts)), None)

    def _write(self, rule: PlacingRule, blocks: int, digest: str) -> StoredBlocks:
        rules = [rule] * len(self.cutter.counts.table.spans)
        return self.cutter.write(rules, blocks, self.cutter.work / f"final-{digest}", self.blocks.design.stratify)

    def _write_folds(self, sizes: FoldSizes) -> StoredBlocks:
        cutter = self.cutter
        store = self.blocks.stored.store
        folder = cutter.work / f"final-{seeds.digest(store.name, vars(sizes))}"
        # The blocks do not hold their placement, because it grows with the number of spans. This reads it back.
        placement = PlacementSolver(cutter.counts, self.blocks.design, cutter.seed, store.folder, cutter.fan_out)()
        sizes = replace(sizes, most_reserved_rows=min(sizes.most_reserved_rows, self.blocks.reserved_rows))
        rules = fold_rules(cutter.counts, placement, sizes, folder, cutter.fan_out)
        return cutter.write(rules, sizes.blocks + 1, folder, self.blocks.design.stratify)

    def _folds(self, asked: int | None, most_rows: int) -> Partition:
        """Cut as many folds as were asked for. By default cut the usual number, or fewer if one cannot be scored."""
        counts = self.cutter.counts
        most_folds, unit = (counts.rows, "rows") if counts.groups is None else (counts.groups, "groups")
        if asked and asked > most_folds:
            raise NoFinalError(f"final.folds is {asked}, but the table has only {most_folds:,} {unit}.")
        folds = asked or min(usual_folds(counts.rows), most_folds)
        while True:
            stored = self._write_folds(FoldSizes(folds, most_rows, most_reserved(counts.rows)))
            partition = _partition(stored, fold_splits(folds), most_rows)
            if not (fault := self._fault(partition)):
                return replace(partition, reserved_rows=stored.sizes[-1])
            if asked or folds == 2:
                remedy = "Use fewer final.folds" if folds > 2 else "Set `final: false`"
                raise NoFinalError(f"One of the {folds} folds {fault}. {remedy}, or raise final.train_rows.")
            stored.store.folder.remove()
            folds = max(2, folds * 2 // 3)

    def _layout(self) -> list[Period]:
        counts = self.cutter.counts
        settings = self.settings
        column = str(counts.schema.time)
        asked = settings.periods or settings.folds or USUAL_PERIODS
        backtest = Backtest(asked, settings.window, settings.gap, zone_of(counts))
        backtest.check(column, dated=counts.table.kinds[column] not in NUMBERS)
        return backtest.lay_out(counts.times)

    def _most_training_rows(self, periods: Sequence[Period]) -> float:
        """Estimate the rows of the largest period's training set, from the sample of times."""
        counts = self.cutter.counts
        sampled = (np.ptp(np.searchsorted(counts.times, period[:2])) for period in periods)
        return float(max(sampled, default=0)) * counts.rows / len(counts.times)

    def _periods(self, most_rows: int) -> Partition:
        """Cut the periods of a backtest. Those that cannot be scored are left out, with a warning that names them."""
        counts = self.cutter.counts
        column = str(counts.schema.time)
        zone = zone_of(counts)
        periods = self._layout()
        too_few = f"The time column {column!r} gives fewer than two periods that can be scored"
        remedy = "Use shorter final.periods, a shorter final.gap, a finer time, or `final: false`."
        if len(periods) < 2:
            raise NoFinalError(f"{too_few}. {remedy}")
        share = min(1.0, most_rows / max(1, self._most_training_rows(periods)))
        rule = ByTime(tuple(edges(periods)), share, seeds.key(self.cutter.seed, "periods"))
        stored = self._write(rule, len(rule.edges) - 1, seeds.digest(self.blocks.stored.store.name, vars(rule)))
        splits = [s.capped(stored.sizes, most_rows) for s in period_splits(periods, apart=counts.groups is not None)]
        split_counts = count_splits(stored, splits, self.cutter.fan_out)

        median_rows = float(np.median([sum(count.test) for count in split_counts if any(count.test)] or [0]))
        faults = [
            fault_of(c, counts.schema.classes, self.needed, LEAST_PERIOD_SHARE * median_rows) for c in split_counts
        ]
        labels = [show_span(counts, period.start, period.stop, zone) for period in periods]
        skipped = "; ".join([f"{label} {fault}" for label, fault in zip(labels, faults, strict=True) if fault][:5])
        kept = [index for index, fault in enumerate(faults) if not fault]
        if len(kept) < 2:
            raise NoFinalError(f"{too_few}: {skipped}. {remedy}")
        warning = (
            f"{len(periods) - len(kept)} of the {len(periods)} periods were not scored: {skipped}. "
            "Longer periods (final.periods) would hold more rows."
        )
        return Partition(
            stored=stored,
            splits=tuple(splits[index].renumbered(place) for place, index in enumerate(kept)),
            train_rows=max(sum(split_counts[index].train) for index in kept),
            periods=[labels[index] for index in kept],
            notices=[Notice(Code.ROWS_DROPPED, warning)] if skipped else [],
        )


def without_search_rows(folds: Partition, unit: str, needed: Sequence[str] | None, fan_out: FanOut) -> Partition | None:
    """Return the folds without the search rows of this unit among their test rows, or None if one needs them."""
    stored = folds.stored
    splits = [replace(split, untested=Untested(unit, 0.0)) for split in folds.splits]
    kept = []
    for split, count in zip(splits, load_counts(stored, splits, fan_out), strict=True):
        rows = split.test_rows(stored.sizes)
        if fault_of(count, stored.schema.classes, needed, LEAST_SHARE * rows):
            return None
        kept.append(replace(split, untested=Untested(unit, 1 - sum(count.test) / rows)))
    return replace(folds, splits=tuple(kept))


def _partition(stored: StoredBlocks, splits: Sequence[Split], most_rows: int) -> Partition:
    """Return the partition of these splits, each with at most so many training rows."""
    capped = tuple(split.capped(stored.sizes, most_rows) for split in splits)
    return Partition(stored=stored, splits=capped, train_rows=max(split.train_rows(stored.sizes) for split in capped))


def _units(folds: Partition, split: Split) -> Output[int]:
    """List the groups, or else the rows, that a split trains on. The value is the number of rows."""
    rows = folds.stored.load_train(split, [])
    return Output(len(rows.y), {"units": np.unique(rows.unit)})
