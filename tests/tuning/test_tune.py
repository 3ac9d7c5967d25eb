import json
import re
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from lightgbm import LGBMClassifier
from ruamel.yaml import YAML
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mcpbench
from mcpbench.algorithms.roster import roster
from mcpbench.cli import main
from mcpbench.config.load import parse
from mcpbench.errors import InputError
from mcpbench.tuning import blending, search, tuner
from mcpbench.tuning.finalists import MOST_FINALISTS, next_finalist
from mcpbench.tuning.search import Choice, Proposals
from mcpbench.tuning.spaces import Space, space_for
from mcpbench.tuning.trial import TrialResult
from tests.algorithms.helpers import algorithm
from tests.support.estimators import logged
from tests.support.tables import results
from tests.tuning.estimators import settings, shrunk

PLAIN = parse({"data": {"path": "t", "target": "y"}})


def space(entry, task="classification"):
    return space_for(algorithm(entry, task), PLAIN, 50_000, has_categories=True)


@pytest.fixture(scope="module")
def tuned(data, in_process, tmp_path_factory):
    config = settings(data, {"tuned": shrunk(trials=14, fails_above=2.5), "weak": shrunk("weak", None)})
    return config, mcpbench.run(config, scheduler=in_process, no_prefect=True, out=tmp_path_factory.mktemp("tuned"))


def test_the_search_finds_the_best_setting_and_a_bad_trial_costs_only_itself(tuned):
    summary, trials = tuned[1].summary, tuned[1].tables["trials"]
    tuning = summary["tuning"]["tuned"]
    assert (tuning["trials"], summary["tuning"]["weak"]["trials"], summary["failed"]) == (14, 0, {})
    assert 0.7 < tuning["params"]["scale"] < 1.4
    assert list(trials.trial) == list(range(1, 15))
    scales = trials.params.map(lambda text: json.loads(text)["scale"])
    assert (scales > 2.5).any() and list(trials.value.isna()) == list(scales > 2.5)
    assert trials.cause.dropna().str.contains("ArithmeticError").all()
    assert scales[trials.chosen].tolist() == [tuning["params"]["scale"]]
    assert list(tuned[1].tables["scores"].algorithm.unique()) == ["tuned", "weak"]


def test_the_gain_is_the_gap_to_the_defaults_on_the_same_rows(tuned, run, data):
    config, result = tuned
    both = config | {"algorithms": config["algorithms"] | {"defaults": shrunk(trials=None, fails_above=2.5)}}
    row = next(row for row in run(both).summary["verdict"]["leaderboard"] if row["algorithm"] == "defaults")
    gain = result.summary["tuning"]["tuned"]["over_defaults"]
    assert gain["gain"] == pytest.approx(row["gap"]) and 0 < gain["low"] < gain["gain"] < gain["high"]
    assert "Tuning tuned in 14 trials gained" in repr(result) and "--budget" not in repr(result)


def test_the_export_has_the_settings_that_the_report_gives_to_paste(tuned, tmp_path):
    result = tuned[1]
    params = result.summary["tuning"]["tuned"]["params"]
    assert CliRunner().invoke(main, ["export", result.out, "--model", str(tmp_path / "m")]).exit_code == 0
    assert joblib.load(tmp_path / "m").estimator.get_params()["scale"] == params["scale"]
    page = Path(result.out, "report.html").read_text()
    pasted = YAML(typ="safe").load(unescape(re.search(r'id="tuning".*?<pre>(.*?)</pre>', page, re.S)[1]))
    assert pasted["algorithms"]["tuned"]["params"] == {"column": "strong", "fails_above": 2.5, **params}
    assert f"scale: {params['scale']}" in Path(result.out, "report.md").read_text()


def test_a_run_that_tunes_nothing_says_so_once(undisturbed):
    assert [line for line in repr(undisturbed).splitlines() if "--budget" in line and "defaults" in line]
    assert undisturbed.tables["trials"].empty and undisturbed.summary["details"]["search"] is None


def test_real_workers_give_the_same_result_and_a_crash_costs_one_trial(tuned, run):
    config, expected = tuned
    crashing = config | {
        "algorithms": config["algorithms"] | {"tuned": shrunk(trials=14, fails_above=2.5, crashes=True)}
    }
    result = run(crashing, scheduler=None, workers=2)
    assert results(result.tables) == results(expected.tables)
    assert result.tables["trials"].value.equals(expected.tables["trials"].value)
    assert result.tables["trials"].cause.dropna().str.contains("crashed").all()


