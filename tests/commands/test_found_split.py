"""A run finds its split, is then the run that declaring it would give, and answers for random folds too."""

import json
import re
import shlex
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import mcpbench.api
from mcpbench import cli
from mcpbench.commands.run import stages
from mcpbench.config.load import override_by_flags, parse
from mcpbench.errors import InputError
from mcpbench.labels import join_names
from mcpbench.profile import search
from mcpbench.report.numbers import Scale
from tests.profile import twins
from tests.report.cases import Page
from tests.support.tables import config, table

SMALL = {"target": "y", "feature_tests": False, "design": {"blocks": 4, "curves": False}, "final": {"folds": 4}}
RIDGE = "sklearn.linear_model.Ridge"
TREES = {"estimator": "sklearn.ensemble.ExtraTreesRegressor", "params": {"n_estimators": 20, "min_samples_leaf": 2}}
REGRESSION = SMALL | {"algorithms": {"line": RIDGE, "trees": TREES}}
FOREST = {"estimator": "forest", "params": {"n_estimators": 10}}
TABLES = {
    "group": (lambda: twins.patients(60, 3000), REGRESSION, {"group": "subject"}, "new values of subject"),
    "time": (lambda: twins.days(100, 6000), REGRESSION | {"final": {"folds": 10}}, {"time": "when"}, "later rows"),
    "order": (twins.prices, REGRESSION, {"split": "order"}, "other stretches of the table"),
    "copies": (
        twins.oversampled,
        SMALL | {"algorithms": {"line": "linear", "trees": FOREST}, "metric": "roc_auc"},
        {"split": "copies"},
        "rows that are not copies of known ones",
    ),
}


def fits(result):
    return {path.name: path.stat().st_mtime_ns for path in Path(result.out, "work", "fits").glob("*.json")}


def final_fits(result):
    return {name for name in fits(result) if Path(result.out, "work", "fits", name).with_suffix(".npz").exists()}


def scores(result):
    return [result.tables[name].filter(regex="^(?!.*seconds)").to_csv() for name in ("scores", "final", "pairs")]


@pytest.mark.parametrize("kind", TABLES)
def test_the_run_is_the_declared_one_and_choosing_fits_nothing_twice(run, tmp_path, kind):
    make, settings, declared, scope = TABLES[kind]
    frame = make()
    found = run(frame, **settings)
    assert found.summary["split"] == {"kind": kind, "column": declared.get(kind), "found": True}
    assert (found.outcome, found.recommended, found.summary["random_split"]["leader"]) == ("depends", "line", "trees")
    assert repr(found).startswith(f"It depends: use line for {scope}, and trees for ")

    fresh = run(frame, **settings, **declared, out=tmp_path / "declared")
    assert (fresh.summary["split"]["found"], fresh.summary["random_split"]) == (False, None)
    assert scores(fresh) == scores(found)
    assert np.array_equal(fresh.model().predict(frame), found.model().predict(frame))
    assert f"holds for: {scope}, with" in repr(fresh).lower()

    before = fits(found)
    finals = final_fits(found)
    assert fits(run(frame, **settings, **declared)) == before
    on_random = run(frame, **settings, split="random")
    assert (on_random.summary["means"], on_random.outcome) == (found.summary["random_split"]["means"], "ship")
    assert "Holds for: New rows like these" in repr(on_random)
    assert before.items() <= fits(on_random).items() and final_fits(on_random) == finals
    assert run(frame, **settings).summary["split"] == found.summary["split"]


def test_the_first_screen_has_both_scores_and_both_flags(run):
    result = run(twins.patients(60, 3000), **REGRESSION)
    summary = result.summary
    page = Path(result.out, "report.html").read_text()
    figures = map(Scale.of(summary).score, (summary["means"]["line"], summary["random_split"]["means"]["trees"]))
    parts = ["--group subject", "--split random", *figures]
    for text in (repr(result), Page(page).sections["verdict"]):
        assert [part for part in parts if part not in text] == []
    output = CliRunner().invoke(cli.main, ["export", result.out, "--model", f"{result.out}.joblib"]).output
    assert "The run's outcome is depends, not ship. It depends: use line for new values of subject" in output


