"""A run folder written by any release opens in this one. Never regenerate a fixture: add one for each new format."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from mcpbench.cli import main
from mcpbench.pipeline.store import FORMAT, TABLES, RunFolder
from mcpbench.storage import Folder

FIXTURES = Path(__file__).parent / "formats"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_each_format_opens_whole(number, tmp_path):
    folder = Path(shutil.copytree(FIXTURES / str(number), tmp_path / "old"))
    summary, tables = RunFolder(Folder(str(folder))).read()
    assert [name for name in TABLES if len(tables[name])] == list(TABLES)
    assert CliRunner().invoke(main, ["report", str(folder)]).exit_code == 0
    page = (folder / "report.html").read_text()
    assert all(name in page for name in [*summary["means"], *summary["failed"], *tables["features"].feature])
    assert summary["recommended"] in CliRunner().invoke(main, ["history", str(tmp_path)]).output


def test_a_newer_format_is_refused(tmp_path):
    folder = Path(shutil.copytree(FIXTURES / "1", tmp_path / "new"))
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {"format": FORMAT + 1}))
    done = CliRunner().invoke(main, ["report", str(folder)])
    assert (done.exit_code, "newer mcpbench" in done.output) == (2, True)
