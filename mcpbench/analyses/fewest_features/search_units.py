"""The search rows, and the work on them that orders features: refitting on a set, and shuffling each feature."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.algorithms.fitting import train
from mcpbench.algorithms.for_metric.outputs import ThresholdSearch
from mcpbench.algorithms.roster import Algorithm
from mcpbench.analyses.fewest_features.elimination import FEW, Features, find_copies
from mcpbench.evaluation.search_rows import SMALL_SEARCH, SearchRows
from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Output
from mcpbench.metrics.search_loss import SearchLoss
from mcpbench.partition.partition import Partition
from mcpbench.partition.store.load import Rows

SEARCH_SHARE = 0.2  # of the folds
MOST_SEARCH_ROWS = 100_000
FEWEST_TESTS = 2
_COMPARED_ROWS = 1_000  # for finding copies
_PREDICTIONS_A_ROW = 100  # at a step, for each search row; that costs about as much as one of the final's fits
_SHUFFLED_ROWS = (400, 20_000)
_CELLS_A_CALL = 8_000_000


@dataclass(frozen=True)
class SearchDesign:
    """The rows that order the features, and the folds that then test the order. No row is scored in both."""

    searched: SearchRows
    tested: Partition  # its models may train on search rows, as a user's will

    @staticmethod
    def of(folds: Partition) -> "SearchDesign":
        """Search the first fifth of the folds and test on the rest, or search before all periods and test on all."""
        spent = 0 if folds.periods else max(1, round(SEARCH_SHARE * len(folds.splits)))
        first = folds.splits[0]
        blocks = first.train if folds.periods else tuple(b for s in folds.splits[:spent] for b in s.tests[0].blocks)
        source = replace(first, train=blocks, tests=(), rows=None, apart=False, untested=None)
        source = source.capped(folds.stored.sizes, min(MOST_SEARCH_ROWS, folds.train_rows))
        tested = replace(folds, splits=folds.splits[spent:])
        # A group that any period tests must not affect the order.
        avoided = tuple((folds.stored, split) for split in tested.splits if split.apart)
        return SearchDesign(SearchRows(folds.stored, source, avoided), tested)

    def copies(self, features: Features) -> Output[list[Features]]:
        """Compare numbers by rank and categories by order of appearance, so that units and labels do not matter."""
        if len(features) <= FEW:
            return Output([])
        X = self.searched.load(features)[0].X
        X = X[:: -(-len(X) // _COMPARED_ROWS)]
        columns = [
            pd.factorize(column)[0] if column.dtype == "category" else column.rank(na_option="top")
            for _, column in X.items()
        ]
        return Output(find_copies(features, np.column_stack(columns).astype(float)))


@dataclass(frozen=True)
class SearchFit:
    """One algorithm on the search rows. Its public methods are the work of units."""

    rows: SearchRows
    algorithm: Algorithm
    loss: SearchLoss

    def can_fit(self) -> Output[bool]:
        """Return whether the estimator accepts these columns. If it raises, that is the answer and not a failure."""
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
        """Return the mean loss on the inner splits."""
        rows, masks = self._load()
        losses = []
        for trains, scored in zip(*masks[:, : None if len(rows.y) < SMALL_SEARCH else 1], strict=True):
            with blame_algorithm():
                held = rows.take(scored)
                losses += self._losses(self._fit(rows.take(trains)), held, held.X)
        return Output(float(np.mean(losses)))

    def shuffle(self, bundles: Sequence[Features], step: int) -> Output[list[list[float]]]:
        """Return the rise in loss from shuffling each bundle, on scored rows and then on training rows.

        Steps take the inner splits in turn, so that chance does not favour one feature at every step.
        """
        rows, masks = self._load()
        trains, scored = masks[:, step % masks.shape[1]]
        most = shuffled_rows(len(rows.y), len(bundles))
        rises = []
        rng = seeds.generator(self.rows.stored.seed, "search shuffle", index=step)
        with blame_algorithm():
            model = self._fit(rows.take(trains))
            for side, count in ((scored, most), (trains, most // 2)):
                sample = rows.take(rng.permutation(np.flatnonzero(side))[:count])
                stacks = _shuffled(sample.X, [(), *bundles])
                unshuffled, *losses = (loss for X in stacks for loss in self._losses(model, sample, X))
                rises.append([loss - unshuffled for loss in losses])
        return Output(rises)

    def _load(self) -> tuple[Rows, np.ndarray]:
        return self.rows.load(self.algorithm.inputs(self.rows.stored.schema.features))

    def _fit(self, rows: Rows) -> Any:
        algorithm = self.algorithm
        if isinstance(algorithm.output, ThresholdSearch) and self.loss.uses_brier and algorithm.gives_probabilities:
            algorithm = replace(algorithm, output=None)  # its threshold would change no loss here
        return train(algorithm, rows, self.rows.stored.seed, self.rows.source.stream).model

    def _losses(self, model: Any, held: Rows, X: pd.DataFrame) -> list[float]:
        """Return the loss on each version of the held-out rows. `X` stacks them, as each call has a fixed cost."""
        scoring = self.loss.scoring
        size = len(held.y)
        parts = [slice(start, start + size) for start in range(0, len(X), size)]
        if scoring.scorer:
            losses = [self.loss.by_scorer(model, X.iloc[part], held.y, held.weight) for part in parts]
        else:
            y = np.tile(held.y, len(parts))
            predictions, _ = scoring.predict(model, X, y, argmax=self.algorithm.predicts_likeliest)
            losses = [self.loss.of_predictions(replace(predictions[part], weights=held.weight)) for part in parts]
        if not np.isfinite(losses).all():
            raise ValueError(f"{self.loss.deciding.name} is undefined on {size:,} of the search rows")
        return losses


def shuffled_rows(search_rows: int, bundles: int) -> int:
    """Return the most scored rows that are predicted for each bundle."""
    return int(np.clip(_PREDICTIONS_A_ROW * search_rows // bundles, *_SHUFFLED_ROWS))


def _shuffled(X: pd.DataFrame, bundles: Sequence[Features]) -> Iterator[pd.DataFrame]:
    """Yield stacks of copies of `X`, one copy for each bundle, in which its columns are moved down a row.

    The rows are in random order, so that shuffles them.
    """
    arrays = {name: column.array for name, column in X.items()}
    together = max(1, _CELLS_A_CALL // X.size)
    for first in range(0, len(bundles), together):
        batch = bundles[first : first + together]
        unmoved = np.tile(np.arange(len(X)), (len(batch), 1))
        rows: dict[Hashable, np.ndarray] = {}
        for place, bundle in enumerate(batch):
            moved = unmoved.copy()
            moved[place] = np.roll(moved[place], 1)
            rows |= dict.fromkeys(bundle, moved)
        yield pd.DataFrame({n: array.take(rows.get(n, unmoved).ravel()) for n, array in arrays.items()}, copy=False)
