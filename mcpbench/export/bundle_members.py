"""Take a fitted algorithm out of our wrappers, and save it in its own library's format."""

import copy
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from mcpbench import routing
from mcpbench.algorithms.blend import WeightedAverage
from mcpbench.algorithms.boosters import Booster, LightGBM, XGBoost
from mcpbench.algorithms.linear import DualQuantileRegressor, LogLinearRegressor
from mcpbench.algorithms.positive_class import PositiveAsOne
from mcpbench.algorithms.wrapper import PriorIfEmpty, TakesGroups
from mcpbench.export.requirements import pickled
from mcpbench.portable.encoders import CommonLevels, OneHot
from mcpbench.portable.members import Member, load_member
from mcpbench.portable.text import as_text

# These differ from the scikit-learn class that they derive from only in how they are fitted.
_FITTED_DIFFERENTLY = (DualQuantileRegressor, routing.AdaBoostClassifier, routing.AdaBoostRegressor)


@dataclass
class SavedMember:
    """One estimator's entry in model.json, the content of its files, and the modules that loading them imports."""

    entry: dict[str, Any]
    files: dict[str, bytes] = field(default_factory=dict)
    modules: set[str] = field(default_factory=set)


def save_members(name: str, estimator: Any, sample: pd.DataFrame, classes: Sequence[Any]) -> Iterator[SavedMember]:
    """Yield the fitted algorithm, or each member of a blend. `sample` has some of the rows that it was fitted on.

    `classes` are the labels that the algorithm knows, in the order of the bundle's.
    """
    if not isinstance(estimator, WeightedAverage):
        yield _save_member(name, 1.0, estimator, sample, classes, stem="model")
        return
    members = zip(estimator.estimators, estimator.weights, estimator.columns, strict=True)
    for number, ((own_name, own), weight, columns) in enumerate(members, 1):
        yield _save_member(own_name, weight, own, sample[columns], classes, stem=f"model-{number}")


def _save_member(
    name: str, weight: float, estimator: Any, sample: pd.DataFrame, classes: Sequence[Any], stem: str
) -> SavedMember:
    """Save the estimator without our wrappers, unless it would then predict differently.

    That can be so of a booster with an objective or a prediction setting that its library's file does not hold.
    """
    if isinstance(estimator, Pipeline) and isinstance(estimator[-1], PriorIfEmpty):
        sample = estimator[0].transform(sample)
        estimator = estimator[-1].model_
    common = {"name": name, "weight": weight, "columns": list(sample.columns)}
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # a library may refuse to save or load it
        bare = _save(common, *_unwrapped(estimator, classes), classes, stem)
        if _agree(_loaded(bare, classes), estimator, sample, classes):
            return bare
    labels = own_labels(estimator, classes)
    return _save(common, [], estimator, dict(zip(labels, labels, strict=True)), classes, stem, is_bare=False)


def own_labels(estimator: Any, classes: Sequence[Any]) -> list[Any]:
    """Return the labels as the estimator knows them, in the order of its scores. A regressor has none."""
    return np.asarray(getattr(estimator, "classes_", classes)).tolist() if classes else []


def _unwrapped(estimator: Any, classes: Sequence[Any]) -> tuple[list[Any], Any, dict[Any, Any]]:
    """Return our encoders, the estimator behind them, and the label that each of its own classes stands for."""
    if isinstance(estimator, PositiveAsOne):
        labels = {code: estimator.labels_.tolist()[int(code)] for code in own_labels(estimator.estimator, [0, 1])}
        estimator = estimator.estimator
    else:
        labels = {label: label for label in own_labels(estimator, classes)}
    encoders = []
    steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else []
    if steps and all(isinstance(step, CommonLevels | OneHot) for step in steps[:-1]):
        *encoders, estimator = steps
    saw_one_class = isinstance(estimator, Booster) and isinstance(estimator.model_, DummyClassifier)
    if saw_one_class or isinstance(estimator, LogLinearRegressor | TakesGroups):
        estimator = estimator.model_
    if type(estimator) in _FITTED_DIFFERENTLY:
        estimator = copy.copy(estimator)
        estimator.__class__ = type(estimator).__bases__[-1]
    return encoders, estimator, labels


def _save(
    common: dict[str, Any],
    encoders: list[Any],
    estimator: Any,
    labels: dict[Any, Any],
    classes: Sequence[Any],
    stem: str,
    *,
    is_bare: bool = True,
) -> SavedMember:
    texts = list(map(as_text, classes))
    entry = common | {"labels": list(labels), "positions": [texts.index(as_text(own)) for own in labels.values()]}
    saved = SavedMember(entry | {"encoders": None, "booster_columns": None})
    if is_bare and isinstance(estimator, Booster) and estimator.is_library_class:
        form, suffix, content = _native_file(estimator)
        modules = {form, "sklearn"} if form == "xgboost" else {form}
        if form == "xgboost" and pd.notna(missing := estimator.model_.missing):  # its file does not hold this
            saved.entry["parameters"] = {"missing": missing}
        saved.entry["booster_columns"] = estimator.columns and estimator.columns.to_json()
    else:
        form = suffix = "joblib"
        content, modules = pickled(estimator)
        modules.add("joblib")
    saved.entry |= {"format": form, "file": f"{stem}.{suffix}"}
    saved.files[saved.entry["file"]] = content
    saved.modules |= modules
    if encoders:
        saved.entry["encoders"] = file = f"{stem}-encoders.joblib"
        saved.files[file], modules = pickled([(type(step).__name__, vars(step)) for step in encoders])
        saved.modules |= modules | {"joblib", "sklearn", "scipy"}
    return saved


def _native_file(booster: Booster) -> tuple[str, str, bytes]:
    """Return the library's name, its usual suffix, and its file of the trees that the model predicts with."""
    model = booster.model_
    if isinstance(booster, LightGBM):
        return "lightgbm", "txt", model.booster_.model_to_string().encode()
    if isinstance(booster, XGBoost):
        trees = model.get_booster()[: booster.best_trees] if hasattr(model, "best_iteration") else model.get_booster()
        return "xgboost", "ubj", bytes(trees.save_raw("ubj"))
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(file := Path(folder) / "model.cbm"))
        return "catboost", "cbm", file.read_bytes()


def _loaded(saved: SavedMember, classes: Sequence[Any]) -> Member:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in saved.files.items():
            Path(folder, name).write_bytes(content)
        return load_member(saved.entry, Path(folder).joinpath, classes, ())


def _agree(member: Member, estimator: Any, sample: pd.DataFrame, classes: Sequence[Any]) -> bool:
    """Return whether the member, as it loads from its files, predicts what the estimator does."""
    predicted = np.ravel(estimator.predict(sample.copy()))
    if not classes:
        return np.allclose(member.values(sample.copy()), predicted, rtol=1e-6, atol=0)
    texts = list(map(as_text, classes))
    if [texts[place] for place in member.class_positions(sample.copy())] != list(map(as_text, predicted.tolist())):
        return False
    if not hasattr(estimator, "predict_proba"):
        return True
    positions = [texts.index(as_text(label)) for label in own_labels(estimator, classes)]
    return np.allclose(
        member.probabilities(sample.copy())[:, positions], estimator.predict_proba(sample.copy()), atol=1e-6
    )
