"""Periods and segments in whole runs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mcpbench import InputError
from mcpbench.run_folder.store import RunFolder
from mcpbench.storage.folder import Folder
from tests.support.estimators import logged
from tests.support.tables import CENTROID, config, table

HERE = "tests.support.estimators"
POOR = {"estimator": CENTROID, "params": {"columns": 1}}


def messages(result, code):
    return [warning["message"] for warning in result.summary["warnings"] if warning["code"] == code]


@pytest.mark.quick
def test_an_estimator_sees_just_its_window_before_the_gap_and_a_lead_that_turns_is_told(run, tmp_path):
    frame, first, log = table(3660).drop(columns="colour"), pd.Timestamp("2024-01-01"), tmp_path / "days"
    frame["day"] = np.arange(3660) % 366
    frame["when"] = first + pd.to_timedelta(frame.day, "D")
    frame["shop"] = np.where(frame.day < 31 * 11, "old", "new")
    watcher = {"estimator": f"{HERE}.Calendar", "preprocess": "none", "params": {"days": str(log), "until": 305}}
    result = run(
        frame, target="y", time="when", periods="1 month", window="2 months", gap="7 days", feature_tests=False,
        algorithms={"watcher": watcher, "poor": POOR}, blocks=2, train_rows=50, test_rows=50, curves=False, final={},
        segments=["shop"], exclude=["shop"],
    )  # fmt: skip
    expected = set()
    for start in pd.date_range("2024-04-01", periods=9, freq="MS"):
        end = start - pd.Timedelta(days=7)
        a, b, c, d = (
            (t - first).days for t in (end - pd.DateOffset(months=2), end, start, start + pd.DateOffset(months=1))
        )
        expected.add((a, b - 1, 10 * (b - a), c, d - 1, 10 * (d - c)))
    assert {tuple(entry) for entry in logged(log) if entry[2] > 50} == expected

    (lead,) = result.summary["details"]["over_time"]["leads"]
    scores = result.tables["final"].query("metric == 'error'").pivot(index="test", columns="algorithm", values="value")
    assert (result.recommended, lead["gaps"]) == ("watcher", pytest.approx(list(scores.poor - scores.watcher)))
    assert "The lead changes hands: poor is ahead of watcher in each of the last 2 periods" in repr(result)
    assert "The lead over time" in Path(result.out, "report.html").read_text()
    assert result.tables["segments"].set_index("segment").low.isna().to_dict() == {"old": False, "new": True}


def test_periods_without_the_rare_class_do_not_decide_a_balanced_error(run):
    """In the four quiet periods, the model that always says `no` would be perfect."""
    rng, day = np.random.default_rng(0), np.arange(4000) // 100
    rare = (rng.random(4000) < 0.2) & ((day < 15) | (day >= 35))
    frame = pd.DataFrame({"x": 2 * rare + rng.normal(size=4000), "day": day, "y": np.where(rare, "yes", "no")})
    algorithms = {
        "never": "sklearn.dummy.DummyClassifier",
        "balanced": {"estimator": "linear", "params": {"class_weight": "balanced"}},
    }
    result = run(
        frame, target="y", time="day", metric="balanced_error", algorithms=algorithms, final={"periods": 6},
        blocks=2, train_rows=200, test_rows=100, curves=False, feature_tests=False,
    )  # fmt: skip
    assert (result.recommended, result.summary["final"]["means"]["never"]) == ("balanced", 0.5)
    assert "4 of the 6 periods were not scored" in " ".join(messages(result, "rows_dropped"))


def planted(path, rows=8000):
    frame = table(rows)
    frame["region"] = np.where(frame.noise > 1.645, "<b>far</b>", frame.colour.mask(frame.index % 50 == 0))
    frame.drop(columns="colour").to_parquet(path / "t.parquet")
    algorithms = {"blind": {"estimator": f"{HERE}.Blind", "params": {"log": str(path / "log")}}, "poor": POOR}
    settings = config(path / "t.parquet", algorithms=algorithms, feature_tests=False, final={"folds": 5})
    settings["design"] = {"blocks": 10, "train_rows": 100, "test_rows": 300}
    settings["data"] |= {"segments": ["region", "weak"], "exclude": ["region"]}
    return settings


def test_a_segment_in_which_the_winner_is_worse_is_found_without_another_fit(run, tmp_path):
    result = run(settings := planted(tmp_path))
    rows = result.tables["segments"]
    assert (result.recommended, result.summary["recommendation"]["proven"]) == ("blind", True)
    assert result.summary["final"]["gaps"][0]["folds"] == 5
    assert rows.groupby("column").rows.agg(["size", "sum"]).to_numpy().tolist() == [[5, 7200], [10, 7200]]
    assert rows.query("status == 'worse'").segment.tolist() == ["<b>far</b>"]
    for _, own in rows.groupby("column"):
        assert np.average(own["diff"], weights=own.rows) == pytest.approx(-result.summary["final"]["gaps"][0]["gap"])
    assert len(messages(result, "worse_in_segment")) == 1
    assert "blind is shown to be worse than poor where region is <b>far</b>" in repr(result)
    assert "<b>far</b>" not in Path(result.out, "report.html").read_text()
    assert RunFolder(Folder(result.out)).read()[1]["segments"].equals(rows)

    (tmp_path / "log").unlink()
    ranked = run(settings, metric="roc_auc")
    assert (len(messages(ranked, "worse_in_segment")), logged(tmp_path / "log")) == (1, [])


def test_a_users_scorer_is_replayed_by_segment_or_said_to_need_the_model(run, tmp_path):
    settings = planted(tmp_path, 3000)
    settings["design"] = {"blocks": 2, "train_rows": 100, "test_rows": 100}
    settings["data"]["segments"], settings["final"] = ["region"], {"folds": 3}
    accuracy = run(settings, metric="sklearn.metrics.accuracy_score").tables["segments"]
    error = run(settings).tables["segments"]
    assert list(accuracy["diff"]) == pytest.approx(list(-error["diff"]))
    assert list(accuracy.high - accuracy.low) == pytest.approx(list(error.high - error.low), rel=0.25)
    inside = run(settings, metric=f"{HERE}.sparse_accuracy")
    assert "needs more of a model than its stored predictions" in messages(inside, "check_failed")[0]
    assert inside.tables["segments"].empty


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"segments": "color", "final": True}, "data.segments names 'color'.*'colour'"),
        ({"segments": "y", "final": True}, "target 'y' cannot be a segment"),
        ({"segments": "colour", "final": False}, "set `final: true`"),
    ],
)
def test_segments_that_cannot_be_compared_are_refused(run, data, changes, message):
    with pytest.raises(InputError, match=message):
        run(config(data), **changes)
