import gc
import os
import signal
from contextlib import closing
from functools import partial

import pytest

from tests.support.processes import DaskCluster, Processes

# Set before any test imports Prefect or a cloud client, and inherited by every process that a test starts.
os.environ.update(
    DO_NOT_TRACK="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_API_HOST="127.0.0.1",
    AWS_EC2_METADATA_DISABLED="true",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
)
# A background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# A developer's own Prefect server, profile and storage must never be touched.
for name in list(os.environ):
    if name.startswith(("PREFECT_API_", "PREFECT_PROFILE", "FSSPEC_")) or name == "AWS_PROFILE":
        del os.environ[name]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector away from imported modules, which it would otherwise search again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """Mark as slow each test that starts a process, and each that makes a whole run unless it is marked `quick`."""
    for item in items:
        fixtures = set(item.fixturenames)
        if fixtures & {"scheduler", "processes", "chromium"} or (
            "in_process" in fixtures and not item.get_closest_marker("quick")
        ):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def prefect_home(tmp_path_factory):
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))


@pytest.fixture
def processes(tmp_path):
    with closing(Processes(tmp_path)) as started:
        yield started


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    """The address of a Dask cluster with one worker, for the tests that do it no harm."""
    with closing(Processes(tmp_path_factory.mktemp("dask"))) as started:
        cluster = DaskCluster(started)
        cluster.add_worker("shared", env={"DASK_DISTRIBUTED__WORKER__PRELOAD": "['tests.support.keep_warm']"})
        yield cluster.address


@pytest.fixture(scope="session")
def in_process():
    """What to pass as `scheduler` for a run that starts no cluster and no child process."""
    import mcpbench.report.html  # noqa: F401  # else a run imports it during the fits, and it counts as their CPU time
    from mcpbench.execution.cluster import InProcessCluster

    return InProcessCluster


@pytest.fixture
def run(in_process, tmp_path):
    """`mcpbench.run`, in this process."""
    import mcpbench

    return partial(mcpbench.run, scheduler=in_process, no_prefect=True, out=tmp_path / "runs" / "run")


@pytest.fixture
def run_on_dask(run, scheduler):
    """`mcpbench.run` on a real worker, for tests of crashes, hangs, memory, CPU time and what workers import."""
    return partial(run, scheduler=scheduler)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    from tests.support.tables import table

    path = tmp_path_factory.mktemp("data") / "table.parquet"
    table().to_parquet(path)
    return path


@pytest.fixture(scope="session")
def undisturbed(data, in_process, tmp_path_factory):
    """The usual small run, in this process and with no fault."""
    import mcpbench
    from tests.support.tables import config

    out = tmp_path_factory.mktemp("undisturbed") / "run"
    return mcpbench.run(config(data), scheduler=in_process, no_prefect=True, out=out)
