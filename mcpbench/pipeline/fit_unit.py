"""What a worker does for one fit: train on some blocks, then score on others."""

import random
import time
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.roster import Algorithm
from mcpbench.data.blocks import Blocks, Rows, Side
from mcpbench.metrics.measure import Predictions, Yardstick
from mcpbench.pipeline.outcome import blame_algorithm
from mcpbench.pipeline.units import Arrays, Record

_CELLS_A_CALL = 2_000_000  # small test blocks are predicted together, since each call has a fixed cost
_CACHED_CELLS = 8_000_000
_cache: OrderedDict[Any, Rows] = OrderedDict()


@dataclass(frozen=True)
class Fit:
    blocks: Blocks
    algorithm: Algorithm
    yardstick: Yardstick
    seed: int
    train: tuple[int, ...]
    tests: tuple[int, ...]
    prefix: int | None = None
    side: Side = "test"
    detailed: bool = False  # at the design's size: also confusion counts, periods, and predictions if crossed

    def __call__(self) -> tuple[Record, Arrays]:
        model, record = self._fit()
        record["tests"] = []
        arrays: Arrays = {}
        timed: list[tuple[Predictions, np.ndarray]] = []
        for block, predictions, times, result in self._test(model):
            result["values"] |= self.yardstick.measure(predictions)
            record["tests"].append(result)
            if self.detailed and self.yardstick.classes:
                counts = self.yardstick.confusion(predictions)
                result["confusion"] = [[int(a), int(p), int(counts[a, p])] for a, p in np.argwhere(counts)]
            if self.detailed and self.blocks.design.kind == "crossed":
                arrays |= _stored(block, predictions)
            elif self.detailed and not self.blocks.schema.group and (middle := len(predictions.actual) // 2):
                # These show how much test rows make a score vary, unless the two halves share groups.
                result["halves"] = [
                    self.yardstick.measure(half) for half in (predictions[:middle], predictions[middle:])
                ]
            if self.detailed and times is not None:
                timed.append((predictions, times))
        if timed:
            record["periods"] = self._by_period(timed)
        return record, arrays

    def _fit(self) -> tuple[Any, Record]:
        rows = _load(self.blocks, "train", self.train, self.prefix)
        index = self.train[0]
        # For estimators that draw from the global generators.
        np.random.seed(seeds.random_state(self.seed, "global", index=index))
        random.seed(seeds.key(self.seed, "global", index=index))
        options = {"select__groups": rows.group} if self.algorithm.selection and rows.group is not None else {}
        with blame_algorithm():
            model = self.algorithm.estimator(self.seed, index)
            start = time.perf_counter()
            model.fit(rows.X, rows.y, **options)
        record: Record = {"fit_seconds": time.perf_counter() - start, "train_rows": len(rows.y)}
        if self.algorithm.selection:
            record["kept"] = np.flatnonzero(model["select"].get_support()).tolist()
        return model, record

    def _test(self, model: Any) -> Iterator[tuple[int, Predictions, np.ndarray | None, Record]]:
        blocks = self.blocks
        sizes = blocks.test_sizes if self.side == "test" else [blocks.reserved_rows]
        together = max(1, _CELLS_A_CALL // (max(sizes) * (len(blocks.schema.features) + len(self.yardstick.classes))))
        for first in range(0, len(self.tests), together):
            indices = self.tests[first : first + together]
            rows = _load(blocks, self.side, indices, None)
            with blame_algorithm():
                X = rows.X.copy() if self.yardstick.scorer else rows.X
                predictions, seconds = self.yardstick.predict(model, X, rows.y, argmax=self.algorithm.is_built_in)
            stop = 0
            for index in indices:
                part = slice(stop, stop := stop + sizes[index])
                with blame_algorithm():
                    values = self.yardstick.score(model, rows.X.iloc[part], rows.y[part])
                result = {"block": index, "values": values, "predict_seconds": seconds * sizes[index] / len(rows.y)}
                yield index, predictions[part], None if rows.time is None else rows.time[part], result

    def _by_period(self, timed: list[tuple[Predictions, np.ndarray]]) -> list[Record]:
        joined = Predictions.join([predictions for predictions, _ in timed])
        bounds = [bound for _, bound in self.blocks.periods]
        period = np.searchsorted(bounds[:-1], np.concatenate([times for _, times in timed]))
        return [
            {"rows": int(inside.sum()), "values": self.yardstick.measure(joined[inside]) if inside.any() else {}}
            for inside in (period == index for index in range(len(bounds)))
        ]


def _stored(block: int, predictions: Predictions) -> Arrays:
    arrays = {f"actual{block}": predictions.actual, f"predicted{block}": predictions.predicted}
    if predictions.ranking is not None and predictions.are_probabilities:
        arrays[f"probabilities{block}"] = predictions.ranking.astype(np.float32)
    return {name: array.astype(np.int16) if array.dtype.kind == "i" else array for name, array in arrays.items()}


def _load(blocks: Blocks, side: Side, indices: tuple[int, ...], prefix: int | None) -> Rows:
    """Every algorithm asks for the same blocks in turn. Each gets a copy, since an estimator may write to its input."""
    key = (blocks.store.folder.url, side, indices, prefix)
    rows = _cache.pop(key, None) or blocks.load(side, indices, rows=prefix)
    if rows.X.size > _CACHED_CELLS // 2:
        _cache.clear()
        return rows
    _cache[key] = rows
    while sum(kept.X.size for kept in _cache.values()) > _CACHED_CELLS or len(_cache) > 16:
        _cache.popitem(last=False)
    return Rows(rows.X.copy(), rows.y.copy(), rows.position, rows.group, rows.time)