def test_more_trials_go_on_from_the_earlier_ones(run, data, tmp_path):
    def with_trials(count):
        entry = shrunk(trials=count, fails_above=2.5, log=str(tmp_path / "log"))
        return run(settings(data, {"a": entry, "b": shrunk("weak", None)})).tables["trials"]

    first, later = with_trials(6), with_trials(11)
    assert list(later.params[:6]) == list(first.params) and len(later) == 11
    fits = list(map(tuple, logged(tmp_path / "log")))
    assert len(fits) == len(set(fits))


def test_ranges_that_leave_out_better_defaults_get_a_caution(run, data):
    entry = shrunk(trials=2) | {"tune": {"scale": [0.001, 0.002]}}
    text = repr(run(settings(data, {"a": entry, "b": shrunk("noise", None)})))
    assert "Tuning is shown to have made a worse than the defaults" in text and "in 2 trials lost 0." in text


def test_if_every_trial_fails_the_defaults_are_compared_with_a_warning(run, data):
    entry = shrunk(trials=2, fails_above=0.15) | {"tune": {"scale": [1, 2]}}
    summary = run(settings(data, {"a": entry, "b": shrunk("weak", None)})).summary
    assert summary["tuning"]["a"]["params"] == {} and not summary["failed"]
    assert any("Every trial of 'a' failed" in warning["message"] for warning in summary["warnings"])


@pytest.mark.parametrize("target", ["y", "weak"])
def test_every_built_in_space_runs_and_exports(run, data, target, monkeypatch):
    monkeypatch.setattr(search, "_MOST_CONFIRMED", 1)
    names = ["linear", "forest", "boosting", "lightgbm", "xgboost", "catboost"]
    plan = {
        "seconds": 1,
        "most_trees": dict.fromkeys(names, 25),
        "skipped": [f"the defaults of {own}" for own in names],
    }
    design = {"blocks": 2, "train_rows": 100, "test_rows": 100, "curves": False}
    config = settings(data, {name: {"trials": 1} for name in names}, design=design, final={"folds": 2}, metric=None)
    result = run(config, target=target, budget_plan=plan)
    assert not result.summary["failed"] and result.tables["trials"].value.notna().sum() == len(names)
    params = result.summary["tuning"]["lightgbm"]["params"]
    assert result.model("lightgbm").estimator.model_.get_params().items() >= params.items()
    assert params["n_estimators"] <= 40 and "early_stopping_rounds" not in params


def test_each_training_set_changes_settings_and_weights_where_its_own_rows_show_a_gain(run, monkeypatch):
    monkeypatch.setattr(tuner, "FEWEST_ROWS", 1000)
    greedy = blending.greedy_weights
    misled = iter([{"forest": 0.9, "lightgbm": 0.1}])  # as if the stumps had led on the search rows
    monkeypatch.setattr(blending, "greedy_weights", lambda *given: next(misled, None) or greedy(*given))
    rng = np.random.default_rng(0)
    cells = rng.integers(6, size=(6000, 3))
    frame = pd.DataFrame(cells).add_prefix("x").assign(y=rng.normal(size=(6, 6, 6))[*cells.T] + rng.normal(size=6000))
    algorithms = {"lightgbm": {"trials": 1}, "forest": {"trials": 1, "params": {"max_depth": 1}}}
    config = settings("", algorithms, metric="rmse", final={"folds": 2}, blend=True)
    plan = {"seconds": 1, "most_trees": {"lightgbm": 100, "forest": 25}, "finalists": {"lightgbm": 6, "forest": 1}}
    result = run(frame, target="y", split="random", budget_plan=plan, **{k: config[k] for k in config if k != "data"})

    finalists = result.tables["trials"].query("search != 'all' and algorithm == 'lightgbm'")
    assert set(finalists.search) == {"export", "fold 01", "fold 02"}
    for _, own in finalists.groupby("search"):
        first, *changes = own.assign(params=own.params.map(json.loads)).itertuples()
        best = first
        for tried in changes:
            changed = {name for name, value in tried.params.items() if value != best.params[name]}
            assert changed in ({"num_leaves"}, {"min_child_samples", "reg_lambda"})
            best = tried if tried.value < 0.998 * best.value else best
        assert (first.params["num_leaves"], changes[0].params["num_leaves"]) == (24, 96)
        assert changes[-1].params["reg_lambda"] < first.params["reg_lambda"] / 10
        assert own.index[own.chosen].tolist() == [best.Index]
    exported = json.loads(finalists.query("search == 'export' and chosen").params.item())
    assert result.summary["tuning"]["lightgbm"]["params"].items() >= exported.items()
    assert result.summary["tuning"]["blend"]["weights"]["lightgbm"] >= 0.8
    means = result.summary["means"]
    assert abs(means["blend"] - means["lightgbm"]) < 0.2 * (means["forest"] - means["lightgbm"])


