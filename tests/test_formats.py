"""A run folder written by any release opens in this one. Never regenerate a fixture: add one for each new format."""

import json
import shutil
from pathlib import Path

import joblib
import pandas as pd
import pytest
from click.testing import CliRunner

import mcpbench
from mcpbench.cli import main
from mcpbench.config.load import parse
from mcpbench.config.model import DataConfig
from mcpbench.run_folder.store import TABLES, RunFolder
from mcpbench.run_folder.tables import make_tables
from mcpbench.sources.databases.query import result_name
from mcpbench.storage.folder import Folder
from mcpbench.summary import FORMAT, Details, Summary
from tests.report.cases import Page

FIXTURES = Path(__file__).parent / "formats"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_each_format_opens_whole(number, tmp_path):
    folder = Path(shutil.copytree(FIXTURES / str(number), tmp_path / "old"))
    summary, tables = RunFolder(Folder(str(folder))).read()
    assert {name for name in TABLES if len(tables[name])} == set(TABLES) - (
        {"final", "segments", "trials"} if number == 1 else {"trials"}
    )
    assert CliRunner().invoke(main, ["report", str(folder)]).exit_code == 0
    page = (folder / "report.html").read_text()
    assert all(name in page for name in [*summary["means"], *summary["failed"], *tables["features"].feature])
    assert summary["recommended"] in CliRunner().invoke(main, ["history", str(tmp_path)]).output


@pytest.mark.parametrize("name", ["1", "2", "2-blocks-in-time", "2-compare", "2-datasets", "run-0.1.0/run"])
def test_migration_keeps_every_stored_result(name, tmp_path):
    folder = Path(shutil.copytree(FIXTURES / name, tmp_path / "old"))
    text = (folder / "summary.json").read_text()
    old = json.loads(text)
    summary, tables = RunFolder(Folder(str(folder))).read()
    assert (set(summary), set(summary["details"])) == (set(Summary.__annotations__), Details.__required_keys__)
    assert all(
        summary[key] == old[key] for key in old.keys() - {"format", "means", "best", "recommendation", "details"}
    )
    assert summary["recommendation"] | {"proven": None} == old["recommendation"] | {"proven": None}
    assert summary["recommendation"]["proven"] == (old["recommendation"]["proven"] and not old["failed"])
    if name != "2-compare":
        assert (summary["blocks"]["means"], summary["blocks"]["best"]) == (old["means"], old["best"])
    assert summary["calibration"] == old["details"].get("calibration")
    if old["format"] == 2:  # its stored table is the release's own leaderboard
        columns = ["algorithm", "value", "gap", "low", "high", "status"]
        pd.testing.assert_frame_equal(make_tables(summary)["leaderboard"][columns], tables["leaderboard"][columns])

    assert CliRunner().invoke(main, ["report", str(folder)]).exit_code == 0
    page = Page((folder / "report.html").read_text())
    periods = (old["details"].get("final") or {}).get("periods") or [
        part["label"] for part in old["details"]["periods"]
    ]
    assert bool(periods) == (name in ("1", "2-blocks-in-time", "2-compare"))
    assert all(label in page.sections["time"] for label in periods)
    assert (folder / "summary.json").read_text() == text


def test_a_newer_format_is_refused(tmp_path):
    folder = Path(shutil.copytree(FIXTURES / "1", tmp_path / "new"))
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {"format": FORMAT + 1}))
    done = CliRunner().invoke(main, ["report", str(folder)])
    assert (done.exit_code, "newer mcpbench" in done.output) == (2, True)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_each_format_is_the_same_experiment_as_its_own_config(number):
    folder = RunFolder(Folder(str(FIXTURES / str(number))))
    record = folder.run_record()
    folder.check_resumes(parse(record["config"]), record["data"])
    with pytest.raises(mcpbench.InputError, match="What changed: seed"):
        folder.check_resumes(parse(record["config"] | {"seed": 1}), record["data"])


def test_a_querys_stored_rows_keep_the_name_that_earlier_releases_gave_them():
    data = DataConfig(path="postgresql://db.example/shop", target="y", query="select * from t", weight="w")
    assert result_name(data) == "6a00996f7aff68c74d2ba96f9ad1c99d"


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A run by 0.1.0, which took `hid` and `hId` for two classes. expected.json is what that release exported."""
    monkeypatch.chdir(shutil.copytree(FIXTURES / "run-0.1.0", tmp_path / "old"))
    manifest = Path("run/work/export.json")
    manifest.write_text(manifest.read_text().replace("/tmp/example", str(Path.cwd())))
    return json.loads(Path("expected.json").read_text())


def test_a_released_run_exports_what_the_release_did(released):
    done = CliRunner().invoke(main, ["export", "run", "--predictions", "p.parquet", "--model", "m.joblib"])
    assert done.exit_code == 0, done.output
    assert pd.read_parquet("p.parquet")["predicted"].tolist() == released["predicted"]
    assert joblib.load("m.joblib").predict(pd.read_csv("table.csv")).tolist() == released["model"]


def test_a_released_run_whose_classes_are_now_one_exports_no_model_of_other_classes(released):
    """Release 0.1 counted `hid ` as a class of its own."""
    manifest = Path("run/work/export.json")
    manifest.write_text(manifest.read_text().replace('"had","hid"]', '"had","hid","hid "]'))
    done = CliRunner().invoke(main, ["export", "run", "--model", "m.joblib"])
    assert (done.exit_code, Path("m.joblib").exists()) == (2, False)
    assert "scored 4 classes" in done.output


def test_a_released_run_that_kept_labels_apart_is_run_again_with_exact_labels(released, run):
    with pytest.raises(mcpbench.InputError, match=r"data\.labels \(was None, now 'merge'"):
        run("config.json", out="run", labels="merge")
    result = run("config.json", out="run", labels="exact")
    assert list(result.summary["details"]["data"]["classes"]) == ["hId", "had", "hid"]
