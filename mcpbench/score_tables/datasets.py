"""Scores from several datasets, reduced to one for each algorithm and dataset."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mcpbench import limits
from mcpbench.errors import InputError, listing
from mcpbench.notices import Code, Notice


class DatasetMeans(NamedTuple):
    """The mean scores on the datasets that every algorithm has."""

    values: np.ndarray  # (algorithms, datasets)
    kept: tuple[str, ...]
    left_out: list[str]
    notices: list[Notice]


def average_by_dataset(
    source: str, names: Sequence[str], datasets: Sequence[str], scores: Iterable[tuple[str, str, float]]
) -> DatasetMeans:
    """Average the scores, each given with its algorithm and dataset. Folds and seeds add no datasets."""
    if len(datasets) > limits.BLOCKS:
        raise InputError(f"{source} has {len(datasets):,} datasets, over the limit of {limits.BLOCKS:,}.")
    found = defaultdict(list)
    for name, dataset, value in scores:
        found[name, dataset].append(value)
    counts = {dataset: [len(found[name, dataset]) for name in names] for dataset in datasets}
    lacking = {
        dataset: [name for name, count in zip(names, row, strict=True) if not count]
        for dataset, row in counts.items()
        if not all(row)
    }
    kept = tuple(dataset for dataset in datasets if dataset not in lacking)
    gaps = [f"{dataset!r} has no score for {listing(who, 3)}" for dataset, who in lacking.items()]
    if len(kept) < 2:
        raise InputError(
            f"Ranking takes at least two datasets with a score for every algorithm, and {source} has {len(kept)}: "
            f"{'; '.join(gaps[:3])}. Add the missing scores, or leave out the algorithm that lacks them."
        )
    notices = []
    if lacking:
        message = (
            f"In {source}, datasets that lack a score were left out: {'; '.join(gaps)}. That flatters an algorithm "
            "that failed on them. To count a failure as a loss, give it the worst score."
        )
        notices.append(Notice(Code.ROWS_DROPPED, message))
    if uneven := [dataset for dataset in kept if len(set(counts[dataset])) > 1]:
        message = (
            f"In {source}, some algorithms have fewer scores than others on {listing(uneven, 20)}. "
            "Each was averaged over those that it has."
        )
        notices.append(Notice(Code.VALUES_MISSING, message))
    # An exact sum, so that the order of the rows cannot break a tie.
    values = np.array([[math.fsum(found[name, one]) / len(found[name, one]) for one in kept] for name in names])
    return DatasetMeans(values, kept, list(lacking), notices)
