"""Each fault ends in the results of an undisturbed run, or in one clear line and a folder that resumes."""

import json
import resource
import signal
import subprocess
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from mcpbench.errors import InputError
from tests.support import tables
from tests.support.estimators import logged
from tests.support.processes import DaskCluster, free_port, until
from tests.support.tables import FAULTY, config, results, stored_results


class Scene:
    """A run that is slow enough to disturb."""

    def __init__(self, processes, data, undisturbed, run):
        self.processes, self.expected, self.run = processes, results(undisturbed.tables), run
        self.out, self.log = processes.folder / "runs" / "run", processes.folder / "log"
        self.settings = config(data, algorithms=tables.slow(self.log))

    def start(self, *arguments, **options):
        return self.processes.run(self.settings, "--out", self.out, "--no-prefect", *arguments, **options)

    def wait_for_fits(self, more=3):
        count = len(logged(self.log)) + more
        until(lambda: len(logged(self.log)) >= count, "some fits")

    def stopped_with(self, driver, message):
        assert driver.wait() == 1, driver.output
        assert message in driver.output
        assert "Traceback" not in driver.output
        assert not (self.out / "summary.json").exists()
        driver.leaves_nothing()

    def resumes(self):
        assert results(self.run(self.settings, out=self.out).tables) == self.expected


@pytest.fixture
def scene(processes, data, undisturbed, run):
    return Scene(processes, data, undisturbed, run)


def test_failing_algorithms_are_named_and_the_others_compared(processes, scheduler, data, undisturbed, tmp_path):
    settings = config(data)
    faults = {"raise": {}, "exit": {}, "segfault": {}, "eat": {}, "hang": {}}
    for fault, params in faults.items():
        settings["algorithms"][fault] = {"estimator": FAULTY, "params": {"fault": fault, **params}}
    settings["algorithms"]["hang"]["timeout"] = 0.5
    settings["feature_tests"] = False
    driver = processes.run(settings, "--out", tmp_path / "run", "--scheduler", scheduler, "--no-prefect")
    assert driver.wait() == 1, driver.output
    failed = tables.summary(tmp_path / "run")["failed"]
    causes = {
        "raise": "ArithmeticError",
        "exit": "exited with code 7",
        "segfault": "SIGSEGV",
        "eat": "ran out of memory",
        "hang": "timed out after 0.5 s",
    }
    assert failed.keys() == causes.keys()
    for name, cause in causes.items():
        assert cause in failed[name]
        assert cause in (tmp_path / "run" / "report.html").read_text()
    found, expected = stored_results(tmp_path / "run"), results(undisturbed.tables)
    assert all(found[name] == expected[name] for name in ("scores", "final", "pairs"))
    kept = (tmp_path / "run" / "work" / "failures.txt").read_text()
    assert all(text in kept for text in ("== raise:", "Traceback", "no convergence"))
    assert "Traceback" not in driver.output


def test_an_algorithm_is_not_blamed_for_what_another_left_in_its_process(run_on_dask, data):
    """The worker has 1 GB. Ten fits that each keep 60 MB leave too little for one that needs 400."""
    hungry = "tests.support.estimators.Hungry"
    algorithms = {
        "keeps": {"estimator": hungry, "params": {"keeps": 60}},
        "needs": {"estimator": hungry, "params": {"needs": 400}},
    }
    summary = run_on_dask(config(data, algorithms=algorithms, feature_tests=False)).summary
    assert (summary["failed"], summary["means"].keys()) == ({}, {"keeps", "needs"})


def test_an_adaptive_cluster_that_starts_with_no_workers_and_is_given_as_a_client(run, data, undisturbed):
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=1)
        assert results(run(config(data), scheduler=client).tables) == results(undisturbed.tables)
        assert client.status == "running"
    with pytest.raises(InputError, match="an open Dask Client"):
        run(config(data), scheduler=client)


def test_a_timeout_repeats_no_finished_fit_on_the_next_run(run_on_dask, data, tmp_path):
    settings = config(data, algorithms=tables.slow(tmp_path / "log", delay=0))
    settings["algorithms"]["hang"] = {"estimator": FAULTY, "params": {"fault": "hang"}, "timeout": 0.3}
    assert "timed out" in run_on_dask(settings).summary["failed"]["hang"]
    (tmp_path / "log").unlink()
    assert run_on_dask(settings).best == ["good"]
    assert not logged(tmp_path / "log")


def test_a_report_is_written_when_every_algorithm_fails(run, data):
    result = run(config(data, algorithms={"a": FAULTY, "b": FAULTY}, gate={"champion": "a"}))
    assert (result.best, result.recommended, result.summary["gate"]["passed"]) == ([], None, False)
    assert "ArithmeticError" in repr(result)


def test_a_local_worker_is_killed(scene):
    driver = scene.start("--workers", 1)
    scene.wait_for_fits()
    child = next(process for process in driver.family() if process.pid == logged(scene.log)[-1]["pid"])
    child.parent().kill()
    assert driver.wait() == 0, driver.output
    assert stored_results(scene.out) == scene.expected
    driver.leaves_nothing()


