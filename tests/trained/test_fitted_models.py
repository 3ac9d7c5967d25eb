"""A user's fitted model gets what it got in training, or an error that names the cause."""

import json
from pathlib import Path

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import mcpbench
from mcpbench import InputError
from tests.support.marks import slow_except

FEATURES = ["a size", "noise", "city", "shop"]
WORDS = np.array(["small", "large", "medium"])  # not in alphabetical order


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = 900
    table = pd.DataFrame(
        {
            "a size": rng.normal(size=rows),
            "noise": rng.normal(size=rows),
            "city": pd.Categorical(rng.choice(["oslo", "bergen", "alta"], rows), ["oslo", "alta", "bergen"]),
            "shop": pd.Categorical(rng.choice([30, 5, 12], rows)),
        }
    )
    amount = 2 * table["a size"] + 3 * (table.city == "alta") - 2 * (table.shop == 12) + rng.normal(0, 0.5, rows)
    return table.assign(amount=amount, two=np.digitize(amount, [1]), three=np.digitize(amount, [-1, 1.5]), rival=0.5)


def train(library, X, y, objective=None):
    """A native booster, and its own predictions."""
    count = 0 if objective or y.dtype.kind == "f" else y.nunique()
    which = min(max(count - 1, 0), 2)
    many = {"num_class": count} if count > 2 else {}
    if library == "lightgbm":
        params = {"objective": objective or ["l2", "binary", "multiclass"][which], "verbose": -1, "num_threads": 1}
        model = lightgbm.train(params | many, lightgbm.Dataset(X, y), 10)
        return model, model.predict(X)
    if library == "xgboost":
        params = {"objective": objective or ["reg:squarederror", "binary:logistic", "multi:softprob"][which]}
        data = xgboost.DMatrix(X, y, enable_categorical=True)
        model = xgboost.train(params | many | {"nthread": 1}, data, 10)
        return model, model.predict(data)
    params = {"loss_function": objective or ["RMSE", "Logloss", "MultiClass"][which], "iterations": 10}
    categories = list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = catboost.train(catboost.Pool(X, y, cat_features=categories), params | quiet)
    return model, model.predict(X, prediction_type="Probability" if count else "RawFormulaVal")


def saved_and_loaded(model, path):
    model.save_model(str(path))
    if isinstance(model, catboost.CatBoost):
        return catboost.CatBoost().load_model(str(path))
    return type(model)(model_file=str(path))


def forms(table, folder):
    """The table with its columns reversed: as it is, with plain types, and as files that have one city in each."""
    table = table[table.columns[::-1]]
    (folder / "parts").mkdir()
    for place, (_, part) in enumerate(table.astype({"city": str}).groupby("city")):
        part.to_parquet(folder / "parts" / f"{place}.parquet", index=False)
    table.to_csv(folder / "table.csv", index=False)
    return [table, table.astype({"city": str, "shop": int}), folder / "parts", folder / "table.csv"]


def score(source, model, target="amount", **settings):
    result = mcpbench.compare(source, target=target, predictions=["rival"], models={"model": model}, **settings)
    return result.summary["means"]["model"]


@pytest.mark.parametrize("target", slow_except(["amount", "two", "three"], "two"))
@pytest.mark.parametrize("library", slow_except(["lightgbm", "xgboost", "catboost"], "lightgbm"))
def test_native_boosters_get_their_columns_by_name(table, tmp_path, library, target):
    model, own = train(library, table[FEATURES], table[target])
    models = {"trained": model, "loaded": saved_and_loaded(model, tmp_path / "model.json")}
    metric, oracle = ("rmse", root_mean_squared_error) if target == "amount" else ("log_loss", log_loss)
    for source in forms(table, tmp_path):
        means = mcpbench.compare(source, target=target, models=models, metric=metric).summary["means"]
        assert list(means.values()) == pytest.approx([oracle(table[target], own)] * 2, rel=1e-5)


@pytest.mark.slow
def test_a_booster_on_a_transformed_target_gets_its_categories(table, tmp_path):
    booster = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1)
    model = TransformedTargetRegressor(booster, func=np.arcsinh, inverse_func=np.sinh)
    own = model.fit(table[FEATURES], table.amount).predict(table[FEATURES])
    for source in forms(table, tmp_path):
        assert score(source, model) == pytest.approx(root_mean_squared_error(table.amount, own))


@pytest.mark.parametrize("target", slow_except(["two", "three"], "three"))
def test_class_numbers_need_their_labels(table, target):
    X, y = table[FEATURES], table[target]
    trained = {library: train(library, X, y) for library in ("lightgbm", "xgboost")}
    wrapper = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1).fit(X, y)
    trained["wrapper"] = (wrapper, wrapper.predict_proba(X))
    models = {name: model for name, (model, _) in trained.items()}
    expected = {name: log_loss(y, own) for name, (_, own) in trained.items()}
    for labels in (WORDS[: y.nunique()], np.arange(y.nunique()) + 1):
        asked = {"target": "y", "models": models, "metric": "log_loss"}
        with pytest.raises(InputError, match=r"numbers its classes from 0 .* classes=\["):
            mcpbench.compare(X.assign(y=labels[y]), **asked)
        means = mcpbench.compare(X.assign(y=labels[y]), **asked, classes=labels).summary["means"]
        assert means == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("labels", [WORDS[:2], np.array([False, True])])