@pytest.mark.parametrize(("share", "tried"), [(0.9, {0.9, 0.5}), (0.6, {0.6})])
def test_a_finalist_gives_each_tree_half_the_columns_if_it_had_most(share, tried):
    own = space({"estimator": "lightgbm", "tune": True})
    best = Choice(1, {**own.first[0], "colsample_bytree": share}, TrialResult(1.0), [])
    search = SimpleNamespace(space=own, choice=best, ranked=list)
    finalists = filter(None, (next_finalist(search, step, [best]) for step in range(MOST_FINALISTS)))
    assert {params["colsample_bytree"] for _, params in finalists} == tried


@pytest.mark.quick
def test_what_the_user_set_is_not_searched():
    own = space({"estimator": "lightgbm", "tune": True, "params": {"max_leaves": 8, "eta": 0.3}})
    assert "num_leaves" not in own.values and own.has_own_rate and own.boosting.quick_rate == 0.3
    fixed = space({"estimator": LGBMClassifier(n_estimators=30), "tune": True})
    assert fixed.trees is None and "learning_rate" in fixed.values
    automatic = space({"estimator": "sklearn.ensemble.HistGradientBoostingClassifier", "tune": True})
    assert automatic.fixed == {"early_stopping": False}  # or above 10,000 rows it would not grow the trees it is given
    piped = space({"estimator": make_pipeline(StandardScaler(), LogisticRegression()), "tune": True})
    assert list(piped.values) == ["logisticregression__C"]
    assert list(space({"estimator": "linear", "trials": 3}, "regression").values) == ["alpha"]


@pytest.mark.quick
def test_a_budget_tunes_neither_the_champion_nor_a_grid():
    algorithms = {"prod": "lightgbm", "new": "lightgbm", "g": {"estimator": "forest", "grid": {"max_depth": [2, 3]}}}
    config = parse({"data": PLAIN.data, "algorithms": algorithms, "budget": 60, "gate": {"champion": "prod"}})
    assert [own.name for own in roster(config, "classification") if space_for(own, config, 9, True).values] == ["new"]


@pytest.mark.quick
def test_ranges_keep_their_parameters_types_and_a_small_space_is_gone_through_once():
    ranges = {"C": {"low": 1, "high": 100}, "max_iter": {"low": 10, "high": 20}, "l1_ratio": {"low": 0, "high": 1}}
    proposals = Proposals(space({"estimator": "linear", "tune": ranges}), seed=0)
    proposals.add_batch([])
    assert {tuple(map(type, own.values())) for own in proposals.settings} == {(float, int, float)}
    choices = Space({"a": [1, None, (2, 3)], "b": ["x", {"y": 1}]})
    proposals = Proposals(choices, seed=0)
    proposals.add_batch([])
    proposals.add_batch([0.0] * 4)
    assert choices.size == len(set(map(repr, proposals.settings[:6]))) == 6


@pytest.mark.quick
@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"estimator": "naive_bayes", "tune": True}, "no built-in space"),
        ({"estimator": "linear", "tune": True, "params": {"C": 2}}, "leave nothing to tune"),
        ({"estimator": "linear", "tune": {"CC": [1, 2]}}, "Did you mean 'C'"),
        ({"estimator": "lightgbm", "tune": {"subsample": {"low": 0.5, "high": 0.9}}}, "needs subsample_freq"),
        ({"estimator": "linear", "tune": {"C": {"low": 0, "high": 1, "log": True}}}, "must be above 0"),
        ({"estimator": "linear", "tune": {"C": {"low": 2, "high": 1}}}, "`low` below `high`"),
        ({"estimator": "linear", "tune": {"C": {"min": 1, "max": 2}}}, "a list of choices, or a range"),
        ({"estimator": "linear", "tune": {"C": 3}}, "a list of choices, or a range"),
        ({"estimator": "linear", "tune": ["C"]}, "give true, false, or a mapping"),
        ({"estimator": "linear", "tune": {"C": [1, 2]}, "params": {"C": 1}}, "in both tune and params"),
        ({"estimator": "linear", "tune": False, "trials": 3}, "no effect with `tune: false`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_search_that_cannot_work_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        space(entry)


def test_a_secret_among_the_choices_is_in_no_shared_file(run, data):
    entry = shrunk(trials=2) | {"tune": {"crashes": ["sk-hunter2", "sk-hunter3"]}}
    result = run(settings(data, {"a": entry, "b": "linear"}))
    assert result.model("a").estimator.crashes.startswith("sk-hunter")
    shared = [path.read_text() for path in Path(result.out).glob("*.*") if path.suffix in (".json", ".html", ".md")]
    assert len(shared) >= 4 and "hunter" not in "".join(shared) + result.tables["trials"].to_csv()
