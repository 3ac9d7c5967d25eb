"""The promotion gate, and a gate that shares alpha among many runs."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import mcpbench
from mcpbench.cli import main
from mcpbench.commands.result import exit_code
from tests.support.estimators import Centroid
from tests.support.tables import table


def predictions(rows, spread, seed=0):
    """Return a table in which `prod` has an RMSE of 1, and `new` one of `spread`."""
    y, first, second = np.random.default_rng(seed).normal(size=(3, rows))
    return pd.DataFrame(
        {"y": 5 * y, "prod": 5 * y + first / first.std(), "new": 5 * y + spread * second / second.std()}
    )


def gate(frame, **settings):
    settings = {"predictions": ["prod", "new"], "champion": "prod", "challenger": "new"} | settings
    return mcpbench.compare(frame, target="y", **settings)


def promotion(result):
    return result.summary["gate"]["promotion"]


@pytest.mark.parametrize(
    ("spread", "flags", "code", "line"),
    [
        (0.8, "", 0, "new is shown to beat prod."),
        (0.8, "--require better --margin 0.1", 0, "beat prod by more than 0.1."),
        (0.8, "--margin 0.3", 3, "new lost. It had to beat prod by more than 0.3"),
        (1.2, "", 3, "new lost."),
        (0.98, "", 3, "test rows would settle it; there are 2,000."),
        (1.02, "--require no-worse --margin 0.1", 0, "within 0.1 of prod, or better."),
        (1.08, "--require no-worse --margin 0.1", 3, "too few rows"),
        (1.3, "--require no-worse --margin 0.1", 3, "new lost."),
        (0.94, "", 0, "The gate is passed"),
        (0.94, "--runs 30", 3, "It allows for 30 runs"),
        (0.001, "", 3, "may owe its score to a leak"),
        (0.001, "--metric neg_mean_squared_error", 3, "may owe its score to a leak"),
        (4, "--require no-worse --margin 50", 3, "even a useless model is within the margin of 50"),
        (1, "--require no-worse --margin 50", 0, "The gate is passed"),
    ],
)
def test_the_exit_code_and_the_line(tmp_path, spread, flags, code, line):
    predictions(2000, spread).to_parquet(path := tmp_path / "scored.parquet")
    command = f"compare {path} --target y --predictions prod,new --champion prod --challenger new --out {tmp_path}/out"
    done = CliRunner().invoke(main, [*command.split(), *flags.split()], catch_exceptions=False)
    assert (done.exit_code, line in " ".join(done.output.split())) == (code, True), done.output


@pytest.mark.parametrize("runs", [1, 30])
def test_the_interval_is_the_paired_t_tests_whatever_else_is_compared(runs):
    frame = predictions(3000, 0.95).assign(third=lambda rows: (rows["prod"] + rows["new"]) / 2)
    found = promotion(gate(frame, predictions=["prod", "new", "third"], metric="mae", runs=runs))
    expected = stats.ttest_rel(abs(frame["prod"] - frame.y), abs(frame["new"] - frame.y))
    assert (found["low"], found["high"]) == pytest.approx(expected.confidence_interval(1 - 0.05 / runs), abs=2e-4)


def test_the_rows_that_it_asks_for_are_those_of_a_power_analysis():
    from statsmodels.stats.power import TTestPower

    frame = predictions(1000, 0.96)
    gaps = abs(frame["prod"] - frame.y) - abs(frame["new"] - frame.y)
    expected = TTestPower().solve_power(gaps.mean() / gaps.std(), alpha=0.05, power=0.8)
    assert promotion(gate(frame, metric="mae"))["rows_needed"] == pytest.approx(expected, rel=0.06)
    same = gate(frame.assign(new=frame["prod"]))
    assert (exit_code(same), promotion(same)["rows_needed"]) == (3, None)


def test_a_segment_in_which_the_challenger_is_worse_stops_it():
    frame = predictions(4000, 0.6).assign(region=["north"] * 400 + ["south"] * 3600, third=lambda rows: rows.y + 0.1)
    frame.loc[:399, "new"] = frame.y + 3 * (frame.new - frame.y)
    assert promotion(gate(frame))["result"] == "promoted"
    stopped = gate(frame, predictions=["prod", "new", "third"], segments=["region"])
    assert (promotion(stopped)["result"], exit_code(stopped)) == ("worse_in_segment", 3)
    assert "new is shown to be worse than prod where region is north." in repr(stopped)


def test_it_does_not_ask_for_rows_where_predictions_are_missing():
    frame = predictions(4000, 0.8)
    frame.loc[:1200, "new"] = np.nan
    found = promotion(gate(frame))
    assert (found["result"], found["rows_needed"]) == ("missing_predictions", None)


def test_many_runs_make_the_champions_gate_stricter_and_leave_the_verdict():
    once, nightly = (gate(predictions(2000, 0.94), challenger=None, runs=runs) for runs in (None, 30))
    assert (once.outcome, exit_code(once), nightly.outcome, exit_code(nightly)) == ("ship", 3, "ship", 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"require": "no-worse"}, "needs a margin above 0"),
        ({"challenger": None, "require": "better"}, "--require needs --challenger"),
        ({"challenger": "prod"}, "another than the champion"),
        ({"challenger": "nwe"}, "Did you mean 'new'"),
        ({"champion": None}, "name the one in production too"),
        ({"runs": 0}, "runs"),
    ],
)
def test_a_gate_that_makes_no_sense_is_refused(settings, message):
    with pytest.raises(mcpbench.InputError, match=message):
        gate(predictions(50, 1), **settings)


class Broken(Centroid):
    def fit(self, X, y):
        raise ValueError("broken")


GATE = {"target": "y", "feature_tests": False, "champion": "prod", "challenger": "new"}
POOR = {"estimator": "linear", "include": ["noise", "colour"]}
FAIR = {"estimator": "linear", "include": ["weak", "noise"]}


@pytest.mark.parametrize("final", [True, False])
def test_a_run_promotes_only_the_better_one(run, final):
    settings = GATE | {"algorithms": {"prod": POOR, "new": FAIR, "best": "linear"}, "metric": "roc_auc", "final": final}
    result = run(table(), **settings)
    assert (result.recommended, promotion(result)["result"], exit_code(result)) == ("best", "promoted", 0)
    if final:  # both would have been dropped after one fold, for trailing the third
        assert {row["test_sets"] for row in result.summary["verdict"]["leaderboard"]} == {10}
    swapped = run(table(), **settings | {"champion": "new", "challenger": "prod"})
    assert (promotion(swapped)["result"], exit_code(swapped)) == ("lost", 3)
    assert promotion(swapped)["high"] == pytest.approx(-promotion(result)["low"])


def test_a_run_does_not_promote_past_a_leak_a_segment_or_a_failure(run, tmp_path):
    leaking = table().assign(leak=lambda rows: 5.0 * (rows.y == "yes"))
    result = run(leaking, algorithms={"prod": FAIR, "new": "linear"}, **GATE)
    assert (promotion(result)["result"], exit_code(result)) == ("possible_leak", 3)

    frame = table().assign(region=np.tile(["north"] + ["south"] * 7, 375))
    frame.loc[frame.region == "north", "strong"] *= -1
    algorithms = {"prod": FAIR, "new": {"estimator": "linear", "include": ["strong"]}}
    result = run(frame, algorithms=algorithms, segments=["region"], metric="roc_auc", out=tmp_path / "b", **GATE)
    assert promotion(result)["low"] > 0 and promotion(result)["result"] == "worse_in_segment"

    result = run(table(), algorithms={"prod": FAIR, "new": Broken()}, out=tmp_path / "c", **GATE)
    assert (promotion(result)["result"], exit_code(result)) == ("no_score", 3)


def test_a_run_does_not_promote_one_that_falls_behind_on_more_rows(run):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 4)), columns=["a", "b", "c", "y"])
    frame["y"] = frame.a + frame.b + frame.c + 0.8 * np.sin(3 * frame.a) + 0.3 * frame.y
    design = {"blocks": 8, "train_rows": 60, "test_rows": 100}
    result = run(frame, algorithms={"prod": "lightgbm", "new": "linear"}, design=design, final=False, **GATE)
    assert promotion(result)["low"] > 0 and promotion(result)["result"] == "behind_at_larger_size"
