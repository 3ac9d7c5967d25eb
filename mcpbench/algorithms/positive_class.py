"""Give an estimator two classes as 0 and 1, with 1 for the positive class.

Libraries take the label 1, or the last label in sorted order, for the positive class. That decides what
`scale_pos_weight`, a monotone constraint, a threshold and a search's `scoring="f1"` mean.
"""

import copy
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metaestimators import available_if

from mcpbench.algorithms.identity import names_used
from mcpbench.algorithms.wrapper import Wrapper
from mcpbench.errors import InputError
from mcpbench.portable.text import as_text, listing
from mcpbench.routing import Forwarder, fit_routed, parts
from mcpbench.selection.models import GRIDS, KNOWN_LIBRARIES

# Parameters that refer to classes, in scikit-learn, the boosters and imbalanced-learn.
_KEYED_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")
_IN_LABEL_ORDER = ("priors", "class_prior", "class_weights")
_HOLD_LABELS = ("pos_label", "class_names")
_SCORER_LABELS = ("pos_label", "labels")
_REFER_TO_CLASSES = {*_KEYED_BY_LABEL, *_IN_LABEL_ORDER, *_HOLD_LABELS}
_FOR_THE_LAST_CLASS = ("scale_pos_weight", "pos_bagging_fraction", "monotone_constraints", "monotonic_cst")


def _if_estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class PositiveAsOne(Forwarder, Wrapper):
    """A wrapper that fits its estimator on 0 and 1, and predicts the table's labels, with columns in sorted order.

    Like a Pipeline, it fits `estimator` in place. `labels_` holds the labels that the estimator knows as 0 and 1. Any
    other attribute, and any step of a Pipeline, is the fitted estimator's.
    """

    def __init__(self, estimator: Any, negative: Any, positive: Any) -> None:
        self.estimator = estimator
        self.negative = negative
        self.positive = positive

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        y = np.ravel(y)
        inverse, distinct = pd.factorize(y, use_na_sentinel=False)
        labels = [self.negative, self.positive]
        codes = [_code(label, labels) for label in distinct.tolist()]
        if None in codes:
            raise ValueError(f"The target must hold {labels[0]!r} and {labels[1]!r}, not {listing(distinct.tolist())}.")
        # An exported model may be fitted again on labels as pandas reads them, such as 1 for "1".
        as_given = dict(zip(codes, distinct.tolist(), strict=True))
        dtype = object if y.dtype.kind in "US" else y.dtype  # a fixed width could cut a label that `y` lacks
        self.labels_ = np.array([as_given.get(code, label) for code, label in enumerate(labels)], dtype)
        fit_routed(self.estimator, X, np.array(codes, np.int64)[inverse], groups, sample_weight)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self._labels(self.estimator.classes_))

    def predict(self, X: Any) -> np.ndarray:
        return self._labels(self.estimator.predict(X))

    @_if_estimator_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._in_sorted_order(self.estimator.predict_proba(X))

    @_if_estimator_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self._in_sorted_order(self.estimator.decision_function(X))

    def _labels(self, codes: Any) -> np.ndarray:
        """Return the labels for the estimator's zeros and ones. Anything else is left for the caller to refuse."""
        codes = np.asarray(codes)
        is_coded = codes.dtype.kind not in "US" and np.isin(codes, (0, 1)).all()
        return self.labels_[codes.astype(np.intp)] if is_coded else codes

    @property
    def has_sorted_columns(self) -> bool:
        """Whether the estimator's own columns of probabilities follow the sorted labels."""
        labels = self._labels(getattr(self.estimator, "classes_", [0, 1]))
        return len(labels) != 2 or bool(labels[0] < labels[1])

    def _in_sorted_order(self, scores: Any) -> np.ndarray:
        scores = np.asarray(scores)
        if self.has_sorted_columns:
            return scores
        return -scores if scores.shape[1:] in ((), (1,)) else scores[:, ::-1]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "labels_" not in vars(self) or hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.estimator, name)

    def __getitem__(self, step: Any) -> Any:
        return self.estimator[step]


def with_positive_as_one(estimator: Any, negative: Any, positive: Any) -> Any:
    """Wrap the estimator so that it gets the positive class as 1. Parameters that name classes are changed in place.

    An estimator that can work only with the table's own labels is returned as it is.
    """
    labels = [negative, positive]
    if labels in ([0, 1], [-1, 1]):  # the positive class is 1 and sorts last already, as True does
        return estimator
    configurable = [part for part in parts(estimator) if hasattr(part, "get_params") and hasattr(part, "set_params")]
    if _needs_own_labels(estimator, labels):
        given = {name for part in configurable for name, value in part.get_params().items() if value is not None}
        if positive < negative and (misdirected := [name for name in _FOR_THE_LAST_CLASS if name in given]):
            raise InputError(
                f"{misdirected[0]} would apply to {negative!r}, and the positive class is {positive!r}. The positive "
                "class cannot be given as 1 to an estimator that holds a frozen model, or code that names a class. "
                "Write that code for 0 and 1, or store the target as 0 and 1."
            )
        return estimator
    for part in {id(part): part for part in configurable}.values():  # a part may be used in two places
        _translate_parameters(part, labels)
    return PositiveAsOne(estimator, negative, positive)


