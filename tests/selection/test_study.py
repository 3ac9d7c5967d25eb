import io
import pickle
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from mcpbench.errors import InputError
from mcpbench.selection.rows import independent_rows
from mcpbench.selection.study import check_settings, studies
from tests.selection.helpers import BUILT_IN, assert_identical, mixed_table, run, selected, settings

TREE = DecisionTreeClassifier(max_depth=3, splitter="random", max_features=0.5)
CASES = {
    "built-in": (BUILT_IN, {}),
    "fitted": ({"tree": TREE}, {"fit_rows": 200}),
    "regression": ({"none": None, "ridge": Ridge()}, {"task": "regression"}),
    "reliance": ({"tree": TREE}, {"test": "reliance"}),
}


def numbers(task="classification", **_):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1100, 11)), columns=list("abcdefghijk"))
    y = X["a"].to_numpy() + 0.15 * X["b"].to_numpy() + random.normal(size=1100)
    return X, y if task == "regression" else np.digitize(y, [0, 1, np.sort(y)[-2]])


@pytest.mark.parametrize(("estimators", "options"), CASES.values(), ids=CASES)
def test_no_bit_depends_on_column_order_parts_batches_names_or_company(estimators, options):
    X, y = numbers(**options)
    options = options | {"permutations": 1100}
    together = run(estimators, X, y, **options)
    backwards = list(X)[::-1]
    parts = [backwards] if "test" in options else [backwards[:1], backwards[1:4], backwards[4:]]
    ranges = [(0, 1), (1, 500), (500, 1025), (1025, 1100)]
    for name, estimator in estimators.items():
        assert_identical(together[name], run({"x": estimator}, X, y, parts=parts, ranges=ranges, **options)["x"])
        assert together[name].critical != run({"x": estimator}, X, y, seed=1, **options)["x"].critical


@pytest.mark.parametrize(("estimators", "options"), CASES.values(), ids=CASES)
def test_studies_pickle_and_their_arrays_are_stored_without_pickle(estimators, options):
    def stored(arrays):
        np.savez(file := io.BytesIO(), **arrays)
        return dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))

    X, y = numbers(**options)
    expected = run(estimators, X, y, **options)
    for study in pickle.loads(pickle.dumps(studies(estimators, settings(**options)))):
        loaded = study.load([stored(study.prepare(X[list(part)], y, None)) for part in study.parts(list(X))])
        for name, findings in study.conclude(loaded, [stored(study.permute(loaded, 0, 199))].copy).items():
            assert_identical(findings, expected[name])


def test_built_in_scores_share_one_study():
    found = studies(BUILT_IN | {"mine": GaussianNB()}, settings())
    assert [(study.names, study.fits_estimator) for study in found] == [(tuple(BUILT_IN), False), (("mine",), True)]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_built_in_scores_find_the_signals_in_a_mixed_table(task):
    X, y = mixed_table()
    for findings in run(BUILT_IN, X, y if task == "regression" else y > 1, task=task).values():
        assert selected(findings) == ["signal number", "signal colour"]
        assert findings.p[-2:].tolist() == findings.p_raw[-2:].tolist() == [1, 1]
        assert findings.effect_size[:2].min() > 0.2 > findings.effect_size[2:].max()


def test_a_perfect_feature_with_99_permutations_is_at_the_floor():
    y = np.arange(200) % 2
    X = pd.DataFrame({"perfect": y * 1.0, "noise": np.random.default_rng(0).normal(size=200)})
    for findings in run(BUILT_IN, X, y, permutations=99).values():
        assert findings.p[0] == 0.01
        assert findings.at_floor.tolist() == [True, False]


def test_only_a_weak_signal_is_selected_beside_an_id_and_500_level_noise():
    random, n = np.random.default_rng(0), 5000
    signal = random.integers(2, size=n)
    X = pd.DataFrame(
        {
            "id": pd.Categorical(random.permutation(n).astype(str)),
            "numeric id": random.permutation(n) * 1.0,
            "noise": pd.Categorical(random.integers(500, size=n).astype(str)),
            "signal": signal * 1.0,
        }
    )
    for findings in run(BUILT_IN, X, random.random(n) < 0.46 + 0.08 * signal, permutations=999).values():
        assert selected(findings) == ["signal"]
        assert findings.p[0] == 1


def test_rare_flags_and_a_rare_class_do_not_hide_a_signal():
    random, row = np.random.default_rng(0), np.arange(2000)
    y = row % 100 == 99
    X = pd.DataFrame({f"flag {i}": 1.0 * (row == i) for i in range(20)})
    X["signal"] = 1.0 * (random.random(2000) < np.where(y, 0.9, 0.3))
    assert [selected(findings) for findings in run(BUILT_IN, X, y, permutations=1999).values()] == [["signal"]] * 4