def test_workers_join_and_leave(scene):
    cluster = DaskCluster(scene.processes)
    first = cluster.add_worker("first")
    driver = scene.start("--scheduler", cluster.address)
    scene.wait_for_fits()
    first.popen.kill()
    first.leaves_nothing()
    second = cluster.add_worker("second")
    assert driver.wait() == 0, driver.output
    assert stored_results(scene.out) == scene.expected
    until(lambda: len(second.family()) == 1, "the worker's child to end", 10)


def test_the_driver_is_killed_at_several_points_and_no_finished_fit_is_repeated(scene):
    moments = (
        lambda: until(lambda: any((scene.out / "work" / "data").rglob("*.json")), "the first counts"),
        lambda: scene.wait_for_fits(6),
        lambda: until(lambda: len(list(scene.out.glob("work/fits/*.json"))) >= 22, "the final"),
    )
    finished = {}
    for moment in moments:
        driver = scene.start("--workers", 1)
        moment()
        driver.popen.kill()
        driver.wait()
        driver.leaves_nothing()
        now = {path: path.read_bytes() for path in scene.out.glob("work/fits/*.json")}
        assert finished.items() <= now.items()  # a repeated fit would have another time in its record
        finished = now
    scene.resumes()
    assert all(path.read_bytes() == content for path, content in finished.items())
    repeats = Counter(fit["id"] for fit in logged(scene.log) if fit["shape"][1] > 3)
    assert len(repeats) == 26  # two algorithms on ten blocks and three folds
    assert repeats.total() <= 26 + len(moments) + 1  # the fit under way at each kill, and the reserved score's


def test_a_killed_driver_frees_a_shared_worker_from_a_hung_fit(processes, data, tmp_path):
    cluster = DaskCluster(processes)
    worker = cluster.add_worker("shared")
    settings = config(data, feature_tests=False)
    settings["algorithms"]["hang"] = {"estimator": FAULTY, "params": {"fault": "hang", "once": str(tmp_path / "hung")}}
    driver = processes.run(settings, "--out", tmp_path / "run", "--scheduler", cluster.address, "--no-prefect")
    until((tmp_path / "hung").exists, "the fit to hang")
    assert len(worker.family()) == 2
    driver.popen.kill()
    until(lambda: len(worker.family()) == 1, "the hung fit to end", 30)


@pytest.mark.parametrize(("sent", "message"), [(signal.SIGKILL, "has gone away"), (signal.SIGSTOP, "has not answered")])
def test_the_scheduler_is_killed_or_frozen(scene, sent, message):
    cluster = DaskCluster(scene.processes)
    cluster.add_worker("only")
    driver = scene.start("--scheduler", cluster.address, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "12s"})
    scene.wait_for_fits()
    cluster.scheduler.signal(sent)
    scene.stopped_with(driver, message)
    assert "resume" in driver.output
    scene.resumes()


def test_a_second_run_is_refused_and_ctrl_c_stops_the_first(scene, scheduler):
    driver = scene.start("--scheduler", scheduler)
    scene.wait_for_fits()
    driver.popen.send_signal(signal.SIGSTOP)  # so that it cannot finish while the second starts
    second = scene.start("--workers", 1)
    scene.stopped_with(second, f"Another run (process {driver.popen.pid}")
    driver.popen.send_signal(signal.SIGCONT)
    driver.signal(signal.SIGINT)
    scene.stopped_with(driver, "Interrupted")
    scene.resumes()


def test_ctrl_c_while_the_workers_start_gives_one_line(scene):
    def spawned():
        with suppress(psutil.Error):
            return any("spawn_main" in " ".join(process.cmdline()) for process in driver.family())

    driver = scene.start("--workers", 1)
    until(spawned, "a worker to be spawned")
    driver.signal(signal.SIGINT)
    scene.stopped_with(driver, "Interrupted")


def test_the_disk_fills(scene, scheduler):
    scene.out.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200k", "tmpfs", scene.out], capture_output=True).returncode:
        # Without the right to mount a small disk, a limit on file size makes writes fail in the same places.
        limit = (50_000, 50_000)
        driver = scene.start("--workers", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
        scene.stopped_with(driver, "File too large")
        scene.resumes()
        return
    try:
        scene.stopped_with(scene.start("--scheduler", scheduler), "No space left on device")
        for path in scene.out.rglob("*.json"):
            json.loads(path.read_text())
        subprocess.run(["mount", "-o", "remount,size=20m", scene.out], check=True)
        scene.resumes()
    finally:
        subprocess.run(["umount", "--lazy", scene.out], check=True)


def test_a_scheduler_that_is_not_there_is_named(scene):
    address = f"tcp://127.0.0.1:{free_port()}"
    driver = scene.start("--scheduler", address, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"})
    scene.stopped_with(driver, f"Cannot reach the Dask scheduler at {address}")
