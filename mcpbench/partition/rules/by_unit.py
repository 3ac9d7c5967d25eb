"""Placing rows in one training set and one test set, for a step of the final beyond its folds."""

from dataclasses import dataclass

import numpy as np

from mcpbench import seeds
from mcpbench.execution.units import read_arrays
from mcpbench.partition.rules.keys import Keys, Placer
from mcpbench.storage.folder import Folder
from mcpbench.utils.shuffle import uniform


@dataclass(frozen=True)
class ByUnit:
    """The placing rule that draws groups, or else rows, for training in block 0 and for testing in block 1.

    The test set does not depend on `train_share`, and a larger share only adds training rows.
    """

    train_share: float  # of those that are not tested
    test_share: float  # of those that may be tested
    seed: int
    folder: Folder
    untested: str  # the unit whose array lists, in order, those that may not be tested

    def placer(self) -> Placer:
        untested = read_arrays(self.folder, self.untested)["units"]

        def place(keys: Keys) -> np.ndarray:
            units = keys.unit
            block = np.where(uniform(units, seeds.key(self.seed, "step training")) < self.train_share, 0, -1)
            drawn = np.flatnonzero(uniform(units, seeds.key(self.seed, "step testing")) < self.test_share)
            nearest = untested.take(np.searchsorted(untested, units[drawn]), mode="clip")
            block[drawn[nearest != units[drawn]]] = 1
            return block.astype(np.int16)

        return place
