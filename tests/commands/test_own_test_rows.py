"""Runs whose test rows the user names with `data.test`."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score, root_mean_squared_error, zero_one_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import mcpbench
from mcpbench.errors import InputError
from mcpbench.export.files import export
from mcpbench.partition.plan import layout
from mcpbench.run_folder.store import run_folder
from tests.report.cases import verdict_lines

FEATURES = ["a", "b", "c"]
TEST = "part = 'held out'"
CLASSIFIERS = {
    "linear": LogisticRegression(),
    "bayes": GaussianNB(),
    "stump": DecisionTreeClassifier(max_depth=1, random_state=0),
}
REGRESSORS = {"linear": LinearRegression(), "stump": DecisionTreeRegressor(max_depth=2, random_state=0)}


def table(rows=1200, test_rows=400, *, regression=False):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=FEATURES)
    signal = frame.a + frame.b + 0.7 * frame.c + rng.normal(size=rows)
    return frame.assign(
        y=signal if regression else (signal > 0.4).astype(int),
        part=np.where(rng.permutation(rows) < test_rows, "held out", "train"),
    )


def as_given(estimators):
    return {name: {"estimator": estimator, "preprocess": "none"} for name, estimator in estimators.items()}


@pytest.fixture
def own(run):
    """A small run on the user's own test rows."""

    def start(data, **settings):
        usual = {"target": "y", "test": TEST, "algorithms": as_given(CLASSIFIERS), "feature_tests": False}
        return run(data, **usual | {"design": {"blocks": 2, "curves": False}} | settings)

    return start


def scored_rows(result):
    return sorted(set(result.predictions()["row"]))


def held_out(frame):
    return np.flatnonzero(frame.part == "held out").tolist()


def warned(result, code="test_rows"):
    return " ".join(warning["message"] for warning in result.summary["warnings"] if warning["code"] == code)


def compared(frame, result, column, **settings):
    """Return what `compare` makes of a run's predictions."""
    wide = result.predictions().pivot(index="row", columns="algorithm", values=column)
    return mcpbench.compare(frame.join(wide, how="inner"), target="y", predictions=list(wide), **settings)


def assert_same_verdict(result, oracle):
    ours, theirs = (each.summary["verdict"] for each in (result, oracle))
    assert (ours["outcome"], ours["best"]) == (theirs["outcome"], theirs["best"])
    keys = ("algorithm", "status", "value", "gap", "low", "high")
    for mine, expected in zip(ours["leaderboard"], theirs["leaderboard"], strict=True):
        assert [mine[key] for key in keys] == pytest.approx([expected[key] for key in keys])


@pytest.mark.parametrize(
    ("metric", "unit"),
    [
        ("error", {}),
        ("error", {"weight": "w"}),
        ("roc_auc", {}),
        ("roc_auc", {"group": "shop"}),
        ("rmse", {"weight": "w", "group": "shop"}),
    ],
)
def test_the_verdict_is_that_of_compare_and_the_scores_are_scikit_learns(own, metric, unit):
    rng = np.random.default_rng(1)
    frame = table(regression=metric == "rmse").assign(
        w=rng.uniform(0.5, 2, 1200), shop=rng.integers(60, size=1200), region=rng.choice(["n", "s"], 1200)
    )
    estimators = REGRESSORS if metric == "rmse" else CLASSIFIERS
    settings = {"metric": metric, "segments": ["region"], **unit}
    result = own(frame, algorithms=as_given(estimators), include=FEATURES, **settings)

    assert result.summary["split"] == {"kind": "test", "column": None, "found": False}
    assert scored_rows(result) == held_out(frame)
    oracle = compared(frame, result, "p_1" if metric == "roc_auc" else "predicted", **settings)
    assert_same_verdict(result, oracle)
    segments = [each.summary["details"]["segments"] for each in (result, oracle)]
    assert len(segments[0]) == 2
    for mine, expected in zip(*segments, strict=True):
        assert mine == pytest.approx(expected)
    assert ("100% of the test rows share their 'shop'" in warned(result)) == ("group" in unit)

    train, test = (frame[frame.part == part] for part in ("train", "held out"))
    score = {"error": zero_one_loss, "roc_auc": roc_auc_score, "rmse": root_mean_squared_error}[metric]
    for name, estimator in estimators.items():
        model = clone(estimator).fit(train[FEATURES], train.y, sample_weight=train.w if "weight" in unit else None)
        predicted = model.predict_proba(test[FEATURES])[:, 1] if metric == "roc_auc" else model.predict(test[FEATURES])
        expected = score(test.y, predicted, sample_weight=test.w if "weight" in unit else None)
        assert result.summary["means"][name] == pytest.approx(expected)


