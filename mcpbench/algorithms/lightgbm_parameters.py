"""LightGBM's parameters: their aliases, and which of them it accepts and then ignores."""

import inspect
from collections.abc import Iterator, Mapping
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

# By main name. LightGBM's own documentation says where each applies; the library has no way to ask.
_NEVER_USED = {
    "is for LightGBM's command line": (
        "config task data valid input_model output_model output_result snapshot_freq convert_model "
        "convert_model_language header label_column weight_column group_column ignore_column two_round save_binary "
        "precise_float_parser parser_config_file refit_decay_rate metric_freq is_provide_training_metric "
        "start_iteration_predict num_iteration_predict predict_raw_score predict_leaf_index predict_contrib "
        "predict_disable_shape_check"
    ),
    "is for ranking": (
        "lambdarank_truncation_level lambdarank_norm lambdarank_position_bias_regularization label_gain eval_at "
        "bagging_by_query objective_seed"
    ),
    "is for training on several machines": (
        "tree_learner top_k num_machines machines machine_list_filename local_listen_port time_out pre_partition"
    ),
}
_ONE_AGAINST_REST = ("multiclassova", "multiclass_ova", "ova", "ovr")
_FOR_OBJECTIVES = {
    "alpha": ("huber", "quantile"),
    "fair_c": ("fair",),
    "poisson_max_delta_step": ("poisson",),
    "tweedie_variance_power": ("tweedie",),
    "scale_pos_weight": ("binary", *_ONE_AGAINST_REST),
    "is_unbalance": ("binary", *_ONE_AGAINST_REST),
    "sigmoid": ("binary", *_ONE_AGAINST_REST),
    "pos_bagging_fraction": ("binary",),
    "neg_bagging_fraction": ("binary",),
}
_BAGGING = ("bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction")
# Values that ask for what happens anyway.
_NEUTRAL = {"task": "train", "tree_learner": "serial"} | dict.fromkeys(_BAGGING, 1)


@cache
def aliases() -> dict[str, list[str]]:
    """Return all the names of each parameter, by its main name."""
    from lightgbm.basic import _ConfigAliases

    return _ConfigAliases._get_all_param_aliases()


@cache
def defaults() -> dict[str, Any]:
    """Return the parameters that the scikit-learn classes always send to the library, with their default values."""
    from lightgbm import LGBMModel

    named = inspect.signature(LGBMModel).parameters.values()
    return {parameter.name: parameter.default for parameter in named if parameter.default is not parameter.empty}


def overruled_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value for each of the class's own parameters that is given under an alias.

    Otherwise the class sends its default beside the alias, and the library often prefers the default.
    """
    overrides: dict[str, Any] = {}
    for names in aliases().values():
        values = [given[name] for name in names if name not in defaults() and given.get(name) is not None]
        overrides |= {name: values[0] for name in names if name in defaults() and values}
    return overrides


def forwarded(given: Mapping[str, Any]) -> list[str]:
    """Return the given aliases that the scikit-learn class might ignore. A main name always reaches the library."""
    handled = ("seed", "num_threads", "num_iterations", "objective")  # the class looks for their aliases itself
    shadowed = [names for main, names in aliases().items() if main not in handled and defaults().keys() & names]
    at_risk = {name for names in shadowed for name in names if name not in aliases() and name not in defaults()}
    return sorted((at_risk | set(aliases()["categorical_feature"])) & given.keys())


def declared_categories(given: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Return an (alias, column) pair for each column, by name or position, that `categorical_feature` lists."""
    return [(name, column) for name in aliases()["categorical_feature"] for column in _columns(given.get(name))]


def _columns(value: Any) -> list[Any]:
    """Read a list, or LightGBM's text forms "0,2" and "name:a,b"."""
    if isinstance(value, Integral):
        return [value]
    if not isinstance(value, str):
        return [] if value is None else list(value)
    if value.startswith("name:"):
        return value.removeprefix("name:").split(",")
    items = [] if value in ("", "auto") else [item.strip() for item in value.split(",")]
    return [int(item) if item.isdecimal() else item for item in items]


def has_output_for_each_class(given: Mapping[str, Any]) -> bool:
    """Return whether the objective is meant for three or more classes."""
    return by_main_name(given).get("objective") in ("multiclass", "softmax", *_ONE_AGAINST_REST)


def stops_early(given: Mapping[str, Any]) -> bool:
    return by_main_name(given).get("early_stopping_round", 0) > 0


def inactive(given: Mapping[str, Any], default_objective: str | None) -> Iterator[tuple[str, str]]:
    """Yield each given name that has no effect beside the others, and the reason.

    `default_objective` is None while the target is not known.
    """
    values = by_main_name(given)
    reasons = {name: reason for reason, names in _NEVER_USED.items() for name in names.split()}
    boosting = values.get("boosting")
    is_goss = "goss" in (boosting, values.get("data_sample_strategy"))
    needs = [
        (_BAGGING, "subsample_freq above 0", values.get("bagging_freq")),
        (("drop_rate", "max_drop", "skip_drop", "xgboost_dart_mode", "uniform_drop"), "boosting_type: dart",
         boosting == "dart"),
        (("early_stopping_round",), "a boosting_type other than dart", boosting != "dart"),
        (("early_stopping_min_delta", "first_metric_only"), "early_stopping_rounds", stops_early(given)),
        (("top_rate", "other_rate"), "data_sample_strategy: goss", is_goss),
        (("linear_lambda",), "linear_tree: true", values.get("linear_tree")),
        (("num_grad_quant_bins", "quant_train_renew_leaf", "stochastic_rounding"), "use_quantized_grad: true",
         values.get("use_quantized_grad")),
        (("monotone_penalty", "monotone_constraints_method"), "monotone_constraints", "monotone_constraints" in values),
    ]  # fmt: skip
    reasons |= {name: f"needs {other}" for names, other, is_set in needs if not is_set for name in names}
    if objective := values.get("objective", default_objective):
        for name, objectives in _FOR_OBJECTIVES.items():
            if objective not in objectives:
                reasons[name] = f"is only for the objective {' or '.join(objectives[:2])}"
    for main, reason in reasons.items():
        for name in aliases().get(main, ()):
            if name in given and not _is_neutral(main, given[name]):
                yield name, reason


def _is_neutral(main: str, value: Any) -> bool:
    return value is None or value is False or (np.isscalar(value) and value == _NEUTRAL.get(main, 0))


def by_main_name(given: Mapping[str, Any]) -> dict[str, Any]:
    given = {**given, **overruled_defaults(given)}
    return {main: given[name] for main, names in aliases().items() for name in names if given.get(name) is not None}
