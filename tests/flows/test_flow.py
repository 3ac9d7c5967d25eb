"""The command line through Prefect, with no server configured."""

import json
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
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


@pytest.fixture
def cache(home):
    """Where a run is recorded when it cannot have Prefect's home."""
    return home.with_name("cache")


def test_two_runs_at_once_on_a_fresh_machine(processes, data, undisturbed, home, cache, tmp_path):
    env = {"PREFECT_HOME": str(home), "XDG_CACHE_HOME": str(cache)}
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
    # Either run may have been first to the database; the other used the one in the cache.
    recorded = Path(json.loads(parameters)["out"])
    assert state == {"good": "COMPLETED", "poor": "FAILED"}[recorded.name]
    assert stages == {
        "partition",
        "importance",
        "fit",
        "test features",
        "profile",
        "final",
        "analyze",
        "reserve",
        "bias and variance",
        "calibration",
        "report",
    }
    published = {kind: json.loads(str(content)) for kind, content in artifacts.items()}
    assert published == {"markdown": (recorded / "report.md").read_text(), "progress": 100}


PLANTED = {
    name: f"planted{index}x{name}"
    for index, name in enumerate(
        (
            *("header", "dsn", "bare", "key", "nested", "live", "address", "query", "environment", "warning", "row"),
            *("proxy", "sql", "where", "id", "grid"),
        )
    )
}
SCRIPT = """
import mcpbench
from sklearn.pipeline import make_pipeline
from tests.support.estimators import Indiscreet

settings, live, out = {arguments!r}
settings["algorithms"]["live"] = make_pipeline(Indiscreet(settings=live))
result = mcpbench.run(settings, out=out, workers=1)
print(repr(result), repr(result.model("good")), len(result.predictions()))
settings["data"]["where"] += " and noise < 1"
try:
    mcpbench.run(settings, out=out, workers=1)
except mcpbench.InputError as error:
    print(error)
"""


def files_in(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def test_behind_a_proxy_no_secret_or_row_gets_out_and_the_users_home_is_untouched(processes, cache, tmp_path):
    frame = tables.table(1500)
    frame.insert(0, "email", [f"{PLANTED['row']}{row}@example.com" for row in range(len(frame))])
    frame["order"] = [f"{PLANTED['id']}{row}" for row in range(len(frame))]
    with closing(sqlite3.connect(tmp_path / "table.db")) as database:
        frame.to_sql("t", database, index=False)
    private = {
        "headers": {"Authorization": f"Bearer {PLANTED['header']}"},
        "dsn": f"host=db password={PLANTED['dsn']}",
        "mode": PLANTED["bare"],
        "lookup": [{PLANTED["key"]: 1}],
        "url": f"https://{PLANTED['address']}@example.com/v1?k={PLANTED['query']}",
    }
    indiscreet = "tests.support.estimators.Indiscreet"
    inner = {"estimator": indiscreet, "params": {"settings": PLANTED["nested"], "warning": PLANTED["warning"]}}
    algorithms = {
        "good": {"estimator": "linear", "params": {"solver": "newton-cholesky", "C": 0.25}},
        "raises": {"estimator": indiscreet, "params": {"settings": private}},
        "nested": {"estimator": "sklearn.multiclass.OneVsRestClassifier", "params": {"estimator": inner}},
        "alone": {"estimator": indiscreet, "params": {"settings": private, "most_columns": 1}},  # in its feature test
        "text": {"estimator": "sklearn.linear_model.LogisticRegression", "preprocess": "none"},
        "grid": {
            "estimator": indiscreet,
            "params": {"most_columns": 0},
            "grid": {"settings": [PLANTED["grid"], "auto"]},
        },
    }
    settings = config(tmp_path / "table.db", algorithms=algorithms, design={"blocks": 3, "curves": False})
    settings["final"] = {"folds": 2}
    settings["data"] |= {
        "query": f"select * from t where colour <> '{PLANTED['sql']}' order by rowid",
        "where": f"email <> '{PLANTED['where']}'",
        "id": ["order"],
    }
    out, home = tmp_path / "runs" / "run", tmp_path / "home"
    (tmp_path / "script.py").write_text(SCRIPT.format(arguments=(settings, PLANTED["live"], str(out))))
    home.mkdir()
    with closing(sqlite3.connect(home / "prefect.db")) as database:  # any server that opens it adds its tables
        database.execute("create table alembic_version (version_num text)")
    before = files_in(home)

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://me:{PLANTED['proxy']}@127.0.0.1:{proxy.getsockname()[1]}"
        env = {"PREFECT_HOME": str(home), "XDG_CACHE_HOME": str(cache), "WAREHOUSE": PLANTED["environment"]}
        env |= {"http_proxy": address, "HTTP_PROXY": address, "no_proxy": None, "NO_PROXY": "example.com"}
        env |= {"PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home}/prefect.db"}
        driver = processes.python(tmp_path / "script.py", env=env)
        assert driver.wait() == 0, driver.output
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert files_in(home) == before

    shared = {
        path: content for path, content in files_in(out, cache, driver.folder).items() if "work" not in path.parts
    }
    shared |= {path: pd.read_parquet(path).to_csv().encode() for path in out.glob("tables/*")}
    assert not [(path, name) for path in shared for name, text in PLANTED.items() if text.encode() in shared[path]]
    assert "data.where (was 'email <> *** /*" in driver.output
    logged_errors, manifest = ((out / "work" / name).read_text() for name in ("failures.txt", "export.json"))
    in_manifest = {"sql", "where", "grid", "dsn", "address", "warning"}
    assert {name for name, text in PLANTED.items() if text not in logged_errors} == {"proxy", "id", *in_manifest}
    assert all(PLANTED[name] in manifest for name in in_manifest)

    summary = tables.summary(out)
    assert summary["failed"].keys() == {"raises", "nested", "text", "live"}
    assert summary["details"]["feature_failures"].keys() == {"alone"}
    assert all(word in summary["failed"]["text"] for word in ("ValueError", "preprocess: auto", "work/failures.txt"))
    assert summary["details"]["config"]["algorithms"]["good"]["params"] == algorithms["good"]["params"]
    (path,) = cache.glob("mcpbench/*/prefect.db")
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("select 1 from log where message like '%PermissionError%'").fetchone()
        assert database.execute("select 1 from flow_run_state where message like '%PermissionError%'").fetchone()


@pytest.mark.slow
def test_a_config_that_is_given_as_a_mapping_is_not_sent_to_the_server():
    from mcpbench.flows import benchmark

    given = {"config": {"algorithms": {"a": {"params": {"dsn": "s3cr3t"}}}}, "out": "ftp://me:s3cr3t@host/x", "seed": 1}
    for flow in (benchmark, benchmark.with_options(name="mine")):
        assert flow.serialize_parameters(given) == {"config": "<dict>", "out": "ftp://***@host/x", "seed": 1}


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
