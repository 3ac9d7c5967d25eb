"""What a killed process leaves is removed by the next call, and what a live one is using is not."""

import tempfile

import numpy as np
import pandas as pd

import mcpbench
from mcpbench.run_folder.ownership import claim
from mcpbench.run_folder.store import run_folder
from tests.support.processes import until

STALLED_COMPARE = """
import time, mcpbench
from mcpbench.trained import judge

def stall(*arguments):
    print("judging", flush=True)
    time.sleep(600)

judge.judge = stall
mcpbench.compare("t.csv", target="y", predictions=["a", "b"])
"""

STALLED_WRITES = """
import os, time
from mcpbench.run_folder.dry_runs import dry_run_folder
from mcpbench.storage.folder import Folder

run = Folder(os.path.abspath("run"))
with dry_run_folder(run) as folder, run.create("work/fits/unit.npz"):
    folder.write("input.parquet", b"rows")
    print("writing", flush=True)
    time.sleep(600)
"""


def test_the_copy_of_a_table_that_a_killed_compare_made(processes, tmp_path, monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["y", "a", "b"])
    frame.to_csv(tmp_path / "t.csv", index=False)
    temporary = tmp_path / "temporary"
    (temporary / "mcpbench-notes").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    stalled = processes.python("-c", STALLED_COMPARE, cwd=tmp_path, env={"TMPDIR": str(temporary)})
    until(lambda: "judging" in stalled.output, "the table to be converted")
    in_use = set(temporary.rglob("*"))
    assert any(path.suffix == ".parquet" for path in in_use)
    mcpbench.compare(frame, target="y", predictions=["a", "b"])
    assert set(temporary.rglob("*")) == in_use
    stalled.popen.kill()
    stalled.wait()
    mcpbench.compare(frame, target="y", predictions=["a", "b"])
    assert [path.name for path in temporary.iterdir()] == ["mcpbench-notes"]


def test_partial_units_and_the_rows_of_a_dry_run(processes, tmp_path):
    def left_after_holding():
        with folder.held("run"):
            return [len(list((tmp_path / "run").rglob(pattern))) for pattern in ("*.partial", "input.parquet")]

    folder = run_folder(tmp_path / "run")
    claim(folder.folder, "run")
    stalled = processes.python("-c", STALLED_WRITES, cwd=tmp_path)
    until(lambda: "writing" in stalled.output, "the writes to begin")
    assert left_after_holding() == [1, 1]
    assert next((tmp_path / "run").glob("dry-run-*")).stat().st_mode & 0o077 == 0
    stalled.popen.kill()
    stalled.wait()
    assert left_after_holding() == [0, 0]
