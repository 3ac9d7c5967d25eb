"""`export` replaces only what this run exported, and never the run's data."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import mcpbench
from mcpbench.cli import main
from mcpbench.sources.locations.paths import lies_in
from tests.support.processes import until
from tests.support.tables import config, table


def export(*arguments, code=0):
    done = CliRunner().invoke(main, ["export", "run", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


@pytest.fixture(scope="module")
def lake(in_process, tmp_path_factory):
    """A run on a glob, one of whose two files is a link to another folder."""
    root = tmp_path_factory.mktemp("exports")
    (root / "my data").mkdir()
    table()[:2000].to_parquet(root / "my data" / "a.parquet", index=False)
    table()[2000:].to_parquet(root / "elsewhere.parquet", index=False)
    (root / "my data" / "b.parquet").symlink_to(root / "elsewhere.parquet")
    settings = config(f"file://{root}/my data/*.parquet", feature_tests=False)
    mcpbench.run(settings, scheduler=in_process, no_prefect=True, out=root / "run")
    return root


@pytest.fixture(autouse=True)
def beside_the_run(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "lake" in request.fixturenames:
        shutil.copytree(request.getfixturevalue("lake") / "run", "run")


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_the_data_is_never_replaced_however_it_is_spelt(lake, force):
    file = lake / "my data" / "a.parquet"
    Path("soft.parquet").symlink_to(file)
    Path("folder").symlink_to(file.parent)
    os.link(file, "hard.parquet")
    before = {path: path.read_bytes() for path in lake.glob("**/*.parquet")}
    spellings = [file, f"file://{file}", file.as_uri(), f"local://{file}", f"simplecache::file://{file}"]
    spellings += [f"file:{file}", f"file://localhost{file}"]
    spellings += [os.path.relpath(file), "soft.parquet", "hard.parquet", "folder/a.parquet", "folder/new.parquet"]
    for spelling in [*spellings, lake / "elsewhere.parquet"]:
        assert "would change the run's data" in export("--predictions", spelling, *force, code=2), spelling
    assert "run's own files" in export("--model", Path("run/summary.json").absolute().as_uri(), *force, code=2)
    assert {path: path.read_bytes() for path in lake.glob("**/*.parquet")} == before


@pytest.mark.parametrize(
    ("file", "location", "expected"),
    [
        ("/d/p.parquet", "/d/**/*.parquet", True),
        ("/d/year=1/p.csv", "/d/year=*", True),
        ("/d/p.csv", "/d/*.parquet", False),
        ("/d[1]/p.csv", "/d[1]", True),
        ("/d/p.csv", "postgresql://analyst@127.0.0.1/shop", False),
        ("/d/p.csv", "/a**b/t.parquet", False),
        ("/data2/p.csv", "/data", False),
        ("memory://d//x/../t.parquet", "memory:///d/t.parquet", True),
        ("memory://d/t.parquet", "/d/t.parquet", False),
    ],
)
def test_what_lies_in_a_location(file, location, expected):
    assert lies_in(file, location) == expected


@pytest.mark.parametrize("flag", ["--model", "--predictions"])
def test_another_file_is_replaced_only_by_force_and_keeps_its_mode_and_link(lake, flag):
    real, link = Path("theirs.csv"), Path("latest.csv")
    real.write_text("theirs")
    real.chmod(0o600)
    link.symlink_to(real)
    for name in (real, link, real.absolute().as_uri()):
        assert "--force" in export(flag, name, code=2)
    assert real.read_text() == "theirs"
    export(flag, link, "--force")
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
    assert real.stat().st_size > 100


@pytest.mark.parametrize("name", ["p.csv", "memory://exports/p.csv"])
def test_only_this_runs_own_unchanged_export_is_replaced_without_force(lake, name):
    export("--predictions", name)
    export("--predictions", name, "--algorithm", "poor")
    assert set(pd.read_csv(name)["algorithm"]) == {"poor"}
    shutil.move("run", "first")
    shutil.copytree(lake / "run", "run")
    assert "--force" in export("--predictions", name, code=2)
    export("--predictions", name, "--force")
    pd.read_csv(name).assign(note="checked").to_csv(name)
    assert "--force" in export("--predictions", name, code=2)


def test_one_refused_file_stops_both_and_a_pipe_is_never_replaced(lake):
    os.mkfifo("pipe")
    assert "not a plain file" in export("--predictions", "p.csv", "--model", "pipe", "--force", code=2)
    assert not Path("p.csv").exists()


WRITES_UNTIL_KILLED = """
import sys, time
from mcpbench.export import files
from mcpbench.cli import main

def one_part(*arguments, parts=files.prediction_parts):
    yield next(parts(*arguments))
    print("writing", flush=True)
    time.sleep(600)

files.prediction_parts = one_part
main(sys.argv[1:])
"""


def test_the_next_export_removes_what_a_killed_one_left_and_spares_a_live_one(lake, processes, tmp_path):
    Path("out").mkdir()
    Path("out/mine.csv.12345678.partial").write_text("the user's")
    slow = processes.python("-c", WRITES_UNTIL_KILLED, "export", "run", "--predictions", "out/p.csv", cwd=tmp_path)
    until(lambda: "writing" in slow.output, "the export to begin")
    export("--predictions", "out/q.csv")
    assert len(list(Path("out").glob("*.partial"))) == 2
    slow.popen.kill()
    slow.wait()
    export("--predictions", "another-folder.csv")
    assert sorted(os.listdir("out")) == ["mine.csv.12345678.partial", "q.csv"]


def test_the_log_of_the_runs_database_is_never_replaced(run):
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.execute("pragma journal_mode = wal")
        table().to_sql("orders", connection, index=False)
        data = {"path": "shop.db", "query": "select * from orders", "target": "y"}
        run(config("shop.db", data=data, feature_tests=False), out="run")
        assert "would change the run's data" in export("--model", "shop.db-wal", "--force", code=2)


def test_every_file_is_written_though_nobody_reads_the_output(lake):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "mcpbench", "export", "run", "--predictions", "p.csv", "--model", "m.joblib"]
    with open(writer, "wb") as pipe:
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert Path("p.csv").stat().st_size and Path("m.joblib").stat().st_size
