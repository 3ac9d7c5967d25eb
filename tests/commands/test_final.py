import signal
from pathlib import Path

import numpy as np
import pytest

from mcpbench import InputError
from mcpbench.commands.result import exit_code
from mcpbench.notices import ABOUT_BLOCKS
from tests.support import tables
from tests.support.estimators import logged
from tests.support.processes import until
from tests.support.tables import CENTROID, FAULTY, config, table


def racing(data, log=None, delay=0.0):
    """`good` and `twin` are too close to call, and `poor` is far behind."""
    params = {"log": log and str(log), "delay": delay}
    columns = {"good": 2, "twin": 3, "poor": 1}
    algorithms = {name: {"estimator": CENTROID, "params": params | {"columns": n}} for name, n in columns.items()}
    design = {"blocks": 10, "train_rows": 60, "test_rows": 120}
    return config(data, algorithms=algorithms, design=design, feature_tests=False, final={"folds": 5})


def test_the_final_decides_at_full_size_and_the_beaten_stop_playing(run, data, tmp_path):
    result = run(racing(data, tmp_path / "log"), gate={"champion": "poor"})
    summary, final, rows = result.summary, result.summary["final"], result.tables["final"].query("metric == 'error'")
    assert set(final) == {"train_rows", "folds", "leader", "means", "gaps"}
    assert set(final["gaps"][0]) == {"algorithm", "folds", "gap", "low", "high", "status"}
    assert (final["train_rows"], final["folds"], summary["recommendation"]["train_rows"]) == (2160, 5, 2160)
    assert rows.groupby("algorithm").size().to_dict() == {"good": 5, "twin": 5, "poor": 1}
    assert [gap["status"] for gap in final["gaps"]] == ["undecided", "worse"]
    assert final["means"]["good"] == pytest.approx(rows.query("algorithm == 'good'").value.mean())
    assert (result.recommended, summary["recommendation"]["proven"]) == (final["leader"], False)
    assert (summary["gate"]["beaten_by"], summary["details"]["advice"], exit_code(result)) == (
        ["good", "twin"],
        None,
        3,
    )
    assert (summary["reserved"]["rows"], summary["reserved"]["train_rows"]) == (300, 2160)
    assert [point["train_rows"] for point in summary["details"]["curve"]] == [60, 120, 2160]
    assert result.tables["leaderboard"].algorithm.tolist() == list(final["means"])
    calibration = summary["calibration"]
    assert {name: own["rows"] for name, own in calibration["algorithms"].items()} == {
        "good": 2700,
        "twin": 2700,
        "poor": 540,
    }
    for name, own in calibration["algorithms"].items():
        at_half = own["values"][calibration["thresholds"].index(0.5)]
        assert at_half == pytest.approx(rows[rows.algorithm == name].value.mean())
    assert "were dropped early, so their scores" in Path(result.out, "report.html").read_text()
    sizes = [fit["shape"][0] for fit in logged(tmp_path / "log")]
    assert (sizes.count(2160), set(sizes)) == (11 + 1, {60, 120, 2160})  # one more for the reserve

    (tmp_path / "log").unlink()
    again = run(racing(data, tmp_path / "log"), metric="roc_auc", race=False).summary
    assert [gap["folds"] for gap in again["final"]["gaps"]] == [5, 5]
    assert len(logged(tmp_path / "log")) in (4, 5)  # the folds that `poor` was spared, and perhaps another's reserve


def test_the_ranking_at_full_size_overrules_the_blocks(run, data):
    settings = racing(data)
    settings["algorithms"] = {"poor": settings["algorithms"]["poor"], "late": "tests.support.estimators.LateBloomer"}
    summary = run(settings).summary
    assert (summary["blocks"]["best"], summary["best"], summary["verdict"]["outcome"]) == (["poor"], ["late"], "ship")
    assert "ranking_changes_with_size" in [warning["code"] for warning in summary["warnings"]]
    assert summary["details"]["trend"]["moving"] == "growing"


def test_a_failure_in_the_final_is_named_and_leaves_the_verdict_unproven(run, data):
    settings = racing(data)
    del settings["algorithms"]["twin"]
    settings["algorithms"]["small"] = {"estimator": FAULTY, "params": {"rows": 1000}}
    result = run(settings)
    assert "at full size, with 2,160 training rows" in result.summary["failed"]["small"]
    assert (result.recommended, result.summary["recommendation"]["proven"], exit_code(result)) == ("good", False, 1)
    assert result.tables["leaderboard"].set_index("algorithm").status["small"] == "failed"
    assert "small" in repr(result)


