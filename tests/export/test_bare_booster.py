"""The library's own object, given `model.features(frame)`, predicts as the exported model does."""

import pickle

import catboost
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit
from sklearn.metrics import get_scorer

from mcpbench.export.bare_booster import sort_classes
from mcpbench.export.table_model import TableModel
from mcpbench.portable.raw_columns import RawColumn
from tests.algorithms.helpers import trained
from tests.support.cases import slow_except

COLUMNS = [
    RawColumn("home town", "nominal"),
    RawColumn("size [class]", "ordinal", ranks=("S", "M", "L")),
    RawColumn("x", "numeric"),
    RawColumn("store", "numeric"),
]
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "home town": RNG.choice(np.array([*"abcdef", None], object), 600),
        "size [class]": RNG.choice(["S", "M", "L"], 600),
        "x": RNG.normal(size=600),
        "store": RNG.integers(5, size=600) * 10,
    }
)
SCORE = 2 * FRAME["home town"].isin(["b", "e"]) + (FRAME["size [class]"] == "M") + FRAME["x"] + (FRAME["store"] == 20)
LABELS = np.where(SCORE > 2, "fraud", "legit").astype(object)
NEW = FRAME[FRAME["home town"] != "a"][:60].replace("c", "unseen")


def exported(library, params, y=LABELS, positive="fraud", task="classification"):
    """The model as export makes it, and its probabilities or values as the run had them."""
    features = TableModel(None, COLUMNS, (), {}).features(FRAME)
    entry = {"estimator": library, "params": {"n_estimators": 6, "learning_rate": 0.4} | params}
    estimator = trained(entry, features, y, task, positive=positive)
    model = TableModel(estimator, COLUMNS, (), {})
    in_the_run = model.predict_proba(NEW) if task == "classification" else model.predict(NEW)
    sort_classes(estimator)
    return model, in_the_run


BOOSTERS = [
    ("lightgbm", {"scale_pos_weight": 3}),
    ("lightgbm", {"categorical_feature": ["store", "size [class]"], "boosting_type": "dart"}),
    ("lightgbm", {"linear_tree": True}),
    ("lightgbm", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
    ("lightgbm", {"objective": "multiclass"}),
    ("xgboost", {"scale_pos_weight": 3}),
    ("xgboost", {"booster": "dart", "rate_drop": 0.3, "base_score": 0.2}),
    ("xgboost", {"objective": "multi:softprob"}),
    ("catboost", {"scale_pos_weight": 3}),
    ("catboost", {"cat_features": ["store"], "grow_policy": "Lossguide", "boost_from_average": True}),
    ("catboost", {"loss_function": "MultiClass"}),
    ("catboost", {"class_names": ["fraud", "legit"]}),
]


@pytest.mark.parametrize("positive", ["fraud", "legit"])
@pytest.mark.parametrize(("library", "params"), slow_except(BOOSTERS, 0, 5, 8, unpack=True), ids=str)
def test_probabilities_are_equal_whichever_class_is_positive(library, params, positive):
    made, in_the_run = exported(library, params, positive=positive)
    for model in (made, pickle.loads(pickle.dumps(made))):
        features = model.features(NEW)
        assert model.classes_.tolist() == ["fraud", "legit"]
        assert model.predict_proba(NEW) == pytest.approx(in_the_run, abs=1e-6)
        assert np.array_equal(model.estimator.predict_proba(features), model.predict_proba(NEW))
        assert np.array_equal(model.estimator.model_.predict_proba(features), model.predict_proba(NEW))
        assert np.array_equal(model.predict(NEW), model.classes_[in_the_run.argmax(axis=1)])
    assert get_scorer("roc_auc")(made, FRAME, LABELS) > 0.9


@pytest.mark.parametrize(
    ("library", "objective"),
    [("lightgbm", "regression"), ("lightgbm", "xentlambda"), ("xgboost", "reg:squarederror")],
)
def test_export_keeps_the_probabilities_of_an_objective_that_is_not_for_classes(library, objective):
    model, in_the_run = exported(library, {"objective": objective, "learning_rate": 0.05})
    assert np.array_equal(model.predict_proba(NEW), in_the_run)


def contributions(library, bare, features):
    if library == "lightgbm":
        return bare.predict(features, pred_contrib=True)
    if library == "xgboost":
        return bare.get_booster().predict(xgboost.DMatrix(features, enable_categorical=True), pred_contribs=True)
    pool = catboost.Pool(features, cat_features=bare.get_cat_feature_indices())
    return bare.get_feature_importance(pool, type="ShapValues", thread_count=1)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_shap_contributions_add_up_to_the_models_prediction(library):
    model, _ = exported(library, {})
    for model in (model, pickle.loads(pickle.dumps(model)).fit(FRAME[:400], LABELS[:400])):  # noqa: B020
        total = contributions(library, model.estimator.model_, model.features(NEW)).sum(axis=1)
        assert expit(total) == pytest.approx(model.predict_proba(NEW)[:, 1], abs=1e-5)
    model, values = exported(library, {}, SCORE, None, "regression")
    total = contributions(library, model.estimator.model_, model.features(NEW)).sum(axis=1)
    assert total == pytest.approx(values, abs=1e-5)
    model, probabilities = exported(library, {}, np.digitize(SCORE, [0, 2]) * 5, None)
    assert np.array_equal(model.estimator.model_.predict_proba(model.features(NEW)), probabilities)
