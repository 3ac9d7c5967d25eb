"""Settling the rule that gives each row its block: the cutoff, the sizes that fit, and the refusals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mcpbench.config.model import as_text
from mcpbench.data import by_group
from mcpbench.data.by_group import BUCKETS, OVERFULL, Buckets, ByGroup
from mcpbench.data.by_row import MOST_RESERVED_BLOCKS, ByRow, strata
from mcpbench.data.census import Census
from mcpbench.data.files import FanOut
from mcpbench.data.keys import key_columns, read_keys, stored_results
from mcpbench.data.scan import scan
from mcpbench.data.schema import Schema
from mcpbench.data.table import NUMBERS, Span
from mcpbench.data.values import moment
from mcpbench.design.layout import Design
from mcpbench.errors import InputError
from mcpbench.storage import Folder

LEAST_SHARE = 0.25  # of its planned size; a design with a smaller block is refused
LEAST_GROUPS = 65_536  # looked at, even by a design that needs fewer
MOST_PERIODS = 6


@dataclass(frozen=True)
class Placement:
    design: Design  # with smaller blocks, if a period is short of rows
    cutoff: float | None  # the first test time
    rules: Sequence[ByRow | ByGroup]  # one for each span


def settle(census: Census, design: Design, seed: int, folder: Folder, fan_out: FanOut) -> Placement:
    if design.rows > census.rows:
        train, test = (rows * census.rows // design.rows for rows in (design.train_rows, design.test_rows))
        remedy = f"train_rows {train:,} and test_rows {test:,} would fit" if train > 1 and test else "add more rows"
        raise InputError(f"The design needs {design.rows:,} rows and the table has {census.rows:,} usable; {remedy}.")
    cutoff = None if census.schema.time is None else _cutoff(census, design)
    if census.schema.group is None:
        return _by_row(census, design, cutoff, seed, folder, fan_out)
    return _by_group(census, design, cutoff, seed, folder, fan_out)


def _cutoff(census: Census, design: Design) -> float:
    """The time that serves the worse-served side best. Rows at that very time are all on the test side."""
    times, earlier = np.unique(census.times, return_index=True)
    if len(times) < 2:
        raise InputError(f"The time column {census.schema.time!r} has too few values to split; choose a finer time.")
    train_share = design.train_blocks * design.train_rows / design.rows
    before = earlier[1:] / len(census.times)
    return float(times[1 + np.minimum(before / train_share, (1 - before) / (1 - train_share)).argmax()])


def _count_strata(span: Span, schema: Schema, classes: int, cutoff: float) -> list[int]:
    counts = np.zeros(2 * classes, np.int64)
    for batch in scan(span, key_columns(schema)):
        counts += np.bincount(strata(read_keys(batch, schema), classes, cutoff), minlength=len(counts))
    return counts.tolist()


def _by_row(
    census: Census, design: Design, cutoff: float | None, seed: int, folder: Folder, fan_out: FanOut
) -> Placement:
    counts = census.span_counts if design.stratify else census.span_counts.sum(axis=1, keepdims=True)
    classes = counts.shape[1]
    if cutoff is not None:
        units = [partial(_count_strata, span, census.schema, classes, cutoff) for span in census.table.spans]
        counts = np.array([np.array(found) for found in stored_results(units, folder / "periods", fan_out)])
        design = _fit_periods(census, design, cutoff, int(counts[:, :classes].sum()), int(counts[:, classes:].sum()))
    total, before = counts.sum(axis=0), counts.cumsum(axis=0) - counts
    return Placement(design, cutoff, [ByRow(total, found, classes, cutoff, design, seed) for found in before])


def _fit_periods(census: Census, design: Design, cutoff: float, early: int, late: int) -> Design:
    train_rows = min(design.train_rows, early // design.train_blocks)
    test_rows = min(design.test_rows, late // design.test_blocks)
    if train_rows < max(2, LEAST_SHARE * design.train_rows) or test_rows < max(1, LEAST_SHARE * design.test_rows):
        schema = census.schema
        apart = "" if schema.group is None else f" once no {schema.group!r} is on both sides"
        raise InputError(
            f"The time column {schema.time!r} has too few values to split well: the best cutoff, "
            f"{show_time(census, cutoff)}, leaves {early:,} earlier and {late:,} later rows{apart}, enough for "
            f"train_rows {train_rows:,} and test_rows {test_rows:,}. Choose a finer time or a smaller design."
        )
    return replace(design, train_rows=train_rows, test_rows=test_rows)


def _by_group(
    census: Census, design: Design, cutoff: float | None, seed: int, folder: Folder, fan_out: FanOut
) -> Placement:
    assert census.groups is not None
    blocks = design.train_blocks + design.test_blocks
    if census.groups < blocks:
        raise InputError(
            f"The group column {census.schema.group!r} has {census.groups:,} distinct values, too few for {blocks:,} "
            f"training and test blocks that share none; {census.groups // 2:,} blocks a side is the most that fits."
        )
    train = design.train_blocks * design.train_rows
    most = design.rows + MOST_RESERVED_BLOCKS * design.test_rows
    share = max(4 * most / census.rows, LEAST_GROUPS / census.groups)
    while True:
        buckets = Buckets(min(1.0, share), cutoff, seed)
        sizes, rare = _count_buckets(census, design, buckets, folder, fan_out)
        if cutoff is not None:
            sizes = by_group.choose_sides(sizes, design)
        useful = np.minimum(sizes, design.train_rows).sum(axis=1)
        if share >= 1 or (useful >= ([most] if cutoff is None else [train, most - train])).all():
            break
        share *= 8  # a few giant groups hold most of the rows, or one period is short
    if cutoff is not None:
        design = _fit_periods(census, design, cutoff, *sizes.sum(axis=1).tolist())

    block = by_group.deal_all(sizes, rare, design)
    dealt = np.bincount(block.ravel() + 1, sizes.ravel(), minlength=blocks + 2)[1:]
    wanted = np.repeat([design.train_rows, design.test_rows], [design.train_blocks, design.test_blocks])
    if (short := dealt[:-1] / wanted).min() < LEAST_SHARE:
        raise InputError(
            f"The groups in {census.schema.group!r} are too few or too uneven for {blocks:,} training and test blocks: "
            f"one would get {int(dealt[short.argmin()]):,} of its {wanted[short.argmin()]:,} rows. "
            "Use fewer or smaller blocks, or a finer group."
        )
    kept = np.where(dealt[:-1] > OVERFULL * wanted, wanted / dealt[:-1], 1.0)
    reserved = min(1.0, MOST_RESERVED_BLOCKS * design.test_rows / dealt[-1]) if dealt[-1] >= design.test_rows else 0.0
    rule = ByGroup(buckets, folder)
    rule.save(block, np.append(kept, reserved))
    return Placement(design, cutoff, [rule] * len(census.table.spans))


def _count_buckets(census: Census, design: Design, buckets: Buckets, folder: Folder, fan_out: FanOut) -> np.ndarray:
    """All rows and rows of the rarest class, each by period and bucket."""
    rarest = int(np.argmin(list(census.class_counts.values()))) if design.stratify and census.class_counts else None
    units = [partial(by_group.count_buckets, span, census.schema, buckets, rarest) for span in census.table.spans]
    counts = np.zeros((2, buckets.periods * BUCKETS), np.int64)
    for cells, *found in stored_results(units, folder / f"groups-{buckets.share:.3e}", fan_out):
        counts[:, cells] += np.array(found, np.int64)
    return counts.reshape(2, buckets.periods, BUCKETS)


def show_time(census: Census, time: float, timespec: str = "auto") -> str:
    assert census.schema.time is not None
    return as_text(float(time)) if census.table.kinds[census.schema.time] in NUMBERS else moment(time, timespec)


def periods(census: Census, cutoff: float) -> list[tuple[str, float]]:
    """The test time in parts of about equal rows: a label, and the last time that belongs to the part."""
    later = census.times[census.times >= cutoff]
    ends = np.unique(later[(np.arange(1, MOST_PERIODS + 1) * len(later) - 1) // MOST_PERIODS])
    starts = later[np.append(0, np.searchsorted(later, ends[:-1], side="right"))]
    dated = census.table.kinds[census.schema.time or ""] not in NUMBERS
    by_day = dated and ends[-1] - starts[0] > 5 * MOST_PERIODS * 86_400

    def label(start: float, end: float) -> str:
        shown = [show_time(census, time - time % 86_400 if by_day else time) for time in (start, end)]
        return " to ".join(dict.fromkeys(shown))

    bounds = [*ends[:-1].tolist(), float(np.finfo(float).max)]  # the latest row may not be in the sample
    return [(label(start, end), bound) for start, end, bound in zip(starts, ends, bounds, strict=True)]
