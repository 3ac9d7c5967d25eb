"""Placing rows by their time."""

from dataclasses import dataclass

import numpy as np

from mcpbench import seeds
from mcpbench.partition.rules.keys import Keys, Placer
from mcpbench.utils.shuffle import uniform


@dataclass(frozen=True)
class ByTime:
    """The placing rule that puts a row in block i if its time is from edge i to before edge i + 1."""

    edges: tuple[float, ...]  # the last is infinity
    kept_share: float  # of the rows, chosen at random
    seed: int

    def placer(self) -> Placer:
        key = seeds.key(self.seed, "periods")

        def place(keys: Keys) -> np.ndarray:
            assert keys.time is not None
            block = np.searchsorted(self.edges, keys.time, side="right") - 1
            return np.where(uniform(keys.position, key) < self.kept_share, block, -1).astype(np.int16)

        return place