def test_a_small_table_is_decided_by_the_final_with_any_scorer(run):
    neighbours = {"estimator": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 60}}
    algorithms = {"knn": neighbours, "good": CENTROID, "poor": {"estimator": CENTROID, "params": {"columns": 1}}}
    options = {"algorithms": algorithms, "metric": "tests.support.estimators.recall", "feature_tests": False}
    summary = run(table(300), target="y", **options).summary
    assert (summary["final"]["train_rows"], summary["reserved"], summary["failed"]) == (270, None, {})
    assert "knn" in summary["means"] and "knn" not in summary["blocks"]["means"]  # no block has 60 rows
    assert {warning["code"] for warning in summary["warnings"]} & {"check_failed", *ABOUT_BLOCKS} == set()
    assert all(0.03 < gap["high"] - gap["gap"] < 0.3 for gap in summary["final"]["gaps"])


def test_with_a_time_no_model_is_tested_on_its_past(run):
    frame = table().assign(when=np.arange(3000) // 7, clock=lambda frame: frame.when)
    algorithms = {"watcher": {"estimator": "tests.support.estimators.ClockWatcher", "preprocess": "none"}, "linear": {}}
    summary = run(frame, target="y", time="when", algorithms=algorithms, feature_tests=False, blocks=5).summary
    assert (summary["failed"], summary["final"]["folds"], summary["recommended"]) == ({}, 12, "linear")
    assert summary["recommendation"]["proven"]


def test_keys_that_would_have_no_effect_are_refused(run, data):
    with pytest.raises(InputError, match=r"^final\.window needs --time \(data\.time\)"):
        run(config(data), window="6 months")
    with pytest.raises(InputError, match=r"final\.periods: 'monthly' is not a length"):
        run(config(data), periods="monthly")


def test_a_run_killed_in_mid_race_resumes_to_the_same_results(processes, run, data, tmp_path):
    log, out = tmp_path / "log", tmp_path / "killed"
    settings = racing(data, log, delay=0.05)
    driver = processes.run(settings, "--out", out, "--workers", 2, "--no-prefect")
    until(lambda: sum(fit["shape"][0] > 2000 for fit in logged(log)) > 4, "the second round")
    driver.signal(signal.SIGKILL)
    driver.leaves_nothing()
    assert not Path(out, "summary.json").exists()
    log.unlink()
    resumed = run(settings, out=out)
    assert 0 < len(logged(log)) <= 12 - 3
    whole = run(settings)
    assert [resumed.summary[key] for key in ("final", "reserved")] == [
        whole.summary[key] for key in ("final", "reserved")
    ]
    assert tables.results(resumed.tables) == tables.results(whole.tables)


def test_a_few_easy_rows_do_not_prove_a_small_margin(run):
    frame = table(200).assign(weak=lambda frame: frame.weak + 50 * (frame.y == "yes"))
    algorithms = {"one": CENTROID, "other": {"estimator": CENTROID, "params": {"columns": 2}}}
    result = run(frame, target="y", algorithms=algorithms, margin=0.005, feature_tests=False, final={"folds": 2})
    (gap,) = result.summary["final"]["gaps"]
    assert (gap["gap"], gap["high"]) == (0, pytest.approx(1 - 0.025 ** (1 / 200), rel=0.02))
    assert gap["status"] == "undecided" and not result.summary["recommendation"]["proven"]


def test_the_gate_fails_when_all_fail_at_full_size(run, data):
    algorithms = {name: {"estimator": FAULTY, "params": {"rows": 1000}} for name in "ab"}
    summary = run(config(data, algorithms=algorithms, feature_tests=False, final=True, gate={"champion": "a"})).summary
    assert (summary["gate"]["passed"], summary["details"]["advice"], list(summary["failed"])) == (
        False,
        None,
        ["a", "b"],
    )


@pytest.mark.parametrize("step", [1, 4])
def test_a_small_table_of_groups_with_a_rare_class_gets_its_final(run, step):
    frame = table(300).assign(patient=np.arange(300) // 10)
    frame["y"] = (frame.patient % 5 == 0) & (frame.index % step == 0)
    algorithms = ["linear", "naive_bayes"]
    result = run(frame, target="y", group="patient", metric="roc_auc", algorithms=algorithms, feature_tests=False)
    assert (set(result.summary["final"]["means"]), result.summary["failed"]) == (set(algorithms), {})


def test_a_leak_that_the_pick_does_not_get_does_not_stop_it(run):
    frame = table(400).assign(leak=lambda frame: frame.y == "yes")
    leaky = {"estimator": CENTROID, "params": {"columns": 1}}
    algorithms = {"honest": {"estimator": CENTROID, "exclude": ["leak"]}, "leaky": leaky}
    result = run(frame, target="y", algorithms=algorithms, feature_tests=False, final={"folds": 5})
    assert repr(result).startswith("Ship honest")
    assert any("'leaky': 'leak'" in warning["message"] for warning in result.summary["warnings"])