def _translate_parameters(part: Any, labels: list[Any]) -> None:
    given = part.get_params(deep=False)
    translated = {name: _translated(name, value, labels) for name, value in given.items()}
    if isinstance(part, DummyClassifier):
        translated["constant"] = _as_codes(part.constant, labels)
    if given.get("class_names") is not None and isinstance(given.get("class_weights"), list | tuple):
        del translated["class_weights"]  # CatBoost reads them in the order of `class_names`
    if changed := {name: value for name, value in translated.items() if value is not given[name]}:
        part.set_params(**changed)


def _needs_own_labels(estimator: Any, labels: list[Any]) -> bool:
    """Return whether a part was fitted on the table's labels before the run, or is user code that names a label."""
    texts = {label for label in labels if isinstance(label, str)}
    return any(isinstance(part, FrozenEstimator) or texts & set(_user_strings(part)) for part in parts(estimator))


def _translated(name: str, value: Any, labels: list[Any]) -> Any:
    """Return a parameter's value for the classes 0 and 1, or the same object if it does not refer to classes."""
    if name in GRIDS and isinstance(value, list | tuple):
        return [_translated(name, grid, labels) for grid in value]
    if name in GRIDS and isinstance(value, Mapping):
        return {key: _translated_choices(key.rpartition("__")[2], choices, labels) for key, choices in value.items()}
    if name == "scoring" and isinstance(value, Mapping):
        return {key: _translated(name, scorer, labels) for key, scorer in value.items()}
    if name == "scoring" and hasattr(value, "_kwargs"):  # from make_scorer
        scorer = copy.copy(value)
        named = {key: _as_codes(item, labels) for key, item in value._kwargs.items() if key in _SCORER_LABELS}
        scorer._kwargs = value._kwargs | named
        return scorer
    if name in _KEYED_BY_LABEL and isinstance(value, Mapping):
        # Sorted, since CatBoost takes the second key for the positive class.
        return dict(sorted(zip(_keys_as_codes(name, value, labels), value.values(), strict=True)))
    if name in _IN_LABEL_ORDER and isinstance(value, list | tuple | np.ndarray) and labels[1] < labels[0]:
        return value[::-1]
    return _as_codes(value, labels) if name in _HOLD_LABELS else value


def _as_codes(value: Any, labels: list[Any]) -> Any:
    """Return a label or a list of labels as 0 and 1. Anything else is returned as it is."""
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_codes(item, labels) for item in value]
    code = _code(value, labels)
    return value if code is None else code


def _translated_choices(name: str, choices: Any, labels: list[Any]) -> Any:
    if name in _REFER_TO_CLASSES and isinstance(choices, list | tuple | np.ndarray):
        return [_translated(name, choice, labels) for choice in choices]
    return choices


def _keys_as_codes(name: str, by_class: Mapping[Any, Any], labels: list[Any]) -> list[Any]:
    """Return the keys as 0 and 1. They are read as labels if all can be; otherwise they must be 0 and 1 already."""
    codes = [_code(key, labels) for key in by_class]
    if None not in codes:
        return codes
    if not set(by_class) <= {0, 1}:
        unknown = next(key for key, code in zip(by_class, codes, strict=True) if code is None)
        raise InputError(f"{name} names {unknown!r}, but the classes are {listing(sorted(labels))}.")
    return list(by_class)


def _code(value: Any, labels: list[Any]) -> int | None:
    """Return the value's index among the labels, whatever type YAML or pandas gave it. None if it is not a label."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float):
        return None
    matches = (value == label or as_text(value) == as_text(label) for label in labels)
    return next((code for code, match in enumerate(matches) if match), None)


def _user_strings(part: Any) -> Iterator[str]:
    """Yield the text constants in a part's code and parameters, if that code is the user's own."""
    if hasattr(part, "_score_func"):  # from make_scorer
        yield from _strings([value for name, value in part._kwargs.items() if name not in _SCORER_LABELS])
        part = part._score_func
    if isinstance(part, partial):
        yield from _strings([part.args, part.keywords])
        part = part.func
    if isinstance(part, MethodType):
        part = part.__self__
    if isinstance(part, FunctionType):
        yield from _strings(part)
    elif own_classes := [base for base in type(part).__mro__ if _is_user_code(base)]:
        attributes = getattr(part, "__dict__", {})
        yield from _strings([value for name, value in attributes.items() if name not in _REFER_TO_CLASSES])
        yield from _strings([list(vars(base).values()) for base in own_classes])


def _is_user_code(code: type | FunctionType) -> bool:
    return (code.__module__ or "").partition(".")[0] not in KNOWN_LIBRARIES


def _strings(value: Any, depth: int = 10) -> Iterator[str]:
    """Yield the text in a value, a function, and the globals that a function uses. `depth` ends any cycle."""
    if depth < 0 or (isinstance(value, FunctionType) and not _is_user_code(value)):
        return
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _strings([*value, *value.values()], depth)
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _strings(item, depth - 1)
    elif isinstance(value, CodeType):
        yield from _strings(value.co_consts, depth)
    elif isinstance(value, staticmethod | classmethod):
        yield from _strings(value.__func__, depth)
    elif isinstance(value, FunctionType):
        named = [value.__globals__.get(name) for name in names_used(value.__code__)]
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        yield from _strings([value.__code__, value.__defaults__, value.__kwdefaults__, named, enclosed], depth - 1)
