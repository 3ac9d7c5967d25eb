"""One line is enough: flags give what a config would, and the commands that the output names can be copied."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mcpbench.api
from mcpbench import cli
from tests.support.tables import table

RUN = "mcpbench run t.csv --target y --algorithms linear,naive_bayes --no-prefect"


@pytest.fixture
def command(in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    launch = mcpbench.api.launch
    monkeypatch.setattr("mcpbench.api.launch", lambda job, **how: launch(replace(job, scheduler=in_process), **how))

    def invoke(line):
        monkeypatch.setattr("sys.argv", shlex.split(line))
        done = CliRunner().invoke(cli.main, shlex.split(line)[1:], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return invoke


def commands_in(output):
    return [line.strip() for line in output.splitlines() if line.startswith("  mcpbench ")]


def test_flags_choose_rows_columns_weights_and_the_class_and_share_no_constant(command):
    frame = table().assign(size=1 + np.arange(3000) % 3, owner=np.where(np.arange(3000) % 5, "others", "Ada Lovelace"))
    frame.to_csv("t.csv", index=False)
    where = shlex.quote("owner <> 'Ada Lovelace'")
    output = command(f"{RUN} --include weak,strong --where={where} --weight size --positive no --metric f1 --out a")
    data = json.loads(Path("a/summary.json").read_text())["details"]["data"]
    assert (data["rows"], data["columns"], data["weight"]["column"]) == (2400, ["weak", "strong"], "size")
    assert data["positive"] == "no"
    assert not [file for file in Path("a").glob("*.*") if "Lovelace" in file.read_text()]
    assert "add --budget 5m" in output  # the command itself can no longer be copied


def test_the_commands_in_the_output_lead_from_a_leak_to_a_bundle(command):
    table().assign(closed=lambda frame: frame.y + "!").to_csv("t.csv", index=False)
    (without_leak,) = commands_in(command(f"{RUN} --known strong --include weak,strong,closed"))
    assert without_leak == f"{RUN} --known strong --include weak,strong --exclude closed"
    export, tune = commands_in(command(without_leak))
    assert tune == f"{without_leak} --budget 5m"
    command(export)
    assert [column["name"] for column in json.loads(Path("model/model.json").read_text())["columns"]] == [
        "weak",
        "strong",
    ]


def test_other_metrics_are_from_the_size_that_decided(run):
    result = run(table(), target="y", algorithms=["linear", "naive_bayes"], final={"race": False}, feature_tests=False)
    means = result.tables["final"].groupby(["metric", "algorithm"])["value"].mean()
    assert result.summary["details"]["metrics"]["log_loss"] == pytest.approx(means["log_loss"].to_dict())
    rows = result.summary["verdict"]["train_rows"]
    assert f"Other metrics at {rows:,} training rows</h2>" in Path(result.out, "report.html").read_text()


def test_the_demo_is_a_run_that_is_checked_on_reserved_rows(command):
    output = command("mcpbench demo --no-prefect")
    summary = json.loads(Path("runs/demo/summary.json").read_text())
    assert output.startswith("Ship boosting") and summary["reserved"]["value"] == pytest.approx(0.13, abs=0.01)
    export, tune = commands_in(output)
    assert export == "mcpbench export runs/demo --bundle model"
    assert len(pd.read_parquet(shlex.split(tune)[2])) == summary["details"]["data"]["rows"]
    assert output.splitlines()[-1].startswith("Next, try a table of your own")
