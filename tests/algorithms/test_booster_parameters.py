"""A booster's parameter reaches the library, or is refused. What reached it is read from the fitted booster."""

import inspect
import json
import re

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from lightgbm.basic import _ConfigAliases
from scipy.stats import uniform
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from mcpbench import InputError
from mcpbench.algorithms.build import build
from mcpbench.algorithms.identity import identify
from mcpbench.seeds import digest
from tests.algorithms.helpers import algorithm, trained

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "town": pd.Categorical(RNG.choice(["a", "b", "c"], 200)),
        "x": RNG.normal(size=200),
        "store code": RNG.choice([-3.5, 10, 20, 30, 4e9], 200),
    }
)
Y = (X["x"] + RNG.normal(size=200) > 0).to_numpy().astype(int)
THREE = np.digitize(X["x"], [-0.5, 0.5])


def fitted(library, params, y=Y, task="classification"):
    return trained({"estimator": library, "params": params}, X, y, task).model_


def lightgbm_config(model):
    return dict(re.findall(r"(?m)^\[(\w+): (.*)\]$", model.booster_.model_to_string()))


def xgboost_config(model):
    def leaves(node):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(value) if isinstance(value, dict | list) else [(key, value)]

    return dict(leaves(json.loads(model.get_booster().save_config())))


def another(default):
    """A number that differs from a default, and is still allowed."""
    number = float(default)
    if number > 2**31:  # it stands for no limit
        return 1000
    return (int(number) + 2 if number != 1 else 2) if number.is_integer() else number * 0.75


def is_number(text):
    return re.fullmatch(r"-?[\d.]+(e-?\d+)?", str(text)) is not None


LIGHTGBM_VALUES = {
    **dict.fromkeys(["bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction"], 0.5),
    **dict.fromkeys(["feature_fraction", "feature_fraction_bynode"], 0.5),
    "boosting": "dart",
    "objective": "cross_entropy",
    "metric": "auc",
    "data_sample_strategy": "goss",
    "monotone_constraints": [0, 1, 0],
    "monotone_constraints_method": "advanced",
    "feature_contri": [1, 2, 1],
    "cegb_penalty_feature_lazy": [0, 1, 0],
    "cegb_penalty_feature_coupled": [0, 1, 0],
    "max_bin_by_feature": [9, 8, 7],
    "interaction_constraints": [[0, 1]],
    "auc_mu_weights": [1],
    "tweedie_variance_power": 1.25,
    "verbosity": -2,
}
LIGHTGBM_SWITCHES = [
    {},
    {"subsample_freq": 1},
    {"boosting_type": "dart"},
    {"data_sample_strategy": "goss"},
    {"linear_tree": True, "use_quantized_grad": True, "monotone_constraints": [0, 1, 0]},
    *({"objective": objective} for objective in ("huber", "fair", "poisson", "tweedie")),
]
LIGHTGBM_FLAGS = {
    "deterministic", "force_col_wise", "force_row_wise", "extra_trees", "xgboost_dart_mode", "uniform_drop",
    "use_quantized_grad", "quant_train_renew_leaf", "stochastic_rounding", "linear_tree", "is_enable_sparse",
    "enable_bundle", "use_missing", "zero_as_missing", "feature_pre_filter", "is_unbalance", "boost_from_average",
    "reg_sqrt", "gpu_use_dp",
}  # fmt: skip
# The first two are fixed for every fit. The others have tests of their own, need files or a GPU, or act in `predict`.
NOT_READ_BACK = {
    "num_threads", "num_class", "categorical_feature", "forcedsplits_filename", "forcedbins_filename", "device_type",
    "gpu_device_id_list", "pred_early_stop", "pred_early_stop_freq", "pred_early_stop_margin",
}  # fmt: skip


