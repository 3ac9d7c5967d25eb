import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, Pool
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from xgboost import XGBClassifier

from mcpbench.algorithms.checks import check_early_stopping
from mcpbench.algorithms.early_stopping import best_trees
from mcpbench.errors import InputError
from mcpbench.partition.inner_splits import hold_out
from tests.algorithms.helpers import algorithm, trained
from tests.support.tables import config, table

RNG = np.random.default_rng(0)
ROWS = 600
X = pd.DataFrame({"row": np.arange(ROWS, dtype=float), "x": RNG.normal(size=ROWS)})
Y = (X.x + RNG.normal(size=ROWS) > 0).to_numpy(int)
GROUPS = RNG.integers(40, size=ROWS)
TIMES = np.arange(ROWS) // 7 * 1.0
WEIGHTS = RNG.exponential(size=ROWS) ** 2
BOOSTERS = {
    "lightgbm": lambda: LGBMClassifier(n_estimators=2000, early_stopping_rounds=3, verbose=-1),
    "xgboost": lambda: XGBClassifier(n_estimators=2000, early_stopping_rounds=3, n_jobs=1),
    "catboost": lambda: CatBoostClassifier(
        iterations=2000, learning_rate=0.3, early_stopping_rounds=3, random_seed=0, verbose=False, thread_count=1,
        allow_writing_files=False,
    ),
    "boosting": lambda: HistGradientBoostingClassifier(max_iter=2000, early_stopping=True, n_iter_no_change=3),
}  # fmt: skip


class SeenRows(TransformerMixin, BaseEstimator):
    """Keeps the rows that it is fitted on, and the first others that it transforms."""

    def fit(self, X, y=None):
        self.fitted_ = X["row"].to_numpy(int)
        self.held_ = None
        return self

    def transform(self, X):
        if self.held_ is None and not np.array_equal(X["row"], self.fitted_):
            self.held_ = X["row"].to_numpy(int)
        return X[["x"]]


def plain_fit(library, training, held):
    """Fit the booster as a script would, with the same rows on each side."""
    model = BOOSTERS[library]()
    rows, labels, weights = X[["x"]].iloc[held], Y[held], WEIGHTS[held]
    validation = {
        "lightgbm": lambda: {"eval_X": rows, "eval_y": labels, "eval_sample_weight": [weights]},
        "xgboost": lambda: {"eval_set": [(rows, labels)], "sample_weight_eval_set": [weights], "verbose": False},
        "catboost": lambda: {"eval_set": Pool(rows, labels, weight=weights)},
        "boosting": lambda: {"X_val": rows, "y_val": labels, "sample_weight_val": weights},
    }[library]()
    return model.fit(X[["x"]].iloc[training], Y[training], sample_weight=WEIGHTS[training], **validation)


@pytest.mark.parametrize("library", BOOSTERS)
@pytest.mark.parametrize("split", [{"groups": GROUPS}, {"times": TIMES}], ids=["groups", "times"])
def test_it_stops_as_a_script_would_on_weighted_rows_that_the_split_keeps_apart(library, split):
    entry = {"estimator": make_pipeline(SeenRows(), BOOSTERS[library]()), "preprocess": "none"}
    labels = np.array(["pass", "fail"], object)[Y]  # the positive class sorts first
    model = trained(entry, X, labels, weights=WEIGHTS, positive="fail", **split)
    training, held = model[0].fitted_, model[0].held_
    assert sorted([*training, *held]) == list(range(ROWS)) and 0.07 < len(held) / ROWS < 0.3
    if "groups" in split:
        assert not set(GROUPS[training]) & set(GROUPS[held])
    else:
        assert TIMES[training].max() < TIMES[held].min()
    assert best_trees(model) < 200
    expected = plain_fit(library, training, held).predict_proba(X[["x"]])[:, 1]
    assert model.predict_proba(X)[:, 0] == pytest.approx(expected, abs=1e-6)


def test_no_resampled_copy_is_among_the_rows_that_it_stops_on():
    noise = RNG.random(ROWS) < 0.15
    model = trained(
        {"estimator": make_pipeline(RandomOverSampler(), BOOSTERS["lightgbm"]()), "preprocess": "none"}, X, noise
    )
    assert best_trees(model) < 100  # with copies on both sides, it goes on improving for hundreds


def test_every_class_trains_and_one_group_cannot_be_held_out():
    classes = np.array([0] * 50 + [1] * 49 + [2])
    training, held = hold_out(RNG.random(100), classes, None, np.arange(100.0), 0.2)
    assert set(classes[training]) == {0, 1, 2} and not set(training) & set(held) and len(held) == 19
    assert [len(side) for side in hold_out(RNG.random(100), None, np.zeros(100, int), None, 0.2)] == [100, 100]


def test_inside_an_ensemble_it_stops_on_random_rows_and_is_refused_for_groups_or_times():
    vote = VotingClassifier([(name, BOOSTERS[name]()) for name in ("lightgbm", "xgboost")], voting="soft")
    assert all(member.best_trees < 200 for member in trained(vote, X, Y).estimators_)
    with pytest.raises(InputError, match="stops early inside a search or an ensemble"):
        check_early_stopping(algorithm(vote))
    check_early_stopping(algorithm(BOOSTERS["lightgbm"]()))


def test_a_run_stops_all_four_early_and_exports_them(run, data):
    stopping = {"early_stopping_rounds": 3, "learning_rate": 0.4}
    algorithms = {name: {"params": stopping | {"n_estimators": 2000}} for name in ("lightgbm", "xgboost", "catboost")}
    algorithms["lightgbm"]["select"] = True
    algorithms["boosting"] = {"params": {"early_stopping": True, "max_iter": 2000, "learning_rate": 0.4}}
    design = {"blocks": 2, "train_rows": 200, "test_rows": 100, "curves": False}
    settings = config(data, algorithms=algorithms, design=design, final={"folds": 2}, metric="roc_auc")
    result = run(settings, positive="no", feature_tests={"permutations": 99})
    assert not result.summary["failed"] and not result.summary["details"]["feature_failures"]
    assert min(result.summary["means"].values()) > 0.88
    fresh = table(500, seed=1)
    for name in algorithms:
        model = result.model(name)
        assert best_trees(model.estimator) < 200
        assert (model.predict(fresh) == fresh.y).mean() > 0.8
    model = result.model("xgboost")
    own = model.estimator.model_.predict_proba(model.features(fresh))
    assert own == pytest.approx(model.predict_proba(fresh), abs=1e-6)
    assert (model.fit(table(seed=2), table(seed=2).y).predict(fresh) == fresh.y).mean() > 0.8
