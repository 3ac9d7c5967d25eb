"""The shape of an experiment: how many blocks, of how many rows."""

from dataclasses import dataclass
from typing import Any, Literal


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

    def section(self) -> dict[str, Any]:
        """The `design` section of a config that gives this design."""
        values = dict(vars(self))
        if self.kind == "blocked":
            del values["train_blocks"], values["test_blocks"]
            return {"kind": self.kind, "blocks": self.train_blocks} | values
        return values

    @classmethod
    def from_section(cls, section: dict[str, Any]) -> "Design":
        values = dict(section)
        if blocks := values.pop("blocks", None):
            values |= {"train_blocks": blocks, "test_blocks": blocks}
        return cls(**values)
