"""Disjoint training sets, and steps up to the whole table. A low `max_pooled_rows` stands for the usual million."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.anova import AnovaRM

import mcpbench
from mcpbench import InputError
from mcpbench.report.shown import as_shown
from tests.report.cases import verdict_lines
from tests.support.estimators import logged

ROWS = 25_000
CAP = 2000


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rng = np.random.default_rng(0)
    answer = rng.integers(2, size=ROWS)
    frame = pd.DataFrame({"answer": answer, "luck": rng.random(ROWS), "id": np.arange(ROWS), "y": answer})
    path = tmp_path_factory.mktemp("large") / "table.parquet"
    frame.assign(customer=frame.id // 5, day=frame.id // 100).to_parquet(path)
    return path


def curve(floor, scale=0.0, log=None, **entry):
    params = {"scale": scale, "log": log and str(log)} | ({} if floor is None else {"floor": floor})
    return {"estimator": "tests.support.estimators.LearningCurve", "params": params, "preprocess": "none", **entry}


# `late` is wrong on 27% of the rows at the cap, and on 8% at ten times that.
CROSSING = {"early": curve(0.15), "late": curve(0, 12), "poor": curve(0.8)}


def config(path, algorithms, data=None, **changes):
    features = ["answer", "luck", "id"]
    return {
        "data": {
            "path": str(path),
            "target": "y",
            "include": features,
            "known": features,
            **(data or {"split": "random"}),
        },
        "design": {"blocks": 3, "train_rows": 200, "test_rows": 200, "curves": False, "max_pooled_rows": CAP},
        "algorithms": algorithms,
        "feature_tests": False,
    } | changes


def said(result):
    return " ".join(verdict_lines(result.summary))


@pytest.mark.parametrize("data", [None, {"group": "customer"}])
def test_disjoint_sets_share_no_row_or_group_and_are_judged_by_the_t_test(run, path, tmp_path, data):
    algorithms = {"a": curve(0.1, log=tmp_path / "log"), "b": curve(0.2), "c": curve(0.3)}
    result = run(config(path, algorithms, data))
    verdict, final = result.summary["verdict"], result.summary["final"]
    assert (verdict["outcome"], verdict["exact"], verdict["test_sets"]) == ("ship", True, 5)
    assert 0.95 * CAP < verdict["train_rows"] <= CAP
    *calls, _, reserve = (entry for entry in logged(tmp_path / "log") if entry["rows"] > CAP / 2)
    units = [{row // 5 if data else row for row in entry["ids"]} for entry in (*calls, reserve)]
    assert len(units) == 11
    assert all(a.isdisjoint(b) for a, b in combinations(units, 2))

    scores = result.tables["final"].query("metric == 'error'")
    by_set = scores.pivot(index="train", columns="algorithm", values="value")
    low, high = stats.ttest_rel(by_set.b, by_set.a).confidence_interval()
    (row,) = (row for row in verdict["leaderboard"] if row["algorithm"] == "b")
    assert row["low"] <= low + 1e-12
    assert high - 1e-12 <= row["high"] < row["gap"] + 2.2 * np.sqrt(0.09 / (5 * 0.9 * CAP)) + high - row["gap"]
    oracle = AnovaRM(scores, "value", "train", ["algorithm"]).fit().anova_table
    assert final["anova"][0]["f"] == pytest.approx(oracle["F Value"].iloc[0])
    assert len(final["tukey"]) == 3
    assert "on 5 disjoint training sets. They share no rows, so the test is exact." in said(result)
    assert 'id="final-statistics"' in (tmp_path / "runs" / "run" / "report.html").read_text()


def test_a_run_that_stops_short_says_what_the_last_step_gained(run, path):
    result = run(config(path, {"late": curve(0, 5), "poor": curve(0.4)}))
    assert "The last step in size, from 200 to 2,000 rows, gained 2" in said(result)
    assert "set final.train_rows: all." in said(result)


@pytest.mark.parametrize("data", [None, {"group": "customer"}, {"time": "day"}, {"test": "id >= 20000"}])
def test_a_crossing_at_ten_times_the_cap_is_found(run, path, data):
    final = {"train_rows": "all"} | ({"periods": 6} if data == {"time": "day"} else {})
    result = run(config(path, CROSSING, data, final=final))
    verdict = result.summary["verdict"]
    assert list(verdict["means"]) == ["late", "early"]
    # A backtest's training sets grow, so there the gap has a trend, and six periods are too few to prove it.
    assert verdict["outcome"] == ("too_close" if "periods" in final else "ship")
    assert verdict["train_rows"] > 9.5 * CAP
    (poor,) = (row for row in verdict["leaderboard"] if row["algorithm"] == "poor")
    assert (poor["status"], poor["beaten_by"], poor["value"]) == ("not_tried", None, None)
    assert f"not tried at {verdict['train_rows']:,} rows" in said(result)
    assert result.summary["failed"] == {}
    assert result.model().estimator.rows_ == ROWS


def test_one_that_is_left_alone_ships_and_the_champion_is_never_left_behind(run, path, tmp_path):
    settings = config(path, {"good": curve(0.1), "poor": curve(0.4, log=tmp_path / "log")}, final={"train_rows": "all"})
    result = run(settings)
    assert (result.outcome, list(result.summary["means"])) == ("ship", ["good"])
    sizes = set(result.tables["curves"].train_rows)
    assert {size for size in sizes if size > CAP} == {result.summary["verdict"]["train_rows"]}  # no step on the way
    assert max(entry["rows"] for entry in logged(tmp_path / "log")) == CAP
    assert "dropped at 2,000 rows" in (tmp_path / "runs" / "run" / "report.html").read_text()
    gate = run(settings, champion="poor").summary["gate"]
    assert (gate["beaten_by"], gate["train_rows"]) == (["good"], result.summary["verdict"]["train_rows"])


@pytest.mark.parametrize("data", [None, {"group": "customer"}])
def test_no_row_that_chose_a_setting_is_tested_at_any_size(run, path, tmp_path, data):
    tuned = curve(None, log=tmp_path / "log", tune={"floor": [0.1, 0.2]})
    result = run(config(path, {"tuned": tuned, "rival": curve(0.1)}, data, final={"train_rows": "all"}))
    calls = logged(tmp_path / "log")
    size = 5 if data else 1
    chose = {row // size for entry in calls if entry["floor"] == 0.2 for row in entry["ids"]}
    top = [entry for entry in calls if entry["rows"] == result.summary["verdict"]["train_rows"]]
    trained, tested = ({row // size for row in entry["ids"]} for entry in top)
    assert len(chose) > 100
    assert tested.isdisjoint(chose | trained)
    assert len(trained | tested) == ROWS // size
    assert result.outcome == "too_close"


def test_a_budget_with_time_to_spare_uses_the_whole_table_and_its_plan_can_stop_short(run, path, tmp_path):
    result = run(config(path, CROSSING, budget="1 hour", blend=False))
    assert result.summary["recommended"] == "late"
    plan = result.summary["details"]["config"]["budget_plan"]
    top = f"the step to {ROWS * 4 // 5:,} training rows"
    short = run(config(path, CROSSING, blend=False, budget_plan=plan | {"skipped": [top]}), out=tmp_path / "short")
    assert CAP < short.summary["verdict"]["train_rows"] == short.model().estimator.rows_ < ROWS / 2
    assert "To train on more, raise the budget." in said(short)


def test_segments_are_compared_at_the_last_size(run, path):
    data = {"split": "random", "segments": ["answer"]}
    summary = run(config(path, CROSSING, data, final={"train_rows": "all"})).summary
    assert [(row["a"], row["b"], row["status"]) for row in summary["details"]["segments"]] == [
        ("late", "early", "better")
    ] * 2


def test_all_on_a_table_that_is_little_larger_gives_every_row_to_the_folds(run, path):
    result = run(config(path, CROSSING, {"split": "random", "where": "id < 4000"}, final={"train_rows": "All"}))
    verdict = result.summary["verdict"]
    assert (verdict["test_sets"], verdict["train_rows"]) == (10, 3240)
    assert result.model().estimator.rows_ == 4000


def test_a_window_that_holds_few_rows_takes_no_steps(run, path):
    final = {"train_rows": "all", "periods": 3, "window": 30}
    summary = run(config(path, CROSSING, {"time": "day"}, final=final)).summary
    assert (summary["final"]["train_rows"], len(summary["means"]), "steps" in summary["final"]) == (3000, 3, False)


def test_if_the_only_one_left_fails_the_step_before_decides_and_nothing_ships(run, path):
    faulty = {"estimator": "tests.support.estimators.Faulty", "params": {"rows": 10_000}}
    result = run(config(path, {"faulty": faulty, "poor": curve(0.4)}, final={"train_rows": "all"}))
    verdict = result.summary["verdict"]
    assert (verdict["outcome"], verdict["basis"], verdict["train_rows"]) == ("incomplete", "final", CAP)
    assert [reason["code"] for reason in verdict["reasons"]] == ["failed_at_larger_size"]


def test_runs_are_ranked_at_the_largest_size_that_has_every_algorithm(run, path, tmp_path):
    for name, rows in (("a", slice(0, 12_000)), ("b", slice(12_000, None))):
        pd.read_parquet(path)[rows].assign(**{name: 0}).to_parquet(own := tmp_path / f"{name}.parquet")
        settings = config(own, {"good": curve(0.1), "poor": curve(0.4)}, final={"train_rows": "all"})
        assert list(run(settings, out=tmp_path / "runs" / name).summary["means"]) == ["good"]
    means = mcpbench.analyze(tmp_path / "runs", out=tmp_path / "ranks").summary["means"]
    assert means == pytest.approx({"good": 0.1, "poor": 0.4}, abs=0.02)


def test_tukeys_table_in_the_final_is_shown_as_profit(run, path):
    summary = run(config(path, {"a": curve(0.1), "b": curve(0.3)}, costs={1: {1: -1}})).summary
    assert summary["final"]["tukey"][0]["diff"] < 0 < as_shown(summary)["final"]["tukey"][0]["diff"]


def test_another_word_is_refused(path):
    with pytest.raises(InputError, match="'most' should be a whole number of at least 2, or `all`"):
        mcpbench.run(config(path, CROSSING, final={"train_rows": "most"}))
