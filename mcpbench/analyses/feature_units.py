"""What workers do for a feature test: prepare some columns, score a range of permutations, and conclude."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Output, read_arrays
from mcpbench.partition.sides import Blocks
from mcpbench.selection.study import Study
from mcpbench.storage.folder import Folder
from mcpbench.utils.strict_json import strict


@dataclass(frozen=True)
class StoredFindings:
    """The fields of `selection.Findings` as plain values, with None for what is undefined."""

    features: list[str]
    score: list[float | None]
    effect_size: list[float | None]
    p_raw: list[float]
    p: list[float]
    at_floor: list[bool]
    selected: list[bool]
    z: list[float]
    rows: int
    null_max: dict[str, list[float]]
    critical: float
    score_name: str
    effect_name: str
    hypothesis: str


def prepare(study: Study, blocks: Blocks, columns: tuple[str, ...]) -> Output[None]:
    """Do the work on these columns that all permutations share."""
    rows = blocks.load("train", range(blocks.design.pooled_blocks), columns=columns)
    np.random.seed(study.settings.seed % 2**32)  # for estimators that draw from the global generator
    with blame_algorithm() if study.fits_estimator else nullcontext():
        return Output(None, study.prepare(rows.X, rows.y, rows.group))


@dataclass(frozen=True)
class Prepared:
    """Where a study's prepared parts are stored. Their names alone identify it."""

    folder: Folder
    parts: tuple[str, ...]
    study: Study

    def __hash__(self) -> int:
        return hash(self.parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prepared) and (self.folder, self.parts) == (other.folder, other.parts)


@lru_cache(maxsize=1)
def _loaded(prepared: Prepared) -> Any:
    return prepared.study.load([read_arrays(prepared.folder, name) for name in prepared.parts])


def permute(prepared: Prepared, start: int, stop: int) -> Output[None]:
    """Score every feature under a range of permutations."""
    return Output(None, prepared.study.permute(_loaded(prepared), start, stop))


def conclude(
    prepared: Prepared, batches: list[str], study: Study, keys: list[str] | None
) -> Output[dict[str, StoredFindings]]:
    """The findings for each of the study's algorithms, from the stored permutations."""
    found = study.conclude(_loaded(prepared), lambda: (read_arrays(prepared.folder, name, keys) for name in batches))
    _loaded.cache_clear()
    return Output({name: StoredFindings(**strict(asdict(one))) for name, one in found.items()})
