"""A run never writes over a file that it did not make."""

import shutil

import pandas as pd
import pytest

import mcpbench
from mcpbench.errors import InputError
from mcpbench.run_folder.ownership import claim
from mcpbench.run_folder.store import RunFolder
from mcpbench.storage.folder import Folder
from tests.support.processes import ROOT
from tests.support.tables import config

SCORES = pd.DataFrame({"a": [0.1, 0.2, 0.3], "b": [0.2, 0.4, 0.35]})


@pytest.mark.parametrize(
    "files",
    [
        {"work/README": "My notes", "report.md": "My report"},
        {"work/README": "", "report.md": "My report"},
        {"work/README": "My notes"},
        {"work/README/notes": "My notes"},
        {"work/lock": "Mine"},
        {"work": "A file"},
        {"tables/scores.parquet": "Mine"},
        {"run.json": '{"format": 1, "versions": {"python": "3.12"}}'},
    ],
)
def test_a_folder_with_the_users_own_files_is_refused(data, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="mcpbench did not write"):
        mcpbench.run(config(data), out=tmp_path, no_prefect=True)
    with pytest.raises(InputError, match="mcpbench did not write"):
        mcpbench.analyze(SCORES, out=tmp_path, higher_is_better=False)
    assert {
        str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.rglob("*") if path.is_file()
    } == files


def test_files_that_the_user_adds_to_our_folder_are_not_ours(tmp_path):
    begun, finished = (RunFolder(Folder(str(tmp_path / name))) for name in ("begun", "finished"))
    claim(begun.folder, "run")
    begun.folder.write("report.md", b"My report")
    shutil.copytree(ROOT / "tests" / "formats" / "1", finished.url)
    finished.check_ours("run")
    finished.folder.write("work/README", b"My notes")
    for folder in (begun, finished):
        with pytest.raises(InputError, match="mcpbench did not write"):
            claim(folder.folder, "run")


def test_our_own_files_that_are_cut_short_are_still_ours(tmp_path):
    for name in ("work/README", "run.json"):
        folder = RunFolder(Folder(str(shutil.copytree(ROOT / "tests" / "formats" / "1", tmp_path / name[:3]))))
        claim(folder.folder, "run")
        folder.folder.write(name, folder.folder.read(name)[:20])
        claim(folder.folder, "run")
        assert folder.folder.size("work/README") > 20
