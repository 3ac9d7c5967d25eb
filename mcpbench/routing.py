"""Walk the parts of a composite estimator, and fit it so that groups and weights reach the right ones."""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, StackingClassifier, StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegressionCV, RidgeClassifierCV, RidgeCV
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

WEIGHTS = "sample_weight"


def parts(value: Any) -> Iterator[Any]:
    """Yield an estimator and every object in its parameters, at any depth. A frozen model is not opened."""
    for part in _leaves(value):
        yield part
        if hasattr(part, "get_params") and not isinstance(part, FrozenEstimator):
            yield from parts(part.get_params(deep=False))


def _leaves(value: Any) -> Iterator[Any]:
    """Yield the objects inside nested mappings and lists, skipping classes, numbers and text."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    elif not isinstance(value, type | str | int | float | None):
        yield value


def is_search(part: Any) -> bool:
    """Return whether this is a parameter search, such as GridSearchCV."""
    return hasattr(part, "param_grid") or hasattr(part, "param_distributions")


def search_grids(part: Any) -> Sequence[Mapping[str, Any]]:
    """Return a search's parameter grids. Any other estimator has none, and nor has a frozen search."""
    grids = getattr(part, "param_grid", None) or getattr(part, "param_distributions", None)
    if not grids or isinstance(part, FrozenEstimator):
        return []
    return [grids] if isinstance(grids, Mapping) else grids


def splits_by_group(part: Any) -> bool:
    """Return whether this is a splitter that needs groups, such as GroupKFold."""
    return hasattr(part, "get_n_splits") and bool(get_routing_for_object(part).consumes("split", ["groups"]))


def fit_takes(part: Any, parameter: str) -> bool:
    """Return whether the part has a `fit` method with this parameter."""
    return callable(getattr(part, "fit", None)) and has_fit_parameter(part, parameter)


def takes_weights(scorer: Any) -> bool:
    """Return whether a metric or scorer names `sample_weight`. One with only **kwargs might silently drop it."""
    return WEIGHTS in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters


class Forwarder:
    """A mixin for our wrappers whose `fit` passes groups and weights to their `estimator` through `fit_routed`."""

    __metadata_request__fit: ClassVar = {WEIGHTS: True}
    estimator: Any


class _RoutingMixin:
    """A mixin that lets AdaBoost work under metadata routing, where scikit-learn's own classes raise."""

    get_metadata_routing = BaseEstimator.get_metadata_routing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with config_context(enable_metadata_routing=False):
            return super().fit(X, y, sample_weight)  # type: ignore[misc]


class AdaBoostClassifier(_RoutingMixin, ensemble.AdaBoostClassifier):
    """scikit-learn's classifier, with routing. Exported models name this class."""


class AdaBoostRegressor(_RoutingMixin, ensemble.AdaBoostRegressor):
    """scikit-learn's regressor, with routing. Exported models name this class."""


_WITH_ROUTING = {ensemble.AdaBoostClassifier: AdaBoostClassifier, ensemble.AdaBoostRegressor: AdaBoostRegressor}


def fit_routed(estimator: Any, X: Any, y: Any, groups: np.ndarray | None, weights: np.ndarray | None = None) -> None:
    """Fit in place. Groups go to each splitter that needs them, and to each part whose `fit` has that parameter.

    Weights go to each part that predicts and can take them, and to the scoring inside a search; not to transformers.
    scikit-learn's routing takes both through Pipelines, searches and ensembles. Some estimators refuse to work under
    it, so it is on only where a plain keyword will not do.
    """
    with _stack_split_by_group(estimator, X, y, groups):
        route = _route(estimator, grouped=groups is not None, weighted=weights is not None)
        given = {keyword: groups if keyword == "groups" else weights for keyword in route.keywords}
        with config_context(enable_metadata_routing=route.by_request if given else None):
            estimator.fit(X, y, **given)


