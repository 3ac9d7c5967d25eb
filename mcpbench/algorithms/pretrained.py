"""Noticing models that were fitted before the run."""

from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from mcpbench.algorithms.boosters import wrapper_for
from mcpbench.errors import InputError
from mcpbench.notices import Code, Notice
from mcpbench.routing import parts


def holds_fitted(estimator: Any) -> bool:
    """Whether the estimator or a part of it has been fitted, and is not frozen."""
    return any(_is_fitted(part) for part in parts(estimator) if hasattr(part, "fit") and not _is_frozen(part))


def pretrained_notices(name: str, given: Any) -> list[Notice]:
    """Warn of a fit that will be thrown away, and of one that will be kept. Refuse `prefit`, which is neither."""
    found = [part for part in parts(given) if hasattr(part, "fit")]
    for part in found:
        if (isinstance(cv := getattr(part, "cv", None), str) and cv == "prefit") or getattr(part, "prefit", 0) is True:
            raise InputError(
                f"{type(part).__name__} expects a model that is already fitted, but every fit here starts afresh. "
                "To score fitted models on rows that they have not seen, use mcpbench.compare."
            )
    notices = []
    if any(map(_is_frozen, found)):
        message = (
            f"{name!r} holds a frozen model, which was fitted before this run. If it was trained on any of this "
            "table's rows, it is tested on rows that it has seen, and its score is too good. Give it unfitted, or "
            "score it on new rows with mcpbench.compare."
        )
        notices.append(Notice(Code.POSSIBLE_LEAK, message))
    if holds_fitted(given):
        message = (
            f"{name!r} was given already fitted. It was fitted again from its settings, so its scores are not those "
            "of the model that you hold. To score that model as it is, use mcpbench.compare."
        )
        notices.append(Notice(Code.REFITTED, message))
    return notices


def _is_frozen(part: Any) -> bool:
    """Whether cloning leaves it as it is."""
    if isinstance(part, FrozenEstimator):
        return True
    own_clone = getattr(getattr(type(part), "__sklearn_clone__", None), "__module__", "sklearn.")
    return not own_clone.startswith(("sklearn.", "mcpbench.")) and bool(_learnt(clone(part)))


def _is_fitted(part: Any) -> bool:
    if wrapper_for(part):
        return bool(part.is_fitted() if hasattr(part, "is_fitted") else part.__sklearn_is_fitted__())
    if not (learnt := _learnt(part)) or not hasattr(part, "get_params"):
        return bool(learnt)
    try:
        return bool(learnt - _learnt(clone(part)))  # some constructors set such attributes too
    except (RuntimeError, TypeError, AttributeError):  # it does not follow the conventions that would tell
        return False


def _learnt(part: Any) -> set[str]:
    """The attributes that, by scikit-learn's convention, only `fit` sets."""
    attributes = getattr(part, "__dict__", {})
    return {name for name, value in attributes.items() if name[-1] == "_" and name[0] != "_" and value is not None}
