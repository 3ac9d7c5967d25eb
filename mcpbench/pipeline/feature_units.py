"""What workers do for a feature test: prepare some columns, score a range of permutations, and conclude."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from mcpbench.data.blocks import Blocks
from mcpbench.pipeline.outcome import blame_algorithm
from mcpbench.pipeline.units import Arrays, Record, read_arrays
from mcpbench.selection.study import Study
from mcpbench.storage import Folder


def prepare(study: Study, blocks: Blocks, columns: tuple[str, ...]) -> tuple[Record, Arrays]:
    rows = blocks.load("train", range(blocks.design.pooled_blocks), columns=columns)
    np.random.seed(study.settings.seed % 2**32)  # for estimators that draw from the global generator
    with blame_algorithm() if study.fits_estimator else nullcontext():
        return {}, study.prepare(rows.X, rows.y, rows.group)


@dataclass(frozen=True)
class Prepared:
    """Where a study's prepared parts are stored. Their names alone identify the plan."""

    folder: Folder
    parts: tuple[str, ...]
    study: Study

    def __hash__(self) -> int:
        return hash(self.parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prepared) and (self.folder, self.parts) == (other.folder, other.parts)


@lru_cache(maxsize=1)
def _plan(prepared: Prepared) -> Any:
    return prepared.study.load([read_arrays(prepared.folder, name) for name in prepared.parts])


def permute(prepared: Prepared, start: int, stop: int) -> tuple[Record, Arrays]:
    return {}, prepared.study.permute(_plan(prepared), start, stop)


def conclude(prepared: Prepared, batches: list[str], study: Study, keys: list[str] | None) -> tuple[Record, Arrays]:
    found = study.conclude(_plan(prepared), lambda: (read_arrays(prepared.folder, name, keys) for name in batches))
    _plan.cache_clear()
    return {name: {key: _plain(value) for key, value in asdict(one).items()} for name, one in found.items()}, {}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
