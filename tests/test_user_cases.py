"""Faults that users report in similar tools, through whole runs. Those of one part are tested beside that part."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mcpbench
from mcpbench.algorithms.build import BUILT_IN
from tests.support import tables
from tests.support.estimators import logged
from tests.support.tables import CENTROID, config, results, table

ADULT = Path(mcpbench.__file__).parent / "datasets" / "adult.parquet"
QUICK = {"target": "y", "curves": False, "final": False, "feature_tests": False}


def warnings(result):
    return {warning["code"]: warning["message"] for warning in result.summary["warnings"]}


def test_on_adult_the_ranking_changes_with_size(run):
    sizes = {"blocks": 20, "train_rows": 1250, "test_rows": 1000}
    result = run(ADULT, target="income", algorithms=["linear", "boosting"], feature_tests=False, **sizes)
    assert result.summary["blocks"]["means"]["linear"] < result.summary["blocks"]["means"]["boosting"]
    assert "ranking_changes_with_size" in warnings(result)
    assert result.recommended == "boosting"
    assert repr(result).startswith("Ship boosting")
    assert result.summary["split"] == {"kind": "random", "column": None, "found": False}


def test_a_customer_id_looks_good_on_a_random_split_and_is_at_chance_on_a_group_split(run, tmp_path):
    rng = np.random.default_rng(0)
    customer = rng.integers(200, size=12_000)
    frame = pd.DataFrame({"customer": customer, "login": [f"u{c}" for c in customer], "y": customer % 2})
    options = QUICK | {"algorithms": ["naive_bayes", "linear"], "blocks": 10, "train_rows": 700, "test_rows": 300}
    random = run(frame, exclude=["customer"], **options)
    algorithms = {"naive_bayes": {}, "linear": {}, "selected": {"estimator": "naive_bayes", "select": True}}
    options |= {"algorithms": algorithms, "feature_tests": {"permutations": 199}}
    grouped = run(frame, group="customer", out=tmp_path / "grouped", **options)
    assert random.summary["means"][random.recommended] < 0.05
    assert min(grouped.summary["means"].values()) > 0.38
    assert "no_better_than_baseline" in warnings(grouped)
    assert not grouped.tables["features"].selected.any()
    assert grouped.tables["features"].kept_fraction.max() == 0


def test_a_lead_on_random_blocks_reverses_on_later_months_and_no_model_sees_the_future(run, tmp_path):
    """Like flight delays: each day has its weather, which boosting learns by heart and which never comes again."""
    rng = np.random.default_rng(0)
    day, hour = rng.integers(120, size=20_000), rng.normal(size=20_000)
    late = rng.logistic(0.8 * hour + rng.normal(0, 1.5, 120)[day]) > 1
    when = pd.Timestamp("2013-01-01") + pd.to_timedelta(day, "D")
    frame = pd.DataFrame({"when": when, "clock": day, "day": day % 30, "month": day // 30, "hour": hour, "y": late})
    algorithms = {"linear": {}, "boosting": {"params": {"max_iter": 40}}}
    options = QUICK | {"metric": "roc_auc", "blocks": 5, "train_rows": 2000, "test_rows": 1000}
    random = run(frame, algorithms=algorithms, exclude=["when"], **options)
    algorithms["watcher"] = {"estimator": "tests.support.estimators.ClockWatcher", "preprocess": "none"}
    at_full_size = options | {"curves": True, "final": True}
    future = run(frame, algorithms=algorithms, time="when", out=tmp_path / "future", **at_full_size)
    assert (random.best, future.summary["blocks"]["best"]) == (["boosting"], ["linear"])
    assert (future.summary["failed"], future.summary["details"]["gaps"]) == ({}, [])
    assert set(future.tables["curves"].query("algorithm == 'watcher'").train_rows) == {500, 10_000}
    assert "watcher" in run(frame, algorithms=algorithms, exclude=["when"], **options).summary["failed"]


def test_on_flights_every_model_at_every_size_is_tested_on_later_rows_only(run):
    flights = pd.read_parquet(Path(__file__).parent / "samples" / "flights.parquet")
    watcher = {"estimator": "tests.support.estimators.ClockWatcher", "preprocess": "none"}
    design = {"kind": "crossed", "train_blocks": 10, "test_blocks": 5, "train_rows": 100, "test_rows": 100}
    options = {"algorithms": {"watcher": watcher, "naive_bayes": {}}, "design": design, "feature_tests": False}
    result = run(flights.assign(clock=flights["time_hour"]), target="origin", time="time_hour", **options)
    watched = pd.concat([result.tables["scores"], result.tables["curves"]]).query("algorithm == 'watcher'")
    assert watched.query("metric == 'error'").groupby("train_rows").size().to_dict() == {
        25: 50,
        100: 50,
        200: 25,
        1000: 5,
    }


def test_a_leak_is_found_where_the_target_drifts(run):
    frame = table(6000)
    rng = np.random.default_rng(1)
    frame["y"] = rng.random(len(frame)) < np.linspace(0.03, 0.46, len(frame))
    frame["duration"] = rng.normal(3.0 * frame["y"])
    found = warnings(run(frame, algorithms=["linear", "naive_bayes"], **QUICK))
    assert "'duration'" in found["possible_leak"]


def test_every_built_in_algorithm_runs_on_many_levels_a_timestamp_a_constant_and_a_class_of_three(run):
    frame = table(4000)
    frame["tailnum"] = [f"N{number}" for number in np.random.default_rng(1).integers(4043, size=len(frame))]
    frame["time_hour"] = pd.date_range("2013-01-01", periods=len(frame), freq="h", tz="UTC")
    frame["year"] = 2013
    frame.loc[[5, 1500, 3000], "y"] = "rare"
    algorithms = {name: {} for name in BUILT_IN["classification"]}
    algorithms |= {"boosting": {"params": {"max_iter": 5}}, "forest": {"params": {"n_estimators": 5}}}
    sizes = {"blocks": 20, "train_rows": 100, "test_rows": 100, "curves": False, "final": False}
    result = run(
        frame, target="y", algorithms=algorithms, metric="log_loss", feature_tests={"permutations": 99}, **sizes
    )
    assert (result.summary["failed"], result.summary["details"]["feature_failures"]) == ({}, {})
    assert np.isfinite([result.summary["means"][name] for name in algorithms]).all()
    assert "'rare'" in warnings(result)["rare_class"]


def test_roc_auc_on_one_class_blocks_is_refused_before_training_and_the_folder_stays_usable(run, tmp_path):
    frame = table()
    frame["y"] = np.arange(len(frame)) % 100 == 0
    options = QUICK | {"algorithms": tables.slow(tmp_path / "log", 0), "metric": "roc_auc", "blocks": 10}
    with pytest.raises(mcpbench.InputError, match=r"test_rows: (\d+)") as caught:
        run(frame, test_rows=20, train_rows=100, **options)
    assert not logged(tmp_path / "log")
    advised = int(str(caught.value).partition("test_rows: ")[2].partition("`")[0])
    assert len(run(frame, test_rows=advised, train_rows=100, **options).summary["means"]) == 2


def test_two_identical_algorithms_tie(run, data):
    forest = {"estimator": "forest", "params": {"n_estimators": 3}}
    result = run(config(data, algorithms={"one": forest, "two": forest}, feature_tests=False))
    assert (result.best, result.summary["pairs"][0]["p"]) == (["one", "two"], 1)
    assert "nan" not in repr(result).lower().split()


def test_a_csv_gives_the_results_of_its_parquet_copy(run, undisturbed, tmp_path):
    table().to_csv(tmp_path / "t.csv.gz", sep=";", decimal=",", index=False, lineterminator="\r\n")
    assert results(run(config(tmp_path / "t.csv.gz")).tables) == results(undisturbed.tables)


def test_a_script_with_no_main_guard_runs_once_with_its_own_estimator(processes, data, tmp_path):
    (tmp_path / "script.py").write_text(
        "import mcpbench\n"
        "from sklearn.naive_bayes import GaussianNB\n"
        "print('started')\n"
        "class Mine(GaussianNB): ...\n"
        f"algorithms = {{'mine': Mine(), 'other': {CENTROID!r}}}\n"
        f"result = mcpbench.run({str(data)!r}, algorithms=algorithms, workers=1, no_prefect=True, **{QUICK})\n"
        "print(sorted(result.summary['means']))\n"
    )
    script = processes.python(tmp_path / "script.py")
    assert script.wait() == 0, script.output
    assert script.output.count("started") == 1
    assert script.output.endswith("['mine', 'other']\n")
