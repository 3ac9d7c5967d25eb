import json
import re
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest

import mcpbench
from mcpbench.algorithms import names
from mcpbench.config.load import parse
from mcpbench.errors import InputError
from tests.support.estimators import logged
from tests.support.processes import until
from tests.support.tables import results, stored_results
from tests.tuning.estimators import SCALES, settings, shrunk

TABLE = {"data": {"path": "t", "target": "y"}}


def searching(data, log, delay=0.02, **changes):
    """Return a config whose search could go on for minutes, and so is ended by its budget."""
    algorithms = {name: shrunk(name, None, delay=delay, log=str(log)) | {"tune": SCALES} for name in ("strong", "weak")}
    return settings(data, algorithms, **changes)


def plan_of(result):
    return result.summary["details"]["config"]["budget_plan"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("given", "seconds"),
    [(90, 90), ("90", 90), ("90s", 90), ("5m", 300), ("5 minutes", 300), ("1.5 Hours", 5400), ("1h30m", 5400),
     (timedelta(minutes=2), 120)],
)  # fmt: skip
def test_a_budget_is_read_as_people_write_it(given, seconds):
    assert parse(TABLE | {"budget": given}).budget == seconds


@pytest.mark.quick
@pytest.mark.parametrize("given", [0, -5, True, "soon", "5 months", "5ms", "1,5h", "5:00", "", float("inf")])
def test_any_other_budget_is_refused(given):
    with pytest.raises(InputError, match=r"budget: .* should be a time above 0"):
        parse(TABLE | {"budget": given})


@pytest.mark.quick
def test_a_budget_takes_the_installed_boosters_or_else_scikit_learns(monkeypatch):
    config = parse(TABLE | {"budget": 60})
    assert list(names.entries(config, "regression")) == ["linear", "forest", "lightgbm", "xgboost", "catboost"]
    monkeypatch.setattr(names, "find_spec", lambda name: None)
    assert list(names.entries(config, "classification")) == ["linear", "forest", "boosting"]


def test_a_budget_too_small_is_refused_with_one_that_does_and_its_choices_can_be_repeated(run, data, tmp_path):
    config = searching(data, tmp_path / "log", feature_tests={"permutations": 99})
    config["algorithms"]["grid"] = {"estimator": "linear", "grid": {"max_iter": [200]}}  # not tuned, though it could be
    with pytest.raises(InputError, match="A budget of 1 second is too small for a verdict") as refusal:
        run(config, budget=1)
    least = int(re.search(r"--budget (\d+)s", str(refusal.value))[1])
    first = run(config, budget=least)
    assert set(first.summary["means"]) == {"strong", "weak", "grid", "blend"}
    trials = {name: first.summary["tuning"][name]["trials"] for name in ("strong", "weak")}
    assert plan_of(first)["trials"] == trials | {"grid": 1} and max(trials.values()) < 300

    before = len(logged(tmp_path / "log"))
    assert results(run(config, budget=least).tables) == results(first.tables)
    assert len(logged(tmp_path / "log")) == before

    larger = run(config, budget=least + 6)
    assert sum(plan_of(larger)["trials"].values()) > sum(trials.values()) + 1
    assert all(plan_of(larger)["trials"][name] >= count for name, count in trials.items())
    fits = Counter(map(tuple, logged(tmp_path / "log")))
    assert max(fits.values()) == 1

    recorded = json.loads(Path(larger.out, "run.json").read_text())["config"]
    for name in trials:
        recorded["algorithms"][name]["params"] |= {
            "log": None,
            "delay": 0,
        }  # the log's path is hidden, and speed must not matter
    repeated = run(recorded, out=tmp_path / "elsewhere")
    assert results(repeated.tables) == results(larger.tables) and plan_of(repeated) == plan_of(larger)


def test_a_plan_shrinks_the_run_and_the_report_says_how(run, data):
    algorithms = {name: shrunk(name, 2) for name in ("strong", "weak", "noise")}
    skipped = ["the learning curve", "the score on reserved rows", "the defaults of weak", "the feature tests of weak"]
    plan = {"seconds": 120, "train_rows": 500, "left_out": ["noise"], "skipped": skipped}
    result = run(settings(data, algorithms, budget_plan=plan, feature_tests={"permutations": 99}), curves=True)
    summary = result.summary
    assert set(summary["means"]) == {"strong", "weak"} and summary["verdict"]["train_rows"] == 500
    assert set(result.tables["curves"].train_rows) == {500} and summary["reserved"] is None
    assert list(summary["details"]["feature_tests"]) == ["strong"] and "over_defaults" not in summary["tuning"]["weak"]
    assert "The budget of 2 minutes left no time for noise; the learning curve; the score on" in repr(result)
    assert "To train on more, raise the budget." in repr(result)


def test_a_run_that_is_killed_in_its_search_repeats_no_finished_trial(processes, run, data, scheduler, tmp_path):
    log = tmp_path / "log"
    config = searching(data, log)
    for entry in config["algorithms"].values():
        entry["trials"] = 10
    driver = processes.run(
        config, "--budget", "10m", "--out", tmp_path / "run", "--scheduler", scheduler, "--no-prefect"
    )
    until(lambda: len(logged(log)) >= 30, "the search")
    driver.popen.kill()
    driver.wait()
    finished = {path: path.read_bytes() for path in tmp_path.glob("run/work/trials/*.json")}
    assert not (tmp_path / "run" / "summary.json").exists() and len(finished) > 4
    mcpbench.run(config, budget="10m", out=tmp_path / "run", scheduler=scheduler, no_prefect=True)
    assert all(path.read_bytes() == content for path, content in finished.items())
    repeated = {fit[:2] for fit, count in Counter(map(tuple, logged(log))).items() if count > 1}
    assert len(repeated) <= 1  # the trial that was under way
    assert stored_results(tmp_path / "run") == results(run(config, blend=True, race=False).tables)
