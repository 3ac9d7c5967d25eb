"""What a worker does to bin the probabilities that the algorithms stored for one fold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mcpbench.analyses.calibration.bins import ProbabilityBins
from mcpbench.analyses.calibration.curves import binned
from mcpbench.evaluation.predictions import read_predictions
from mcpbench.execution.units import Output
from mcpbench.metrics.measure import Scoring
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.partition.store.split_rows import load_test
from mcpbench.storage.folder import Folder

Binned = dict[str, ProbabilityBins | None]  # by algorithm; None for one that gives no probabilities


@dataclass(frozen=True)
class BinProbabilities:
    blocks: StoredBlocks
    split: Split
    scoring: Scoring
    folder: Folder
    fits: Mapping[str, str]  # the name of each algorithm's unit in that folder

    def __call__(self) -> Output[Binned]:
        place, group_rows = self.split.tests[0].place, self._group_rows()
        return Output(
            {
                name: binned(self.scoring, read_predictions(self.folder, unit, place), group_rows)
                for name, unit in self.fits.items()
            }
        )

    def _group_rows(self) -> np.ndarray | None:
        grouped = self.blocks.schema.group is not None
        if (groups := load_test(self.blocks, self.split, self.split.tests, []).group if grouped else None) is None:
            return None
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return sizes[group]
