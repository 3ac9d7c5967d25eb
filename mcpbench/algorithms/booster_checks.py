"""Refuse, before any fit, a booster's parameter that its library would accept and then ignore."""

import inspect
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterSampler

from mcpbench.algorithms import lightgbm_parameters
from mcpbench.algorithms.boosters import CatBoost, LightGBM, XGBoost, wrapper_for
from mcpbench.algorithms.encoding import COLUMN_PARAMETERS
from mcpbench.algorithms.names import BOOSTERS
from mcpbench.errors import InputError, suggestion
from mcpbench.routing import parts, search_grids

CANDIDATES = 30  # of a search, that are checked
XGBOOST_ALIASES = (
    ("learning_rate", "eta"),
    ("gamma", "min_split_loss"),
    ("reg_lambda", "lambda"),
    ("reg_alpha", "alpha"),
    ("random_state", "seed"),
)
_CATBOOST_FILES = "save_snapshot snapshot_file snapshot_interval output_borders"
# Tutorials and printed models are full of these, and a model is the same with or without them.
_ONLY_FOR_LOGS = ("silent", "verbose", "verbosity")
_NEUTRAL = {"scale_pos_weight": 1, "use_label_encoder": False, "predictor": "auto"}

Faults = Iterator[tuple[str, str]]  # a parameter's name, and the rest of a sentence that says what is wrong with it


def check_boosters(estimator: Any, written: Collection[str], classes: int | None) -> None:
    """Refuse a parameter without effect, in any booster in the estimator or in a search's candidates.

    `written` are the names in the entry's `params`, which count as given even at their defaults. `classes` is the
    number of classes, or None while the table has not been read.
    """
    searches = [part for part in parts(estimator) if search_grids(part) and _boosters(part)]
    searched = {id(booster) for search in searches for booster in _boosters(search)}
    for booster in _boosters(estimator):
        if id(booster) not in searched:
            _check([booster], written if booster is getattr(estimator, "estimator", None) else (), classes)
    for search in searches:
        _check([booster for candidate in _candidates(search) for booster in _boosters(candidate)], (), classes)


def _boosters(estimator: Any) -> list[Any]:
    return [part for part in parts(estimator) if wrapper_for(part)]


def _candidates(search: Any) -> list[Any]:
    """Return a sample of the estimators that a search would fit. An invalid grid is left for the fit to refuse."""
    with suppress(TypeError, ValueError, RuntimeError), warnings.catch_warnings(action="ignore"):
        drawn = ParameterSampler(search_grids(search), CANDIDATES, random_state=0)
        return [clone(search.estimator).set_params(**clone(settings, safe=False)) for settings in drawn]
    return []


def _check(boosters: list[Any], written: Collection[str], classes: int | None) -> None:
    """Refuse a parameter that has no effect in any of these boosters. A search may well need it in only some."""
    refusals: dict[tuple[Any, str], str] = {}
    effective: set[tuple[Any, str]] = set()
    for booster in boosters:
        library = wrapper_for(booster)
        assert library is not None
        given = user_parameters(booster, written)
        ignored = _FAULTS[library](booster, given, classes)
        faults = {name: fault for name, fault in ignored if not _is_harmless(name, given[name])}
        if classes and given.get("num_class", classes) not in (classes, 1 if classes == 2 else classes):
            faults["num_class"] = f"does not match the target, which has {classes} classes"
        effective |= {(library, name) for name in given if name not in faults}
        for name, fault in faults.items():
            refusals[library, name] = f"{library.__name__}'s {name!r} {fault}"
    for key, refusal in refusals.items():
        if key not in effective:
            raise InputError(refusal if refusal.endswith((".", "?")) else f"{refusal}. Leave it out.")


def _is_harmless(name: str, value: Any) -> bool:
    """Return whether the model is the same with this parameter ignored."""
    return name in _ONLY_FOR_LOGS or (name in _NEUTRAL and _equal(value, _NEUTRAL[name]))


def user_parameters(booster: Any, written: Collection[str]) -> dict[str, Any]:
    """Return the parameters that the user set, without those that a subclass of theirs adds."""
    defaults = lightgbm_parameters.defaults() if wrapper_for(booster) is LightGBM else {}
    library = next(base for base in type(booster).__mro__ if base.__module__.partition(".")[0] in BOOSTERS)
    subclasses = type(booster).__mro__[: type(booster).__mro__.index(library)]
    added = {name for subclass in subclasses for name in inspect.signature(subclass).parameters}
    added -= set(library().get_params()) | set(inspect.signature(library).parameters)
    return {
        name: value
        for name, value in booster.get_params(deep=False).items()
        if value is not None and name not in added and (name in written or not _equal(value, defaults.get(name)))
    }


