"""What a worker does to learn how far test rows alone move the gaps on one fold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mcpbench.blocks.load import StoredBlocks
from mcpbench.blocks.split_rows import load_test
from mcpbench.design.splits import Split
from mcpbench.execution.units import Output
from mcpbench.metrics.deviations import deviations
from mcpbench.metrics.measure import Scoring
from mcpbench.pipeline.fit_unit import read_scorer_deviations
from mcpbench.run_folder.predictions import read_predictions
from mcpbench.stats.folds import RowErrors, row_errors
from mcpbench.storage import Folder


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
        groups = weights = None
        if self.blocks.schema.group is not None or self.blocks.schema.weight is not None:
            rows = load_test(self.blocks, self.split, self.split.tests, [])
            groups, weights = rows.group, rows.weight
        return Output(row_errors({name: self._deviations(unit, groups) for name, unit in self.fits.items()}, weights))

    def _deviations(self, unit: str, groups: np.ndarray | None) -> np.ndarray:
        place = self.split.tests[0].place
        if self.scoring.scorer:
            return read_scorer_deviations(self.folder, unit, place)
        return deviations(self.scoring, self.metric, read_predictions(self.folder, unit, place), groups)
