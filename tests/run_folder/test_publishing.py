"""Results are replaced together or not at all, and only by the command that made them."""

import os
import resource
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mcpbench
from mcpbench.cli import main
from mcpbench.errors import InputError, RunError
from mcpbench.run_folder.ownership import RESULTS, check_folder, claim
from mcpbench.run_folder.store import run_folder
from mcpbench.storage.folder import Folder
from tests.support.processes import ROOT
from tests.support.tables import FAULTY, config

SCORES = pd.DataFrame({"a": [0.1, 0.2, 0.3, 0.2], "b": [0.2, 0.4, 0.35, 0.3]})


def invoke(*arguments, code=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, color=True)
    assert done.exit_code == code, done.output
    return done.output


def published(folder):
    return {name: Path(folder, name).read_bytes() for name in RESULTS.published if Path(folder, name).exists()}


def predictions(**renamed):
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    columns = {name: y + rng.normal(scale=scale, size=300) for name, scale in {"a": 1, "b": 2, "c": 3}.items()}
    return pd.DataFrame({"y": y, **columns}).rename(columns=renamed)


@pytest.fixture
def finished(undisturbed, tmp_path):
    return Path(shutil.copytree(undisturbed.out, tmp_path / "runs" / "run"))


def test_each_question_gets_its_own_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    predictions().to_parquet("t.parquet")
    questions = ["a,b", "a,c", "a,b --metric mae", "a,b --margin 0.1", "a,b --alpha 0.01", "a,b --champion a"]
    for question in [*questions, questions[0]]:
        invoke("compare", "t.parquet", "--target", "y", "--predictions", *question.split())
    assert len(list(Path("runs").glob("*/summary.json"))) == len(questions)


def test_each_analysis_gets_its_own_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other").mkdir()
    SCORES.to_csv("s.csv", index=False)
    (SCORES * 2).to_csv("other/s.csv", index=False)
    questions = ["s.csv --higher-is-better", "other/s.csv --higher-is-better"]
    questions += [f"s.csv --lower-is-better {flags}" for flags in ("", "--margin 0.1", "--alpha 0.01", "--independent")]
    for question in [*questions, questions[0]]:
        invoke("analyze", *question.split())
    assert len(list(Path("runs").glob("s-analysis-*/summary.json"))) == len(questions)


def test_no_command_replaces_the_results_of_another(data, tmp_path):
    commands = {
        "compare": lambda out: mcpbench.compare(predictions(), target="y", predictions=["a", "b"], out=out),
        "analyze": lambda out: mcpbench.analyze(SCORES, higher_is_better=False, out=out),
        "run": lambda out: mcpbench.run(config(data), out=out, no_prefect=True),
    }
    for name in ("compare", "analyze"):
        commands[name](tmp_path / name)
        commands[name](tmp_path / name)
        assert not (tmp_path / name / "work").exists()
    shutil.copytree(ROOT / "tests" / "formats" / "2", tmp_path / "run")
    for owner in commands:
        before = published(tmp_path / owner)
        for other in commands.keys() - {owner}:
            with pytest.raises(InputError, match="which this would overwrite"):
                commands[other](tmp_path / owner)
        with pytest.raises(InputError, match="did not write"):
            check_folder(Folder(str(tmp_path / owner)), "reproduce")
        assert published(tmp_path / owner) == before


def test_a_run_in_which_every_algorithm_fails_leaves_the_earlier_results(run, data, finished, processes, scheduler):
    before, settings = published(finished), config(data, algorithms={"a": FAULTY, "b": FAULTY})
    assert run(settings).summary["failed"].keys() == {"a", "b"}
    driver = processes.run(settings, "--out", finished, "--scheduler", scheduler, "--no-prefect")
    assert driver.wait() == 1
    assert "earlier results" in driver.output
    assert "Report:" not in driver.output
    assert published(finished) == before
    assert "is good, fitted on" in invoke("export", finished, "--model", finished.parent / "m.joblib")


def test_a_disk_that_fills_while_publishing_leaves_the_earlier_results(finished):
    before, listed, folder = published(finished), set(finished.rglob("*")), run_folder(finished)
    summary, tables = folder.read()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with folder.held("run"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["report.html"]) - 1000, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                folder.publish(folder.record(), summary | {"alpha": 0.01}, tables, b"another manifest")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (published(finished), set(finished.rglob("*"))) == (before, listed)


