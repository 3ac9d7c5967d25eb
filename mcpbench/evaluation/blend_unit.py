"""The work for a blend on one split. It fits nothing, and scores the average of its members' stored predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from mcpbench.algorithms.blend import Blend
from mcpbench.algorithms.fitting import FittedModel
from mcpbench.algorithms.for_metric.outputs import ClassRule
from mcpbench.algorithms.wrapper import tags_for
from mcpbench.errors import InputError
from mcpbench.evaluation.fit_unit import Extras, Fit, FitResult
from mcpbench.execution.units import Output, Unit, read_arrays
from mcpbench.metrics.measure import Scoring
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.task import Task


class KnownPredictions(BaseEstimator):
    """A model that looks up what was predicted for each row, for scoring that needs a model and not predictions.

    `predictions` are of the rows of `X`: numbers, or probabilities with a column for each of `labels`.
    """

    def __init__(self, X: pd.DataFrame, predictions: np.ndarray, labels: np.ndarray) -> None:
        hashes = _row_hashes(X)
        is_first = ~hashes.duplicated()
        order = np.argsort(labels)  # scikit-learn's scorers take the classes to be sorted
        self.rows_ = hashes[is_first]
        self.classes_ = labels[order]
        self.predictions_ = predictions[is_first][:, order] if len(labels) else predictions[is_first]

    @available_if(lambda self: len(self.classes_))
    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self._look_up(X)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.classes_[self._look_up(X).argmax(axis=1)] if len(self.classes_) else self._look_up(X)

    def _look_up(self, X: pd.DataFrame) -> np.ndarray:
        found = self.rows_.get_indexer(_row_hashes(X))
        if (found < 0).any():
            raise InputError("the scorer asks for predictions on changed rows, so a blend cannot be scored by it")
        return self.predictions_[found]

    def get_params(self, deep: bool = True) -> dict[str, object]:
        return {}

    def __sklearn_tags__(self) -> Tags:
        return tags_for(Task.CLASSIFICATION if len(self.classes_) else Task.REGRESSION, super().__sklearn_tags__())


def _row_hashes(X: pd.DataFrame) -> pd.Index:
    return pd.Index(pd.util.hash_pandas_object(X, index=False))


@dataclass(frozen=True)
class BlendFit:
    """A call that scores a blend on a split, once its members' units have run. Its times are the sum of theirs."""

    blend: Blend
    blocks: StoredBlocks
    scoring: Scoring
    split: Split
    extras: Extras
    members: Sequence[Unit[FitResult]]

    def __call__(self) -> Output[FitResult]:
        results = [unit() for unit in self.members]
        output = self.blend.output_from([result.threshold for result in results])
        seconds = sum(result.fit_seconds for result in results)
        rule = output if isinstance(output, ClassRule) else None  # their predictions hold any exposure already
        model = FittedModel(self._average(), rule, results[0].train_rows, seconds, None)
        fit = Fit(self.blend, self.blocks, self.scoring, self.split, self.extras)
        scored = fit.score(model, sum(result.elapsed_seconds for result in results))
        tests = [
            replace(test, predict_seconds=sum(result.tests[index].predict_seconds for result in results))
            for index, test in enumerate(scored.value.tests)
        ]
        return replace(scored, value=replace(scored.value, tests=tests))

    def _average(self) -> KnownPredictions:
        kind = "probabilities" if self.scoring.classes else "predicted"
        keys = [f"{kind}{test.place}" for test in self.split.tests]
        stored = [np.concatenate([*read_arrays(unit.folder, unit.name, keys).values()]) for unit in self.members]
        rows = self.blocks.load_test(self.split, self.blend.inputs(self.blocks.schema.features))
        return KnownPredictions(rows.X, np.average(stored, 0, self.blend.weights), self.blocks.class_labels)
