"""Choose the preprocessing that `preprocess: auto` puts before an estimator. It is fitted with the estimator."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils import InputTags, get_tags

from mcpbench.algorithms.boosters import Booster
from mcpbench.algorithms.wrapper import Wrapper
from mcpbench.portable.encoders import DENSE_COLUMNS, DENSE_LEVELS, CommonLevels, OneHot
from mcpbench.routing import Forwarder, fit_routed, is_search, parts, search_grids
from mcpbench.selection import RandomizationSelector

BOOSTING_LEVELS = 250  # its 255 bins must also hold "other" and missing
SPARSE_LEVELS = 10_000

_VOTING = (ensemble.VotingClassifier, ensemble.VotingRegressor)
_ENSEMBLES = (*_VOTING, ensemble.StackingClassifier, ensemble.StackingRegressor)
_PASS_FRAMES_ON = (CalibratedClassifierCV, FixedThresholdClassifier, TunedThresholdClassifierCV, OneVsRestClassifier)

# Parameters that refer to columns, and so break if columns move: in scikit-learn, LightGBM, XGBoost and CatBoost.
COLUMN_PARAMETERS = frozenset(
    {
        "monotonic_cst", "monotone_constraints", "monotone_constraint", "mc", "interaction_cst",
        "interaction_constraints", "categorical_features", "categorical_feature", "categorical_column", "cat_feature",
        "cat_column", "cat_features", "text_features", "embedding_features", "ignored_features", "feature_weights",
        "feature_types", "feature_contri", "feature_contrib", "feature_penalty", "fc", "fp", "max_bin_by_feature",
        "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled", "first_feature_use_penalties",
        "per_object_feature_penalties", "per_float_feature_quantization",
    }
)  # fmt: skip


class EncodedMember(Forwarder, Wrapper):
    """A member of an ensemble, with an encoding of its own because other members read the frame as it is."""

    def fit(self, X: pd.DataFrame, y: np.ndarray, groups: Any = None, sample_weight: Any = None) -> Self:
        self.model_ = with_encoding(clone(self.estimator, safe=False))
        fit_routed(self.model_, X, y, groups, sample_weight)
        return self


def with_encoding(estimator: Any) -> Any:
    """Return the estimator behind the encoding that suits it, or unchanged if it reads mixed DataFrames."""
    if _reads_frames(estimator):
        _encode_members(estimator)
        return estimator
    core = _searched(estimator)
    if isinstance(core, ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor):
        return Pipeline([("levels", CommonLevels(BOOSTING_LEVELS)), ("model", estimator)])
    tags = _input_tags(core)
    # Indicators are further columns, which a parameter with an entry for each column would not expect.
    imputer = SimpleImputer(strategy="median", add_indicator=not any(column_parameters(estimator)))
    numbers: Any = make_pipeline(imputer, MinMaxScaler(clip=True) if tags.positive_only else StandardScaler())
    inside = list(parts(core))
    if any(map(_preprocesses, inside)):
        # Its own steps may be the very thing that is compared, so it gets only what it could not run without.
        numbers = "passthrough" if any(type(part).__name__.endswith("Imputer") for part in inside) else imputer
    # Sparse input slows many estimators, so only those known to handle it well get every level.
    if isinstance(core, LogisticRegression) or (isinstance(core, Ridge) and core.solver == "auto"):
        levels = CommonLevels(SPARSE_LEVELS)
        columns = OneHot(numbers, "always")
    elif tags.sparse and not any(isinstance(part, Booster) for part in inside):  # XGBoost takes its zeros as missing
        levels = CommonLevels(DENSE_LEVELS)
        columns = OneHot(numbers, "if large")
    else:
        levels = CommonLevels(DENSE_LEVELS, DENSE_COLUMNS)
        columns = OneHot(numbers, "never")
    return Pipeline([("levels", levels), ("columns", columns), ("model", estimator)])


def behind_one_hot(encoded: Any) -> Iterator[Any]:
    """Yield the parts of what `with_encoding` returned that get one-hot columns."""
    for part in parts(encoded):
        if isinstance(part, EncodedMember):
            yield from behind_one_hot(with_encoding(part.estimator))
        elif isinstance(part, Pipeline) and isinstance(dict(part.steps).get("columns"), OneHot):
            yield part[-1]


def column_parameters(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each parameter that refers to columns, in any part or in a search's grid."""
    for part in parts(estimator):
        settings = list(part.get_params(deep=False).items()) if hasattr(part, "get_params") else []
        for grid in search_grids(part):
            for key, values in grid.items():
                if isinstance(values, list | tuple):
                    settings += [(key.rpartition("__")[2], value) for value in values]
        yield from ((name, value) for name, value in settings if name in COLUMN_PARAMETERS and _lists_columns(value))


