"""What workers do to order features: divide the search rows, refit on a set, and shuffle each feature."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.algorithms.fitting import train
from mcpbench.algorithms.roster import Algorithm
from mcpbench.analyses.fewest_features.elimination import FEW, Features, find_copies
from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Output, read_arrays
from mcpbench.metrics.catalog import BRIER, Metric
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.partition.plan.feature_search import inner_splits
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.load import Rows, StoredBlocks
from mcpbench.partition.store.split_rows import load_test, load_train
from mcpbench.storage.folder import Folder

SMALL_SEARCH = 3_000  # with fewer rows, a refit is scored on every inner split and not just the first
_COMPARED_ROWS = 1_000  # for finding copies
_PREDICTIONS_A_ROW = 100  # at a step, for each search row; that costs about as much as one of the final's fits
_SHUFFLED_ROWS = (400, 20_000)
_CELLS_A_CALL = 8_000_000


@dataclass(frozen=True)
class Divided:
    rows: int
    splits: int  # inner ones that have rows on both sides
    copies: list[Features]


@dataclass(frozen=True)
class Divide:
    """Stores the masks of the inner splits."""

    blocks: StoredBlocks
    searched: Split
    tested: Sequence[Split]
    features: Features

    def __call__(self) -> Output[Divided]:
        rows = load_train(self.blocks, self.searched, [])
        free = np.ones(len(rows.y), bool)
        for split in self.tested:
            if split.apart:  # a group that any period tests has no say in the order
                later = load_test(self.blocks, split, split.tests, [])
                assert rows.group is not None and later.group is not None
                free &= ~np.isin(rows.group, later.group)
        rows = rows.take(free)
        inner = np.array(inner_splits(len(rows.y), rows.group, rows.time))
        inner = inner[:, inner.any(axis=2).all(axis=0)]
        masks = np.zeros((*inner.shape[:2], len(free)), bool)
        masks[:, :, free] = inner
        return Output(Divided(len(rows.y), masks.shape[1], self._copies(free)), {"masks": masks})

    def _copies(self, free: np.ndarray) -> list[Features]:
        """Ranks make a copy in other units alike, and codes in order of appearance do so for one with other labels."""
        if len(self.features) <= FEW or not free.any():
            return []
        chosen = np.flatnonzero(free)
        X = load_train(self.blocks, self.searched, self.features).X.take(chosen[:: -(-len(chosen) // _COMPARED_ROWS)])
        columns = [
            pd.factorize(column)[0] if column.dtype == "category" else column.rank(na_option="top")
            for _, column in X.items()
        ]
        return find_copies(self.features, np.column_stack(columns).astype(float))


@dataclass(frozen=True)
class Trial:
    """One algorithm on the search rows. Its methods are the units."""

    blocks: StoredBlocks
    searched: Split
    folder: Folder
    divided: str  # the name of the unit in that folder
    algorithm: Algorithm
    scoring: Scoring
    metric: Metric

    def can_fit(self) -> Output[bool]:
        """Whether the estimator takes these columns. A refusal is an answer here, and no failure."""
        rows, masks = self._load()
        trains, held = (rows.take(mask) for mask in masks[:, 0])
        try:
            self._fit(trains).predict(held.X)
        except (MemoryError, OSError):
            raise
        except Exception:  # the estimator is the user's code
            return Output(False)
        return Output(True)

    def refit(self) -> Output[float]:
        """The mean loss on the inner splits."""
        rows, masks = self._load()
        losses = []
        for trains, scored in zip(*masks[:, : None if len(rows.y) < SMALL_SEARCH else 1], strict=True):
            with blame_algorithm():
                model, held = self._fit(rows.take(trains)), rows.take(scored)
                losses += self._losses(model, held, held.X)
        return Output(float(np.mean(losses)))

    def shuffle(self, bundles: Sequence[Features], step: int) -> Output[list[list[float]]]:
        """The rise in loss from shuffling each bundle, on scored rows and then on training rows.

        Steps take the inner splits in turn, so that no feature's luck lasts.
        """
        rows, masks = self._load()
        trains, scored = masks[:, step % masks.shape[1]]
        most, rises = shuffled_rows(len(rows.y), len(bundles)), []
        rng = seeds.generator(self.blocks.seed, "search shuffle", index=step)
        with blame_algorithm():
            model = self._fit(rows.take(trains))
            for side, count in ((scored, most), (trains, most // 2)):
                sample = rows.take(rng.permutation(np.flatnonzero(side))[:count])
                stacks = _shuffled(sample.X, [(), *bundles])
                unshuffled, *losses = (loss for X in stacks for loss in self._losses(model, sample, X))
                rises.append([loss - unshuffled for loss in losses])
        return Output(rises)

    def _load(self) -> tuple[Rows, np.ndarray]:
        rows = load_train(self.blocks, self.searched, self.algorithm.features(self.blocks.schema.features))
        return rows, read_arrays(self.folder, self.divided)["masks"]

    def _fit(self, rows: Rows) -> Any:
        return train(self.algorithm, rows, self.blocks.seed, self.searched.stream).model

    def _losses(self, model: Any, held: Rows, X: pd.DataFrame) -> list[float]:
        """The loss on each version of the held rows. `X` stacks them, since each prediction has a fixed cost."""
        scoring, size = self.scoring, len(held.y)
        parts = [slice(start, start + size) for start in range(0, len(X), size)]
        if scoring.scorer:
            scores = [scoring.score(model, X.iloc[part], held.y, held.weight) for part in parts]
            losses = [self._as_loss(score.get(scoring.scorer, np.nan)) for score in scores]
        else:
            y = np.tile(held.y, len(parts))
            predictions, _ = scoring.predict(model, X, y, argmax=self.algorithm.predicts_likeliest)
            losses = [self._loss(replace(predictions[part], weights=held.weight)) for part in parts]
        if not np.isfinite(losses).all():
            raise ValueError(f"{self.metric.name} is undefined on {size:,} of the search rows")
        return losses

    def _loss(self, predictions: PredictionArrays) -> float:
        """The metric, or the Brier score in place of a count of wrong labels, which is too coarse to order by.

        Not if the metric favours some of many classes, as the Brier score heeds them all.
        """
        scoring = self.scoring
        heeds_all = len(scoring.classes) == 2 or not (scoring.positive or scoring.costs)
        if self.metric.needs == "predictions" and predictions.are_probabilities and heeds_all:
            return scoring.value(BRIER.name, predictions)
        return self._as_loss(scoring.value(self.metric.name, predictions))

    def _as_loss(self, value: float) -> float:
        return -value if self.metric.higher_is_better else value


def shuffled_rows(search_rows: int, bundles: int) -> int:
    """The most scored rows that are predicted for each bundle."""
    return int(np.clip(_PREDICTIONS_A_ROW * search_rows // bundles, *_SHUFFLED_ROWS))


def _shuffled(X: pd.DataFrame, bundles: Sequence[Features]) -> Iterator[pd.DataFrame]:
    """Yield stacks of copies of `X`, one copy for each bundle, in which its columns are moved down a row.

    The rows are in random order, so that shuffles them.
    """
    arrays, together = {name: column.array for name, column in X.items()}, max(1, _CELLS_A_CALL // X.size)
    for first in range(0, len(bundles), together):
        some = bundles[first : first + together]
        unmoved = np.tile(np.arange(len(X)), (len(some), 1))
        rows: dict[Hashable, np.ndarray] = {}
        for place, bundle in enumerate(some):
            moved = unmoved.copy()
            moved[place] = np.roll(moved[place], 1)
            rows |= dict.fromkeys(bundle, moved)
        yield pd.DataFrame({n: array.take(rows.get(n, unmoved).ravel()) for n, array in arrays.items()}, copy=False)