def test_where_only_the_patient_predicts_nothing_ships_and_its_column_is_no_leak(run):
    frame = twins.patients()
    frame["y"] = frame.groupby("subject").y.transform("mean") + 0.4 * np.random.default_rng(0).normal(size=len(frame))
    result = run(frame, **REGRESSION)
    assert result.outcome == "no_better_than_baseline"
    assert result.summary["random_split"]["means"]["trees"] < result.summary["verdict"]["baseline"] / 3
    assert run(frame, **REGRESSION, split="random").outcome == "ship"


def test_stacked_batches_and_an_id_that_fixes_the_class_are_leaks_on_random_folds(run, tmp_path):
    settings = SMALL | {"algorithms": ["linear", "gini"]}
    frame = table(1000).sort_values("y", ignore_index=True)
    stacked = frame.assign(id=np.arange(len(frame)), created=pd.date_range("2024", periods=len(frame), freq="h"))
    assert run(stacked, **settings).outcome == "possible_leak"
    codes = np.random.default_rng(0).integers(15, size=len(frame)) + 15 * (frame.y == "yes")
    coded = frame.assign(status_id=codes.map("c{}".format))
    assert run(coded, **settings, split="random", out=tmp_path / "coded").outcome == "possible_leak"


def test_the_race_on_random_folds_is_that_of_a_run_on_them(run):
    frame = twins.patients(300, 6000)
    algorithms = REGRESSION["algorithms"] | {"poor": {"estimator": RIDGE, "include": ["c"]}}
    settings = SMALL | {"algorithms": algorithms, "design": {"blocks": 10}, "final": {"folds": 5}}
    found = run(frame, **settings)
    on_random = run(frame, **settings, split="random")
    assert on_random.summary["verdict"]["leaderboard"][-1]["test_sets"] < 5
    assert on_random.summary["means"] == found.summary["random_split"]["means"]


def test_where_nothing_is_found_the_run_is_that_of_random_folds(run, undisturbed, data):
    assert undisturbed.summary["split"] == {"kind": "random", "column": None, "found": False}
    assert undisturbed.summary["random_split"] is None
    assert scores(run(config(data), split="random")) == scores(undisturbed)


