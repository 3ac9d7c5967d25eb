import shutil
from pathlib import Path

import pytest

from mcpbench import InputError, RunError
from mcpbench.commands.run.execute import execute
from mcpbench.commands.run.job import prepare
from tests.support import tables
from tests.support.estimators import logged
from tests.support.tables import CENTROID, config, results, table


def test_only_what_is_new_or_changed_is_fitted(run, data, tmp_path):
    log = tmp_path / "log"
    settings = config(data, algorithms=tables.slow(log, delay=0), design={"curves": False}, margin=0.02, final=False)

    def fitted(**changes):
        log.unlink(missing_ok=True)
        result = run(settings, **changes)
        assert set(result.summary["means"]) == set(settings["algorithms"])
        return {fit["id"].partition(":")[0] for fit in logged(log)}

    assert fitted() == {"99", "1"}
    assert "margin" in " ".join(tables.summary(tmp_path / "runs" / "run")["details"]["plan"])
    del settings["margin"]
    assert fitted(metric="brier") == set()
    assert "is found with" not in " ".join(tables.summary(tmp_path / "runs" / "run")["details"]["plan"])
    settings["algorithms"]["new"] = {"estimator": CENTROID, "params": {"columns": 0, "log": str(log)}}
    assert fitted() == {"0"}
    settings["algorithms"]["poor"]["params"]["columns"] = 98
    assert fitted() == {"98"}


def test_changed_source_is_refitted_on_a_worker_that_ran_the_old_one(processes, data, tmp_path):
    from tests.support.processes import DaskCluster

    source = (
        "from tests.support.estimators import Centroid\n"
        "class Model(Centroid):\n    def predict(self, X):\n        return ['{}'] * len(X)\n"
    )
    (tmp_path / "edited.py").write_text(source.format("no"))
    cluster = DaskCluster(processes)
    cluster.add_worker("old", env={"PYTHONPATH": f"{tmp_path}:{Path(__file__).parents[2]}"})
    settings = config(data, algorithms={"mine": "edited.Model", "good": CENTROID}, feature_tests=False)
    errors = []
    for _ in range(2):
        driver = processes.run(settings, "--out", tmp_path / "run", "--scheduler", cluster.address, "--no-prefect")
        assert driver.wait() == 0, driver.output
        errors.append(tables.summary(tmp_path / "run")["means"]["mine"])
        (tmp_path / "edited.py").write_text(source.format("yes"))
    assert errors[0] < 0.4
    assert errors[1] == pytest.approx(1 - errors[0])


def test_data_that_is_replaced_after_its_fingerprint_is_never_filed_under_it(run, in_process, undisturbed, tmp_path):
    path, out = tmp_path / "t.parquet", tmp_path / "run"
    table().to_parquet(path)
    job = prepare(config(path), {}, out=out, scheduler=in_process)
    table().assign(strong=0.0).to_parquet(path)
    with pytest.raises(RunError, match="changed while it was being read"):
        execute(job, lambda *progress: None)
    table().to_parquet(path)
    assert results(run(config(path), out=out).tables) == results(undisturbed.tables)


@pytest.mark.slow
def test_source_that_is_edited_during_the_scan_stops_the_run(data, tmp_path, monkeypatch):
    module = tmp_path / "pulled.py"
    module.write_text("from tests.support.estimators import Centroid\nclass Model(Centroid): ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    settings = config(data, algorithms={"mine": "pulled.Model", "good": CENTROID})
    job = prepare(settings, {}, out=tmp_path / "run", workers=1)
    with pytest.raises(RunError, match="source code of 'pulled' changed"):
        execute(job, lambda *progress: module.write_text(f"{module.read_text()}# edited\n"))
    assert not (tmp_path / "run" / "work" / "fits").exists()


@pytest.fixture
def finished(undisturbed, tmp_path):
    return Path(shutil.copytree(undisturbed.out, tmp_path / "runs" / "run"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, r"seed \(was 0, now 1\)"),
        ({"blocks": 5}, r"design.blocks \(was 10, now 5\)"),
        ({"stratify": False}, "design.stratify"),
        ({"exclude": ["noise"]}, "data.exclude"),
        ({"target": "colour"}, "data.target"),
    ],
)
def test_another_experiment_is_refused_and_nothing_is_lost(run, data, finished, change, named):
    before = {path: path.read_bytes() for path in finished.rglob("*") if path.is_file()}
    with pytest.raises(InputError, match=named):
        run(config(data), **change)
    assert {path: path.read_bytes() for path in finished.rglob("*") if path.is_file()} == before


def test_one_changed_value_is_changed_data(run, finished, tmp_path):
    frame = table()
    frame.loc[5, "noise"] = 0.0
    frame.to_parquet(tmp_path / "changed.parquet")
    with pytest.raises(InputError, match="the data's content"):
        run(config(tmp_path / "changed.parquet"))


def test_sizes_that_are_now_left_out_are_not_silently_kept(run, data, finished):
    with pytest.raises(InputError, match=r"design\.train_rows \(was 120"):
        run(config(data, design={}))


@pytest.mark.parametrize("suffixes", [(".json",), (".npz", ".rows")])
def test_truncated_work_is_rebuilt(run, data, finished, undisturbed, suffixes):
    damaged = [path for path in (finished / "work").rglob("*.*") if path.suffix in suffixes]
    assert len(damaged) > 3
    for path in damaged:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    settings = config(data)
    settings["algorithms"]["good"]["params"] = {"delay": 1e-9}  # so that the blocks are read again
    assert results(run(settings).tables) == results(undisturbed.tables)


def test_a_folder_of_other_files_is_not_written_over(run, data, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        run(config(data), out=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