@pytest.mark.slow
def test_every_lightgbm_name_reaches_the_library_or_is_refused():
    defaults = lightgbm_config(fitted("lightgbm", {"n_estimators": 1}))
    reached = set()
    for main, names in _ConfigAliases._get_all_param_aliases().items():
        default = defaults.get(main, "")
        value = LIGHTGBM_VALUES.get(main, another(default) if is_number(default) else "x")
        if main in LIGHTGBM_FLAGS:
            value = default == "0"
        for name in names if main not in NOT_READ_BACK else ():
            for switches in LIGHTGBM_SWITCHES:
                params = ({} if main == "num_iterations" else {"n_estimators": 1}) | switches
                task = "regression" if "objective" in switches else "classification"
                try:
                    model = fitted("lightgbm", params | {name: value}, Y, task)
                except InputError as error:
                    assert repr(name) in str(error)
                    continue
                found = lightgbm_config(model)[main]
                if is_number(value) or isinstance(value, bool):
                    assert float(found) == pytest.approx(float(value)), name
                else:
                    assert re.findall(r"\w+", found) == re.findall(r"\w+", str(value)), name
                reached.add(name)
                break
    assert {"eta", "max_leaf", "min_samples_leaf", "sub_row", "boost", "rate_drop", "fair_c", "nrounds"} < reached
    assert len(reached) > 150


@pytest.mark.slow
def test_every_numeric_xgboost_name_reaches_the_library():
    defaults = xgboost_config(fitted("xgboost", {"n_estimators": 1}))
    ours_or_learnt = {"n_jobs", "nthread", "num_class", "num_feature", "num_target", "num_trees", "boost_from_average"}
    flags = {"refresh_leaf", "seed_per_iteration", "debug_synchronize", "fail_on_invalid_gpu_id"}
    left_to_the_library = {"sparse_threshold", "validate_parameters"}  # it fails on the first, and resets the second
    names = [name for name, value in defaults.items() if isinstance(name, str) and is_number(value)]
    assert {"eta", "lambda", "min_split_loss", "seed", "scale_pos_weight"} < set(names)
    for name in set(names) - ours_or_learnt - left_to_the_library:
        value = (
            0.5 if "sample" in name else 7 if name.startswith(("max_", "seed", "random")) else another(defaults[name])
        )
        value = 1 - int(defaults[name]) if name in (*flags, "disable_default_eval_metric") else value
        model = fitted("xgboost", {"n_estimators": 1, name: value})
        assert float(xgboost_config(model)[name]) == pytest.approx(value), name


@pytest.mark.slow
def test_every_catboost_alias_and_numeric_name_reaches_the_library():
    defaults = fitted("catboost", {"iterations": 2}).get_all_params()
    aliases = {
        "eta": "learning_rate", "max_depth": "depth", "reg_lambda": "l2_leaf_reg", "max_bin": "border_count",
        "colsample_bylevel": "rsm", "random_state": "random_seed", "n_estimators": "iterations",
        "num_trees": "iterations", "num_boost_round": "iterations",
    }  # fmt: skip
    numeric = [name for name in inspect.signature(CatBoostClassifier).parameters if is_number(defaults.get(name))]
    # These are valid only beside others.
    special = {"classes_count", "max_leaves", "min_data_in_leaf", "best_model_min_trees", "ctr_target_border_count"}
    assert len(numeric) > 12
    for name in {*numeric, *aliases} - special:
        main = aliases.get(name, name)
        is_share = main in ("rsm", "eval_fraction", "model_shrink_rate", "sparse_features_conflict_fraction")
        value = 0.25 if is_share else 3 if main == "random_seed" else another(defaults[main])
        model = fitted("catboost", ({} if main == "iterations" else {"iterations": 2}) | {name: value})
        assert model.get_all_params()[main] == pytest.approx(value), name


def test_a_common_alias_reaches_each_library():
    params = {"n_estimators": 2, "eta": 0.25}
    assert float(lightgbm_config(fitted("lightgbm", params))["learning_rate"]) == 0.25
    assert float(xgboost_config(fitted("xgboost", params))["learning_rate"]) == 0.25
    assert fitted("catboost", params).get_all_params()["learning_rate"] == 0.25


