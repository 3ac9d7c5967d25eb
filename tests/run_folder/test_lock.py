"""A local folder on a file system that has no locks."""

import errno
import fcntl
import json
import time

import pytest

from mcpbench.errors import RunError
from mcpbench.run_folder.lock import LEASE_SECONDS, LOCK, locked
from mcpbench.storage.folder import Folder


def without_locks(monkeypatch, number=errno.ENOSYS):
    def flock(file, operation):
        raise OSError(number, "no locks here")

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_lease_keeps_a_second_run_out_and_is_given_back(tmp_path, monkeypatch, number):
    folder = Folder(str(tmp_path))
    with locked(folder):  # leaves its file behind, as a run on another machine would
        pass
    without_locks(monkeypatch, number)
    with locked(folder) as confirm:
        with pytest.raises(RunError, match="Another run"), locked(folder):
            pass
        confirm()
    assert not folder.exists(LOCK)


@pytest.mark.parametrize("has_locks", [True, False])
def test_another_machines_lease_is_respected_until_it_runs_out(tmp_path, monkeypatch, has_locks):
    folder = Folder(str(tmp_path))
    if not has_locks:
        without_locks(monkeypatch)
    lease = {"host": "elsewhere", "pid": 1, "started": 0, "id": "theirs", "renewed": time.time()}
    folder.write_json(LOCK, lease)
    with pytest.raises(RunError, match="process 1 on elsewhere"), locked(folder):
        pass
    folder.write_json(LOCK, lease | {"renewed": time.time() - LEASE_SECONDS - 1})
    with locked(folder):
        assert json.loads(folder.read(LOCK))["host"] != "elsewhere"
