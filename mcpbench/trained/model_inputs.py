"""Giving a fitted model the columns that it was trained on, with categories coded as they were then.

A file stores categories as plain text or numbers, and a batch of it has only some of them. Boosters need pandas
categories, and where they kept no record of those, they would silently take any codes that they are given.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.labels import label_key
from mcpbench.portable.text import MISSING, as_text, listing
from mcpbench.trained.fitted_features import comes_from, first_estimator, fitted_features

_AS_FRAME = "Give a DataFrame that is read as the training rows were"
_LEAST_IMPORTANCE = 1.0  # in percent; a column that a model hardly uses may change no prediction anyway


@dataclass(frozen=True)
class ModelInputs:
    """The table's columns that a model takes, in its order."""

    columns: list[Any]
    is_order_known: bool  # otherwise the model names no columns, and the user listed none
    as_in_training: Callable[[pd.DataFrame], pd.DataFrame]


def model_inputs(
    name: str, model: Any, present: Sequence[Any], listed: Sequence[str] | None, rest: Sequence[Any], *, from_text: bool
) -> ModelInputs:
    """Find a model's columns among those `present`: by its own names, or else the `listed` ones, or else the `rest`.

    `from_text` says that the table is a text file, whose reader trims cells and takes some of them as missing.
    """
    estimator = first_estimator(model)
    wanted = fitted_features(model) or listed
    columns = list(rest) if wanted is None else _find_columns(name, wanted, present, comes_from(estimator, "lightgbm"))
    return ModelInputs(columns, wanted is not None, partial(_as_in_training, estimator, from_text))


def _find_columns(name: str, wanted: Sequence[str], present: Sequence[Any], is_lightgbm: bool) -> list[Any]:
    """Return the table's column for each wanted name, and raise if one is absent or ambiguous."""
    by_name: dict[str, list[Any]] = {}
    spell = (lambda text: text.replace(" ", "_")) if is_lightgbm else str  # LightGBM stores no spaces
    for column in present:
        by_name.setdefault(spell(str(column)), []).append(column)
    if absent := [column for column in wanted if spell(column) not in by_name]:
        raise InputError(f"The model {name!r} was fitted on {listing(absent)}, which the table lacks.")
    for column in wanted:
        if len(matches := by_name[spell(column)]) > 1:
            raise InputError(
                f"The model {name!r} was fitted on {column!r}, which could be any of {listing(map(str, matches))}. "
                "Drop or rename the columns that it did not use."
            )
    return [by_name[spell(column)][0] for column in wanted]


def _as_in_training(estimator: Any, from_text: bool, X: pd.DataFrame) -> pd.DataFrame:
    """Return `X` with the types and category codes that the estimator was trained on."""
    X = X.copy(deep=False)
    encoded: dict[Any, np.ndarray] = {}
    if comes_from(estimator, "lightgbm"):
        _recode_for_lightgbm(getattr(estimator, "booster_", estimator), X)
    elif comes_from(estimator, "xgboost"):
        _recode_for_xgboost(estimator.get_booster() if hasattr(estimator, "get_booster") else estimator, X)
    elif comes_from(estimator, "catboost"):
        _recode_for_catboost(estimator, X)
        if from_text:
            _check_known_to_catboost(estimator, X)
    else:
        encoded = _encoded_levels(estimator, list(X.columns))
        for column, levels in encoded.items():
            _respell(X, column, levels)
    if from_text:
        categories = {column: X[column].cat.categories for column in X if _is_category(X[column])}
        for column, levels in (categories | encoded).items():
            _check_none_read_as_missing(X[column], levels)
    return X


def _check_none_read_as_missing(column: pd.Series, levels: Iterable[Any]) -> None:
    marks = [level for level in levels if isinstance(level, str) and level.strip().casefold() in MISSING]
    if marks and column.isna().any():
        raise InputError(
            f"{marks[0]!r} was a category of {column.name!r} in training, but in a text file it means missing. "
            f"{_AS_FRAME}"
        )


