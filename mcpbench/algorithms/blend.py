"""A weighted average of other algorithms. Exported models name `WeightedAverage`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from mcpbench import seeds
from mcpbench.algorithms.for_metric.outputs import OutputStep, ThresholdSearch, class_scores
from mcpbench.algorithms.roster import Algorithm
from mcpbench.algorithms.wrapper import tags_for
from mcpbench.config.model import AlgorithmConfig
from mcpbench.config.tuning import BLEND
from mcpbench.execution.slots import Needs
from mcpbench.routing import fit_routed
from mcpbench.task import Task


class WeightedAverage(BaseEstimator):
    """The average of several estimators' probabilities, or of their predictions of a quantity.

    `estimators` holds (name, estimator) pairs, and `columns` the features that each one gets.
    """

    def __init__(
        self, estimators: list[tuple[str, Any]], columns: list[list[str]], weights: list[float], task: str
    ) -> None:
        self.estimators = estimators
        self.columns = columns
        self.weights = weights
        self.task = task  # plain text, as model files store it

    def fit(self, X: pd.DataFrame, y: np.ndarray, groups: Any = None, sample_weight: Any = None) -> Self:
        for (_, estimator), columns in zip(self.estimators, self.columns, strict=True):
            fit_routed(estimator, X[columns], y, groups, sample_weight)
        return self.fitted_on(y)

    def fitted_on(self, y: np.ndarray) -> Self:
        """Record that the estimators have been fitted on this target."""
        self.classes_ = np.sort(pd.unique(y)) if self.task == Task.CLASSIFICATION else np.empty(0)
        return self

    @available_if(lambda self: self.task == Task.CLASSIFICATION)
    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        average = self._average(lambda model, own: class_scores(model, own, tuple(self.classes_.tolist()))[0], X)
        return average / average.sum(axis=1, keepdims=True)  # XGBoost's are rounded, which scikit-learn warns of

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        if self.task == Task.CLASSIFICATION:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self._average(lambda model, own: np.ravel(model.predict(own)), X)

    def _average(self, predict: Callable[[Any, pd.DataFrame], Any], X: pd.DataFrame) -> np.ndarray:
        members = zip(self.estimators, self.columns, strict=True)
        return np.average([predict(model, X[columns]) for (_, model), columns in members], 0, self.weights)

    def __sklearn_tags__(self) -> Tags:
        return tags_for(self.task, super().__sklearn_tags__())


@dataclass(frozen=True)
class Blend(Algorithm):
    """The algorithm that fits its members and averages them. They all have the same kind of output step as it."""

    members: tuple[Algorithm, ...] = ()
    weights: tuple[float, ...] = ()

    @classmethod
    def of(cls, members: Sequence[Algorithm], weights: Iterable[float]) -> "Blend":
        first = members[0]
        blend = cls(BLEND, AlgorithmConfig(), first.task, BLEND, is_known_estimator=True, output=first.output)
        return replace(blend, members=tuple(members), weights=tuple(weights))

    @property
    def key(self) -> str:
        return seeds.digest(super().key, [member.key for member in self.members], self.weights)

    @property
    def weights_by_name(self) -> dict[str, float]:
        return {member.name: weight for member, weight in zip(self.members, self.weights, strict=True)}

    @property
    def timeout(self) -> float | None:
        timeouts = [member.timeout for member in self.members if member.timeout]
        return sum(timeouts) if len(timeouts) == len(self.members) else None

    def needs(self, cells: int = 0) -> Needs:
        """Return what it takes to fit its members one after another."""
        needs = [member.needs(cells) for member in self.members]
        resources = {name: amount for own in needs for name, amount in own.resources.items()}
        return Needs(max(own.threads for own in needs), resources=resources)

    @property
    def takes_float32(self) -> bool:
        return all(member.takes_float32 for member in self.members)

    @property
    def reads_text(self) -> bool:
        return any(member.reads_text for member in self.members)

    def features(self, of_table: Iterable[str]) -> list[str]:
        names = list(of_table)
        used = {name for member in self.members for name in member.features(names)}
        return [name for name in names if name in used]

    def at_size(self, rows: int) -> Self:
        return replace(self, members=tuple(member.at_size(rows) for member in self.members), variants={})

    def including(self, features: Sequence[str]) -> Self:
        return self._with_members(lambda member: member.including(member.features(features)))

    def holding_constant(self, features: Sequence[str]) -> Self:
        return self._with_members(lambda member: member.holding_constant(member.features(features)))

    def plain(self, seed: int, index: int = 0, *, with_settings: bool = False) -> Any:
        estimators = [(own.name, own.plain(seed, index, with_settings=with_settings)) for own in self.members]
        return WeightedAverage(estimators, [], list(self.weights), str(self.task))

    def output_from(self, thresholds: Sequence[float | None]) -> OutputStep | None:
        """Return its output step, given the threshold that each member chose from its own training rows.

        The average of their probabilities passes the average of their thresholds where they do so on balance.
        """
        if not isinstance(self.output, ThresholdSearch):
            return self.output
        usual = [0.5 if threshold is None else threshold for threshold in thresholds]
        return self.output.at(float(np.average(usual, weights=self.weights)))

    def _with_members(self, change: Callable[[Algorithm], Algorithm]) -> Self:
        variants = {place: own._with_members(change) for place, own in self.variants.items()}
        return replace(self, members=tuple(map(change, self.members)), variants=variants)