@contextmanager
def _stack_split_by_group(estimator: Any, X: Any, y: Any, groups: np.ndarray | None) -> Iterator[None]:
    """Give a stack its folds as lists of rows while it is fitted, since it routes no groups to its own splitter."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    splitter = estimator.cv if isinstance(estimator, StackingClassifier | StackingRegressor) else None
    if splitter is None or groups is None or not splits_by_group(splitter):
        yield
        return
    estimator.cv = list(splitter.split(X, y, groups))
    try:
        yield
    finally:
        estimator.cv = splitter


def without_weights(estimator: Any, *, grouped: bool) -> list[str]:
    """Return the names of the parts that `fit_routed` cannot pass weights to. It may change routing requests."""
    try:
        return list(dict.fromkeys(_route(estimator, grouped=grouped, weighted=True).unweighted))
    except Exception:  # its fit will hit the same error and report it, and the other algorithms can still run
        return []


class _Route(NamedTuple):
    keywords: list[str]  # for `fit`
    by_request: bool  # whether scikit-learn's routing must be on
    unweighted: list[str]


def _route(estimator: Any, *, grouped: bool, weighted: bool) -> _Route:
    """Decide how to pass groups and weights to `fit`, and set the routing requests that this needs."""
    direct = grouped and fit_takes(estimator, "groups")
    by_request = grouped and not direct and _request_groups(estimator)
    keywords = ["groups"] if direct or by_request else []
    if not weighted:
        return _Route(keywords, by_request, [])
    has_requests = any("_metadata_request" in getattr(part, "__dict__", ()) for part in parts(estimator))
    if not by_request and not (has_requests and _members(estimator)) and (keyword := _weight_keyword(estimator)):
        return _Route([*keywords, keyword], False, _unweighted(estimator, grouped, by_request=False))
    with config_context(enable_metadata_routing=True):
        _prepare_for_routing(estimator)
        _request_weights(estimator, grouped)
        unweighted = _unweighted(estimator, grouped, by_request=True)
        if _consumes(estimator, WEIGHTS):
            return _Route([*keywords, WEIGHTS], True, unweighted)
    return _Route(keywords, by_request, unweighted or [_name(estimator)])


def _request_groups(estimator: Any) -> bool:
    """Make each part that has a parameter for groups request them, and return whether any part gets them."""
    all_parts = list(parts(estimator))
    asking = [part for part in all_parts if hasattr(part, "set_fit_request") and fit_takes(part, "groups")]
    if not asking and not any(map(splits_by_group, all_parts)):
        return False
    with config_context(enable_metadata_routing=True):
        _prepare_for_routing(estimator)
        for part in asking:
            part.set_fit_request(groups=_uses_groups(part))
        return bool(get_routing_for_object(estimator).consumes("fit", ["groups"]))


def _uses_groups(part: Any) -> bool:
    """Return whether this part, or the estimator that it wraps, uses groups.

    A stack passes whatever its members request to its final estimator too, which then fails on groups.
    """
    if isinstance(part, Forwarder):
        return any(map(_uses_groups, parts(part.estimator)))
    return fit_takes(part, "groups") or splits_by_group(part)


def _prepare_for_routing(estimator: Any) -> None:
    """Change the parts that would otherwise raise once scikit-learn's routing is on."""
    for part in parts(estimator):
        if type(part) in _WITH_ROUTING:
            part.__class__ = _WITH_ROUTING[type(part)]  # in place, since it may sit at any depth of the parameters
        elif isinstance(part, RidgeCV | RidgeClassifierCV):  # these hand their scorer weights even if there are none
            part.scoring = _with_weight_requests(part.scoring)


def _members(part: Any) -> list[Any]:
    """Return the predictors that a Pipeline or one of scikit-learn's composites fits.

    Other estimators have none, since they handle weights themselves. So does bagging, which samples rows by weight.
    """
    if isinstance(part, Pipeline):
        return [part.steps[-1][1]]
    if not _is_composite(part) or isinstance(part, BaggingClassifier | BaggingRegressor | FrozenEstimator):
        return []
    values = _leaves(part.get_params(deep=False))
    return [inner for inner in values if hasattr(inner, "fit") and hasattr(inner, "predict")]


