"""The two peers. Each is given a table, a number of seconds and two cores, and returns a fitted model."""

import warnings
from typing import Any

import lightgbm
import optuna
import pandas as pd
from flaml import AutoML
from sklearn.model_selection import train_test_split

CORES = 2


def flaml(X: pd.DataFrame, y: pd.Series, metric: str, seconds: float, seed: int) -> Any:
    """Run FLAML with its own choice of learners and of validation."""
    task = "regression" if metric == "rmse" else "classification"
    search = AutoML()
    with warnings.catch_warnings(action="ignore"):
        search.fit(X, y, task=task, metric=metric, time_budget=seconds, n_jobs=CORES, seed=seed, verbose=0)
    return search


def optuna_lightgbm(X: pd.DataFrame, y: pd.Series, metric: str, seconds: float, seed: int) -> Any:
    """Search with TPE and early stopping on a fifth of the rows, and then refit on all with a tenth more trees."""
    is_quantity = metric == "rmse"
    estimator = lightgbm.LGBMRegressor if is_quantity else lightgbm.LGBMClassifier
    fixed = {"n_jobs": CORES, "verbose": -1, "subsample_freq": 1, "random_state": seed}
    X_fit, X_valid, y_fit, y_valid = train_test_split(
        X, y, test_size=0.2, random_state=seed, stratify=None if is_quantity else y
    )

    def objective(trial: optuna.Trial) -> float:
        params = {
            "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.2, log=True),
            "num_leaves": trial.suggest_int("num_leaves", 8, 512, log=True),
            "min_child_samples": trial.suggest_int("min_child_samples", 2, 100, log=True),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.4, 1),
            "subsample": trial.suggest_float("subsample", 0.6, 1),
            "reg_lambda": trial.suggest_float("reg_lambda", 1e-3, 30, log=True),
            "reg_alpha": trial.suggest_float("reg_alpha", 1e-3, 10, log=True),
        }
        model = estimator(**fixed, **params, n_estimators=3000, early_stopping_rounds=50)
        with warnings.catch_warnings(action="ignore"):
            model.fit(X_fit, y_fit, eval_set=[(X_valid, y_valid)])
        trial.set_user_attr("trees", model.best_iteration_)
        return next(iter(model.best_score_["valid_0"].values()))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, timeout=seconds)
    trees = round(1.1 * study.best_trial.user_attrs["trees"])
    return estimator(**fixed, **study.best_params, n_estimators=trees).fit(X, y)


PEERS = {"flaml": flaml, "optuna": optuna_lightgbm}
