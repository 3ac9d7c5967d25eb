"""Who is blamed for a failure, with real sandboxes and no cluster."""

import errno
import os
import signal
import uuid
from functools import partial

import cloudpickle
import pytest

from mcpbench.execution import sandbox
from mcpbench.execution.failure import Failure, FailureLog, blame_algorithm
from mcpbench.execution.slots import Grant
from mcpbench.storage.folder import Folder


@pytest.fixture
def call():
    run = uuid.uuid4().hex

    def call(unit, setup=int):
        found = sandbox.run_unit(
            run, cloudpickle.dumps(setup), cloudpickle.dumps(unit), None, Grant(1, None), lambda: False
        )
        return cloudpickle.loads(found) if isinstance(found, bytes) else found

    yield call
    sandbox.release(run)


def test_what_an_earlier_unit_or_the_machine_did_is_not_held_against_a_unit(call, tmp_path):
    def needs_a_clean_process():
        with blame_algorithm():
            assert "SPOILT" not in os.environ
        return "done"

    def is_killed_once():
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "done"

    call(lambda: os.environ.update(SPOILT="yes"))
    assert (call(needs_a_clean_process), call(is_killed_once)) == ("done", "done")


@pytest.mark.slow
def test_a_full_disk_and_a_crash_in_the_set_up_are_not_the_algorithms_fault(call):
    def fit(number):
        with blame_algorithm():
            raise OSError(number, "text that is private")

    crashed = call(int, setup=partial(os._exit, 3))
    assert (crashed.kind, crashed.cause) == ("system", "crashed: its process exited with code 3")
    full = call(partial(fit, errno.ENOSPC))
    assert (full.kind, full.cause) == ("system", "OSError: No space left on device")
    assert call(partial(fit, errno.ENOENT)).kind == "algorithm"


def test_the_log_takes_the_private_text_and_leaves_a_pointer(tmp_path):
    (tmp_path / "failures.txt").write_text("from the last run")
    log = FailureLog(Folder(str(tmp_path)))
    assert not (tmp_path / "failures.txt").exists()
    kept = [log.keep(Failure("algorithm", "KeyError", "KeyError: 'alice'"), "mine") for _ in range(2)]
    assert kept == [Failure("algorithm", "KeyError; the full error is in work/failures.txt")] * 2
    assert (tmp_path / "failures.txt").read_text() == "== mine: KeyError\nKeyError: 'alice'\n"
