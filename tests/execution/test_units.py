import sys

import pytest

from mcpbench.execution import idle_imports
from mcpbench.execution.units import Output, Unit
from mcpbench.storage.folder import Folder


@pytest.mark.parametrize("files", [2, 100])
def test_a_unit_is_computed_again_only_when_one_of_its_files_is_cut_short(tmp_path, files):
    folder, names, calls = Folder(str(tmp_path)), tuple(f"rows/{index}" for index in range(files)), []

    def compute():
        calls.append(1)
        for name in names:
            folder.write(name, b"whole")
        return Output(len(calls), files=names)

    unit = Unit(folder, "unit", int, compute)
    assert [unit(), unit()] == [1, 1]
    folder.write(names[-1], b"who")
    assert [unit(), unit()] == [2, 2]


def test_modules_are_imported_only_while_idle_and_a_missing_one_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "imported_when_idle.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    idle_imports.set_up(lambda: None, ["no_such_module", "imported_when_idle"])
    idle_imports.import_while(lambda: False)
    assert "imported_when_idle" not in sys.modules
    idle_imports.import_while(lambda: True)
    assert sys.modules.pop("imported_when_idle", None)