def _equal(first: Any, second: Any) -> bool:
    return bool(np.array_equal(np.asarray(first, object), np.asarray(second, object)))


def _given_twice(given: Mapping[str, Any], aliases: Iterable[Iterable[str]]) -> Faults:
    for names in aliases:
        used = [name for name in names if name in given]
        for name in used:
            if others := [other for other in used if not _equal(given[other], given[name])]:
                yield name, f"and {others[0]!r} are one parameter, and only one value would count. Give one of them."


def _lightgbm(booster: Any, given: Mapping[str, Any], classes: int | None) -> Faults:
    aliases = lightgbm_parameters.aliases()
    known = [*lightgbm_parameters.defaults(), *(name for names in aliases.values() for name in names)]
    for name in given:
        if name not in known:
            yield name, f"is not one of its parameters, and would be ignored.{suggestion(name, known)}"
    yield from _given_twice(given, (names for main, names in aliases.items() if main != "num_threads"))
    # Before the table is read, a regression's entry may have been built for classification.
    objective = None if classes is None else {0: "regression", 2: "binary"}.get(classes, "multiclass")
    for name, reason in lightgbm_parameters.inactive(given, objective):
        yield name, f"{reason}, so it would be ignored."


def _xgboost(booster: Any, given: Mapping[str, Any], classes: int | None) -> Faults:
    yield from _given_twice(given, XGBOOST_ALIASES)
    if callable(given.get("objective")) and "scale_pos_weight" in given:
        yield "scale_pos_weight", "is only for the library's own objectives, so it would be ignored."
    import xgboost

    known = list(xgboost.XGBModel().get_params())
    for name in _unused_by_xgboost(booster, classes):
        if name in given and not (name == "class_weight" and is_classifier(booster)):  # our wrapper applies that
            hint = "" if name in known else suggestion(name, known)
            yield name, f"is unknown, or is not used with this booster and objective, so it would be ignored.{hint}"


def _unused_by_xgboost(booster: Any, classes: int | None) -> list[str]:
    """Return the parameters that XGBoost itself warns are unused when it is configured."""
    import xgboost

    left_out = {*COLUMN_PARAMETERS, "device", "eval_metric"}
    params = {name: value for name, value in booster.get_xgb_params().items() if name not in left_out}
    if callable(params.get("objective")):
        params["objective"] = "binary:logistic" if is_classifier(booster) else "reg:squarederror"
    if (classes or 0) > 2 or str(params.get("objective")).startswith("multi:"):
        params |= {"objective": "multi:softprob", "num_class": classes or 3}
    params |= {"validate_parameters": True, "verbosity": 1, "n_jobs": 1}
    one_cell = xgboost.DMatrix(np.zeros((1, 1)), nthread=1)
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        xgboost.config_context(verbosity=1),
        suppress(xgboost.core.XGBoostError),  # a bad value, which the fit will report
    ):
        xgboost.Booster(params, [one_cell]).save_config()
    unused = [str(warning.message) for warning in caught or () if "are not used" in str(warning.message)]
    return [name for message in unused for name in re.findall(r'"([^"]+)"', message)]


def _catboost(booster: Any, given: Mapping[str, Any], classes: int | None) -> Faults:
    """Yield the few ignored parameters. CatBoost itself refuses unknown names and most bad combinations."""
    yield from _given_twice(given, [("loss_function", "objective")])
    if given.get("best_model_min_trees") and not CatBoost(booster).stops_early:
        yield "best_model_min_trees", "needs early_stopping_rounds, so it would be ignored."
    yield from ((name, "is for files, and fits here write none") for name in _CATBOOST_FILES.split() if given.get(name))
    if given.get("grow_policy", "SymmetricTree") == "SymmetricTree":
        fault = "needs grow_policy: Depthwise or Lossguide, so it would be ignored."
        yield from ((name, fault) for name in ("min_data_in_leaf", "min_child_samples") if given.get(name, 1) != 1)
    loss = str(given.get("objective", given.get("loss_function", "")))
    is_bayesian = classes is None or classes > 2 or loss.startswith("Multi") or given.get("task_type") == "GPU"
    if "bagging_temperature" in given and given.get("bootstrap_type", is_bayesian) not in ("Bayesian", True):
        yield "bagging_temperature", "needs bootstrap_type: Bayesian, so it would be ignored."


_FAULTS: dict[type, Any] = {LightGBM: _lightgbm, XGBoost: _xgboost, CatBoost: _catboost}
