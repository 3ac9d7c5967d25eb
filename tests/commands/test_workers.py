"""Memory, threads and resources, on real Dask workers."""

import os

import pytest

from mcpbench import InputError
from mcpbench.utils.threads import allowed_threads
from tests.support.estimators import Centroid, logged
from tests.support.processes import DaskCluster
from tests.support.tables import CENTROID, config

GROWS = "tests.support.estimators.GrowsWithRows"
POOR = {"estimator": CENTROID, "params": {"columns": 1}}


def hungry(data, log, **final):
    """At 500 kB a row, the shared worker's 1 GB holds about 1,200 of the 1,800 rows that three folds would give."""
    algorithms = {"grows": {"estimator": GROWS, "params": {"kilobytes": 500, "log": str(log)}}, "poor": POOR}
    settings = config(data, algorithms=algorithms, feature_tests=False, final={"folds": 3, **final})
    return settings | {"design": settings["design"] | {"blocks": 3}, "data": settings["data"] | {"split": "random"}}


def test_memory_lowers_the_default_size_and_a_resume_keeps_it(run_on_dask, run, data, tmp_path):
    result = run_on_dask(hungry(data, tmp_path / "log"))
    final = result.summary["final"]
    assert result.summary["failed"] == {}
    assert 900 <= final["train_rows"] == final["memory_limit"]["train_rows"] <= 1400
    assert "That is as many as grows can fit in a worker's 1 GB." in str(result)
    fits = len(logged(tmp_path / "log"))
    assert run(hungry(data, tmp_path / "log")).summary["final"] == final  # where memory has no limit
    assert len(logged(tmp_path / "log")) == fits


def test_a_size_that_cannot_fit_is_refused_before_it_is_tried(run_on_dask, data, tmp_path):
    with pytest.raises(InputError, match=r"'grows' on 1,800 rows would take about 1\.\d GB.* About 1,\d00 rows would"):
        run_on_dask(hungry(data, tmp_path / "log", train_rows="all"))
    assert max(entry["shape"][0] for entry in logged(tmp_path / "log")) < 300


def test_resources_that_no_worker_has_are_refused_before_any_fit(run_on_dask, data, tmp_path):
    on_gpu = {"estimator": CENTROID, "params": {"log": str(tmp_path / "log")}, "resources": {"GPU": 1}}
    with pytest.raises(InputError, match="'fast' needs the resources 'GPU=1', and no worker declares them"):
        run_on_dask(config(data, algorithms={"fast": on_gpu, "poor": POOR}))
    assert not logged(tmp_path / "log")


class Demanding(Centroid):
    """Raises unless it is on the worker with a GPU."""

    def fit(self, X, y):
        assert os.environ.get("DASK_DISTRIBUTED__WORKER__RESOURCES")
        return super().fit(X, y)


class CountsThreads(Centroid):
    def fit(self, X, y):
        assert allowed_threads() == 2
        return super().fit(X, y)


def test_an_algorithm_gets_its_worker_its_threads_and_more_than_its_share_of_memory(run, data, processes):
    cluster = DaskCluster(processes)
    cluster.add_worker("plain", threads=2, memory="1.4GB")
    cluster.add_worker("gpu", env={"DASK_DISTRIBUTED__WORKER__RESOURCES": "{'GPU': 1}"}, threads=2, memory="1.4GB")
    algorithms = {
        "demanding": {"estimator": f"{__name__}.Demanding", "resources": {"GPU": 1}},
        "threaded": {"estimator": f"{__name__}.CountsThreads", "threads": 2},
        "large": {"estimator": "tests.support.estimators.Hungry", "params": {"needs": 600}},
    }
    settings = config(data, algorithms=algorithms, feature_tests=False, final={"folds": 2})
    summary = run(settings, scheduler=cluster.address, blocks=2, split="random").summary
    assert (summary["failed"], summary["means"].keys()) == ({}, algorithms.keys())