@pytest.mark.parametrize("source", ["csv", "query"])
def test_the_same_command_and_each_answer_find_the_same_default_folder(run, tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    frame = twins.patients()
    frame.to_csv("visits.csv", index=False)
    with closing(sqlite3.connect("visits.db")) as database:
        frame.to_sql("visits", database, index=False)
    data = {"path": "visits.csv"} if source == "csv" else {"path": "visits.db", "query": "select * from visits"}
    found = run({"data": data}, **REGRESSION, out=None)
    before = fits(found)
    assert found.summary["split"]["column"] == "subject"
    assert CliRunner().invoke(cli.main, ["export", found.out, "--model", "model.joblib"]).exit_code == 0
    for again in ({"out": None}, {"out": None, "group": "subject"}, {"out": found.out, "group": "subject"}):
        result = run({"data": data}, **REGRESSION, **again)
        assert (result.out, fits(result)) == (found.out, before)
    assert run({"data": data}, **REGRESSION, out=None, group="age").out != found.out
    with pytest.raises(InputError, match=r"another experiment.*data\.group"):
        run({"data": data}, **REGRESSION, out=found.out, group="age")


@pytest.mark.parametrize(
    ("make", "chosen", "declared"),
    [
        (twins.days, ["a", "when"], {"time": "when"}),
        (twins.patients, ["a", "subject"], {"group": ["subject"]}),
        (twins.patients, [0, 5], {"group": ["subject"]}),
    ],
)
def test_a_column_stays_a_feature_if_an_algorithm_names_it_or_counts_columns(run, make, chosen, declared):
    picky = make_pipeline(make_column_transformer(("passthrough", chosen)), Ridge())
    settings = SMALL | {"algorithms": {"line": RIDGE, "picky": picky}}
    found = run(make(), **settings)
    assert (found.summary["split"]["found"], found.summary["failed"]) == (True, {})
    assert found.summary["details"]["data"]["columns"] == list(make().drop(columns="y"))
    before = fits(found)
    assert fits(run(make(), **settings, **declared)) == before
    assert ("--group subject," in repr(found)) == ("group" in declared)


def test_several_columns_make_a_group_and_stay_features(run):
    frame = twins.patients().drop(columns="subject")
    result = run(frame, **REGRESSION, group=["age", "weight"])
    folds = result.predictions("line").join(frame, on="row").groupby(["age", "weight"]).fold.nunique()
    assert set(folds) == {1}
    assert {"age", "weight"} <= set(result.summary["details"]["data"]["columns"])
    assert "New combinations of age and weight" in repr(result)


def test_a_design_that_the_found_split_cannot_fill_says_where_the_split_came_from(run):
    with pytest.raises(InputError, match=r"share subject .* --group subject\. .*40 groups.* pass --split random"):
        run(twins.patients(12), **REGRESSION | {"design": {"blocks": 20}})


def test_a_dry_run_names_the_split_and_counts_the_fits_on_random_folds(run):
    preview = run(twins.patients(), **REGRESSION, dry_run=True)
    assert preview.summary["fits"] == 2 * (4 + 4 + 4)
    assert "Split: --group subject." in repr(preview)


def test_nothing_is_proven_if_the_profile_fails_and_the_next_run_tries_again(run, monkeypatch):
    settings = SMALL | {"algorithms": {"all": "linear", "weak": {"estimator": "linear", "include": ["weak"]}}}
    with monkeypatch.context() as patch:
        patch.setattr(search, "HypothesisFinder", None)
        result = run(table(), **settings)
    assert (result.outcome, result.summary["warnings"][0]["code"]) == ("incomplete", "profile_failed")
    assert run(table(), **settings).outcome == "ship"


def test_leaks_are_printed_before_any_fit_with_a_command_that_works(in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = table(1000)
    odd = 'paid, "it\'s" $(true)'
    frame.assign(**{odd: frame.y == "yes", "closed": frame.y + "!"}).to_parquet("t.parquet")
    fit_blocks = stages.fit_blocks
    monkeypatch.setattr(stages, "fit_blocks", lambda *arguments: print("FITTING") or fit_blocks(*arguments))
    launch = mcpbench.api.launch
    monkeypatch.setattr("mcpbench.api.launch", lambda job, **how: launch(replace(job, scheduler=in_process), **how))

    def command(line):
        monkeypatch.setattr("sys.argv", shlex.split(line))
        return CliRunner().invoke(cli.main, shlex.split(line)[1:]).output

    line = "mcpbench run t.parquet --target y --algorithms linear,naive_bayes --no-prefect --exclude noise --out first"
    before, _, after = command(line).partition("FITTING")
    assert "Suspected of leaking: " in before and "closed" in before
    assert after.strip().startswith("Check a possible leak") and (before + after).count("nearly gives 'y' away") == 1
    (advice,) = [text for text in after.splitlines() if text.startswith("  mcpbench run")]
    assert "Check a possible leak" not in command(advice)
    columns = json.loads(Path("first-2", "summary.json").read_text())["details"]["data"]["columns"]
    assert {"weak", "colour"} <= set(columns) and not {"noise", "closed", odd} & set(columns)

    stored = sorted(Path("first", "work", "fits").glob("*.json"))
    assert "Check a possible leak" in command(f"{line} --known closed")
    assert "Check a possible leak" not in command(f"{line} --known closed --known {shlex.quote(join_names([odd]))}")
    assert sorted(Path("first", "work", "fits").glob("*.json")) == stored


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--split random --group colour", "`split: random` and `group` each say how to split"),
        ("--time when", "data.time names 'when', but the table has no such column"),
        ("--group colour,colur", "data.group names 'colur'.*Did you mean 'colour'"),
        ("--known wek", "data.known names 'wek'.*Did you mean 'weak'"),
    ],
)
def test_bad_flags_are_refused_at_once(data, flags, message):
    result = CliRunner().invoke(cli.main, ["run", str(data), "--target", "y", *flags.split()])
    assert result.exit_code == 2
    assert re.search(message, result.output)


def test_flags_add_to_a_configs_lists_and_replace_its_split():
    def data(in_file, **flags):
        return parse(override_by_flags({"data": {"path": "t", "target": "y", **in_file}}, flags)).data

    assert data({"exclude": "a"}, exclude=["b", "a"], known=None).exclude == ("a", "b")
    assert data({"group": "g", "time": "t"}, split="random").split_choice["kind"] == "random"
    assert data({"split": "random"}, group="g").split_choice["column"] == "g"
    assert data({"time": "t"}, group="g").time == "t"
