"""The settings, steps and result that every feature test has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

Arrays = dict[str, np.ndarray]  # numeric or unicode dtypes only, so that they are stored without pickle
Batches = Callable[[], Iterable[Arrays]]

BATCH_SCORES = 1_000_000  # permutations times features in one batch: 4 MB for each kind of score


@dataclass(frozen=True)
class Settings:
    """The options that all feature tests of a run share."""

    task: str  # a value of `Task`
    test: Literal["association", "reliance"]
    permutations: int
    alpha: float
    seed: int
    fit_rows: int | None  # the most rows that any estimator may be fitted on


@dataclass(frozen=True)
class Findings:
    """One algorithm's result. The arrays have an entry for each of `features`."""

    features: list[str]
    score: np.ndarray
    effect_size: np.ndarray
    p_raw: np.ndarray
    p: np.ndarray  # adjusted over the features
    at_floor: np.ndarray  # p is the smallest that this many permutations can give
    selected: np.ndarray
    z: np.ndarray  # the standardised score; 0 for a feature whose score no permutation moves
    rows: int
    null_max: dict[str, list[Any]]  # histogram of the largest z of each permutation
    critical: float  # its 1 - alpha quantile
    score_name: str
    effect_name: str
    hypothesis: str


@dataclass(frozen=True)
class Study(ABC):
    """A feature test, in steps that can run in different processes. No result depends on the parts or batches."""

    names: tuple[str, ...]  # the algorithms that share this test
    settings: Settings

    fits_estimator: ClassVar[bool]  # whether `prepare` runs the user's code

    @abstractmethod
    def parts(self, features: Sequence[str]) -> list[tuple[str, ...]]:
        """Return the columns that each call of `prepare` needs, in the order given."""

    @abstractmethod
    def prepare(self, X_part: pd.DataFrame, y: np.ndarray, groups: np.ndarray | None) -> Arrays:
        """Do the work that permutations share. Every part must hold the same rows in the same order."""

    @abstractmethod
    def batches(self, n_rows: int, n_features: int) -> list[tuple[int, int]]:
        """Return ranges of permutations that take about a second each."""

    @abstractmethod
    def load(self, prepared: Sequence[Arrays]) -> Any:
        """Join the prepared parts into one object, which the later steps only read."""

    @abstractmethod
    def permute(self, loaded: Any, start: int, stop: int) -> Arrays:
        """Score every feature under a range of permutations."""

    @abstractmethod
    def conclude(self, loaded: Any, batches: Batches) -> dict[str, Findings]:
        """Return the findings by algorithm. `batches` is called twice, and must yield every range in order."""

    def split(self) -> "list[tuple[Study, list[str] | None]]":
        """Return studies that conclude separately, each with the arrays of a batch that it reads, or None for all."""
        return [(self, None)]

    def _ranges(self, seconds_each: float, n_features: int, block: int) -> list[tuple[int, int]]:
        total = self.settings.permutations
        most = min(1 / max(seconds_each, 1e-9), BATCH_SCORES / max(n_features, 1))
        size = max(int(most) // block, 1) * block
        return [(start, min(start + size, total)) for start in range(0, total, size)]


def in_parts(features: Sequence[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(features[start : start + size]) for start in range(0, len(features), size)]


def joined(prepared: Sequence[Arrays], name: str, axis: int = 0) -> np.ndarray:
    return np.concatenate([part[name] for part in prepared], axis=axis)


def blocks(start: int, stop: int, size: int) -> Iterable[tuple[int, int, int]]:
    """Yield the index, draws to skip and draws to make of each block of a range. Each has its own random stream."""
    for index in range(start // size, -(-stop // size)):
        yield index, max(start - index * size, 0), min(stop - index * size, size)
