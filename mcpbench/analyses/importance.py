"""Which features an algorithm's predictions depend on most, by a global surrogate model.

A small random forest is fitted to the algorithm's stored out-of-fold predictions, and its importances are read. So the
result is about the very models that decided, blends included, and none of them is fitted or called again.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.preprocessing import TargetEncoder

from mcpbench import seeds
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.predictions import FoldPredictions, Predictions
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.units import Output, Unit

STAGE = "Ranking features"
LEAST_FIDELITY = 0.5  # the share of the predictions' variance that the surrogate must explain on rows left out of it
# The most rows and cells. Categories are encoded on more rows than the forest gets, since a level may be rare.
_ENCODED = (100_000, 10_000_000)
_FITTED = (10_000, 1_000_000)
_MOST_STORED = 20


def rank_features(experiment: Experiment, session: Session, name: str, predictions: Predictions) -> dict[str, float]:
    """Return an algorithm's most important features, each with its share of the total, largest first.

    The result is empty if the surrogate cannot imitate the algorithm, as when that reads free text.
    """
    folds = predictions.only([name]).folds
    features = experiment.algorithm(name).features(predictions.blocks.schema.features)
    key = seeds.digest("importance", predictions.fits[name])
    unit = Unit(predictions.folder / "derived", key, dict[str, float], partial(_shares, folds, name, features))
    (outcome,) = session.runner(STAGE).run_in_order([Submission(unit)])
    return {} if isinstance(outcome, Failure) else outcome


def _shares(folds: Sequence[FoldPredictions], name: str, features: list[str]) -> Output[dict[str, float]]:
    rng = seeds.generator(folds[0].blocks.seed, "importance")
    encoded_rows, fitted_rows = (min(rows, cells // len(features)) for rows, cells in (_ENCODED, _FITTED))
    tables, outputs, classes = zip(
        *(_read(fold, name, features, encoded_rows // len(folds), rng) for fold in folds), strict=True
    )
    predicted = np.concatenate(outputs)
    if not predicted.std(axis=0).any():
        return Output({})
    predicted /= np.abs(predicted).max()
    X = _as_numbers(pd.concat(tables, ignore_index=True), predicted[:, predicted.var(axis=0).argmax()])
    kept = _sample(np.concatenate(classes), fitted_rows, rng)
    y = predicted[kept].squeeze()
    forest = RandomForestRegressor(20, min_samples_leaf=2, max_samples=0.5, oob_score=True, random_state=0)
    forest.fit(X.iloc[kept].to_numpy(), y)
    if r2_score(y, forest.oob_prediction_, multioutput="variance_weighted") < LEAST_FIDELITY:
        return Output({})
    shares = pd.Series(forest.feature_importances_, features)
    return Output(shares[shares > 0].nlargest(_MOST_STORED).to_dict())


def _read(
    fold: FoldPredictions, name: str, features: list[str], size: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Return a sample of a fold's features, its predictions with a column for each output, and its classes."""
    rows = fold.rows(with_features=True)
    made = fold.read(name)
    if n_classes := len(fold.blocks.schema.classes):
        outputs = np.eye(n_classes)[made.predicted] if made.ranking is None else made.ranking
    else:
        outputs = (made.predicted if rows.exposure is None else made.predicted / rows.exposure)[:, None]
    classes = made.actual if n_classes else np.zeros(len(outputs), int)
    kept = _sample(classes, size, rng)
    return rows.X[features].iloc[kept], outputs[kept].astype(float), classes[kept]


def _sample(classes: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the indices of a sample that takes from each class in turn, so that a rare one is kept whole."""
    order = rng.permutation(len(classes))
    turn = pd.Series(classes[order]).groupby(classes[order]).cumcount().to_numpy()
    return order[np.argsort(turn, kind="stable")[:size]]


def _as_numbers(X: pd.DataFrame, predicted: np.ndarray) -> pd.DataFrame:
    """Replace numbers and times by their ranks, and each category by the mean prediction for its other rows."""
    nominal = list(X.select_dtypes(exclude=["number", "datetime", "timedelta"]))
    numbers = X.drop(columns=nominal).rank()
    if nominal:
        codes = X[nominal].apply(lambda column: pd.factorize(column)[0])
        encoder = TargetEncoder(target_type="continuous", random_state=0)
        numbers[nominal] = encoder.fit_transform(codes.to_numpy(), predicted)
    return numbers[list(X)]
