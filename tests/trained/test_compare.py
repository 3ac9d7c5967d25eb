"""`compare` as a user meets it."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier
from click.testing import CliRunner
from lightgbm import LGBMClassifier
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import mcpbench
from mcpbench import InputError
from mcpbench.cli import main
from tests.trained.tables import gap, predictions

PAIR = {"target": "y", "predictions": ["good", "poor"]}


@pytest.fixture(scope="module")
def table():
    return predictions()


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def codes(result):
    return [warning["code"] for warning in result.summary["warnings"]]


def test_the_command_gates_and_writes_a_folder_that_opens(table, tmp_path):
    table.to_csv(path := tmp_path / "scored.csv", index=False)
    asked = ["compare", path, "--target", "y", "--predictions", "poor,loud", "--metric", "roc_auc"]
    beaten = command(*asked, "--champion", "poor", "--segments", "region", "--out", tmp_path / "runs" / "one")
    assert beaten.exit_code == 3 and "Ship loud" in beaten.output and "these models" in beaten.output
    assert "loud is badly calibrated" in beaten.output
    assert command(*asked, "--champion", "loud", "--out", tmp_path / "runs" / "two").exit_code == 0

    (report := tmp_path / "runs" / "one" / "report.html").unlink()
    assert command("report", report.parent).exit_code == 0
    page = re.sub("<[^>]+>", "", report.read_text())
    assert "loud has the best score, but is badly calibrated" in page and "Nothing was fitted" in page
    history = command("history", tmp_path / "runs")
    assert history.exit_code == 0 and "one" in history.output and "two" in history.output
    summary = json.loads((tmp_path / "runs" / "two" / "summary.json").read_text())
    assert [entry["run"] for entry in summary["details"]["history"]] == ["one", "two"]
    refused = command("export", report.parent, "--model", tmp_path / "model.pkl")
    assert refused.exit_code == 2 and "compare" in refused.output


@pytest.mark.slow
def test_it_starts_no_cluster_and_no_server(table, tmp_path):
    table.to_parquet(path := tmp_path / "scored.parquet")
    code = (
        f"import sys, mcpbench; mcpbench.compare({str(path)!r}, target='y', predictions=['good', 'poor']); "
        "print(sorted({'prefect', 'distributed'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_equal_models_are_undecided_until_there_is_a_margin(table):
    twins = {"target": "y", "predictions": ["good", "twin"], "metric": "brier"}
    assert gap(mcpbench.compare(table, **twins))["status"] == "undecided"
    near = mcpbench.compare(table, **twins, margin=0.02)
    assert gap(near)["status"] == "equivalent" and near.summary["recommendation"]["proven"]


def test_a_segment_where_the_pick_is_worse_is_named(table):
    small = table.index < 600
    changed = table.assign(good=table.good.mask(small, 0.5), poor=table.poor.mask(~small, 0.5), small=small)
    result = mcpbench.compare(changed, **PAIR, metric="brier", segments=["small"])
    found = {row["segment"]: row["status"] for row in result.summary["details"]["segments"]}
    assert found == {"false": "better", "true": "worse"} and "worse_in_segment" in codes(result)


def test_periods_cover_every_row_and_count_alike(table):
    result = mcpbench.compare(table, **PAIR, metric="brier", time="day", periods="1 month")
    by_month = ((table.good - table.y) ** 2).groupby(table.day.dt.month).mean()
    assert result.summary["final"]["folds"] == 6 and result.summary["details"]["data"]["rows"] == len(table)
    assert result.summary["means"]["good"] == pytest.approx(by_month.mean())


@pytest.mark.slow
def test_every_source_gives_one_answer(table, tmp_path):
    table, expected = table[["y", "good", "poor", "region"]], table.query("region == 'north'")
    table.to_parquet(tmp_path / "parts", partition_cols=["region"])
    with closing(sqlite3.connect(tmp_path / "scored.db")) as database:
        table.to_sql("scored", database, index=False)
    sources = [(table, {}), (pa.table(table), {}), (tmp_path / "parts", {})]
    for source, settings in [*sources, (tmp_path / "scored.db", {"query": "select * from scored"})]:
        result = mcpbench.compare(source, **PAIR, where="region = 'north'", **settings)
        assert result.summary["means"]["good"] == pytest.approx(((expected.good > 0.5) != expected.y).mean())


def test_labels_booleans_and_probabilities_of_either_class_agree(table):
    words = np.array(["stays", "leaves"])
    forms = [
        (table.assign(good=table.good > 0.5, poor=(table.poor > 0.5) * 1.0), {}),
        (table.assign(y=words[table.y], good=words[(table.good > 0.5) * 1]), {}),
        (table.assign(good=1 - table.good, poor=1 - table.poor), {"positive": 0}),
    ]
    expected = mcpbench.compare(table, **PAIR).summary["final"]
    assert all(mcpbench.compare(form, **PAIR, **more).summary["final"] == expected for form, more in forms)


def test_scores_are_ranked_but_not_checked_for_calibration(table):
    result = mcpbench.compare(table.assign(poor=table.poor * 900), **PAIR, metric="roc_auc")
    details = result.summary["details"]
    assert details["models"]["kinds"] == {"good": "probabilities", "poor": "scores"}
    assert list(result.summary["calibration"]["algorithms"]) == list(details["metrics"]["error"]) == ["good"]


def test_fitted_models_predict_from_a_frame_or_a_file(tmp_path):
    digits = load_digits(as_frame=True).frame
    train, test = digits[:900], digits[900:]
    X = train.drop(columns="target")
    models = {"bayes": GaussianNB().fit(X, train.target), "tree": DecisionTreeClassifier().fit(X, train.target)}
    expected = {name: log_loss(test.target, model.predict_proba(test[X.columns])) for name, model in models.items()}
    test.to_parquet(tmp_path / "test.parquet")
    for source in (test[test.columns[::-1]], tmp_path / "test.parquet"):
        result = mcpbench.compare(source, target="target", models=models, metric="log_loss")
        assert result.summary["means"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "settings", "words"),
    [
        ({}, {"predictions": ["good"]}, "from 2 to"),
        ({}, {"predictions": ["good", "pooor"]}, "pooor.*Did you mean 'poor'"),
        ({}, {"predictions": ["good", "y"]}, "'y' cannot be a column of predictions"),
        ({}, {"champion": "twin"}, "--champion 'twin' is not one of"),
        ({}, {"group": "custmer"}, "^--group names 'custmer'"),
        ({}, {"positive": "yes"}, "^--positive: 'yes' is not a class"),
        ({}, {"periods": 3}, "^--periods needs --time"),
        ({}, {"periods": 1, "time": "day"}, "^--periods: 1 should be"),
        ({}, {"target": None}, "with --target or the config key data.target"),
        ({}, {"weight": "data.time"}, "^--weight names 'data.time'"),
        ({}, {"blocks": 4, "folds": 3}, "'design', 'folds' would have no effect"),
        ({}, {"algorithms": ["forest", "linear"]}, "fits nothing"),
        ({}, {"seed": 3, "final": False}, "'seed'.*'final' would have no effect"),
        ({}, {"models": {"new": LogisticRegression()}}, "'new' could not predict"),
        ({}, {"models": {"new": 3}}, "has no `predict`"),
        ({"poor": np.nan}, {}, "'poor' has no values"),
        ({"poor": lambda table: table.poor.mask(table.index == 7, np.inf)}, {}, "infinite"),
        ({"poor": lambda table: table.poor * 100}, {}, "neither classes of the target nor probabilities"),
        ({"poor": lambda table: 1 - table.poor}, {}, "'poor' are lower .* 1 minus"),
        ({"poor": "yes"}, {}, "hold 'yes', but the target's classes are"),
        ({"poor": lambda table: table.y}, {"metric": "roc_auc"}, "holds classes, and roc_auc needs more"),
        ({"poor": "high"}, {"target": "amount"}, "'poor' does not hold numbers"),
    ],
)
def test_bad_input_is_named(table, change, settings, words):
    with pytest.raises(InputError, match=words):
        mcpbench.compare(table.assign(**change), **PAIR | settings)


def test_f1_is_about_the_same_class_for_labels_as_for_probabilities(table):
    common = table.assign(y=1 - table.y, good=1 - table.good, poor=1 - table.poor)
    labels = common.assign(good=(common.good > 0.5) * 1, poor=(common.poor > 0.5) * 1)
    first = mcpbench.compare(common, **PAIR, metric="f1", threshold=0.5)
    assert first.summary["means"] == mcpbench.compare(labels, **PAIR, metric="f1").summary["means"]


@pytest.mark.slow
def test_fitted_boosters_get_their_own_columns(table, tmp_path):
    frame = table.rename(columns={"good": "a score"})
    X, quiet = frame[["a score", "poor"]], {"n_estimators": 5, "verbose": 0}
    models = {
        "lightgbm": LGBMClassifier(**quiet).fit(X, frame.y),
        "catboost": CatBoostClassifier(**quiet, allow_writing_files=False).fit(X, frame.y),
    }
    frame.to_parquet(tmp_path / "test.parquet")
    for source in (frame[frame.columns[::-1]], tmp_path / "test.parquet"):
        means = mcpbench.compare(source, target="y", models=models, metric="log_loss").summary["means"]
        assert means == pytest.approx({name: log_loss(frame.y, one.predict_proba(X)) for name, one in models.items()})


def test_a_config_file_stands_for_the_table_and_its_settings(table, tmp_path):
    table.to_parquet(tmp_path / "scored.parquet")
    (path := tmp_path / "compare.yaml").write_text(
        "data: {path: scored.parquet, target: y, time: day}\n"
        "costs: {1: {0: 4}}\nfinal: {periods: 3}\ngate: {champion: poor}\nalpha: 0.1"
    )
    keywords = {"time": "day", "costs": {1: {0: 4}}, "periods": 3, "champion": "poor", "alpha": 0.1}
    from_file = mcpbench.compare(path, predictions=PAIR["predictions"]).summary
    from_keywords = mcpbench.compare(table, **PAIR, **keywords).summary
    assert (from_file["metric"], from_file["final"]["folds"]) == ("cost", 3)
    assert (from_file["final"], from_file["gate"]) == (from_keywords["final"], from_keywords["gate"])


def test_fitted_models_need_no_stored_column_but_the_target(table):
    models = {name: GaussianNB().fit(table[[name]], table.y) for name in ("good", "poor")}
    result = mcpbench.compare(table, target="y", models=models, metric="sklearn.metrics.accuracy_score")
    assert result.summary["means"] == {name: model.score(table[[name]], table.y) for name, model in models.items()}


def test_a_filters_text_is_not_shared(table, tmp_path):
    mcpbench.compare(table, **PAIR, where="region <> 'a planted secret'", out=tmp_path / "run")
    assert [file for file in tmp_path.rglob("*.*") if b"planted" in file.read_bytes()] == []
    assert "region <> " in (tmp_path / "run" / "run.json").read_text()