def test_a_wild_prediction_and_a_users_scorer_are_judged_as_compare_judges_them(own):
    frame = table(regression=True)
    frame.loc[held_out(frame)[0], "a"] = 1e4
    settings = {"algorithms": as_given(REGRESSORS)}
    result = own(frame, **settings)
    assert (result.recommended, result.best) == ("stump", ["linear", "stump"])
    assert_same_verdict(result, compared(frame, result, "predicted"))

    def median_error(model, X, y):
        return -float(np.median(np.abs(model.predict(X) - y)))

    result = own(frame, metric=median_error, **settings)
    assert_same_verdict(result, compared(frame, result, "predicted", metric=median_error))


class FewRowsOnly(LogisticRegression):
    def fit(self, X, y):
        assert len(y) < 800
        return super().fit(X, y)


class SideChecker(ClassifierMixin, BaseEstimator):
    """A classifier that fails if it is fitted on a test row or out of time order. It is wrong on all training rows."""

    def __init__(self, column="a", ordered=False):
        self.column = column
        self.ordered = ordered

    def fit(self, X, y):
        assert (X["year"] < 2025).all()
        assert not self.ordered or X["day"].is_monotonic_increasing
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.where(X["year"] >= 2025, X[self.column] > 0, X[self.column] <= 0).astype(int)


@pytest.mark.parametrize(
    ("share", "settings"),
    [(0.01, {}), (0.5, {"time": "day"}), (0.9, {"group": "shop"}), (0.5, {"final": False, "kind": "crossed"})],
)
def test_every_fit_trains_on_one_side_and_tests_on_the_other(own, share, settings):
    frame = table(3000, int(3000 * share))
    rng = np.random.default_rng(1)
    frame = frame.assign(
        y=(frame.a > 0).astype(int),
        year=np.where(frame.pop("part") == "train", rng.integers(2020, 2025, 3000), 2025),
        day=rng.permutation(3000),
        shop=rng.integers(100, size=3000),
    )
    checkers = {column: SideChecker(column, ordered="time" in settings) for column in "ab"}
    result = own(
        frame, test="year >= 2025", algorithms=as_given(checkers), design={}, include=["a", "b", "year", "day"],
        known=["a"], **settings,
    )  # fmt: skip
    summary = result.summary
    assert (summary["failed"], summary["details"]["gaps"], summary["reserved"]) == ({}, [], None)
    assert (result.outcome, result.recommended) == ("ship", "a")
    assert {point["means"]["a"] for point in summary["details"]["curve"]} == {0}
    design = summary["design"]
    for side, rows in (("train", 3000 * (1 - share)), ("test", 3000 * share)):
        assert 0.75 * rows <= design.get("blocks", design.get(f"{side}_blocks")) * design[f"{side}_rows"] <= rows + 1
    if "final" not in settings:
        assert summary["final"]["train_rows"] == round(3000 * (1 - share))
        assert scored_rows(result) == np.flatnonzero(frame.year == 2025).tolist()


@pytest.mark.parametrize("settings", [{}, {"metric": "roc_auc"}, {"group": "shop"}])
def test_a_few_test_rows_do_not_keep_the_final_from_deciding(own, settings):
    frame = table(2500, 3).assign(shop=np.arange(2500) % 50)
    frame.loc[held_out(frame), ["y", "shop"]] = [[0, 1], [0, 1], [1, 2]]
    result = own(frame, design={"curves": False}, include=FEATURES, **settings)
    assert result.summary["verdict"]["basis"] == "models"
    assert (set(result.summary["means"]), result.summary["failed"]) == (set(CLASSIFIERS), {})
    assert result.outcome != "ship"
    assert "The class '1' has 1 of 3 test rows" in warned(result, "rare_class")


