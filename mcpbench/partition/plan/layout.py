"""The shape of an experiment: how many blocks, of how many rows."""

from dataclasses import dataclass
from typing import Literal

from mcpbench.summary import DesignSection


@dataclass(frozen=True)
class Design:
    """Blocked pairs training block i with test block i. Crossed scores every model on every test block."""

    kind: Literal["blocked", "crossed"]
    train_blocks: int
    test_blocks: int
    train_rows: int
    test_rows: int
    stratify: bool = True
    power: float = 0.8
    curves: bool = True
    max_pooled_rows: int = 1_000_000

    @property
    def rows(self) -> int:
        return self.train_blocks * self.train_rows + self.test_blocks * self.test_rows

    @property
    def pooled_blocks(self) -> int:
        """How many whole training blocks a pooled stage may read."""
        return max(1, min(self.train_blocks, self.max_pooled_rows // self.train_rows))

    def section(self) -> DesignSection:
        """The `design` section of a config that gives this design."""
        return {
            **counts_section((self.train_blocks,) if self.kind == "blocked" else (self.train_blocks, self.test_blocks)),
            "train_rows": self.train_rows,
            "test_rows": self.test_rows,
            "stratify": self.stratify,
            "power": self.power,
            "curves": self.curves,
            "max_pooled_rows": self.max_pooled_rows,
        }


def counts_section(shape: tuple[int, ...]) -> DesignSection:
    """The kind and block counts of the design in which an algorithm's scores have this shape."""
    if len(shape) == 1:
        return {"kind": "blocked", "blocks": shape[0]}
    return {"kind": "crossed", "train_blocks": shape[0], "test_blocks": shape[1]}
