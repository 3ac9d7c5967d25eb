"""Each library is compared with a plain script that uses its native categories."""

import importlib.util
import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from mcpbench import InputError
from mcpbench.metrics.measure import Scoring
from mcpbench.routing import parts
from tests.algorithms.helpers import algorithm, block, trained
from tests.support.cases import slow_except

FEW = {"n_estimators": 8, "learning_rate": 0.5}
CLASSES = {
    "lightgbm": (LGBMClassifier, LGBMRegressor),
    "xgboost": (XGBClassifier, XGBRegressor),
    "catboost": (CatBoostClassifier, CatBoostRegressor),
}
each_library = pytest.mark.parametrize("library", CLASSES)


def named(library, **params):
    return {"estimator": library, "params": FEW | params}


def towns(seed, rows=600):
    rng = np.random.default_rng(seed)
    town = rng.integers(12, size=rows)
    X = pd.DataFrame(
        {
            "town": pd.Categorical([f"town {number}" for number in town]),
            "up": rng.normal(size=rows),
            "down": rng.normal(size=rows),
        }
    )
    y = (town % 3 + X["up"] - X["down"]).to_numpy() + rng.normal(0, 0.2, rows)
    return X.mask(rng.random(X.shape) < 0.05), y


@each_library
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_predictions_equal_a_plain_scripts_however_it_is_given(library, task):
    X, y = towns(0)
    y = np.digitize(y, [0, 2]) if task == "classification" else y
    kind, params = CLASSES[library][task == "regression"], FEW | {"random_state": 1}
    method = "predict_proba" if task == "classification" else "predict"
    native = {
        "lightgbm": {"verbose": -1, "n_jobs": 1},
        "xgboost": {"enable_categorical": True, "n_jobs": 1},
        "catboost": {"cat_features": ["town"], "verbose": False, "allow_writing_files": False, "thread_count": 1},
    }
    plain = X.assign(town=X["town"].astype(object).fillna("none")) if library == "catboost" else X
    expected = getattr(kind(**params, **native[library]).fit(plain[:500], y[:500]), method)(plain[500:])
    test = X[500:].assign(town=X["town"].cat.reorder_categories(X["town"].cat.categories[::-1]))
    for entry in (
        {"estimator": library, "params": params},
        {"estimator": f"{library}.{kind.__name__}", "params": params},
        {"estimator": kind(**params), "preprocess": "none"},
    ):
        model = pickle.loads(pickle.dumps(trained(entry, X[:500], y[:500], task)))
        assert getattr(model, method)(test) == pytest.approx(expected, abs=1e-9)


@each_library
@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [1, 2, 3, 5], ["only"]], ids=str)
def test_any_labels_any_column_names_and_unseen_levels(library, labels):
    def rows(seed, colours):
        X, _ = block(seed, colours)
        X["no levels"] = pd.Categorical([None] * len(X))
        y = np.array(labels, object if isinstance(labels[0], str) else None)
        y = y[X["colour"].map({"red": 1, "tan": 2, "sky": 3}).astype(float).fillna(0).astype(int) % len(labels)]
        return X.set_axis(["a b", 'hue, "in" [it]: <{é}>', "a_b", "a[b", "a]b", ""], axis=1), y

    model = trained(named(library), *rows(0, ["red", "sky", "tan"]))
    X, y = rows(1, ["amber", "red", "sky", "tan"])
    predicted, seen = model.predict(X), (X.iloc[:, 1] != "amber").to_numpy()
    assert predicted.shape == y.shape
    assert np.mean(predicted[seen] == y[seen]) > 0.95
    assert np.array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], predicted)


@pytest.mark.parametrize(
    ("library", "parameter"), [("lightgbm", "class_weight"), ("xgboost", "class_weight"), ("catboost", "class_weights")]
)
def test_class_weights_keyed_by_label_work(library, parameter):
    X = towns(0)[0][["town"]]
    y = np.resize([2, 5], len(X))  # unrelated to X, so unweighted predictions would split evenly
    for heavy, weights in ((2, {2: 30, 5: 1}), (5, {2: 1, 5: 30})):
        assert np.mean(trained(named(library, **{parameter: weights}), X, y).predict(X) == heavy) == 1


@pytest.mark.parametrize("listed", [["town"], [0], ["town", "postcode"]], ids=str)
def test_catboost_takes_cat_features_and_gets_the_other_text_too(listed):
    X, y = towns(0)
    X = X.assign(postcode=np.where(y > 3, np.nan, 1000.0 + (y > 1)), other=X["town"])
    for entry in (CatBoostClassifier(**FEW, cat_features=listed), named("catboost", cat_features=listed)):
        model = trained(entry, X, y > 1)
        assert model.model_.get_cat_feature_indices() == ([0, 3, 4] if "postcode" in listed else [0, 4])
        assert model.score(X, y > 1) > 0.95
    with pytest.raises(InputError, match=r"'twon' in cat_features is not a feature\. Did you mean 'town'"):
        trained(named("catboost", cat_features=["twon"]), X, y > 1)


