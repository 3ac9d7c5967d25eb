"""The one place where an algorithm is fitted on a table's rows."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from mcpbench import seeds
from mcpbench.algorithms.constants import HoldsConstants, with_constants
from mcpbench.algorithms.roster import Algorithm
from mcpbench.partition.store.load import Rows
from mcpbench.routing import fit_routed
from mcpbench.selection.models import typical_row
from mcpbench.utils.cpu_time import cpu_seconds


@dataclass(frozen=True)
class Trained:
    model: Any
    rows: int
    seconds: float
    kept: list[int] | None  # the positions of the selected features among its own, if the algorithm selects


def train(algorithm: Algorithm, rows: Rows, seed: int, index: int) -> Trained:
    """Fit a new model, seeded by the run's `seed` and the training block's `index`. It may write to `rows`.

    `rows` must hold just the algorithm's own features, as must the rows that the model is later given.
    """
    # For estimators that draw from the global generators.
    np.random.seed(seeds.random_state(seed, "global", index=index))
    random.seed(seeds.key(seed, "global", index=index))
    model = algorithm.estimator(seed, index)
    groups, weights = (None if carried is None else carried.copy() for carried in (rows.group, rows.weight))
    constants = typical_row(rows.X[list(algorithm.constant)]) if algorithm.constant else None
    X = rows.X if constants is None else with_constants(rows.X, constants)
    start = cpu_seconds()
    fit_routed(model, X, rows.y, groups, weights)
    seconds = cpu_seconds() - start
    _one_margin_a_class(model)
    kept = np.flatnonzero(model["select"].get_support()).tolist() if algorithm.selection else None
    return Trained(model if constants is None else HoldsConstants(model, constants), len(rows.y), seconds, kept)


def _one_margin_a_class(model: Any) -> None:
    """Make the SVM that gives the model's margins, if any, give one for each class and not for each pair.

    Three classes make three pairs, so the shape could not tell. The setting changes neither the fit nor `predict`.
    """
    if isinstance(model, Pipeline):
        _one_margin_a_class(model[-1])
    elif isinstance(model, FrozenEstimator):
        _one_margin_a_class(model.estimator)
    elif getattr(model, "decision_function_shape", None) == "ovo":
        model.decision_function_shape = "ovr"
    else:
        for name in {"best_estimator_", "final_estimator_", "estimator_", "model_"} & set(
            getattr(model, "__dict__", ())
        ):
            _one_margin_a_class(getattr(model, name))
