import importlib
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from mcpbench import InputError
from mcpbench.algorithms.build import BUILT_IN
from mcpbench.algorithms.checks import check_dtype_selectors
from mcpbench.algorithms.names import LEARNERS, PRESETS
from mcpbench.algorithms.roster import roster, twins
from mcpbench.config.load import parse
from tests.algorithms.helpers import algorithm, block
from tests.support.cases import slow_except


def nested(wrapper, inner, **params):
    return {"estimator": wrapper, "params": {"estimator": {"estimator": inner}, **params}}


ENTRIES = [
    *BUILT_IN["classification"],
    "sklearn.naive_bayes.GaussianNB",
    "sklearn.naive_bayes.MultinomialNB",
    "sklearn.svm:SVC",
    {"estimator": "chaid", "select": True},
    {"estimator": "linear", "select": True},
    nested("sklearn.model_selection.GridSearchCV", "linear", param_grid={"C": [1, 10]}, cv=2),
    nested("sklearn.model_selection.GridSearchCV", "chaid", param_grid={"max_depth": [1, 2]}, cv=2),
    nested("sklearn.ensemble.BaggingClassifier", "gain_ratio", n_estimators=3),
    nested("sklearn.ensemble.BaggingClassifier", "boosting", n_estimators=2),
    {
        "estimator": "sklearn.pipeline.Pipeline",
        "params": {
            "steps": [
                ["scale", {"estimator": "sklearn.preprocessing.RobustScaler"}],
                ["fit", {"estimator": "linear"}],
            ]
        },
    },
    make_pipeline(StandardScaler(), LogisticRegression()),
]


@pytest.mark.parametrize("entry", slow_except(ENTRIES, 2, 3, 5, 6, 9, 12, 13, 17), ids=str)
def test_a_category_that_only_the_test_rows_have_gets_a_prediction(entry):
    model = algorithm(entry).estimator(seed=0, index=0).fit(*block(0, ["red", "tan"]))
    X, y = block(1, ["amber", "red", "tan"])  # amber also shifts the other categories' codes
    predicted, seen = model.predict(X), (X["colour"] != "amber").to_numpy()
    assert np.mean(predicted[seen] == y[seen]) > 0.95
    assert set(predicted) <= {"yes", "no"}


@pytest.mark.parametrize("name", BUILT_IN["regression"])
def test_regression_presets_learn_from_mixed_frames(name):
    X, y = block(0, ["red", "tan"])
    model = algorithm(name, "regression").estimator(0, 0).fit(X, (y == "yes") * 10.0)
    X, y = block(1, ["red", "tan"])
    assert model.score(X, (y == "yes") * 10.0) > 0.7


def test_what_reads_frames_gets_them_unencoded():
    by_name = make_pipeline(make_column_transformer((StandardScaler(), ["constant"])), LogisticRegression())
    for entry in (
        by_name,
        nested("sklearn.ensemble.BaggingClassifier", "gini"),
        {"estimator": "linear", "preprocess": "none"},
    ):
        assert "levels" not in getattr(algorithm(entry).plain(0), "named_steps", {})


def test_a_pipeline_with_its_own_preprocessing_predicts_as_it_would_alone():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame({"small": rng.normal(size=300), "large": rng.normal(0, 1000, 300)})
    gaps = numbers.mask(rng.random(numbers.shape) < 0.1)
    words = pd.DataFrame({"shop": pd.Categorical(rng.integers(150, size=300).astype(str))})
    y = numbers["small"] > 0
    for X, pipeline in (
        (gaps, make_pipeline(SimpleImputer(), KNeighborsClassifier())),
        (numbers, make_pipeline(PCA(1), LogisticRegression())),
        (words, make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())),
        (words, CalibratedClassifierCV(make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()))),
    ):
        ours = algorithm(pipeline).estimator(0, 0).fit(X[:200], y[:200]).predict_proba(X[200:])
        assert ours == pytest.approx(pipeline.fit(X[:200], y[:200]).predict_proba(X[200:]))


@pytest.mark.parametrize(
    ("include", "missed"),
    [(object, "city"), ("string", "city"), ("int64", "age"), ("number", None), (["object", "category"], None)],
)
def test_a_selector_that_would_silently_miss_columns_is_refused(include, missed):
    columns = make_column_transformer(("passthrough", make_column_selector(dtype_include=include)))
    search = GridSearchCV(make_pipeline(columns, LogisticRegression()), {})
    kinds = {"age": "integer", "height": "float", "city": "text", "postcode": "integer"}
    with pytest.raises(InputError, match=f"would miss '{missed}':") if missed else nullcontext():
        check_dtype_selectors("it", search, kinds, {"city", "postcode"})


def test_selecting_nothing_predicts_the_prior():
    X, y = block(0, ["red", "tan"])
    model = algorithm({"estimator": "linear", "select": True}).estimator(0, 0).fit(X[["constant"]], y)
    assert model.predict_proba(X[["constant"]])[:, 1] == pytest.approx(np.mean(y == "yes"))