KILLED_AT_EACH_STEP = """
import os, shutil, signal, sys
from mcpbench.run_folder.publishing import publish
from mcpbench.run_folder.ownership import RESULTS
from mcpbench.storage.folder import Folder

files = {name: open(f"new/{name}", "rb").read() for name in RESULTS.published}
for step in range(100):
    shutil.copytree("old", f"killed/{step}")
    if os.fork() == 0:
        steps = iter(range(step))
        def kill(event, arguments):
            if event in ("os.rename", "os.remove") and next(steps, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        publish(Folder(os.path.abspath(f"killed/{step}")), files)
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


def test_after_a_kill_at_any_step_of_publishing_the_results_are_the_old_or_the_new(processes, tmp_path):
    for name, scores in (("old", SCORES), ("new", SCORES.assign(c=0.5))):
        mcpbench.analyze(scores, higher_is_better=False, out=tmp_path / name)
        claim(Folder(str(tmp_path / name)), "analyze")
        (tmp_path / name / "work" / "export.json").write_text(name)
    script = processes.python("-c", KILLED_AT_EACH_STEP, cwd=tmp_path)
    assert script.wait() == 0, script.output
    versions, outcomes = [published(tmp_path / name) for name in ("old", "new")], set()
    for folder in (tmp_path / "killed").iterdir():
        had_summary = (folder / "summary.json").exists()
        assert not had_summary or published(folder) in versions
        assert run_folder(folder).summary()
        outcomes.add((had_summary, versions.index(published(folder))))
        with run_folder(folder).held("analyze"):
            assert published(folder) in versions
            assert not list(folder.rglob(".*"))
    assert outcomes == {(True, 0), (False, 1), (True, 1)}


def test_nothing_is_published_into_a_folder_that_is_in_use(tmp_path):
    with run_folder(tmp_path).held("run"), pytest.raises(RunError, match="Another run"):
        mcpbench.compare(predictions(), target="y", predictions=["a", "b"], out=tmp_path)


def test_a_rebuilt_report_keeps_its_mode_and_adds_no_file(tmp_path):
    folder = Path(shutil.copytree(ROOT / "tests" / "formats" / "1", tmp_path / "run"))
    invoke("report", folder)
    (folder / "report.html").chmod(0o600)
    invoke("report", folder)
    assert stat.S_IMODE((folder / "report.html").stat().st_mode) == 0o600
    assert {path.name for path in folder.iterdir()} == {
        "run.json",
        "summary.json",
        "report.html",
        "report.md",
        "tables",
    }


def test_a_report_that_the_user_put_in_an_unfinished_run_is_not_replaced(run, data, finished):
    folder = run_folder(finished)
    folder.bind({key: value for key, value in folder.record().items() if key != "outline"})
    for name in ("summary.json", "report.html"):
        (finished / name).unlink()
    with pytest.raises(InputError, match=r"'report\.md' that mcpbench did not write"):
        run(config(data))


@pytest.mark.parametrize(
    ("parent", "earlier", "expected"),
    [(0o755, None, 0o700), (0o2770, None, 0o750), (0o755, 0o755, 0o700), (0o755, 0o750, 0o750)],
)
def test_work_is_private_unless_it_is_set_up_for_a_group(tmp_path, parent, earlier, expected):
    if parent & stat.S_ISGID and sys.platform != "linux":
        pytest.skip("only Linux passes the setgid bit on")
    tmp_path.chmod(parent)
    work, umask = tmp_path / "run" / "work", os.umask(0o022)
    try:
        if earlier:
            claim(Folder(str(work.parent)), "run")
            work.chmod(earlier)
        claim(Folder(str(work.parent)), "run")
    finally:
        os.umask(umask)
    assert (work.stat().st_mode & 0o777, work.parent.stat().st_mode & 0o777) == (expected, 0o755)


def test_a_whole_run_leaves_work_private(undisturbed):
    assert Path(undisturbed.out, "work").stat().st_mode & 0o077 == 0


def test_no_command_sends_a_name_s_control_characters_to_the_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, table = "a\x1b]0;title\x07\x1b[2J\x9b1m\u202e", "t\x1b[31m.parquet"
    predictions(a=name).to_parquet(table)
    outputs = [
        invoke("compare", table, "--target", "y", "--predictions", f"{name},b", "--out", f"runs/{name}"),
        invoke("history", "runs"),
        invoke("report", f"runs/{name}"),
        invoke("report", f"missing/{name}", code=2),
    ]
    assert all(r"\x1b[2J" in output for output in outputs)
    outputs.append(repr(mcpbench.compare(predictions(a=name), target="y", predictions=[name, "b"])))
    outputs.append(Path("runs", name, "report.md").read_text())
    assert [output for output in outputs if set(output) & set("\x1b\x07\x9b\u202e")] == []


def test_only_one_function_prints():
    printing = [path.name for path in (ROOT / "mcpbench").rglob("*.py") if "click.echo(" in path.read_text()]
    assert printing == ["terminal.py"]
