"""A run reads no run's files, writes among no data files, and reads no lake table as plain files."""

import shutil

import pytest

from mcpbench.commands.run.job import prepare
from mcpbench.errors import InputError
from mcpbench.run_folder.ownership import claim
from mcpbench.run_folder.store import RunFolder
from mcpbench.storage.folder import Folder
from tests.sources.test_source import opened, refusal
from tests.support.cutting import in_parts, people, write, write_parts


def run_folder(path):
    """A run folder with a table of results and a converted text file."""
    folder = RunFolder(Folder(str(path)))
    claim(folder.folder, "run")
    folder.folder.write_json("run.json", {"format": 1, "versions": {}})
    for name in ("tables/scores.parquet", "work/data/text/0.parquet", "work/input.parquet"):
        write(path / name, people(50))
    return path


def spellings(folder):
    """Ways to write one folder's path."""
    link = folder.parent / f"link-{folder.name}"
    link.symlink_to(folder)
    around = f"{folder}/../{folder.name}"
    return [str(folder), f"{folder}/", around, str(link), f"{link}//", folder.as_uri(), f"file://{around}/"]


def test_the_data_folder_is_no_run_folder_however_either_is_spelt(tmp_path):
    names = spellings(write_parts(tmp_path / "t", in_parts(people(), 2)))
    for path in (*names, *(f"{name.rstrip('/')}/*.parquet" for name in names), f"{tmp_path}/t/**/*", f"{tmp_path}/t*"):
        source = opened(path)
        for out in names:
            with pytest.raises(InputError, match="is the data folder"):
                source.check_out(out)
    for path in names:
        with pytest.raises(InputError, match="is inside the data folder"):
            prepare(path, {"target": "y"}, out=tmp_path / "link-t" / "runs" / "a")
    assert len(list((tmp_path / "t").iterdir())) == 2


def test_a_run_may_be_written_beside_a_file_or_above_a_folder(tmp_path):
    folder = write_parts(tmp_path / "t", [people()])
    for path, out in ((folder / "part-0.parquet", folder), (folder, tmp_path), (folder, tmp_path / "t2")):
        assert prepare(path, {"target": "y"}, out=out).source.rows == 200
    run_folder(tmp_path)
    assert opened(folder).rows == 200


@pytest.mark.parametrize("lost", [None, "work", "run.json"])
def test_searches_pass_over_run_folders(tmp_path, lost):
    write(tmp_path / "t" / "tables" / "work" / "a.parquet", people())  # the user's folders may have these names too
    before = opened(tmp_path / "t").fingerprint
    run = run_folder(tmp_path / "t" / "runs" / "a")
    if lost:
        Folder(str(run)).remove(lost)
    (tmp_path / "t" / "latest").symlink_to(run / "tables")
    for name in spellings(tmp_path / "t"):
        assert opened(name).fingerprint == opened(f"{name.rstrip('/')}/**/*.parquet").fingerprint == before
    write(run / "predictions.parquet", people())
    assert "lies in the run folder" in refusal(tmp_path / "t" / "**" / "*.parquet")


def test_a_run_folder_is_not_data_but_the_table_that_it_stored_is(tmp_path):
    run = run_folder(tmp_path / "run")
    (tmp_path / "scores.parquet").symlink_to(run / "tables" / "scores.parquet")
    for path in (*spellings(run), run / "tables", run / "work", run / "*" / "*.parquet", tmp_path / "scores.parquet"):
        assert "is the output of the run" in refusal(path)
    assert opened(run / "work" / "input.parquet").rows == 50


def test_a_glob_over_its_own_run_folder_resumes(run, data, tmp_path):
    shutil.copy(data, tmp_path)
    settings = {
        "target": "y",
        "algorithms": ["naive_bayes", "gini"],
        "feature_tests": False,
        "blocks": 3,
        "curves": False,
        "final": False,
    }
    first, second = (run(tmp_path / "**" / "*.parquet", **settings) for _ in range(2))
    assert second.summary["means"] == first.summary["means"]
    assert RunFolder(Folder(second.out)).record()["data"]["files"] == 1


@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta"), (".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_no_path_reaches_the_files_of_a_lake_table(tmp_path, log, name):
    table = tmp_path / "lake" / "t"
    file = write(table / "part=a" / "0.parquet", people())
    Folder(str(table)).write(log, b"{}")
    (tmp_path / "file.parquet").symlink_to(file)
    (tmp_path / "a").symlink_to(file.parent)
    globs = [table / "*" / "*.parquet", tmp_path / "l*" / "**" / "*.parquet", tmp_path / "*.parquet"]
    for path in (*globs, tmp_path / "lake", tmp_path / "a", file, *spellings(file.parent)):
        assert f"the {name} table {table}, which also hold its deleted" in refusal(path)

    remote = Folder("memory://lake")
    try:
        remote.write("env=1/part=a/0.parquet", file.read_bytes())
        remote.write("env=2/part=a/0.parquet", file.read_bytes())
        remote.write(f"env=1/{log}", b"{}")
        for path in ("", "env=1/part=a", "env=1/*/*.parquet"):
            assert f"the {name} table" in refusal(remote.address(path))
        assert opened(remote.address("env=2")).rows == 200
    finally:
        remote.remove()
