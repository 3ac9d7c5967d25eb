"""What a worker does to learn how far test rows alone move the gaps on one fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from mcpbench.evaluation.fit_unit import read_scorer_deviations
from mcpbench.evaluation.predictions import read_predictions
from mcpbench.execution.units import Output
from mcpbench.metrics.deviations import deviations, over_units, sample_size
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.partition.store.split_rows import load_test
from mcpbench.stats.intervals.fold_scores import RowErrors, row_errors
from mcpbench.stats.intervals.sample_size import UnitWeights
from mcpbench.storage.folder import Folder


@dataclass(frozen=True)
class MeasureRowErrors:
    """It is apart from the fits, so that changing the deciding metric refits nothing."""

    blocks: StoredBlocks
    split: Split
    scoring: Scoring
    metric: str
    folder: Folder
    fits: Mapping[str, str]  # the name of each algorithm's unit in that folder

    def __call__(self) -> Output[RowErrors]:
        any_fit = next(iter(self.fits.values()))
        groups = None
        if self.blocks.schema.group is not None:
            groups = load_test(self.blocks, self.split, self.split.tests, []).group
        size = sample_size(self.scoring, self.metric, self._predictions(any_fit), groups, recur=self.split.apart)
        return Output(row_errors({name: self._deviations(unit, groups) for name, unit in self.fits.items()}, size))

    def _predictions(self, unit: str) -> PredictionArrays:
        return read_predictions(self.folder, unit, self.split.tests[0].place)

    def _deviations(self, unit: str, groups: np.ndarray | None) -> np.ndarray:
        if self.scoring.scorer:
            return read_scorer_deviations(self.folder, unit, self.split.tests[0].place)
        measure = partial(deviations, self.scoring, self.metric, self._predictions(unit))
        return over_units(measure, self.scoring, groups, recur=self.split.apart)


def count_effective_units(blocks: StoredBlocks, split: Split) -> Output[float]:
    """Count the independent units that a split's test rows are worth. It needs no fit."""
    rows = load_test(blocks, split, split.tests, [])
    units = np.arange(len(rows.y)) if rows.group is None else np.unique(rows.group, return_inverse=True)[1]
    return Output(UnitWeights.of(np.bincount(units, rows.weight)).effective_count)
