"""A fit's predictions as they are stored in work/."""

import numpy as np

from mcpbench.execution.units import Arrays, read_arrays
from mcpbench.metrics.measure import PredictionArrays
from mcpbench.storage.folder import Folder


def as_arrays(place: int, predictions: PredictionArrays) -> Arrays:
    """The arrays that a fit stores for one test set."""
    arrays = {f"actual{place}": predictions.actual, f"predicted{place}": predictions.predicted}
    if predictions.ranking is not None:
        arrays[f"{'probabilities' if predictions.are_probabilities else 'margins'}{place}"] = predictions.ranking
    if predictions.weights is not None:
        arrays[f"weights{place}"] = predictions.weights
    return {name: array.astype(np.int16) if array.dtype.kind == "i" else array for name, array in arrays.items()}


def read_predictions(folder: Folder, unit: str, place: int) -> PredictionArrays:
    """The predictions that a finished fit stored for one test set, in the order in which that set loads."""
    stored = read_arrays(folder, unit)
    ranking = stored.get(f"probabilities{place}", stored.get(f"margins{place}"))
    actual, predicted = (stored[f"{name}{place}"] for name in ("actual", "predicted"))
    if actual.dtype.kind == "i":
        actual, predicted = actual.astype(np.int64), predicted.astype(np.int64)
    return PredictionArrays(
        actual, predicted, ranking, f"probabilities{place}" in stored, stored.get(f"weights{place}")
    )
