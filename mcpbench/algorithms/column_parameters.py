"""Parameters that point at columns, which lose their meaning if the columns move."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mcpbench.routing import parts

# In scikit-learn, LightGBM (with its aliases), XGBoost and CatBoost.
POINT_AT_COLUMNS = frozenset(
    {
        "monotonic_cst", "monotone_constraints", "monotone_constraint", "mc", "interaction_cst",
        "interaction_constraints", "categorical_features", "categorical_feature", "categorical_column", "cat_feature",
        "cat_column", "cat_features", "text_features", "embedding_features", "ignored_features", "feature_weights",
        "feature_types", "feature_contri", "feature_contrib", "feature_penalty", "fc", "fp", "max_bin_by_feature",
        "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled", "first_feature_use_penalties",
        "per_object_feature_penalties", "per_float_feature_quantization",
    }
)  # fmt: skip


def column_parameters(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each such parameter that is set, in any part or in a search's grid."""
    for part in parts(estimator):
        given = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        settings = list(given.items())
        grids = given.get("param_grid") or given.get("param_distributions") or []
        for grid in [grids] if isinstance(grids, Mapping) else grids:
            lists = {
                key.rpartition("__")[2]: values for key, values in grid.items() if isinstance(values, list | tuple)
            }
            settings += [(name, value) for name, values in lists.items() for value in values]
        yield from ((name, value) for name, value in settings if name in POINT_AT_COLUMNS and _points(value))


def by_position(value: Any) -> bool:
    """Whether such a parameter's value counts columns, as against naming them."""
    if isinstance(value, str):
        return not value.startswith("name:")  # such as "(0,1,-1)"
    return any(
        by_position(item) if isinstance(item, list | tuple | set) else not isinstance(item, str) for item in value
    )


def _points(value: Any) -> bool:
    if isinstance(value, str):
        return value.startswith("name:") or any(map(str.isdigit, value))  # not a word such as "from_dtype"
    return isinstance(value, list | tuple | Mapping | np.ndarray) and len(value) > 0