@pytest.mark.parametrize(
    "entry",
    [
        named("lightgbm", monotone_constraints=[0, 1, -1]),
        named("xgboost", monotone_constraints=[0, 1, -1], interaction_constraints=[[0], [1, 2]]),
        named("xgboost", monotone_constraints={"up [m]": 1, "down": -1}),
        named("catboost", monotone_constraints={"up [m]": 1, "down": -1}),
        {"estimator": "boosting", "params": {"monotonic_cst": [0, 1, -1], "max_iter": 30}},
        {"estimator": "boosting", "params": {"monotonic_cst": {"up [m]": 1, "down": -1}, "max_iter": 30}},
    ],
    ids=str,
)
def test_constraints_apply_to_the_columns_that_they_point_at(entry):
    X, y = towns(0)
    X = X.rename(columns={"up": "up [m]"})
    model = trained(entry, X, y, "regression")
    assert model.score(X, y) > 0.7
    assert (model.predict(X.assign(down=X["down"] + 0.05)) <= model.predict(X) + 1e-6).all()


def catboost():
    return CatBoostClassifier(**FEW, cat_features=["colour"])


COMPOSITES = [
    (GridSearchCV(XGBClassifier(**FEW), {"max_depth": [1, 2]}, cv=2), True),
    (GridSearchCV(catboost(), {"depth": [2, 3]}, cv=2), True),
    (CalibratedClassifierCV(catboost(), cv=2), True),
    (make_pipeline(LGBMClassifier(**FEW)), True),
    (StackingClassifier([("a", catboost()), ("b", XGBClassifier(**FEW)), ("c", LogisticRegression())], cv=2), True),
    (named("xgboost") | {"select": True}, True),
    (make_pipeline(StandardScaler(), XGBClassifier(**FEW)), False),
    (BaggingClassifier(XGBClassifier(**FEW), n_estimators=2), False),
    (RFE(LGBMClassifier(**FEW), n_features_to_select=5), False),
    (XGBClassifier(**FEW, booster="gblinear"), False),
    (
        GridSearchCV(Pipeline([("m", LGBMClassifier())]), {"m": [LogisticRegression(), XGBClassifier()]}, cv=2),
        False,
    ),
]


@pytest.mark.parametrize(
    ("entry", "native"), slow_except(COMPOSITES, 0, 3, 6, 9, unpack=True), ids=lambda value: type(value).__name__
)
def test_inside_other_estimators(entry, native):
    model = trained(entry, *block(0, ["red", "tan"]))
    X, y = block(1, ["red", "sky", "tan"])
    seen = (X["colour"] != "sky").to_numpy()
    assert np.mean(model.predict(X)[seen] == y[seen]) > 0.95
    assert ("columns" not in getattr(model, "named_steps", {})) == native


@each_library
@pytest.mark.parametrize("edges", [[1], [0, 2]])
def test_one_pass_gives_the_librarys_own_predictions(library, edges):
    X, y = towns(0)
    y = np.digitize(y, edges)
    model, scoring = trained(named(library), X, y), Scoring(tuple(map(str, np.unique(y))))
    assert algorithm(named(library)).predicts_likeliest
    assert (scoring.predict(model, X, y, argmax=True)[0].predicted == model.predict(X)).all()


class Cautious(LGBMClassifier):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.9).astype(int)]


def test_a_subclass_is_asked_for_its_own_predictions():
    assert algorithm({"estimator": LGBMClassifier()}).predicts_likeliest
    assert not algorithm({"estimator": Cautious()}).predicts_likeliest


def test_one_thread_a_seed_no_output_and_no_files(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    members = [LGBMClassifier(**FEW, n_jobs=-1), XGBClassifier(**FEW, nthread=8), CatBoostClassifier(**FEW)]
    voting = VotingClassifier([(str(place), member) for place, member in enumerate(members)], voting="soft")
    before = [member.get_params() for member in members]
    light, extreme, cat = (one.model_ for one in trained(voting, *block(0, ["red", "tan"])).estimators_)
    assert light.booster_.params["num_threads"] == 1
    assert '"nthread":"1"' in extreme.get_booster().save_config()
    assert cat.get_params()["thread_count"] == 1
    assert (list(tmp_path.iterdir()), capfd.readouterr().out) == ([], "")
    assert repr(before) == repr([member.get_params() for member in members])


@each_library
def test_the_seed_follows_the_block_unless_one_is_given(library):
    def seeds(entry, index):
        given = list(parts(algorithm(entry).plain(0, index)))[1].get_params()
        return {given.get(name) for name in ("random_state", "random_seed", "seed")} - {None}

    assert seeds(library, 0) == seeds(library, 0) != seeds(library, 1)
    for name in ("random_state", "seed" if library == "xgboost" else "random_seed"):
        assert seeds(named(library, **{name: 7}), 1) == {7}


@each_library
def test_a_misspelt_parameter_is_refused(library):
    with pytest.raises(InputError, match="Did you mean 'learning_rate'"):
        algorithm({"estimator": library, "params": {"lerning_rate": 0.1}})
    assert algorithm({"estimator": library, "params": {"eta": 0.1}})


@pytest.mark.parametrize("entry", ["catboost", "catboost.CatBoostClassifier"])
def test_a_missing_library_gets_a_line_that_says_what_to_install(entry, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"catboost is not installed\. Install it with: pip install catboost"):
        algorithm(entry)