@pytest.mark.parametrize("form", ["date", "period", "timestamp", "time"])
def test_dates_held_as_objects_keep_their_order(form):
    days = pd.Series(pd.date_range("2020", periods=200, freq="1441min")).mask(np.arange(200) == 7)
    held = {
        "date": days.dt.date,
        "period": days.dt.to_period("D"),
        "timestamp": days.astype(object),
        "time": days.dt.time,
    }
    found = run({"x": None}, pd.DataFrame({"held": held[form], "days": days}), np.arange(200) > 90)["x"]
    assert found.score[0] == found.score[1] and found.selected.all()


def test_a_signal_spread_over_4000_levels_is_found():
    random = np.random.default_rng(0)
    plane = random.integers(4043, size=30_000)
    X = pd.DataFrame({"tailnum": pd.Categorical(plane.astype(str)), "year": 2013.0})
    y = np.where(random.random(30_000) < 0.2, plane % 3, random.integers(3, size=30_000))
    assert [selected(findings) for findings in run(BUILT_IN, X, y, permutations=39).values()] == [["tailnum"]] * 4


def test_a_thousand_classes_are_tested_and_more_are_refused():
    y = np.arange(4000) % 1000
    X = pd.DataFrame({"signal": y // 100 * 1.0, "noise": np.random.default_rng(0).integers(3, size=4000)})
    assert [selected(findings) for findings in run(BUILT_IN, X, y, permutations=39).values()] == [["signal"]] * 4
    with pytest.raises(InputError, match="1,001 classes"):
        run(BUILT_IN, X, np.arange(4000) % 1001)


def test_memory_does_not_grow_with_permutations_times_rows():
    X, y = pd.DataFrame({"x": np.arange(20_000.0)}), np.arange(20_000) % 2

    def peak(permutations):
        tracemalloc.start()
        run({"x": None}, X, y, permutations=permutations)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(99)
    assert peak(20_000) - peak(1000) < 100 * 20_000  # one bit for each would take 2,500 bytes a permutation


def test_one_random_row_stands_for_each_group():
    groups = np.repeat([40, 7, 19], [1, 4, 2])
    picks = np.array([independent_rows(7, groups, seed) for seed in range(60)])
    assert (groups[picks] == [40, 7, 19]).all()
    assert set(picks.ravel()) == set(range(7))


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier()])
def test_groups_stop_a_customers_trait_from_looking_significant(estimator):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 20)
    X, y = pd.DataFrame({"trait": random.normal(size=60)[groups]}), (random.random(60) < 0.5)[groups]
    assert selected(run({"x": estimator}, X, y)["x"]) == ["trait"]
    grouped = run({"x": estimator}, X, y, groups)["x"]
    assert (selected(grouped), grouped.rows) == ([], 60)


@pytest.mark.parametrize(
    ("arguments", "fitted", "message"),
    [
        ((18, 0.05, "association"), False, "at least 19"),
        ((38, 0.05, "association"), True, "at least 39"),
        ((18, 0.05, "reliance"), True, "at least 19"),
        ((10**8, 0.05, "association"), False, "from 1 to 10,000,000"),
        ((99.5, 0.05, "association"), False, "whole number"),
        ((99, 5, "association"), False, "between 0 and 1"),
        ((99, 0.05, "relience"), False, "Did you mean 'reliance'"),
    ],
)
def test_settings_that_cannot_work_are_refused(arguments, fitted, message):
    with pytest.raises(InputError, match=message):
        check_settings(*arguments, fitted=fitted)


@pytest.mark.parametrize(("estimator", "permutations"), [(None, 19), (GaussianNB(), 39)])
def test_the_fewest_permutations_allowed_can_select(estimator, permutations):
    X, y = numbers()
    assert selected(run({"x": estimator}, X[["a"]], y > 0, permutations=permutations)["x"]) == ["a"]


def test_an_unknown_feature_score_is_refused():
    with pytest.raises(InputError, match="'entropy'; it must be one of 'gain_ratio'"):
        studies({"x": SimpleNamespace(feature_score="entropy")}, settings())


@pytest.mark.slow
def test_importing_compiles_nothing():
    code = """
import sys, mcpbench.selection
modules = [module for name, module in sys.modules.items() if name.startswith("mcpbench.selection")]
kernels = [value for module in modules for value in vars(module).values() if hasattr(value, "py_func")]
sys.exit(not kernels or any(kernel.signatures for kernel in kernels))
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