def test_catboost_keeps_its_own_labels(table, labels):
    y = pd.Series(labels[table.two])
    model, own = train("catboost", table[FEATURES], y)
    assert score(table.assign(y=y), model, "y", metric="log_loss") == pytest.approx(log_loss(y, own))


def test_the_positive_class_does_not_change_what_a_booster_predicts(table):
    model, own = train("lightgbm", table[FEATURES], table.two)
    for y, settings in [(table.two, {"positive": 0}), (table.two == 1, {}), (2 * table.two - 1, {})]:
        assert score(table.assign(y=y), model, "y", metric="log_loss", **settings) == pytest.approx(log_loss(y, own))


@pytest.mark.parametrize(
    ("classes", "words"),
    [
        (["large", "small"], "`classes` is in the wrong order"),
        (["small", "lrage"], "but the target holds"),
        (["small", "large", "medium"], "lists 3 labels, but the model 'model' has 2"),
        ("small", "must list two or more"),
    ],
)
def test_wrong_classes_are_refused(table, classes, words):
    model, _ = train("lightgbm", table[FEATURES], table.two)
    with pytest.raises(InputError, match=words):
        score(table.assign(y=WORDS[table.two]), model, "y", classes=classes)


def test_classes_without_a_model_that_needs_them_are_refused(table):
    with pytest.raises(InputError, match="no effect"):
        score(table, LinearRegression().fit(table[["noise"]], table.amount), classes=["a", "b"])


def test_objectives_with_another_output_are_converted(table):
    X = table[FEATURES]
    model, margins = train("xgboost", X, table.two, "binary:logitraw")
    expected = log_loss(table.two, 1 / (1 + np.exp(-margins)))
    assert score(table, model, "two", metric="log_loss") == pytest.approx(expected, rel=1e-5)

    data = xgboost.DMatrix(X, table.three, enable_categorical=True)
    model = xgboost.train({"objective": "multi:softmax", "num_class": 3, "nthread": 1}, data, 3)
    means = mcpbench.compare(table, target="three", models={"a": model, "b": model}).summary["means"]
    assert means["a"] == pytest.approx((model.predict(data) != table.three).mean())

    model, logarithms = train("catboost", X, table.amount.abs(), "Poisson")
    expected = root_mean_squared_error(table.amount.abs(), np.exp(logarithms))
    assert score(table.assign(amount=table.amount.abs()), model) == pytest.approx(expected)

    model, _ = train("lightgbm", X, table.two, "l2")
    with pytest.raises(InputError, match=r"objective 'regression'.*--metric rmse"):
        score(table, model, "two")


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("library", slow_except(["lightgbm", "xgboost", "catboost", "sklearn"], "lightgbm"))
def test_a_model_fitted_on_an_array_needs_its_columns_listed(table, library):
    numbers = table[["a size", "noise"]].to_numpy()
    if library == "sklearn":
        model = LinearRegression().fit(numbers, table.amount)
        own = model.predict(numbers)
    else:
        model, own = train(library, numbers, table.amount)
    for columns in (["noise", "a size", "amount", "rival"], table.columns):
        with pytest.raises(InputError, match=r"include=\["):
            score(table[columns], model)
    found = score(table[table.columns[::-1]], model, include=["a size", "noise"])
    assert found == pytest.approx(root_mean_squared_error(table.amount, own), rel=1e-6)


def test_a_model_without_names_is_taken_if_the_order_cannot_matter(table):
    class Rule:
        def predict(self, X):
            return 2 * X["a size"]

    assert score(table, Rule()) == pytest.approx(root_mean_squared_error(table.amount, 2 * table["a size"]))
    assert score(table, DummyRegressor().fit([[0]], [0])) == pytest.approx(np.sqrt((table.amount**2).mean()))


@pytest.mark.parametrize("library", slow_except(["lightgbm", "xgboost", "catboost"], "xgboost"))
def test_a_booster_trained_on_codes_is_not_given_other_codes(table, library):
    coded = table.assign(city=table.city.cat.codes, shop=table.shop.astype(int))
    model, own = train(library, coded[FEATURES].to_numpy(float), table.amount)
    with pytest.raises(InputError, match="'city' holds text or categories"):
        score(table, model, include=FEATURES)
    with pytest.raises(InputError, match="'shop' holds text or categories"):
        score(table.assign(city=coded.city), model, include=FEATURES)
    found = score(coded, model, include=FEATURES)
    assert found == pytest.approx(root_mean_squared_error(table.amount, own), rel=1e-6)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_codes_in_place_of_a_models_categories_are_refused(table, library):
    model, _ = train(library, table[FEATURES], table.amount)
    with pytest.raises(InputError, match="'city' holds numbers, but its categories in training were text"):
        score(table.assign(city=table.city.cat.codes), model)


