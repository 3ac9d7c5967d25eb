import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mcpbench
from mcpbench.cli import main
from tests.support.cases import slow_except
from tests.support.tables import config, summary, table

REFERENCE = Path(__file__).parent / "reference"


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="module")
def bad(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    frame = table().assign(same="x", id=np.arange(3000))
    frame.to_parquet(folder / "t.parquet")
    frame.to_csv(folder / "t.csv", index=False)
    table(20_000).assign(row=np.random.default_rng(0).permutation(20_000)).to_parquet(folder / "long.parquet")
    (folder / "cut.parquet").write_bytes((folder / "t.parquet").read_bytes()[:5000])
    (folder / "large.yaml").write_text("data: {path: t.parquet, target: y}\ndesign: {blocks: 20, train_rows: 1000}")
    (folder / "points.yaml").write_text("data: {path: t.parquet, target: y}\nmetric: roc_auc\nmargin: 2")
    frame.to_json(folder / "t.json")
    return folder


MISTAKES = [
    ("--help", 0, "Exit codes"),
    ("run gone.parquet --target y", 2, "gone.parquet"),
    ("run gone.yaml", 2, "Cannot read the config"),
    ("run cut.parquet --target y", 2, "cut.parquet"),
    ("run t.parquet", 2, "--target"),
    ("run t.parquet --target Y", 2, "Did you mean 'y'"),
    ("run t.parquet --target same", 2, "one"),
    ("run t.csv --target same", 2, "one"),
    ("run t.parquet --target id", 2, "id"),
    ("run t.csv --target id", 2, "id"),
    ("run long.parquet --target row", 2, "looks like an id"),
    ("run t.parquet --target y --algorithms gini", 2, "at least two"),
    ("run t.parquet --target y --workers 2 --scheduler x", 2, "not both"),
    ("run large.yaml", 2, "would fit"),
    ("run points.yaml", 2, "write 0.02"),
    ("run t.json --target y", 2, "not a config"),
    ("report .", 2, "not a run folder"),
    ("history .", 2, "no finished runs"),
]


@pytest.mark.parametrize(("arguments", "code", "message"), slow_except(MISTAKES, 0, 6, unpack=True))
def test_plain_mistakes_get_one_line_before_anything_heavy_loads(bad, arguments, code, message):
    before = set(bad.iterdir())
    command = [sys.executable, "-X", "importtime", "-m", "mcpbench", *arguments.split()]
    done = subprocess.run(command, cwd=bad, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines() if line.startswith("import time")}
    said = [line for line in done.stderr.splitlines() if not line.startswith("import time")]
    assert (done.returncode, len(said)) == (code, 1 if code else 0), said
    assert message in done.stdout + "".join(said)
    assert "mcpbench.cli" in imported
    assert not imported & {"distributed", "prefect", "sklearn", "numba", "pandas", "matplotlib"}
    assert set(bad.iterdir()) == before


@pytest.mark.parametrize("case", sorted(path.stem for path in REFERENCE.glob("*.json")))
def test_analyze_matches_r(case, tmp_path):
    done = invoke("analyze", REFERENCE / f"{case}.csv", "--out", tmp_path)
    assert done.exit_code == 0
    ours, expected = summary(tmp_path), json.loads((REFERENCE / f"{case}.json").read_text())

    def compare(found, wanted, key):
        if isinstance(wanted, dict | list):
            assert len(found) >= len(wanted)
            for part in wanted if isinstance(wanted, dict) else range(len(wanted)):
                compare(found[part], wanted[part], part)
        elif isinstance(wanted, float | int):
            assert found == pytest.approx(wanted, rel=1e-6, abs=1e-6 if "p" in key.split("_") else 1e-12), key
        else:
            assert found == wanted

    for key in ("anova", "tukey", "pairs", "best", "means", "whole_model", "assumptions"):
        compare(ours[key], expected[key], key)
    assert "independence_assumed" in done.output


def test_analyze_asks_for_a_direction_that_it_cannot_know(tmp_path):
    scores = pd.read_csv(REFERENCE / "paper_table2.csv")
    assert mcpbench.analyze(scores.rename(columns={"error": "accuracy"})).summary["higher_is_better"]
    scores.rename(columns={"error": "score"}).to_csv(tmp_path / "s.csv", index=False)
    asked = invoke("analyze", tmp_path / "s.csv", "--out", tmp_path / "out")
    assert (asked.exit_code, "--higher-is-better" in asked.output) == (2, True)
    assert invoke("analyze", tmp_path / "s.csv", "--out", tmp_path / "out", "--lower-is-better").exit_code == 0
    assert summary(tmp_path / "out")["best"] == ["gain_ratio"]
    with pytest.raises(mcpbench.InputError, match="lower is better"):
        mcpbench.analyze(scores, higher_is_better=True)


def test_analyze_does_not_overwrite_a_run(undisturbed):
    done = invoke("analyze", REFERENCE / "paper_table2.csv", "--out", undisturbed.out)
    assert (done.exit_code, summary(undisturbed.out)) == (2, undisturbed.summary)


def test_report_is_rebuilt_the_same_without_the_work_folder(undisturbed, tmp_path):
    shutil.copytree(undisturbed.out, tmp_path / "run", ignore=shutil.ignore_patterns("work", "report.*"))
    assert invoke("report", tmp_path / "run").exit_code == 0
    for name in ("report.html", "report.md"):
        assert (tmp_path / "run" / name).read_text() == Path(undisturbed.out, name).read_text()


def test_history_shows_what_moved(run, undisturbed, tmp_path):
    shutil.copytree(undisturbed.out, tmp_path / "runs" / "monday")
    frame = table()
    frame["strong"] = 6 * table(seed=1)["noise"]
    frame.to_parquet(tmp_path / "later.parquet")
    later = run(config(tmp_path / "later.parquet"), out=tmp_path / "runs" / "friday")
    assert [entry["run"] for entry in later.summary["details"]["history"]] == ["monday", "friday"]
    said = invoke("history", tmp_path / "runs").output
    assert said.index("monday") < said.index("friday")
    assert "poor joined" in said
    assert "read another table" in said
    assert "lost strong" in said
    run(config(undisturbed.summary["details"]["data"]["path"]), out=tmp_path / "runs" / "monday")
    again = invoke("history", tmp_path / "runs").output
    assert again == said  # resuming monday does not make it the newer run


def test_windows_gets_one_line_that_points_to_wsl(processes):
    """Windows lacks fcntl. Libraries that are loaded under another platform's name break, so they are loaded first."""
    script = "import sys; sys.modules['fcntl'] = None; import mcpbench.api, mcpbench.cli, mcpbench.redaction\n"
    command = processes.python("-c", f"{script}sys.platform = 'win32'; mcpbench.cli.main(['demo'])")
    assert command.wait() == 1
    assert (command.output.count("\n"), "WSL" in command.output) == (1, True), command.output
