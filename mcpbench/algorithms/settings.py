"""The settings that a search chose for an algorithm, and the training sets that have settings of their own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mcpbench.algorithms.identity import identify

TREE_GROWTH = 0.5  # the best number of boosted trees grows about as this power of the training rows


class TrainingSet(NamedTuple):
    """Some of the stored blocks of one cut of the table. With no block named, it stands for any of them."""

    store: str
    blocks: tuple[int, ...] = ()


class Trees(NamedTuple):
    """A booster's number of trees at one training size."""

    parameter: str
    number: int
    rows: int

    def at(self, rows: int) -> int:
        return max(1, round(self.number * (rows / self.rows) ** TREE_GROWTH))


@dataclass(frozen=True)
class Settings:
    """Parameters to set on top of an algorithm's own. A booster's number of trees follows its training rows."""

    params: Mapping[str, Any] = field(default_factory=dict)
    trees: Trees | None = None

    def __bool__(self) -> bool:
        return bool(self.params or self.trees)

    def at(self, rows: int) -> "Settings":
        """Return the settings as plain parameters, for a fit on this many rows."""
        return Settings({**self.params, self.trees.parameter: self.trees.at(rows)}) if self.trees else self

    def description(self) -> Any:
        """Return a JSON-like value that differs wherever the settings do."""
        return [identify(dict(sorted(self.params.items())))[0], self.trees]