def test_xgboost_is_not_left_to_recode_categories_that_are_not_ascii(table):
    nordic = table.assign(city=table.city.cat.rename_categories({"oslo": "tromsø", "alta": "ålesund"}))
    model, own = train("xgboost", nordic[FEATURES], table.amount)
    assert score(nordic, model) == pytest.approx(root_mean_squared_error(table.amount, own), rel=1e-6)
    with pytest.raises(InputError, match="categories of 'city'"):
        score(nordic.astype({"city": str}), model)


def test_a_linear_xgboost_model_is_scored(table):
    X = table[["a size", "noise"]]
    model = xgboost.XGBRegressor(booster="gblinear", n_estimators=3, n_jobs=1).fit(X, table.amount)
    assert score(table, model) == pytest.approx(root_mean_squared_error(table.amount, model.predict(X)), rel=1e-6)


def test_two_columns_that_lightgbm_would_name_alike_are_refused(table):
    model, _ = train("lightgbm", table[FEATURES], table.amount)
    with pytest.raises(InputError, match="could be any of"):
        score(table.assign(a_size=0.0), model)


@pytest.mark.slow
def test_boosters_in_pipelines_and_searches_get_their_categories(table, tmp_path):
    X = table[FEATURES]
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "cat_features": ["city", "shop"]}
    models = {
        "search": GridSearchCV(lightgbm.LGBMRegressor(verbose=-1, n_jobs=1), {"n_estimators": [5]}, cv=2),
        "xgboost": make_pipeline(xgboost.XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1)),
        "catboost": make_pipeline("passthrough", catboost.CatBoostRegressor(iterations=5, **quiet)),
    }
    own = {name: model.fit(X, table.amount).predict(X) for name, model in models.items()}
    expected = {name: root_mean_squared_error(table.amount, found) for name, found in own.items()}
    for source in forms(table, tmp_path):
        means = mcpbench.compare(source, target="amount", models=models).summary["means"]
        assert means == pytest.approx(expected, rel=1e-6)


def test_levels_that_a_text_file_respells_reach_an_encoder_as_in_training(table, tmp_path):
    padded = table.assign(city=" " + table.city.astype(str), shop=table.shop.astype(str))
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((encoder, ["shop", "city"]), remainder="passthrough")
    model = make_pipeline(columns, LinearRegression()).fit(padded[FEATURES], table.amount)
    padded.to_csv(tmp_path / "table.csv", index=False)
    expected = root_mean_squared_error(table.amount, model.predict(padded[FEATURES]))
    assert score(tmp_path / "table.csv", model) == pytest.approx(expected)


def test_levels_that_a_text_file_loses_are_named(table, tmp_path):
    for library, city, words in [
        ("catboost", lambda city: f" {city}", "none of the categories of 'city'"),
        ("lightgbm", {"oslo": "?"}, "was a category of 'city'"),
    ]:
        respelt = table.assign(city=table.city.cat.rename_categories(city))
        model, _ = train(library, respelt[FEATURES], table.amount)
        respelt.to_csv(tmp_path / "table.csv", index=False)
        with pytest.raises(InputError, match=words):
            score(tmp_path / "table.csv", model)


def test_predicted_labels_are_trimmed_and_merged_as_the_targets_are(table):
    y = pd.Series(WORDS[table.two]).str.ljust(8)
    y = y.mask(table.index % 5 == 0, y.str.upper())
    X = table[["a size"]]
    model = LogisticRegression().fit(X, y)
    is_large = np.char.lower(np.char.strip(model.classes_.astype(str))) == "large"
    expected = log_loss(table.two, model.predict_proba(X)[:, is_large].sum(axis=1))
    assert score(table.assign(y=y), model, "y", metric="log_loss", labels="merge") == pytest.approx(expected)

    padded = table.assign(y=y.str.lower(), rival=y)
    margins = LinearSVC().fit(X, padded.y)
    with pytest.raises(InputError, match="--labels merge"):
        score(padded, margins, "y")
    result = mcpbench.compare(padded, target="y", predictions=["rival"], models={"svm": margins}, labels="merge")
    assert result.summary["means"] == pytest.approx({"rival": 0, "svm": 1 - margins.score(X, padded.y)})


@pytest.mark.slow
def test_exported_models_predict_as_they_do_alone(tmp_path):
    folder = Path(__file__).parents[1] / "formats" / "models-0.1.0"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        model = joblib.load(folder / f"{name}.joblib")
        is_csv = expected["rows"].endswith(".csv")
        rows = (pd.read_csv if is_csv else pd.read_parquet)(folder / expected["rows"])
        rows = rows[list(model.feature_names_in_)[::-1]].assign(truth=expected["predict"], rival=expected["predict"])
        path = tmp_path / expected["rows"]
        rows.to_csv(path, index=False) if is_csv else rows.to_parquet(path)
        metric = "error" if "classes" in expected else "rmse"
        if rows.truth.nunique() > 1:
            assert [score(one, model, "truth", metric=metric) for one in (rows, path)] == pytest.approx(
                [0, 0], abs=1e-6
            )
