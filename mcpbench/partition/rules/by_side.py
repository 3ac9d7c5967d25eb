"""Placing rows in the final where `data.test` has said which rows train and which test."""

from dataclasses import dataclass

import numpy as np

from mcpbench.partition.rules.keys import Keys, Placer
from mcpbench.utils.shuffle import uniform


@dataclass(frozen=True)
class BySide:
    """The placing rule that puts training rows in block 0 and test rows in block 1."""

    kept_shares: tuple[float, float]  # of each side's rows, chosen at random
    key: int  # of the random stream that chooses them

    def placer(self) -> Placer:
        def place(keys: Keys) -> np.ndarray:
            side = keys.is_test(None).astype(np.int16)
            is_kept = uniform(keys.position, self.key) < np.take(self.kept_shares, side)
            return np.where(is_kept, side, -1).astype(np.int16)

        return place