def test_the_report_the_gate_the_export_and_a_resumed_run(own, tmp_path):
    frame = table().assign(key=np.arange(1200) + 5000)
    settings = {"id": ["key"], "champion": "stump", "margin": 0.01, "feature_tests": {"permutations": 99}}
    settings["algorithms"] = as_given(CLASSIFIERS | {"linear": "sklearn.linear_model.LogisticRegression"})
    result = own(frame, **settings)
    summary = result.summary
    first_screen = " ".join(verdict_lines(summary))
    for phrase in ("Holds for: Your test rows", "about these fitted models", "on 400 test rows"):
        assert phrase in first_screen
    assert not summary["gate"]["passed"]
    assert summary["calibration"]["algorithms"]["linear"]["rows"] == 400
    assert summary["details"]["data"]["test"] == {"train_rows": 800, "test_rows": 400, "scored_rows": 400}
    assert max(test["rows"] for test in summary["details"]["feature_tests"].values()) <= 800
    for name in ("run.json", "summary.json", "report.html"):
        assert "held out" not in Path(result.out, name).read_text()

    lines = list(export(run_folder(result.out), str(tmp_path / "m.joblib"), str(tmp_path / "p.csv"), "linear"))
    assert "fitted on all 1,200 usable rows, test rows included" in " ".join(lines)
    assert pd.read_csv(tmp_path / "p.csv").key.tolist() == frame.key[held_out(frame)].tolist()
    by_hand = LogisticRegression().fit(frame[FEATURES], frame.y).predict_proba(frame[FEATURES])
    assert joblib.load(tmp_path / "m.joblib").predict_proba(frame[FEATURES]) == pytest.approx(by_hand)

    def fits():
        return {path: path.stat().st_mtime_ns for path in Path(result.out, "work", "fits").rglob("*")}

    before = fits()
    assert own(frame, **settings).summary["verdict"] == summary["verdict"]
    assert fits() == before != {}
    for other in ("part = 'train'", None):
        with pytest.raises(InputError, match=r"another experiment.*data\.test"):
            own(frame, **settings | {"test": other})


@pytest.mark.parametrize("source", ["csv", "hive", "sqlite", "duckdb"])
def test_every_source_gives_the_same_test_rows_beside_a_filter(own, tmp_path, source):
    frame = table().sort_values("part", ignore_index=True).assign(key=np.arange(1200))
    path = tmp_path / {"csv": "t.csv", "hive": "t"}.get(source, "t.db")
    query = {} if source in ("csv", "hive") else {"query": "select * from t"}
    if source == "csv":
        frame.to_csv(path, index=False)
    elif source == "hive":
        frame.to_parquet(path, partition_cols=["part"], row_group_size=150)
    elif source == "sqlite":
        with closing(sqlite3.connect(path)) as connection:
            frame.to_sql("t", connection, index=False)
    else:
        with duckdb.connect(path) as connection:
            connection.from_df(frame).create("t")
    result = own(path, where="c > -1", test=f"{TEST} and key % 2 = 0 or key % 2 = 1 and {TEST}", id=["key"], **query)
    kept = frame[frame.c > -1]
    assert result.summary["details"]["data"]["columns"] == FEATURES
    assert result.predictions("linear").key.tolist() == kept.key[kept.part == "held out"].tolist()
    assert result.summary["final"]["train_rows"] == (kept.part == "train").sum()
    assert len(result.model().predict(frame[FEATURES])) == 1200


@pytest.mark.parametrize(
    ("settings", "features"),
    [
        ({"test": "flag"}, [*FEATURES, "year"]),
        ({"test": "year >= 2025"}, [*FEATURES, "flag", "year"]),
        ({"test": "year >= 2025", "exclude": ["year"]}, [*FEATURES, "flag"]),
    ],
)
def test_a_null_condition_is_a_training_row_and_only_a_marker_stops_being_a_feature(own, settings, features):
    frame = table()
    is_test = frame.pop("part") == "held out"
    frame["flag"] = pd.Series(is_test, dtype="boolean").mask(~is_test & (frame.c > 0))
    frame["year"] = np.where(is_test, 2025, np.random.default_rng(0).choice([2023, 2024, np.nan], 1200))
    result = own(frame, algorithms={name: CLASSIFIERS[name] for name in ("linear", "stump")}, **settings)
    assert result.summary["details"]["data"]["columns"] == features
    assert scored_rows(result) == np.flatnonzero(is_test).tolist()


