"""The columns that a model says it was fitted on. This is needed before any heavy library is loaded."""

from typing import Any


def fitted_features(model: Any) -> list[str] | None:
    """Their names, by scikit-learn's attribute or CatBoost's. None if it was fitted on an array."""
    for attribute in ("feature_names_in_", "feature_names_"):
        if (found := getattr(model, attribute, None)) is not None:
            names = list(map(str, found))
            made_up = all(name in (str(index), f"Column_{index}") for index, name in enumerate(names))
            return None if made_up else names
    return None
