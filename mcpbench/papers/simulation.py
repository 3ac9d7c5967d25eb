"""A simulation as seeded batches of replicates. The batches are fixed, so no result depends on the workers."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcpbench import seeds
from mcpbench.execution.units import Arrays, Output

SEED = 0
_FEWEST_REPLICATES = 4


@dataclass(frozen=True)
class Simulation:
    """A named simulation. `draw` makes independent replicates, and returns arrays that have one row for each."""

    name: str
    draw: Callable[[np.random.Generator, int], Arrays]
    replicates: int
    batch_size: int

    def batches(self, scale: float) -> list["ReplicateBatch"]:
        total = scaled(self.replicates, scale)
        starts = range(0, total, self.batch_size)
        return [ReplicateBatch(self, index, min(self.batch_size, total - start)) for index, start in enumerate(starts)]


@dataclass(frozen=True)
class ReplicateBatch:
    simulation: Simulation
    index: int
    replicates: int

    def __call__(self) -> Output[None]:
        rng = seeds.generator(SEED, "papers", self.simulation.name, self.index)
        return Output(None, self.simulation.draw(rng, self.replicates))


def scaled(replicates: int, scale: float) -> int:
    return max(math.ceil(replicates * scale), _FEWEST_REPLICATES)


def joined(batches: list[Arrays]) -> Arrays:
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


def stacked(replicates: list[Arrays]) -> Arrays:
    return {key: np.array([replicate[key] for replicate in replicates]) for key in replicates[0]}
