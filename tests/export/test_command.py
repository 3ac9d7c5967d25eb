import shutil
import sys
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression

import mcpbench
from mcpbench.cli import main
from mcpbench.export.manifest import FinishedRun, Recipe
from tests.algorithms.helpers import algorithm
from tests.support.tables import CENTROID, config, table

PARAMS = {"class_weight": {0: 1, 1: 3}, "C": float("inf")}


@pytest.fixture(scope="module")
def original(in_process, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    frame = table(500).assign(key=[f"=cmd({row})" if row == 0 else f"-{row}" for row in range(500)])
    frame.assign(y=(frame["y"] == "yes").astype(int)).to_parquet(folder / "table.parquet")
    algorithms = {
        "weighted": {"estimator": "linear", "params": PARAMS},
        "mine": CENTROID,
        "live": LogisticRegression(),
        "lightgbm": {"params": {"n_estimators": 5}, "grid": {"num_leaves": [2, 3]}},
    }
    settings = {"design": {"blocks": 2, "train_rows": 80, "test_rows": 50}, "final": {"folds": 2}, "id": "key"}
    settings |= {"feature_tests": False, "scheduler": in_process, "no_prefect": True}
    return mcpbench.run(folder / "table.parquet", target="y", algorithms=algorithms, out=folder / "run", **settings)


@pytest.fixture
def moved(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(original.out, "run")
    return Path(original.out).with_name("table.parquet")


def export(*arguments, code=0):
    done = CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def test_a_copied_run_gives_its_model_and_predictions(original, moved):
    frame = pd.read_parquet(moved)
    said = export("run", "--model", "m.joblib", "--predictions", "p.parquet", "--algorithm", "weighted")
    assert "weighted, fitted on all 500 usable rows" in said
    model = joblib.load("m.joblib")
    assert {name: model.estimator[-1].get_params()[name] for name in PARAMS} == PARAMS
    assert np.array_equal(model.predict_proba(frame), original.model("weighted").predict_proba(frame))
    pd.testing.assert_frame_equal(pd.read_parquet("p.parquet"), original.predictions("weighted").iloc[:, :8])

    assert "lightgbm==" in export("run", "--model", "m.joblib", "--algorithm", "lightgbm(num_leaves=3)")
    assert "your own 'tests'" in export("run", "--model", "m.joblib", "--algorithm", "mine")
    assert "has a ' before it" in export("run", "--predictions", "p.csv")
    found = pd.read_csv("p.csv")
    assert len(found) == len(original.predictions())
    assert set(found["key"]) == {"'=cmd(0)", *frame["key"][1:]}
    assert original.model().predict(frame).tolist() == original.model(original.recommended).predict(frame).tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "Say what to export"),
        ("elsewhere --model m", "is not a run folder"),
        ("run --model m --algorithm live", "'live' was given as a Python object"),
        ("run --model m --algorithm wieghted", "Did you mean 'weighted'"),
        ("run --predictions p.xlsx", "must name a .csv or a .parquet file"),
        ("run --predictions run/tables/final.parquet", "would change the run's own files"),
        ("run --predictions DATA", "would change the run's data"),
        ("run --predictions p.csv --model p.csv", "the same file"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(moved, arguments, message):
    assert message in export(*arguments.replace("DATA", str(moved)).split(), code=2)
    assert [path.name for path in Path().iterdir()] == ["run"]


@pytest.mark.parametrize("flag", ["--model", "--predictions"])
def test_changed_data_and_a_missing_work_folder_are_refused(original, moved, flag):
    content, arguments = moved.read_bytes(), ("run", flag, "out.csv", "--algorithm", "weighted")
    try:
        pd.read_parquet(moved)[::-1].to_parquet(moved, index=False)
        assert "has changed since the run" in export(*arguments, code=2)
        with pytest.raises(mcpbench.InputError, match="has changed since the run"):
            getattr(original, flag[2:])()
    finally:
        moved.write_bytes(content)
    shutil.rmtree("run/work/fits")
    assert "Files are missing" in export("run", "--predictions", "out.csv", code=2)
    shutil.rmtree("run/work")
    assert "has nothing to export from" in export(*arguments, code=2)
    assert not Path("out.csv").exists()


def test_an_algorithm_whose_code_changed_is_refused(original, tmp_path, monkeypatch):
    source = tmp_path / "in_house_model.py"
    source.write_text("from sklearn.dummy import DummyClassifier\ndef make():\n    return DummyClassifier()\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    recipe = Recipe.of(algorithm("in_house_model.make"))
    assert recipe.import_roots == [str(tmp_path)]
    run = FinishedRun(replace(original._run.manifest, recipes={"it": recipe}))
    assert run.algorithm("it").key == recipe.key
    source.write_text(source.read_text() + "RATE = 2\n")
    with pytest.raises(mcpbench.InputError, match=r"The code of 'it'.* has changed"):
        run.algorithm("it")


def test_without_a_final_or_a_run_there_are_no_predictions(run, data):
    with pytest.raises(mcpbench.InputError, match="had no full-size comparison"):
        run(config(data, final=False, feature_tests=False)).predictions()
    scores = pd.DataFrame({"a": [0.1, 0.2, 0.4], "b": [0.2, 0.4, 0.5]})
    with pytest.raises(mcpbench.InputError, match="made elsewhere"):
        mcpbench.analyze(scores, higher_is_better=True).model()


def test_the_data_is_not_overwritten_through_a_link(moved):
    Path("latest").symlink_to(moved.parent)
    assert "would change the run's data" in export("run", "--predictions", f"latest/{moved.name}", code=2)
