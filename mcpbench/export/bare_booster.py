"""Make the library's own object inside an exported booster give the same probabilities as the model.

A booster is fitted with the positive class as 1, so it scores that class. The model's columns follow the sorted
labels, as scikit-learn's metrics assume. Where the positive class sorts first, the two would be mirror images, so
the sign of the booster's score is changed. The model is the same, but it scores the other class.
"""

import json
import re
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from mcpbench.algorithms.boosters import Booster, CatBoost, LightGBM, XGBoost
from mcpbench.algorithms.positive_class import PositiveAsOne

# With these objectives, the opposite score gives the other class the same probability.
_SYMMETRIC = {
    LightGBM: ("binary", "cross_entropy", "multiclass", "multiclassova"),
    XGBoost: ("binary:logistic", "binary:hinge", "reg:logistic", "multi:softprob", "multi:softmax"),
}


def booster_in(estimator: Any) -> Booster | None:
    """Return the booster if the fitted algorithm is one, or None for anything else, such as a Pipeline."""
    inner = estimator.estimator if isinstance(estimator, PositiveAsOne) else estimator
    return inner if isinstance(inner, Booster) else None


def sort_classes(estimator: Any) -> None:
    """Make a fitted booster's own columns follow the sorted labels. Any other estimator is left as it is.

    So is a user's subclass of a booster, whose code may rely on the positive class being 1, and a booster whose
    score is itself taken for a probability, as with squared error.
    """
    booster = booster_in(estimator)
    if not isinstance(estimator, PositiveAsOne) or booster is None or not booster.is_library_class:
        return
    if isinstance(booster.model_, DummyClassifier) or estimator.has_sorted_columns or not _is_symmetric(booster):
        return
    _NEGATE[type(booster)](booster.model_)
    estimator.labels_ = estimator.labels_[::-1]


def _is_symmetric(booster: Booster) -> bool:
    if isinstance(booster, LightGBM):
        objective = booster.model_.booster_.dump_model(num_iteration=1).get("objective", "custom").split()[0]
    elif isinstance(booster, XGBoost):
        objective = json.loads(booster.model_.get_booster().save_config())["learner"]["objective"]["name"]
    else:
        return True  # CatBoost's classifier takes only objectives for classes
    return objective in _SYMMETRIC[type(booster)]


def _negate_lightgbm(model: Any) -> None:
    def negated(line: re.Match[str]) -> str:
        return line[1] + re.sub(r"\S+", lambda number: repr(-float(number[0])), line[2])

    text = model.booster_.model_to_string()
    text = re.sub(r"(?m)^((?:leaf_value|internal_value|leaf_const|leaf_coeff)=)(.*)$", negated, text)
    text = re.sub(r"(?m)^tree_sizes=.*\n", "", text)  # an optional index of the text, whose lengths have changed
    model.booster_.model_from_string(text)


def _negate_xgboost(model: Any) -> None:
    booster = model.get_booster()
    saved = json.loads(booster.save_raw("json"))
    learner = saved["learner"]
    fitted = learner["gradient_booster"].get("gbtree", learner["gradient_booster"])["model"]  # dart nests it
    if "weights" in fitted:  # gblinear
        fitted["weights"] = [-weight for weight in fitted["weights"]]
    for tree in fitted.get("trees", ()):
        for name in {"base_weights", "leaf_weights"} & set(tree):
            tree[name] = [-weight for weight in tree[name]]
        nodes = zip(tree["split_conditions"], tree["left_children"], strict=True)
        tree["split_conditions"] = [-value if child == -1 else value for value, child in nodes]  # a leaf's is its value
    start = np.array(json.loads(learner["learner_model_param"]["base_score"]))
    is_probability = learner["objective"]["name"] in ("binary:logistic", "reg:logistic")
    learner["learner_model_param"]["base_score"] = json.dumps((1 - start if is_probability else -start).tolist())
    booster.load_model(bytearray(json.dumps(saved, ensure_ascii=False), "utf-8"))


def _negate_catboost(model: Any) -> None:
    scale, bias = model.get_scale_and_bias()
    model.set_leaf_values(-model.get_leaf_values())
    model.set_scale_and_bias(scale, (-np.atleast_1d(bias)).tolist())


_NEGATE = {LightGBM: _negate_lightgbm, XGBoost: _negate_xgboost, CatBoost: _negate_catboost}
