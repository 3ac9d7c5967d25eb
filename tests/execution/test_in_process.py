"""A run in one process stands in for a run on Dask in most tests, so the two must agree."""

import subprocess
import sys
import time

import pandas as pd
import pytest

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError, RunError
from mcpbench.execution.cluster import InProcessCluster, Submission
from mcpbench.execution.failure import Failure, FailureLog, blame_algorithm
from mcpbench.sources.readers import open_source
from mcpbench.storage.folder import Folder
from tests.support.tables import FAULTY, config, table


@pytest.fixture
def cluster(tmp_path):
    return InProcessCluster(int, FailureLog(Folder(str(tmp_path))))


def results_of(cluster, *units):
    return [outcome for _, outcome in cluster.stream(map(Submission, units))]


def test_results_failures_and_unwanted_tasks(cluster, tmp_path):
    def fit():
        with blame_algorithm():
            raise KeyError("private")

    tasks = [
        Submission(lambda: "done"),
        Submission(fit, wanted=lambda: False),
        Submission(fit, subject="mine"),
        Submission(lambda: time.sleep(0.02), timeout=0.01),
    ]
    outcomes = dict(cluster.stream(tasks))
    assert outcomes.keys() == {0, 2, 3}
    assert outcomes[0] == "done"
    assert outcomes[2].kind == "algorithm"
    assert "private" not in outcomes[2].cause + outcomes[2].detail
    assert "private" in (tmp_path / "failures.txt").read_text()
    assert outcomes[3] == Failure("process", "timed out after 0.01 s")


def test_a_unit_works_on_a_copy_of_what_it_was_given(cluster):
    given = [1, 2]
    assert results_of(cluster, lambda: given.pop(), lambda: given.pop()) == [2, 2]
    assert given == [1, 2]


def test_bad_input_a_fault_of_the_system_and_a_stop_end_the_stream(cluster, tmp_path):
    missing = DataConfig(path=str(tmp_path / "missing.parquet"), target="y")
    with pytest.raises(InputError, match=r"missing\.parquet"):
        results_of(cluster, lambda: open_source(missing))
    with pytest.raises(RunError, match="ZeroDivisionError"):
        results_of(cluster, lambda: 1 / 0)
    cluster.stop("Enough.")
    with pytest.raises(RunError, match="Enough"):
        results_of(cluster, int)


def without_times(value):
    """Return a copy of a summary or a table without its measured times."""
    if isinstance(value, pd.DataFrame):
        return value.drop(columns=[name for name in value if "seconds" in name]).to_csv(float_format=float.hex)
    if isinstance(value, dict):
        return {key: without_times(item) for key, item in value.items() if key != "times" and "seconds" not in key}
    return [without_times(item) for item in value] if isinstance(value, list) else value


DESIGNS = {
    "blocked": {"design": {"blocks": 5, "train_rows": 120, "test_rows": 120, "curves": True}},
    "crossed": {"design": {"kind": "crossed", "train_blocks": 4, "test_blocks": 4, "curves": False}},
    "time": {"time": "day"},
    "group": {"group": "customer"},
}


@pytest.mark.parametrize("design", DESIGNS)
def test_dask_gives_the_same_scores_intervals_and_tables(run, run_on_dask, tmp_path, design):
    rows = table()
    rows.assign(day=rows.index // 30, customer=rows.index % 500).to_parquet(tmp_path / "table.parquet")
    request = config(tmp_path / "table.parquet", feature_tests=design == "blocked" and {"permutations": 99})
    random_tree = {"estimator": "sklearn.tree.ExtraTreeClassifier", "params": {"max_depth": 1}}
    request["algorithms"] |= {"random": random_tree, "broken": FAULTY}
    request["design"] = DESIGNS[design].get("design", request["design"])
    here = run(request, out=tmp_path / "here", **DESIGNS[design])
    on_dask = run_on_dask(request, out=tmp_path / "dask", **DESIGNS[design])
    assert len(here.tables["final"]) and len(here.tables["pairs"])
    assert without_times(dict(here.tables)) == without_times(dict(on_dask.tables))
    for field in ("means", "pairs", "best", "failed", "final"):
        assert without_times(here.summary[field]) == without_times(on_dask.summary[field]), field


@pytest.mark.slow
def test_no_dask_is_imported_and_no_sandbox_is_started(data, tmp_path):
    script = f"""
import sys
import mcpbench
from mcpbench.execution.cluster import InProcessCluster

result = mcpbench.run({config(data)!r}, scheduler=InProcessCluster, no_prefect=True, out={str(tmp_path / "run")!r})
assert result.best == ["good"]
assert not {{"dask", "distributed", "mcpbench.execution.sandbox"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
