"""Holding features constant, which drops them for an estimator that cannot be without their columns."""

from typing import Any

import numpy as np
import pandas as pd

from mcpbench.algorithms.wrapper import Wrapper


def with_constants(X: pd.DataFrame, constants: pd.DataFrame) -> pd.DataFrame:
    """`X` with each column of the one row `constants` set to that value in every row."""
    first = np.zeros(len(X), np.intp)
    held = {name: column.array.take(first) for name, column in constants.items()}
    return pd.DataFrame({name: held.get(name, column) for name, column in X.items()}, index=X.index)


class HoldsConstants(Wrapper):
    """A model that was fitted with these constants, and is given them whenever it predicts."""

    def __init__(self, estimator: Any, constants: pd.DataFrame) -> None:
        self.estimator = self.model_ = estimator
        self.constants = constants

    def _call(self, method: str, X: pd.DataFrame) -> Any:
        return super()._call(method, with_constants(X, self.constants))