def _recode_for_lightgbm(booster: Any, X: pd.DataFrame) -> None:
    """Recode `X` in place. LightGBM stores each category column's levels, in order, but not which columns they are."""
    stored = booster.pandas_categorical or []
    declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
    declared = declared if isinstance(declared, list) else []
    text = [_holds_text(X[column]) for column in X]
    by_type = [column for index, column in enumerate(X) if text[index] or _is_category(X[column])]
    by_params = [column for index, column in enumerate(X) if text[index] or index in declared]
    categorical = next((columns for columns in (by_type, by_params) if len(columns) == len(stored)), None)
    if categorical is None and not stored:
        categorical = []  # each text column is then refused by name
    if categorical is None:
        raise InputError(
            f"it was trained on {len(stored)} category columns, but text or categories are in "
            f"{listing(map(str, by_type)) or 'none'}. Give a DataFrame in which just its own have the category dtype"
        )
    levels_of = dict(zip(categorical, stored, strict=True))
    for column in X:
        if column in levels_of:
            X[column] = pd.Categorical.from_codes(_level_codes(X[column], levels_of[column]), levels_of[column])
        else:
            X[column] = _numbers(X[column])


def _recode_for_xgboost(booster: Any, X: pd.DataFrame) -> None:
    """Recode `X` in place. XGBoost stores levels since version 3.1, and only for a DataFrame's category columns."""
    stored = []
    if "c" in (booster.feature_types or ()):  # a linear booster raises if it is asked
        stored = [levels for _, levels in booster.get_categories(export_to_arrow=True).to_arrow() or ()]
    for index, column in enumerate(X):
        levels = stored[index] if index < len(stored) else None
        if levels is None:
            X[column] = _numbers(X[column])
        elif pa.types.is_integer(levels.type) or levels.buffers()[2].to_pybytes().isascii():
            known = pd.Index(levels.to_pandas())
            codes = _level_codes(X[column], list(known))
            if ((codes < 0) & X[column].notna()).any():
                raise InputError(f"{column!r} holds a category that it was not trained on, which XGBoost refuses")
            X[column] = pd.Categorical.from_codes(codes, known)
        else:
            X[column] = X[column].astype("category")
            _check_same_levels(X[[column]], levels)


def _check_same_levels(X: pd.DataFrame, stored: pa.Array) -> None:
    """Raise unless the levels are those of training. XGBoost 3.2 truncates non-ASCII levels, and so recodes wrongly."""
    import xgboost

    given = xgboost.DMatrix(X, enable_categorical=True).get_categories(export_to_arrow=True).to_arrow() or []
    column, levels = given[0]
    if not stored.equals(levels):
        raise InputError(
            f"XGBoost cannot match the categories of {column!r} by name, since some are not ASCII. Give a DataFrame in "
            "which that column has the categories that it had in training, in the same order"
        )


def _recode_for_catboost(model: Any, X: pd.DataFrame) -> None:
    """Check and convert `X` in place. CatBoost hashes each category's text, so only a number's spelling can differ."""
    categorical = model.get_cat_feature_indices()
    other = [*model.get_text_feature_indices(), *model.get_embedding_feature_indices()]
    for index, column in enumerate(X):
        if index in categorical:
            if X[column].isna().any():
                raise InputError(f"{column!r} has missing values, which CatBoost refuses. Fill them as in training")
            if pd.api.types.is_float_dtype(X[column]):
                raise InputError(f"{column!r} holds floats, but CatBoost took it as text or whole numbers")
        elif index not in other:
            X[column] = _numbers(X[column])


