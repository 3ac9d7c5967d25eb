"""The block counts and sizes of a summary's design, in the same fields for every kind of design."""

from dataclasses import dataclass
from typing import Self

from mcpbench.summary import Summary


@dataclass(frozen=True)
class DesignFacts:
    """The number of blocks and their sizes in rows. Scores made elsewhere have no row counts."""

    crossed: bool
    train_blocks: int
    test_blocks: int
    train_rows: int | None
    test_rows: int | None
    power: float
    max_pooled_rows: int | None

    @classmethod
    def of(cls, summary: Summary) -> Self:
        design = summary["design"]
        crossed = design["kind"] == "crossed"
        return cls(
            crossed=crossed,
            train_blocks=design["train_blocks"] if crossed else design["blocks"],
            test_blocks=design["test_blocks"] if crossed else design["blocks"],
            train_rows=design.get("train_rows"),
            test_rows=design.get("test_rows"),
            power=design.get("power", 0.8),
            max_pooled_rows=design.get("max_pooled_rows"),
        )