def _is_composite(part: Any) -> bool:
    """Return whether its `fit` is scikit-learn's own, so that we know what it passes on."""
    return str(getattr(getattr(type(part), "fit", None), "__module__", "")).startswith("sklearn.")


def _weight_keyword(part: Any) -> str | None:
    """Return the keyword that passes weights to all of its members with scikit-learn's routing off, if there is one."""
    if isinstance(part, Pipeline):
        name, last = part.steps[-1]
        return f"{name}__{inner}" if (inner := _weight_keyword(last)) else None
    takes = fit_takes(part, WEIGHTS) or (_is_composite(part) and (is_search(part) or hasattr(part, "named_estimators")))
    return WEIGHTS if takes and all(_weight_keyword(member) == WEIGHTS for member in _members(part)) else None


def _request_weights(estimator: Any, grouped: bool) -> None:
    """Set every routing request for weights that the user left unset."""

    def set_if_unset(part: Any, method: str, wanted: bool) -> None:
        setter = getattr(part, f"set_{method}_request", None)
        if setter and getattr(part._get_metadata_request(), method).requests.get(WEIGHTS, False) is None:
            setter(sample_weight=wanted)

    def request(part: Any, wanted: bool) -> None:
        members = _members(part)
        if is_search(part) and len(members) > 1:  # it passes every candidate the same arguments
            wanted &= not any(_unweighted(member, grouped, by_request=False) for member in members)
        set_if_unset(part, "fit", wanted)
        set_if_unset(part, "score", True)
        if isinstance(part, LogisticRegressionCV) and part.scoring in (None, "warn"):
            part.scoring = "accuracy"  # what both defaults stand for
        if _is_composite(part) and getattr(part, "scoring", None) is not None:
            part.scoring = _with_weight_requests(part.scoring)
        for member in members:
            request(member, wanted)

    request(estimator, True)
    forwarded = {id(inner) for part in parts(estimator) if isinstance(part, Forwarder) for inner in parts(part)}
    for part in parts(estimator):
        if id(part) not in forwarded:
            set_if_unset(part, "fit", False)


def _with_weight_requests(scoring: Any) -> Any:
    """Return a `scoring` parameter in which each scorer that can take weights requests them."""
    if isinstance(scoring, Mapping | list | tuple | set):
        named = scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}
        return {name: _with_weight_requests(scorer) for name, scorer in named.items()}
    if isinstance(scoring, str) and scoring not in get_scorer_names():
        return scoring  # a word of the estimator's own, such as histogram boosting's "loss"
    scorer = get_scorer(scoring) if isinstance(scoring, str) else copy.copy(scoring)
    if hasattr(scorer, "set_score_request") and takes_weights(scorer):
        scorer.set_score_request(sample_weight=True)
    return scorer


def _unweighted(part: Any, grouped: bool, *, by_request: bool) -> list[str]:
    if isinstance(part, Forwarder):
        return without_weights(clone(part.estimator, safe=False), grouped=grouped)
    if not (members := _members(part)):
        names = [] if (_consumes(part, WEIGHTS) if by_request else fit_takes(part, WEIGHTS)) else [_name(part)]
    else:
        names = [name for member in members for name in _unweighted(member, grouped, by_request=by_request)]
        if by_request and not names and not _consumes(part, WEIGHTS):
            names = [_name(part)]
    for scorer in _leaves(getattr(part, "scoring", None) if _is_composite(part) and is_search(part) else None):
        if not takes_weights(scorer) or (by_request and not hasattr(scorer, "set_score_request")):
            names.append(f"the scoring of {_name(part)}")
    return names


def _consumes(part: Any, parameter: str) -> bool:
    try:
        return bool(get_routing_for_object(part).consumes("fit", [parameter]))
    except NotImplementedError:  # it takes no part in routing
        return False


def _name(part: Any) -> str:
    return type(part.estimator if type(part).__module__.startswith("mcpbench.algorithms") else part).__name__
