"""Listing, from a random sample, the few ways in which a table's rows may depend on each other."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mcpbench.partition.store.row_files import GROUPED_COLUMNS
from mcpbench.profile.agreement import RowDifferences, is_beyond_chance, matching_pairs, pairs_within, ranks
from mcpbench.profile.entities import (
    FEWEST_ENTITIES,
    MANY_ENTITIES,
    MOST_CATEGORIES,
    Entity,
    combination,
    single_columns,
)
from mcpbench.profile.ids_and_dates import BIRTH_NAME, MIN_ROWS, date_columns, row_ids
from mcpbench.profile.leaks import LEAK_SKILL
from mcpbench.profile.probe import target_matrix
from mcpbench.profile.runs import RUNS, equal_runs, runs_between_changes, runs_between_steps
from mcpbench.profile.sample import Draw, Sample
from mcpbench.sources.schema import Schema
from mcpbench.summary import SplitKind

PROBE_ROWS = 6_000
ROWS_PER_GROUP = 30  # so that a sample holds at least 200 groups, if the table has them
PROBE_COLUMNS = 40
MOST_DATES = 3
MOST_LEARNT_NUMBERS = 2_000  # with more distinct numbers, boosting's bins no longer tell them apart
MOST_MISSING = 0.05  # of the rows; declaring a group or a time leaves out those that lack it
SORTED = 0.9  # the rank correlation with the position, from which the table counts as sorted by a column
LONGEST_RECORDS = 20 * 365 * 86_400  # seconds; dates that span more are taken for attributes, unless they are sorted


@dataclass(frozen=True)
class Hypothesis:
    """One way in which rows may depend on each other, and the sample on which to probe it."""

    kind: SplitKind
    columns: tuple[str, ...]  # the date, or those in which related rows agree
    draw: Draw
    features: tuple[str, ...]  # of the probe's model
    entity: Entity | None = None
    has_gaps: bool = False  # so many rows lack the one column that they must not be left out
    can_be_looked_up: bool = False  # the one column is a feature with labels, or with few enough numbers for trees
    are_exact: bool = False  # the copies have the same target too
    is_sorted: bool = False  # the table is in the order of the date
    may_trend: bool = False  # the date says when a row happened, so a slow change in time matters too
    follows_steps: bool = False  # the runs start where a feature that is otherwise constant changes
    starts: tuple[int, ...] = ()  # of the runs of consecutive rows


class HypothesisFinder:
    """The lister of hypotheses for one random sample. Each kind has its own random stream.

    The sampled columns that are not features are the config's ids. `dates` are the columns that are stored as such.
    """

    def __init__(self, sample: Sample, schema: Schema, dates: Collection[str], seed: int) -> None:
        self._sample = sample
        self._schema = schema
        self._dates = dates
        self._seed = seed
        undeclared = [name for name in sample.columns if name in schema.features and name not in schema.declared]
        self._times = date_columns(sample, undeclared, dates)
        ids = set(row_ids(sample)) - self._times.keys()
        self._features = [name for name in sample.columns if name in schema.features and name not in ids]
        self._modelled = _strongest(sample, self._features)

    def all(self) -> list[Hypothesis]:
        """Return the hypotheses that are worth a probe."""
        if len(self._sample) < MIN_ROWS or not self._features:
            return []
        differences = RowDifferences(self._sample, self._modelled, self._rng(0))
        hypotheses = [*self._by_date(), *self._by_entity(differences), *self._by_copies()]
        is_sorted_by_target = not self._sample.classes and abs(_order_correlation(self._sample.y)) > 0.99
        return hypotheses if is_sorted_by_target else [*hypotheses, self.by_order()]

    def copy_columns(self) -> tuple[str, ...]:
        """Return the columns in which copies agree: the features but the ids, or of many the most varied."""
        names = self._features or list(self._sample.columns)
        varied = set(sorted(names, key=lambda name: matching_pairs(self._sample.codes(name)))[:GROUPED_COLUMNS])
        return tuple(name for name in names if name in varied)

    def by_order(self) -> Hypothesis:
        """Return the hypothesis that neighbouring rows are alike.

        The model gets no category by which the table is merely sorted, nor any column that such a category decides.
        """
        sample = self._sample
        sorting = {name: count for name in self._modelled if (count := _sorting_categories(sample, name))}
        features = tuple(
            name
            for name in self._modelled
            if all(sample.codes(category, name).max() >= values for category, values in sorting.items())
        )
        steps: tuple[int, ...] = ()
        starts: tuple[int, ...] = ()
        # Where such a category has many values, the changes are its own, and are no sign of dependence.
        if features and len(sample) >= MIN_ROWS and max(sorting.values(), default=0) < FEWEST_ENTITIES:
            steps = runs_between_steps(sample, features)
            starts = steps or runs_between_changes(sample, features, self._rng(1))
        starts = starts or equal_runs(sample.table_rows)
        draw = Draw(PROBE_ROWS, self._per_group(PROBE_ROWS))
        return Hypothesis("order", (), draw, features, follows_steps=bool(steps), starts=starts)

    def _by_date(self) -> Iterator[Hypothesis]:
        sample = self._sample
        names = [name for name in self._times if not BIRTH_NAME.search(name) and len(self._features) > 1]
        for name in sorted(names, key=lambda name: -abs(_order_correlation(self._times[name])))[:MOST_DATES]:
            times = self._times[name]
            known = np.sort(times[~np.isnan(times)])
            if len(known) >= (1 - MOST_MISSING) * len(sample) and not _tells_the_class(sample, times):
                edges = np.unique(known[:: max(1, ROWS_PER_GROUP * len(sample) // sample.table_rows)])
                draw = Draw(PROBE_ROWS, self._per_group(len(edges)), date=name, edges=tuple(edges.tolist()))
                is_sorted = abs(_order_correlation(times)) > SORTED
                is_dated = name in self._dates or name in sample.levels
                may_trend = is_sorted or (is_dated and np.ptp(known) < LONGEST_RECORDS)
                yield Hypothesis(
                    "time", (name,), draw, self._with(name), is_sorted=is_sorted, may_trend=bool(may_trend)
                )

    def _by_entity(self, differences: RowDifferences) -> Iterator[Hypothesis]:
        sample = self._sample
        births = [name for name in self._times if BIRTH_NAME.search(name)]
        never = {*self._schema.levels, *self._times, *(self._features if len(self._features) == 1 else ())} - {*births}
        names = [name for name in sample.columns if name not in never]
        entities = single_columns(sample, names, births, differences, self._rng(2))
        if has_few_rows := self._has_few_distinct_rows():
            entities = [entity for entity in entities if entity.is_named]
        promising = sorted(entities, key=lambda entity: -entity.promise)[:3]
        natural = sorted(entities, key=lambda entity: entity.naturalness)[-1:]
        combined = None if has_few_rows else combination(sample, self._modelled, differences, self._rng(3))
        for entity in dict.fromkeys([*promising, *natural, *filter(None, [combined])]):
            draw = Draw(PROBE_ROWS, self._per_group(entity.values), entity.columns)
            has_gaps = bool(sample.present(entity.columns[0]).mean() < 1 - MOST_MISSING)
            first, *others = entity.columns
            is_lookup = first in sample.levels or entity.values <= min(MOST_LEARNT_NUMBERS, len(sample) / 4)
            is_lookup &= not others and first in self._schema.features
            yield Hypothesis("group", entity.columns, draw, self._with(*entity.columns), entity, has_gaps, is_lookup)

    def _by_copies(self) -> Iterator[Hypothesis]:
        columns = self.copy_columns()
        codes = self._sample.codes(*columns)
        if codes.max() + 1 < FEWEST_ENTITIES or not is_beyond_chance(self._sample, columns):
            return
        first, second = pairs_within(codes, self._rng(4))
        y = self._sample.y
        are_exact = bool(
            (y[first] != y[second]).mean() <= 0.1 * (y[first] != self._rng(5).choice(y, len(first))).mean()
        )
        if are_exact or not self._has_few_distinct_rows():
            draw = Draw(PROBE_ROWS, self._per_group(int(codes.max()) + 1), columns)
            yield Hypothesis("copies", columns, draw, tuple(self._modelled), are_exact=are_exact)

    def _has_few_distinct_rows(self) -> bool:
        """Return whether the features take so few values together that new rows will have the same ones."""
        return bool(self._sample.codes(*self._modelled).max() < min(MOST_CATEGORIES, len(self._sample) / 2))

    def _with(self, *names: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self._modelled, *(name for name in names if name in self._schema.features)]))

    def _per_group(self, groups: int) -> int:
        """Return the most rows of a group to draw: enough to fill the sample, and all those of a small table."""
        return PROBE_ROWS if self._sample.table_rows <= PROBE_ROWS else max(ROWS_PER_GROUP, PROBE_ROWS // groups)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream])


def _tells_the_class(sample: Sample, times: np.ndarray) -> bool:
    """Return whether a few stretches of a date decide the class. That is a leak, which a backtest would hide."""
    if not sample.classes:
        return False
    stretch = np.ceil(RUNS * ranks(times)).astype(int)
    Y = target_matrix(sample)
    means = np.column_stack([np.bincount(stretch, y) / np.maximum(np.bincount(stretch), 1) for y in Y.T])
    return bool(((Y - means[stretch]) ** 2).sum() < (1 - LEAK_SKILL) * Y.var(axis=0).sum() * len(Y))


def _strongest(sample: Sample, names: Sequence[str]) -> list[str]:
    """Return the columns for the probe's model: all, or of many those whose bins differ most in the target."""
    if len(names) <= PROBE_COLUMNS:
        return list(names)
    Y = target_matrix(sample)
    Y -= Y.mean(axis=0)

    def explained(name: str) -> float:
        bins = sample.columns[name] if name in sample.levels else np.ceil(20 * ranks(sample.columns[name])).astype(int)
        sizes = np.bincount(bins)
        between = sum((np.bincount(bins, y) ** 2 / np.maximum(sizes, 1)).sum() for y in Y.T)
        return float(between - np.count_nonzero(sizes) * Y.var(axis=0).sum())  # less what chance would explain

    chosen = set(sorted(names, key=explained)[-PROBE_COLUMNS:])
    return [name for name in names if name in chosen]


def _order_correlation(values: np.ndarray) -> float:
    own = ranks(values)
    return float(np.corrcoef(own, np.arange(len(own)))[0, 1]) if own.min() < own.max() else 0.0


def _sorting_categories(sample: Sample, name: str) -> int:
    """Return the number of a column's values if it is a category and each value's rows are consecutive, or else 0."""
    codes = sample.codes(name)
    values = int(codes.max()) + 1
    is_category = name in sample.levels or (values < MANY_ENTITIES and not (sample.columns[name] % 1 > 0).any())
    return values if is_category and np.count_nonzero(np.diff(codes)) == values - 1 else 0
