"""A frame in the form that a fitted LightGBM, XGBoost or CatBoost model takes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .text import as_text

_MISSING = "\x00missing"  # CatBoost refuses NaN among levels


@dataclass(frozen=True)
class BoosterColumns:
    """The names and the category codes that a booster was fitted with.

    Columns stay in their order. An ordinal column becomes its rank, and a level that training lacked is missing.
    """

    names: Mapping[Any, str]  # for each column, the name that the library knows it by
    levels: Mapping[Any, pd.CategoricalDtype]
    # CatBoost takes these two kinds of column as words, and not as codes.
    nominal: Collection[Any] = ()
    texts: Collection[Any] = ()

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the frame that the library takes. A frame in that form stays the same."""
        columns = {new: self.encode(name, X[name if name in X else new]) for name, new in self.names.items()}
        return pd.DataFrame(columns, copy=False)

    def encode(self, name: Any, column: pd.Series) -> Any:
        """Return one column of that frame."""
        if name in self.nominal or name in self.texts:
            return self._words(name, column)
        if name not in self.levels:
            return column.to_numpy()
        known = self.levels[name]
        if _is_coded(column, known):
            return column.array
        column = column.astype("category")
        codes = np.append(known.categories.get_indexer(column.cat.categories), -1)[column.cat.codes.to_numpy()]
        if known.ordered or known.categories.empty:
            return np.where(codes < 0, np.nan, codes)
        return pd.Categorical.from_codes(codes, categories=np.arange(len(known.categories)))

    def numbers(self, name: Any, column: pd.Series) -> np.ndarray:
        """Return one column of the array that LightGBM takes in place of that frame."""
        encoded = self.encode(name, column)
        return np.where(encoded.codes < 0, np.nan, encoded.codes) if isinstance(encoded, pd.Categorical) else encoded

    def _words(self, name: Any, column: pd.Series) -> Any:
        codes, levels = pd.factorize(column)
        words = np.array([*map(as_text, levels.tolist()), "" if name in self.texts else _MISSING], object)
        if name in self.texts:
            return words[codes]
        distinct, levels = pd.factorize(words)
        return pd.Categorical.from_codes(distinct[codes], categories=levels)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values, without the levels of the columns that are taken as words."""
        coded = {name: own for name, own in self.levels.items() if name not in self.nominal and name not in self.texts}
        return {
            "names": dict(self.names),
            "levels": {name: own.categories.tolist() for name, own in coded.items()},
            "ordinal": [name for name, own in coded.items() if own.ordered],
            "nominal": sorted(self.nominal),
            "texts": sorted(self.texts),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        levels = {name: pd.CategoricalDtype(own, name in stored["ordinal"]) for name, own in stored["levels"].items()}
        return cls(stored["names"], levels, set(stored["nominal"]), set(stored["texts"]))


def is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column.dtype)


def _is_coded(column: pd.Series, known: pd.CategoricalDtype) -> bool:
    """Return whether the column already holds the codes of these levels, and cannot be the levels themselves."""
    if known.ordered:
        return not is_text(column) and not pd.api.types.is_numeric_dtype(known.categories)
    if not isinstance(column.dtype, pd.CategoricalDtype) or known.categories.dtype.kind in "iu":
        return False
    levels = column.cat.categories
    return levels.dtype.kind == "i" and np.array_equal(levels, np.arange(len(known.categories))) and len(levels) > 0