def test_seeds_follow_the_block_and_not_the_name_and_spare_a_given_one():
    def state(entry, name="it", index=0):
        return algorithm(entry, name=name).plain(0, index)[-1].random_state

    assert state("forest") == state("forest", name="renamed") != state("forest", index=1)
    assert state({"estimator": "forest", "params": {"random_state": 7}}) == 7


def test_a_selected_form_is_paired_with_its_plain_form_only():
    entries = {
        "a": "linear",
        "b": {"estimator": "linear", "select": True},
        "c": {"estimator": "linear", "params": {"C": 2}, "select": True},
    }
    assert twins(roster(parse({"data": {"path": "t", "target": "y"}, "algorithms": entries}), "classification")) == {
        "b": "a"
    }


@pytest.mark.parametrize(
    ("entry", "task", "message"),
    [
        ("boostng", "classification", "Did you mean 'boosting'"),
        ("no_such_package.Model", "classification", "Cannot import 'no_such_package.Model'"),
        ({"estimator": "forest", "params": {"n_estimator": 3}}, "classification", "Did you mean 'n_estimators'"),
        ("sklearn.preprocessing.StandardScaler", "classification", "not an estimator"),
        ("sklearn.linear_model.Ridge", "classification", "cannot do classification"),
        ("chaid", "regression", "only classifies"),
    ],
)
def test_a_bad_entry_is_refused_by_name(entry, task, message):
    with pytest.raises(InputError, match=f"Algorithm 'it': .*{message}"):
        algorithm(entry, task)


def test_the_key_follows_parameters_and_code_but_not_the_timeout():
    def with_step(function):
        return algorithm(make_pipeline(FunctionTransformer(function), LogisticRegression())).key

    def scaled(factor):
        return lambda X: X * factor

    assert algorithm("linear").key == algorithm({"estimator": "linear", "timeout": 5}).key
    assert algorithm("linear").key != algorithm({"estimator": "linear", "params": {"C": 2}}).key
    assert with_step(lambda X: X + 1) == with_step(lambda X: X + 1) != with_step(lambda X: X + 2)
    assert with_step(scaled(2)) == with_step(scaled(2)) != with_step(scaled(3))


def test_the_key_follows_a_module_that_the_estimator_imports_late(tmp_path, monkeypatch):
    source = "class Model:\n    predict = None\n    def fit(self, X, y):\n        import late_helper\n"
    (tmp_path / "late_model.py").write_text(source)
    (tmp_path / "late_helper.py").write_text("RATE = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.invalidate_caches()
    before = algorithm("late_model.Model").key
    assert algorithm("late_model.Model").key == before
    (tmp_path / "late_helper.py").write_text("RATE = 2\n")
    assert algorithm("late_model.Model").key != before
    del sys.modules["late_model"]


@pytest.mark.parametrize(
    ("folder", "model", "line", "helper"),
    [
        ("src", "rate_in_init.model", "import rate_in_init.other", "rate_in_init/__init__.py"),
        ("site-packages", "namespaced.model", "import namespaced.helper", "namespaced/helper.py"),
        ("src", "by_name", "import importlib; load = lambda: importlib.import_module('named')", "named.py"),
    ],
)
def test_the_key_follows_other_ways_to_reach_a_helper(tmp_path, monkeypatch, folder, model, line, helper):
    root = tmp_path / folder
    (root / helper).parent.mkdir(parents=True)
    (root / helper).with_name("other.py").touch()
    (root / f"{model.replace('.', '/')}.py").write_text(f"{line}\nclass Model:\n    fit = predict = None\n")
    keys = set()
    for rate in (1, 2, 1):
        (root / helper).write_text(f"RATE = {rate}\n")
        monkeypatch.syspath_prepend(root)
        keys.add(algorithm(f"{model}.Model").key)
    assert len(keys) == 2


def test_the_key_follows_a_bound_methods_code():
    def key(method):
        step = FunctionTransformer(type("Prepare", (), {"go": method})().go)
        return algorithm(make_pipeline(step, LogisticRegression())).key

    assert key(lambda self, X: X) == key(lambda self, X: X) != key(lambda self, X: X * 2)


def test_the_key_follows_every_file_of_an_installed_package(tmp_path, monkeypatch):
    package = tmp_path / "site-packages" / "in_house"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("class Model:\n    fit = predict = None\n")
    monkeypatch.syspath_prepend(package.parent)
    keys = set()
    for rate in (1, 2, 1):
        (package / "util.py").write_text(f"RATE = {rate}\n")
        keys.add(algorithm("in_house.Model").key)
    assert len(keys) == 2


def test_the_names_known_without_loading_are_those_that_build():
    assert (set(BUILT_IN["classification"]), set(BUILT_IN["regression"])) == ({*LEARNERS, *PRESETS}, set(PRESETS))