class Holder(ClassifierMixin, BaseEstimator):
    def __init__(self, booster):
        self.booster = booster

    def fit(self, X, y):
        self.model_ = self.booster.fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_an_alias_takes_effect_however_the_booster_is_given():
    for entry in (
        {"estimator": "lightgbm.LGBMClassifier", "params": {"eta": 0.25}},
        {"estimator": LGBMClassifier(n_estimators=2), "params": {"shrinkage_rate": 0.25}},
        Holder(LGBMClassifier(n_estimators=2, eta=0.25)),
    ):
        model = trained(entry, X, Y)
        model = model[-1] if hasattr(model, "steps") else model
        assert lightgbm_config(model.model_)["learning_rate"] == "0.25"
    search = GridSearchCV(LGBMClassifier(n_estimators=5), {"eta": [0.0001, 0.25]}, cv=2, scoring="neg_log_loss")
    assert lightgbm_config(trained(search, X, Y).best_estimator_.model_)["learning_rate"] == "0.25"


@pytest.mark.parametrize(
    "declared",
    [
        {"categorical_feature": ["store code"]},
        {"categorical_feature": [2]},
        {"cat_column": "name:store code,town"},
        {"categorical_features": "0,2"},
    ],
    ids=str,
)
def test_lightgbms_categorical_feature_adds_to_the_text_columns(declared):
    y = X["store code"].isin([-3.5, 20]) * 1.0
    params = {"n_estimators": 1, "num_leaves": 2, "learning_rate": 1, "min_data_per_group": 5, "cat_smooth": 1}
    model = trained({"estimator": "lightgbm", "params": params | declared}, X, y, "regression")
    assert lightgbm_config(model.model_)["categorical_feature"] == "0,2"
    assert model.score(X, y) > 0.9  # no one cut of the numbers separates them


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"estimator": "lightgbm.LGBMClassifier", "params": {"etta": 1}}, "'etta' is not one of its .* mean 'eta'"),
        (make_pipeline(LGBMClassifier(depth=3)), "'depth' is not one of its parameters"),
        (Holder(LGBMClassifier(depth=3)), "'depth' is not one of its parameters"),
        (GridSearchCV(LGBMClassifier(), {"depth": [2, 3]}), "'depth' is not one of its parameters"),
        ({"estimator": "lightgbm", "params": {"eta": 0.3, "learning_rate": 0.1}}, "are one parameter"),
        (GridSearchCV(LGBMClassifier(eta=0.5), {"learning_rate": [0.1, 0.2]}), "are one parameter"),
        (LGBMClassifier(subsample=0.5), "'subsample' needs subsample_freq above 0"),
        (RandomizedSearchCV(LGBMClassifier(), {"subsample": uniform(0.5, 0.4)}), "needs subsample_freq above 0"),
        (LGBMClassifier(alpha=2), "'alpha' is only for the objective huber or quantile"),
        (LGBMClassifier(weight_column=1), "is for LightGBM's command line"),
        (LGBMClassifier(categorical_feature=["stor code"]), "not a feature. Did you mean 'store code'"),
        (LGBMClassifier(categorical_feature=[3]), "3 in categorical_feature is not a feature"),
        (XGBClassifier(num_leaves=3), "'num_leaves' is unknown, or is not used"),
        (XGBClassifier(rate_drop=0.1, verbosity=0), "'rate_drop' is unknown, or is not used"),
        (XGBClassifier(booster="gblinear", max_depth=2), "'max_depth' is unknown, or is not used"),
        (XGBClassifier(eta=0.1, learning_rate=0.2), "are one parameter"),
        (XGBClassifier(objective=lambda y, p: (p, p), scale_pos_weight=3), "only for the library's own objectives"),
        (XGBClassifier(use_label_encoder=True), "'use_label_encoder' is unknown"),
        (XGBClassifier(num_class=3), "does not match the target, which has 2 classes"),
        (CatBoostClassifier(objective="Logloss", loss_function="CrossEntropy"), "are one parameter"),
        (CatBoostClassifier(min_data_in_leaf=30), "needs grow_policy"),
        (CatBoostClassifier(bagging_temperature=2), "needs bootstrap_type: Bayesian"),
        (LGBMClassifier(n_iter_no_change=5, boosting_type="dart"), "needs a boosting_type other than dart"),
        (LGBMClassifier(early_stopping_min_delta=0.1), "needs early_stopping_rounds"),
        (CatBoostClassifier(best_model_min_trees=5), "needs early_stopping_rounds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_parameter_that_would_be_ignored_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        trained(entry, X, Y)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_scale_pos_weight_is_refused_with_three_classes(library):
    with pytest.raises(InputError, match=r"'scale_pos_weight' .* would be ignored"):
        fitted(library, {"scale_pos_weight": 3}, THREE)


@pytest.mark.filterwarnings("ignore:(?s).*are not used")
@pytest.mark.parametrize(
    ("library", "params"),
    [
        ("xgboost", {"scale_pos_weight": 1, "use_label_encoder": False, "predictor": "auto", "silent": True}),
        ("lightgbm", {"scale_pos_weight": 1.0, "silent": True, "verbose": -1, "verbosity": -2}),
    ],
)
def test_a_parameter_that_asks_for_the_same_model_is_accepted(library, params):
    plain, given = (
        trained({"estimator": library, "params": {"n_estimators": 3} | more}, X, THREE) for more in ({}, params)
    )
    assert np.array_equal(plain.predict_proba(X), given.predict_proba(X))


class Shifted(LGBMRegressor):
    def __init__(self, shift=1.0, **kwargs):
        super().__init__(**kwargs)
        self.shift = shift


def test_a_parameter_with_an_effect_somewhere_is_accepted():
    for entry in (
        GridSearchCV(LGBMClassifier(drop_rate=0.2), {"boosting_type": ["gbdt", "dart"]}),
        LGBMClassifier(subsample=1.0, early_stopping_rounds=0, eta=0.2, learning_rate=0.2, task="train"),
        XGBClassifier(booster="dart", rate_drop=0.1, eval_metric="auc", importance_type="gain"),
    ):
        assert algorithm(entry).plain(seed=0) is not None
    assert algorithm(Shifted(shift=2), "regression").plain(seed=0).estimator.shift == 2
    stopped = fitted("catboost", {"iterations": 300, "eta": 0.5, "eval_fraction": 0.3, "early_stopping_rounds": 3})
    assert stopped.tree_count_ < 100


@pytest.mark.parametrize(
    ("library", "params"),
    [
        ("xgboost", {"objective": "multi:softprob"}),
        ("xgboost", {"objective": "multi:softprob", "num_class": 2}),
        ("xgboost", {"objective": "multi:softmax"}),
        ("lightgbm", {"objective": "multiclass"}),
        ("catboost", {"loss_function": "MultiClass"}),
    ],
    ids=str,
)
def test_an_objective_for_many_classes_is_scored_with_two(library, params):
    y = np.where(X["x"] > 0, "up", "down").astype(object)
    model = trained({"estimator": library, "params": {"n_estimators": 5} | params}, X, y, positive="down")
    assert model.score(X, y) > 0.95
    assert np.array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_a_stored_run_that_ignored_an_alias_cannot_pass_for_one_that_did_not():
    """Export compares an algorithm's key with the stored one, which in release 0.1 was a digest of only these."""

    def has_the_key_of_that_release(params):
        description, sources = identify(build("lightgbm", params, "classification"))
        return algorithm({"estimator": "lightgbm", "params": params}).plain_key == digest(description, sources, "auto")

    assert has_the_key_of_that_release({"learning_rate": 0.3, "feature_fraction": 0.5, "nrounds": 5})
    assert not has_the_key_of_that_release({"eta": 0.3})
    assert not has_the_key_of_that_release({"categorical_feature": [2]})