def test_a_class_that_only_test_rows_have_is_scored_as_wrong(own):
    frame = table()
    frame.loc[held_out(frame)[:100], "y"] = -1
    result = own(frame)
    train, test = (frame[frame.part == part] for part in ("train", "held out"))
    expected = 1 - LogisticRegression().fit(train[FEATURES], train.y).score(test[FEATURES], test.y)
    assert result.summary["means"]["linear"] == pytest.approx(expected)
    assert "25% of the test rows are of a class that no training row has: '-1'" in warned(result)


def test_the_training_cap_spares_the_test_rows_and_the_memory_cap_is_reported(own, tmp_path, monkeypatch):
    frame = table()
    result = own(frame, final={"train_rows": 100})
    assert (result.summary["final"]["train_rows"], len(scored_rows(result)), warned(result)) == (100, 400, "")
    monkeypatch.setattr(layout, "POOLED_ROWS", 200)
    result = own(frame, train_rows=100, out=tmp_path / "capped")
    assert set(scored_rows(result)) < set(held_out(frame))
    assert f"scores a random {len(scored_rows(result))} of the 400 test rows" in warned(result)


@pytest.mark.parametrize("working", [[], ["linear"]])
def test_a_failure_at_full_size_leaves_the_verdict_incomplete(own, working):
    algorithms = {"first": FewRowsOnly(), "second": FewRowsOnly(C=0.1)} | {name: CLASSIFIERS[name] for name in working}
    result = own(table(), algorithms=as_given(algorithms))
    assert (result.outcome, set(result.summary["failed"])) == ("incomplete", {"first", "second"})
    assert result.summary["verdict"]["basis"] == ("models" if working else "blocks")


def test_a_leak_is_still_found(own):
    frame = table()
    assert own(frame.assign(later=frame.y * 3.0)).outcome == "possible_leak"


def test_a_dry_run_plans_one_fit_of_each_algorithm(own):
    preview = own(table(), dry_run=True)
    assert (preview.summary["split"]["kind"], preview.summary["fits"]) == ("test", 3 * 2 + 3)
    assert "one model of each algorithm on 400 test rows, with 800 training rows" in repr(preview)
    assert json.loads(json.dumps(preview.summary)) == preview.summary


@pytest.mark.quick
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test": "part ="}, "data.test is not one SQL condition"),
        ({"test": "random() > 0.5"}, "data.test cannot use"),
        ({"test": "prat = 'x'"}, "data.test names 'prat', but the table has no such column"),
        ({"test": "part = 1"}, "data.test compares 'part', which holds text, with a number"),
        ({"test": "a"}, "data.test must be true or false"),
        ({"test": "cast(part as int) > 0"}, "data.test fails on some row"),
        ({"test": "part = 'x'"}, "data.test matches none of the 1,200 usable rows"),
        ({"test": "part <> 'x'"}, "leaves none to train on"),
        ({"test": "y = 1"}, "hold only the class '0'"),
        ({"group": "part"}, "all training rows have one value of 'part'"),
        ({"design": {"blocks": 5, "test_rows": 100}}, "data.test gives 800 training rows and 400 test rows"),
        ({"split": "random"}, "`split: random` and `test` each say how to split"),
        ({"folds": 3}, "final.folds would have no effect"),
        ({"time": "c", "gap": 1}, "final.gap would have no effect"),
        ({"minimal_features": True, "margin": 0.1}, "minimal_features needs several folds"),
    ],
)
def test_what_cannot_work_is_refused(own, settings, message):
    with pytest.raises(InputError, match=message):
        own(table(), **settings)


def test_test_rows_of_one_class_suit_only_some_metrics(own):
    settings = {"test": f"{TEST} and y = 1", "include": FEATURES}
    with pytest.raises(InputError, match=r"data\.test gives holds only '1', on which the metric is undefined"):
        own(table(), metric="roc_auc", **settings)
    assert set(own(table(), **settings).summary["means"]) == set(CLASSIFIERS)


def test_compare_refuses_it():
    with pytest.raises(InputError, match="'test' would have no effect"):
        mcpbench.compare(table(), target="y", predictions=["a", "b"], test=TEST)
