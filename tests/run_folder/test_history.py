"""Which of the runs beside a run it is compared with, and what is read to find out."""

import copy
import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from mcpbench.run_folder.history import history_of, runs_in
from mcpbench.run_folder.record import outline_of, same_question
from mcpbench.run_folder.store import RunFolder
from mcpbench.storage.folder import Folder
from mcpbench.summary import FORMAT
from tests.support.processes import ROOT

RELEASED = RunFolder(Folder(str(ROOT / "tests" / "formats" / "1")))


@pytest.mark.parametrize(
    ("metric", "same"), [("error", True), ("roc_auc", True), ("f1", False), ("my.scorer", False), ("cost", False)]
)
def test_scores_that_mean_different_things_are_not_compared(metric, same):
    one, other = (copy.deepcopy(RELEASED.summary()) | {"metric": metric} for _ in range(2))
    one["details"]["data"]["classes"] = other["details"]["data"]["classes"] = {"no": 5, "yes": 5}

    def compared():
        return same_question(*(outline_of("run", RELEASED.record(), summary) for summary in (one, other)))

    assert compared()
    other["details"]["data"]["positive"] = "another"
    other["details"]["config"]["costs"] = {"yes": {"no": 9}}
    assert compared() == same


@pytest.mark.parametrize(("has_outline", "summaries_read"), [(True, 0), (False, 29)])
@pytest.mark.slow
def test_of_1201_runs_the_newest_by_date_are_kept_and_few_summaries_read(
    tmp_path, monkeypatch, has_outline, summaries_read
):
    record, summary = RELEASED.record(), RELEASED.summary()
    for day in range(1201):  # their names sort the other way
        folder = tmp_path / f"{1200 - day:04}"
        folder.mkdir()
        started = (datetime(2020, 1, 1) + timedelta(day)).isoformat()
        outline = {"outline": outline_of("old name", record, summary) | {"started": started}, "format": FORMAT}
        (folder / "run.json").write_text(json.dumps(record | {"started": started} | (outline if has_outline else {})))
        (folder / "summary.json").symlink_to(Path(RELEASED.url, "summary.json"))
    shutil.copytree(tmp_path / "0000", tmp_path / "unfinished", ignore=shutil.ignore_patterns("summary.json"))
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / "run.json").write_text(json.dumps(record | {"started": "2021", "config": {}}))
    read, original = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda folder, name: read.append(name) or original(folder, name))

    history = history_of(RunFolder(Folder(str(tmp_path / "today"))), record, summary)
    assert [entry["run"] for entry in history] == [*(f"{age:04}" for age in range(28, -1, -1)), "today"]
    assert read.count("summary.json") == summaries_read
    if has_outline:
        assert [run["entry"]["run"] for run in runs_in(Folder(str(tmp_path)))] == sorted(
            (f"{age:04}" for age in range(1201)), reverse=True
        )
        assert "summary.json" not in read