def _check_known_to_catboost(model: Any, X: pd.DataFrame) -> None:
    """Raise if replacing a column with an unseen level changes no prediction, since CatBoost then knows none of it."""
    predict = partial(model.predict, prediction_type="RawFormulaVal")
    original = predict(X)
    importances = model.get_feature_importance(type="PredictionValuesChange")
    for index in model.get_cat_feature_indices():
        unseen = X.copy(deep=False)
        unseen.isetitem(index, "(a level that it never saw)")
        if importances[index] > _LEAST_IMPORTANCE and np.array_equal(original, predict(unseen)):
            raise InputError(
                f"it knows none of the categories of {X.columns[index]!r} as the text file spells them. {_AS_FRAME}"
            )


def _encoded_levels(estimator: Any, columns: list[Any]) -> dict[Any, np.ndarray]:
    """Return the levels of each column that goes to one of scikit-learn's encoders, directly or after an imputer."""
    if not comes_from(estimator, "sklearn"):
        return {}
    if steps := getattr(estimator, "steps", None):
        past_imputer = len(steps) > 1 and type(steps[0][1]).__name__ == "SimpleImputer"
        return _encoded_levels(steps[int(past_imputer)][1], columns)
    by_column: dict[Any, np.ndarray] = {}
    for _, branch, chosen in getattr(estimator, "transformers_", ()):
        if isinstance(chosen, list | pd.Index) and all(isinstance(key, str) and key in columns for key in chosen):
            by_column |= _encoded_levels(branch, list(chosen))
    if len(levels := getattr(estimator, "categories_", ())) == len(columns):
        by_column |= dict(zip(columns, levels, strict=True))
    return by_column


def _respell(X: pd.DataFrame, column: Any, levels: np.ndarray) -> None:
    """Restore the spelling of training in place, since an encoder may ignore " a" read as "a", or "1" read as 1."""
    codes = _level_codes(X[column], levels.tolist())
    given = X[column].to_numpy(object, na_value=None)
    if (levels[codes[codes >= 0]] != given[codes >= 0]).any():
        X[column] = pd.Series(np.where(codes >= 0, levels[codes], X[column]), X.index, levels.dtype)


def _level_codes(column: pd.Series, levels: list[Any]) -> np.ndarray:
    """Return the index of each value's level, or -1 if it is missing or new.

    A text file loses a value's padding and its type, so " a" also matches "a", and "01" matches 1.
    """
    positions, distinct = pd.factorize(column)
    exact = {level: code for code, level in enumerate(levels) if not pd.isna(level)}
    are_numbers = len(distinct) > 0 and not _holds_text(column)
    by_spelling: dict[str, list[int]] = {}
    for level, code in exact.items():
        by_spelling.setdefault(_spelling(level, are_numbers), []).append(code)
    codes = []
    for value in distinct.tolist():
        matches = [exact[value]] if value in exact else by_spelling.get(_spelling(value, are_numbers), [-1])
        if len(matches) > 1:
            raise InputError(f"a value of {column.name!r} could be any of {len(matches)} of its categories in training")
        codes.append(matches[0])
    was_text = [isinstance(level, str) for level in exact]
    if codes and exact and max(codes) < 0 and are_numbers == all(was_text):
        now, then = ("numbers", "text") if are_numbers else ("text", "numbers")
        raise InputError(f"{column.name!r} holds {now}, but its categories in training were {then}")
    return np.array([*codes, -1])[positions]


def _spelling(value: Any, as_number: bool) -> str:
    """Return text that is the same for a level and for the value that a file gives back for it."""
    text = label_key(str(as_text(value)))
    if not as_number or not isinstance(value, str):
        return text
    number = pd.to_numeric(text, errors="coerce")
    return text.lower() if pd.isna(number) else as_text(np.asarray(number).item())


def _numbers(column: pd.Series) -> pd.Series:
    """Return a column that the model took as numbers. Raise for categories, which it may have had in any coding."""
    if _holds_text(column) or _is_category(column):
        raise InputError(
            f"{column.name!r} holds text or categories, and the model keeps no categories for it. Give the plain "
            "numbers that it was trained on"
        )
    return column.astype(float) if column.dtype == object else column  # decimals, or booleans with missing values


def _is_category(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _holds_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column.cat.categories if _is_category(column) else column) == "string"
