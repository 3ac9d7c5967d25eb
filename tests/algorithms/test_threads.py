"""Neither threads nor narrow types change a model."""

import numpy as np
import pandas as pd
import pytest

from mcpbench.algorithms.early_stopping import last_step
from mcpbench.algorithms.fitting import train
from mcpbench.algorithms.roster import from_entry
from mcpbench.config.model import AlgorithmConfig
from mcpbench.partition.store.load import Rows
from mcpbench.task import Task
from mcpbench.utils.threads import allowing_threads

PARAMS = {
    "lightgbm": {"n_estimators": 8, "subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.8},
    "xgboost": {"n_estimators": 8, "subsample": 0.8, "colsample_bytree": 0.8},
    "catboost": {"iterations": 8},
    "boosting": {"max_iter": 8},
    "forest": {"n_estimators": 4},
}


def rows(dtype=float):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(5000, 3)).astype(np.float32)
    X = pd.DataFrame(numbers.astype(dtype), columns=[*"abc"]).assign(kind=pd.Categorical(rng.choice([*"xyz"], 5000)))
    return Rows(X, numbers.sum(axis=1) + rng.normal(size=5000), {"position": np.arange(5000)})


def algorithm(name, **entry):
    return from_entry(name, AlgorithmConfig(params=PARAMS.get(name, {}), **entry), Task.REGRESSION, None)


@pytest.mark.parametrize("name", PARAMS)
def test_more_threads_give_the_same_predictions(name):
    alone = train(algorithm(name), rows(), 0, 0).model.predict(rows().X)
    with allowing_threads(2):
        model = train(algorithm(name), rows(), 0, 0).model
        assert model.predict(rows().X).tolist() == alone.tolist()
    assert algorithm(name).takes_idle_cores
    assert last_step(model).get_params().get("n_jobs") in (None, 1)


def test_the_library_is_given_the_threads_and_the_model_does_not_keep_them():
    with allowing_threads(2):
        library = train(algorithm("lightgbm"), rows(), 0, 0).model.model_
    assert (library.booster_.params["num_threads"], library.n_jobs) == (2, 1)


def test_only_a_large_fit_that_is_known_to_gain_takes_idle_cores():
    assert algorithm("lightgbm").needs(10**7).patience
    assert algorithm("lightgbm").needs(10**4).patience is None
    assert algorithm("linear").needs(10**7).patience is None
    assert algorithm("lightgbm", threads=1).needs(10**7).patience is None
    linear_booster = from_entry("xgboost", AlgorithmConfig(params={"booster": "gblinear"}), Task.REGRESSION, None)
    assert not linear_booster.takes_idle_cores  # its threads race to update the weights
    assert algorithm("linear", threads=3).needs().threads == 3


@pytest.mark.parametrize("name", [*PARAMS, "linear"])
def test_float32_is_given_only_where_it_changes_nothing(name):
    assert algorithm(name).takes_float32 == (name in ("lightgbm", "xgboost", "catboost"))
    if algorithm(name).takes_float32:
        wide, narrow = (train(algorithm(name), rows(dtype), 0, 0).model for dtype in (float, np.float32))
        assert wide.predict(rows().X).tolist() == narrow.predict(rows().X).tolist()
