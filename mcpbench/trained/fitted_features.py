"""Reading a fitted model's features and settings, without importing any heavy library."""

from typing import Any


def first_estimator(model: Any) -> Any:
    """Return the estimator that gets the model's input, looking inside scikit-learn's wrappers and Pipelines."""
    if not comes_from(model, "sklearn"):
        return model
    if hasattr(model, "best_estimator_"):
        return first_estimator(model.best_estimator_)
    if type(model).__name__ == "TransformedTargetRegressor" and hasattr(model, "regressor_"):
        return first_estimator(model.regressor_)
    if calibrated := getattr(model, "calibrated_classifiers_", None):
        return first_estimator(calibrated[0].estimator)
    if type(model).__name__ == "FrozenEstimator":
        return first_estimator(model.estimator)
    steps = [step for _, step in getattr(model, "steps", ()) if step not in (None, "passthrough")]
    return first_estimator(steps[0]) if steps else model


def comes_from(model: Any, library: str) -> bool:
    """Return whether the model's class, or one that it inherits from, is that library's."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(model).__mro__)


def fitted_features(model: Any) -> list[str] | None:
    """Return the names of the columns that a model was fitted on, in order. None if it has no names for them."""
    for estimator in (model, first_estimator(model)):
        # These are scikit-learn's, CatBoost's, and those of XGBoost's and LightGBM's Boosters.
        for attribute in ("feature_names_in_", "feature_names_", "feature_names", "feature_name"):
            value = getattr(estimator, attribute, None)
            if value is not None and (attribute != "feature_name" or callable(value)):
                names = list(map(str, value() if callable(value) else value))
                are_defaults = all(name in (str(index), f"Column_{index}") for index, name in enumerate(names))
                return None if are_defaults else names
    return None


def bundle_description(model: Any) -> dict[str, Any]:
    """Return a loaded bundle's model.json, or nothing for any other model. Each bundle has a class of its own."""
    description = getattr(model, "description", None)
    return description if isinstance(description, dict) and "mcpbench" in description.get("versions", ()) else {}
