"""Which rows choose the settings of which fits.

Usually one set of search rows chooses for all, and the final does not test on them. A table that cannot spare them
has a search within each training set instead.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from mcpbench.algorithms.settings import TrainingSet
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.search_rows import Division, SearchRows
from mcpbench.execution.units import FanOut, finish
from mcpbench.limits import SMALL_TABLE
from mcpbench.partition.cut_final import without_search_rows
from mcpbench.partition.partition import Partition
from mcpbench.partition.plan.splits import Split
from mcpbench.run_folder.tables import label

EXPORT = TrainingSet("")  # the exported model's, which is the whole table
SEARCH_SHARE = 1 / 3  # of the rows of the final's folds
MOST_SEARCH_ROWS = 100_000
_MOST_SEARCH_CELLS = 4_000_000
_FEWEST_SEARCH_ROWS = 400
_FEWEST_SEARCH_GROUPS = 50
_FINALIST_PARTS = 6  # one of them is held out of a training set, to choose among a booster's finalists


class SearchSet(NamedTuple):
    """Search rows that have been divided, and what the table of trials calls them."""

    rows: SearchRows
    division: Division
    label: str


SearchSets = dict[TrainingSet, SearchSet]  # those for EXPORT serve any training set that has none of its own


def search_sets(experiment: Experiment, fan_out: FanOut) -> tuple[Experiment, SearchSets]:
    """Pick the search rows, and return them with the experiment, whose final then does not test on them."""
    blocks = experiment.blocks
    columns = len(blocks.schema.features)
    most_rows = min(MOST_SEARCH_ROWS, max(10_000, _MOST_SEARCH_CELLS // columns))
    training_blocks = Split(tuple(range(blocks.design.train_blocks)), (), 0, 0).capped(blocks.stored.sizes, most_rows)
    for_blocks = (SearchRows(blocks.stored, training_blocks), "blocks")
    if (folds := experiment.final or experiment.feature_folds) is None:
        return experiment, divided({EXPORT: (for_blocks[0], "all")}, fan_out)
    if experiment.sides:
        own_side = SearchRows(folds.stored, _capped(folds, folds.splits[0], most_rows))
        return experiment, divided({EXPORT: (own_side, "all")}, fan_out)
    if experiment.rows >= SMALL_TABLE and (shared := _shared(experiment, folds, most_rows, fan_out)):
        return shared
    within = training_sets(folds, most_rows, parts=for_blocks[0].parts)
    return experiment, divided(within | {TrainingSet(blocks.stored.store.name): for_blocks}, fan_out)


def _shared(
    experiment: Experiment, folds: Partition, most_rows: int, fan_out: FanOut
) -> tuple[Experiment, SearchSets] | None:
    """Return one set of search rows that no block, fold or period tests on, or None if the table cannot spare it."""
    blocks = experiment.blocks
    test_blocks = Split((), tuple(dict.fromkeys(test for split in blocks.splits for test in split.tests)), 0, 0)
    reserve = blocks.on_reserve().splits if blocks.reserved_rows else ()
    avoided = tuple((blocks.stored, split) for split in (test_blocks, *reserve))
    avoided += tuple((folds.stored, split) for split in folds.splits if split.apart)
    if folds.periods:
        first = replace(folds.splits[0], apart=False)
        rows = SearchRows(folds.stored, _capped(folds, first, most_rows), avoided)
    elif folds.disjoint:
        rows = SearchRows(folds.stored, _capped(folds, folds.splits[-1], 4 * most_rows), avoided, most_rows)
    else:
        most_rows = min(most_rows, int(SEARCH_SHARE * folds.test_rows))
        source = folds.last_split_rows
        if folds.schema.group is None:  # only to load less; a sample of rows would cut groups short
            source = _capped(folds, source, 4 * most_rows)
        rows = SearchRows(folds.stored, source, avoided, most_rows)
    sets = divided({EXPORT: (rows, "all")}, fan_out)
    division = sets[EXPORT].division
    if not division.splits or division.rows < _FEWEST_SEARCH_ROWS or division.units < _FEWEST_SEARCH_GROUPS:
        return None
    if folds.periods or folds.disjoint:
        return experiment, sets
    tested = without_search_rows(folds, rows.name, experiment.scoring.needed_classes(experiment.metric), fan_out)
    if tested is None:
        return None
    final, feature_folds = (partition and tested for partition in (experiment.final, experiment.feature_folds))
    return replace(experiment, final=final, feature_folds=feature_folds), sets


def training_sets(
    folds: Partition, most_rows: int, parts: int = _FINALIST_PARTS
) -> dict[TrainingSet, tuple[SearchRows, str]]:
    """Return the rows of the export and of each fold's training set, as search rows with their labels."""
    kind = "period" if folds.periods else "fold"
    splits = {TrainingSet(folds.stored.store.name, s.train): (s, f"{kind} {label(s.place)}") for s in folds.splits}
    # Where the user's own test rows are the only fold, they choose nothing, not even for the export.
    for_export = folds.splits[0] if folds.schema.has_test_rows else folds.last_split_rows
    return {
        place: (SearchRows(folds.stored, _capped(folds, split, most_rows), parts=parts), name)
        for place, (split, name) in {EXPORT: (for_export, "export"), **splits}.items()
    }


def divided(rows: Mapping[TrainingSet, tuple[SearchRows, str]], fan_out: FanOut) -> SearchSets:
    divisions = finish([own.unit for own, _ in rows.values()], fan_out)
    return {
        place: SearchSet(own, division, name)
        for (place, (own, name)), division in zip(rows.items(), divisions, strict=True)
    }


def _capped(folds: Partition, split: Split, most_rows: int) -> Split:
    sizes = folds.stored.sizes
    split = replace(split, untested=None)
    return split.capped(sizes, most_rows) if split.train_rows(sizes) > most_rows else split
