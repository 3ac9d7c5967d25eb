"""What a worker does to compare two algorithms by segment on one fold, from their stored predictions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mcpbench.analyses.segments.levels import Levels, ValueCounts
from mcpbench.evaluation.predictions import read_predictions
from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Output
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.replay import replayed_score
from mcpbench.metrics.subsets import Compared
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.partition.store.split_rows import load_test
from mcpbench.stats.intervals.folds import Part
from mcpbench.storage.folder import Folder

Counts = dict[str, ValueCounts]  # by the column's role
Parts = dict[str, dict[int, Part]]  # by the column's role, and the index of the segment's label


def count_values(blocks: StoredBlocks, split: Split) -> Output[Counts]:
    carried = load_test(blocks, split, split.tests, []).carried
    return Output({entry.role: ValueCounts.of(carried[entry.role]) for entry in blocks.schema.segments})


@dataclass(frozen=True)
class MeasureSegments:
    blocks: StoredBlocks
    split: Split
    scoring: Scoring
    metric: str
    levels: Mapping[str, Levels]  # by the column's role
    folder: Folder
    fits: Mapping[str, str]  # the name of each algorithm's unit in that folder
    scores: Mapping[str, float]  # that each algorithm's model had on the whole fold

    def __call__(self) -> Output[Parts]:
        rows = load_test(self.blocks, self.split, self.split.tests, None if self.scoring.scorer else [])
        place, labels = self.split.tests[0].place, self.blocks.labels(np.arange(len(self.scoring.classes)))
        predictions = {name: read_predictions(self.folder, unit, place) for name, unit in self.fits.items()}
        for name in predictions if self.scoring.scorer else ():
            with blame_algorithm():
                again = replayed_score(self.scoring, rows.X, predictions[name], labels)
                if not math.isclose(again, self.scores[name], rel_tol=1e-5, abs_tol=1e-9):
                    raise ValueError(f"it gives {again:.6g} from them, and gave {self.scores[name]:.6g} from the model")
        compared = Compared(self.scoring, self.metric, predictions, rows.group, self.split.apart, rows.X, labels)
        return Output(
            {
                role: {code: one.part(*self.fits) for code, one in compared.by_level(levels.codes(rows.carried[role]))}
                for role, levels in self.levels.items()
            }
        )
