"""Cutting a table a second time, into the final's folds or periods."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.config.model import FinalConfig
from mcpbench.errors import InputError, listing
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.partition.plan import folds
from mcpbench.partition.plan.periods import USUAL_PERIODS, Backtest, edges, period_splits
from mcpbench.partition.plan.splits import Split, Splits
from mcpbench.partition.rules.by_row import apportion
from mcpbench.partition.rules.by_time import ByTime
from mcpbench.partition.rules.folds import fold_rules
from mcpbench.partition.rules.keys import PlacingRule
from mcpbench.partition.rules.placement import show_span, zone_of
from mcpbench.partition.sides import Blocks
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.partition.store.split_rows import load_test, load_train
from mcpbench.partition.store.write import write_blocks
from mcpbench.sources.parquet import NUMBERS
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import TableCounts

SLIVER = 0.05  # of the median period's rows; a smaller one would count as much as any, with far more noise


class NoFinal(InputError):
    """The table cannot fill a final."""


@dataclass(frozen=True)
class FinalCut:
    """A table as cut for the final. Folds are followed by the reserve, which is the last block."""

    stored: StoredBlocks
    splits: Splits
    reserved_rows: int = 0
    periods: list[str] = field(default_factory=list)  # a label for each split, if they are periods
    notices: list[Notice] = field(default_factory=list)


@dataclass(frozen=True)
class SplitCounts:
    """The rows of each class on each side of a split. A regression counts as one class."""

    train: list[int]
    test: list[int]


@dataclass(frozen=True)
class FinalCutter:
    counts: TableCounts
    blocks: Blocks
    settings: FinalConfig
    needed: Sequence[str] | None  # if the metric needs two classes in every test set: those that must be among them
    work: Folder
    fan_out: FanOut

    @property
    def most_train_rows(self) -> int:
        return self.settings.train_rows or self.blocks.design.max_pooled_rows

    def cut(self) -> FinalCut:
        """Write the folds or periods under `work`, unless they are there already. Raises NoFinal if none can be had."""
        return self._folds() if self.counts.schema.time is None else self._periods(self.counts.schema.time)

    def _folds(self) -> FinalCut:
        """As many folds as were asked for; or else the usual number, or fewer if the groups or a class are short."""
        counts, asked = self.counts, self.settings.folds
        most, unit = (counts.rows, "rows") if counts.groups is None else (counts.groups, "groups")
        if asked and asked > most:
            raise NoFinal(f"final.folds is {asked}, but the table has only {most:,} {unit}.")
        count = asked or min(folds.usual_folds(counts.rows), most)
        while True:
            sizes = folds.FoldSizes(count, self.most_train_rows, folds.most_reserved(counts.rows))
            folder = self._folder(vars(sizes))
            stored = self._write(fold_rules(counts, self.blocks, sizes, folder, self.fan_out), count + 1, folder)
            splits, found = self._counted(stored, folds.fold_splits(count))
            if not (fault := next(filter(None, map(self._fault, found)), None)):
                return FinalCut(stored, folds.as_splits(splits, max(sum(f.train) for f in found)), stored.sizes[-1])
            if asked or count == 2:
                remedy = "Use fewer final.folds" if count > 2 else "Set `final: false`"
                raise NoFinal(f"One of the final's {count} folds {fault}. {remedy}, or raise final.train_rows.")
            folder.remove()
            count = max(2, count * 2 // 3)

    def _periods(self, column: str) -> FinalCut:
        """The periods that can be scored, with a warning that names the others."""
        counts, settings = self.counts, self.settings
        zone = zone_of(counts)
        backtest = Backtest(settings.periods or settings.folds or USUAL_PERIODS, settings.window, settings.gap, zone)
        backtest.check(column, dated=counts.table.kinds[column] not in NUMBERS)
        periods = backtest.lay_out(counts.times)
        too_few = f"The time column {column!r} gives the final fewer than two periods that can be scored"
        remedy = "Use shorter final.periods, a shorter final.gap, a finer time, or `final: false`."
        if len(periods) < 2:
            raise NoFinal(f"{too_few}. {remedy}")
        largest = np.diff(np.searchsorted(counts.times, [period[:2] for period in periods])).max()
        share = min(1.0, self.most_train_rows / max(1, largest * counts.rows / len(counts.times)))
        rule = ByTime(tuple(edges(periods)), share, self.blocks.seed)
        stored = self._write([rule] * len(counts.table.spans), len(rule.edges) - 1, self._folder(vars(rule)))
        splits, found = self._counted(stored, period_splits(periods, apart=counts.groups is not None))
        least = SLIVER * float(np.median([sum(one.test) for one in found if any(one.test)] or [0]))
        faults = [self._fault(one, least) for one in found]
        labels = [show_span(counts, period.start, period.stop, zone) for period in periods]
        skipped = "; ".join([f"{label} {fault}" for label, fault in zip(labels, faults, strict=True) if fault][:5])
        kept = [index for index, fault in enumerate(faults) if not fault]
        if len(kept) < 2:
            raise NoFinal(f"{too_few}: {skipped}. {remedy}")
        notices = []
        if skipped:
            message = f"{len(periods) - len(kept)} of the final's {len(periods)} periods were not scored: {skipped}."
            notices.append(Notice(Code.ROWS_DROPPED, f"{message} Longer periods (final.periods) would hold more rows."))
        scored = folds.as_splits([splits[i] for i in kept], max(sum(found[i].train) for i in kept))
        return FinalCut(stored, scored, 0, [labels[i] for i in kept], notices)

    def _folder(self, decides: object) -> Folder:
        return self.work / f"final-{seeds.digest(self.blocks.store.name, decides)}"

    def _write(self, rules: Sequence[PlacingRule], blocks: int, folder: Folder) -> StoredBlocks:
        schema, seed, stratify = self.counts.schema, self.blocks.seed, self.blocks.design.stratify
        return write_blocks(
            self.counts.table.spans, rules, blocks,
            schema=schema, seed=seed, stratify=stratify, folder=folder, fan_out=self.fan_out,
        )  # fmt: skip

    def _counted(self, stored: StoredBlocks, splits: list[Split]) -> tuple[list[Split], list[SplitCounts]]:
        """The splits within the cap on training rows, and what each holds. Only keeping groups apart needs a look."""
        splits = [folds.capped(split, stored.sizes, self.most_train_rows) for split in splits]
        found = [_count_blocks(stored, split) for split in splits]
        looks = {
            index: Unit(
                stored.store.folder / "splits", seeds.digest(vars(s)), SplitCounts, partial(_count_rows, stored, s)
            )
            for index, s in enumerate(splits)
            if s.apart and any(found[index].train) and any(found[index].test)
        }
        looked = dict(zip(looks, finish(list(looks.values()), self.fan_out), strict=True))
        return splits, [looked.get(index, one) for index, one in enumerate(found)]

    def _fault(self, found: SplitCounts, least_rows: float = 0) -> str | None:
        """Why a split cannot be scored, if it cannot."""
        classes = self.counts.schema.classes
        present = [label for label, rows in zip(classes, found.test, strict=False) if rows]
        if not any(found.test):
            return "has no rows"
        if sum(found.test) < least_rows:
            return f"has only {sum(found.test):,} rows"
        if sum(found.train) < 2 or (classes and np.count_nonzero(found.train) < 2):
            return f"has too few {'classes' if classes else 'rows'} to train on"
        if self.needed is not None and (len(present) < 2 or not set(self.needed) <= set(present)):
            return f"holds only {listing(present)}, on which the metric is undefined"
        return None


def _count_blocks(stored: StoredBlocks, split: Split) -> SplitCounts:
    """Count a split from its blocks' counts. A block that is cut short keeps its classes' shares."""
    by_class = np.array([counts or [size] for counts, size in zip(stored.class_counts, stored.sizes, strict=True)])
    whole = SplitCounts(*(by_class[list(side)].sum(axis=0).tolist() for side in (split.train, split.tests[0].blocks)))
    return replace(whole, train=apportion(folds.train_rows(split, stored.sizes), np.array(whole.train)).tolist())


def _count_rows(stored: StoredBlocks, split: Split) -> Output[SplitCounts]:
    sides = load_train(stored, split, []), load_test(stored, split, split.tests, [])
    labels = stored.labels(np.arange(len(stored.schema.classes)))
    return Output(SplitCounts(*([int((rows.y == label).sum()) for label in labels] or [len(rows.y)] for rows in sides)))