def _lists_columns(value: Any) -> bool:
    if isinstance(value, str):
        return value.startswith("name:") or any(map(str.isdigit, value))  # not a word such as "from_dtype"
    return isinstance(value, list | tuple | Mapping | np.ndarray) and len(value) > 0


def _input_tags(estimator: Any) -> InputTags:
    try:
        return get_tags(estimator).input_tags
    except AttributeError:  # it, or a part of it, does not follow scikit-learn's conventions
        return InputTags()


def _searched(estimator: Any) -> Any:
    """Return the estimator inside any parameter searches, which decides the encoding."""
    while not isinstance(estimator, FrozenEstimator) and is_search(estimator):
        estimator = estimator.estimator
    return estimator


def _receivers(estimator: Any) -> list[Any]:
    """Return the parts to which a composite passes its input frame unchanged."""
    if isinstance(estimator, FrozenEstimator):
        return []
    if isinstance(estimator, _ENSEMBLES):
        return [member for _, member in estimator.estimators if not isinstance(member, str)]
    if isinstance(estimator, Pipeline):
        return [step for _, step in estimator.steps if not isinstance(step, RandomizationSelector)][:1]
    if isinstance(estimator, TransformedTargetRegressor):
        return [estimator.regressor]
    return [estimator.estimator] if isinstance(estimator, _PASS_FRAMES_ON) or is_search(estimator) else []


def _reads_frames(estimator: Any) -> bool:
    # A frozen model expects the columns that it was fitted on, which no encoding of ours would give it.
    if any(_is_encoder(part) or isinstance(part, FrozenEstimator) for part in parts(estimator)):
        return True
    if isinstance(estimator, Booster):
        return estimator.takes_categories
    if isinstance(estimator, ensemble.BaggingClassifier):  # it passes on object arrays, which only our learners read
        return hasattr(_searched(estimator.estimator), "feature_score")
    if getattr(estimator, "passthrough", False) is True:  # a stack's last estimator gets the columns too
        return False
    choices = [values for grid in search_grids(estimator) for values in grid.values() if isinstance(values, list)]
    if not all(_reads_frames(choice) for values in choices for choice in values if hasattr(choice, "predict")):
        return False
    return hasattr(estimator, "feature_score") or any(map(_reads_frames, _receivers(estimator)))


def _encode_members(estimator: Any) -> None:
    """Give an encoding to each member that needs one, in every ensemble that gets the frame as it is."""
    if isinstance(estimator, _ENSEMBLES):
        estimator.estimators = [
            (name, member if isinstance(member, str) or _reads_frames(member) else EncodedMember(member))
            for name, member in estimator.estimators
        ]
    for receiver in _receivers(estimator):
        _encode_members(receiver)


def _is_encoder(part: Any) -> bool:
    """Return whether this step encodes text. Going by the class name covers other libraries' encoders too."""
    return isinstance(part, ColumnTransformer) or type(part).__name__.endswith(("Encoder", "TableVectorizer"))


def _preprocesses(part: Any) -> bool:
    return isinstance(part, Pipeline) and any(
        not isinstance(step, RandomizationSelector) for _, step in part.steps[:-1]
    )
