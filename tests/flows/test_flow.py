"""The command line through Prefect, with no server configured."""

import json
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support import tables
from tests.support.estimators import logged
from tests.support.processes import free_port, until
from tests.support.tables import config, results, stored_results

pytestmark = pytest.mark.xdist_group("embedded")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home") / "prefect"


def test_two_runs_at_once_on_a_fresh_machine(processes, data, undisturbed, home, tmp_path):
    env = {"PREFECT_HOME": str(home)}
    passing, gated = (
        processes.run(config(data, gate={"champion": name}), "--out", tmp_path / name, "--workers", 1, env=env)
        for name in ("good", "poor")
    )
    assert (passing.wait(), gated.wait()) == (0, 3), passing.output + gated.output
    for driver, name in ((passing, "good"), (gated, "poor")):
        assert stored_results(tmp_path / name) == results(undisturbed.tables)
        assert driver.output.endswith(f"Report: {tmp_path / name}/report.html\n")
        assert not [word for word in ("INFO", "WARNING", "ERROR", "Traceback", "distributed") if word in driver.output]
        driver.leaves_nothing()
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        stages = {name.rpartition("-")[0] for (name,) in database.execute("select name from task_run")}
        ((parameters, state),) = database.execute("select parameters, state_type from flow_run")
        artifacts = dict(database.execute("select type, data from artifact where key is not null"))
    # Either run may have been first to the database; the other used a temporary one.
    recorded = Path(json.loads(parameters)["out"])
    assert state == {"good": "COMPLETED", "poor": "FAILED"}[recorded.name]
    assert stages == {"partition", "fit", "test features", "audit", "analyze", "report"}
    published = {kind: json.loads(str(content)) for kind, content in artifacts.items()}
    assert published == {"markdown": (recorded / "report.md").read_text(), "progress": 100}


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_all_listens_on_loopback_and_ends_with_the_driver(processes, data, home, tmp_path, sent):
    settings = config(data, algorithms=tables.slow(tmp_path / "log", delay=2))
    driver = processes.run(settings, "--out", tmp_path / "run", "--workers", 1, env={"PREFECT_HOME": str(home)})
    until(lambda: logged(tmp_path / "log"), "a fit")
    sockets = [found for process in driver.family() for found in process.net_connections("inet")]
    assert sum(found.status == psutil.CONN_LISTEN for found in sockets) >= 3  # Prefect, the scheduler and a worker
    assert {address.ip for found in sockets for address in (found.laddr, found.raddr) if address} == {"127.0.0.1"}
    (worker,) = [process.parent() for process in driver.family() if process.pid == logged(tmp_path / "log")[0]["pid"]]
    ignored = Path(f"/proc/{worker.pid}/status").read_text().partition("SigIgn:")[2].split()[0]
    assert int(ignored, 16) >> (signal.SIGINT - 1) & 1  # else it races the driver to print a traceback
    driver.signal(sent) if sent == signal.SIGINT else driver.popen.send_signal(sent)
    code = driver.wait(60)
    driver.leaves_nothing()
    if sent != signal.SIGKILL:
        assert (code, "Interrupted" in driver.output, "Traceback" in driver.output) == (1, True, False), driver.output


def test_in_a_notebook_it_runs_quietly_and_shows_progress(processes, data, undisturbed, home, tmp_path):
    """As in a Jupyter kernel without ipywidgets: rich knows one by its shell's name, and an event loop runs."""
    (tmp_path / "notebook.py").write_text(
        "import asyncio, builtins, sys, mcpbench\n"
        "builtins.get_ipython, sys.modules['ipywidgets'] = type('ZMQInteractiveShell', (), {}), None\n"
        "async def cell():\n"
        f"    mcpbench.run({config(data)}, workers=1, out={str(tmp_path / 'run')!r})\n"
        "asyncio.run(cell())\n"
    )
    notebook = processes.python(tmp_path / "notebook.py", env={"PREFECT_HOME": str(home)})
    assert notebook.wait() == 0, notebook.output
    assert "Fitting 30/30" in notebook.output and "Warning" not in notebook.output
    assert stored_results(tmp_path / "run") == results(undisturbed.tables)


def test_a_configured_server_that_is_down_is_named(processes, data, tmp_path):
    address = f"http://127.0.0.1:{free_port()}/api"
    driver = processes.run(config(data), "--out", tmp_path / "run", env={"PREFECT_API_URL": address})
    assert driver.wait() == 1
    assert f"Cannot reach the Prefect server at {address}" in driver.output
