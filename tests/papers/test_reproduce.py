"""The whole command, with few replicates, on a real cluster."""

import json
from dataclasses import asdict

import pytest

from mcpbench.errors import InputError
from mcpbench.execution.failure import FailureLog
from mcpbench.execution.runner import Runner
from mcpbench.papers import reproduce as command
from mcpbench.papers import training_size
from mcpbench.papers.simulation import joined
from mcpbench.storage.folder import Folder
from tests.report.cases import Page

SCALE = 0.002


@pytest.fixture(scope="module")
def finished(tmp_path_factory, scheduler):
    out = tmp_path_factory.mktemp("papers")
    lines = command.reproduce(Folder(str(out)), scheduler=scheduler, scale=SCALE)
    return out, lines, json.loads((out / "results.json").read_text(), parse_constant=pytest.fail)


def test_the_page_states_every_claim_and_needs_no_network(finished):
    out, lines, results = finished
    page = Page((out / "report.html").read_text())
    assert set(page.sections) == set(results["figures"]) == {claim["section"] for claim in results["claims"]}
    for claim in results["claims"]:
        assert f"{claim['verdict']} {claim['claim']}" in page.sections[claim["section"]]
        assert claim["verdict"] != "does not hold" or any(claim["claim"] in line for line in lines)
    links = {attributes[key] for _, attributes in page.tags for key in ("href", "src") if key in attributes}
    files = {link for link in links if not link.startswith(("#", "data:"))}
    assert files == {"adult-blocked/report.html", "adult-crossed/report.html"}
    assert all((out / file).exists() for file in files)


def test_few_replicates_prove_nothing(finished):
    assert {claim["verdict"] for claim in finished[2]["claims"] if claim["source"] == "mcpbench"} == {"undecided"}


@pytest.mark.parametrize(("kind", "residual_df"), [("blocked", 57), ("crossed", 60)])
def test_the_experiments_are_the_pipelines_own_runs(finished, kind, residual_df):
    out, _, results = finished
    summary = json.loads((out / f"adult-{kind}" / "summary.json").read_text())
    assert results["figures"]["adult"][kind]["anova"] == summary["anova"]
    assert summary["anova"][-1]["df"] == residual_df
    assert all(0.13 < error < 0.22 for error in summary["means"].values())


def test_the_full_scale_fits_every_small_block_that_adult_has(finished):
    found = finished[2]["figures"]["training_size"]
    assert (found["blocks"], training_size.BLOCKS) == (4, found["train_rows"] // training_size.SMALL)
    assert all(0.13 < row["full"] < 0.22 and 0.13 < row["small"] < 0.22 for row in found["rows"].values())


@pytest.mark.parametrize("module", command.SIMULATED, ids=lambda module: module.SIMULATION.name)
def test_the_cluster_gives_what_one_process_gives(finished, module):
    section = module.section(joined([batch().arrays for batch in module.SIMULATION.batches(SCALE)]))
    assert json.loads(json.dumps(asdict(section)["figures"])) == finished[2]["figures"][module.SIMULATION.name]


def test_only_lost_units_are_run_again(finished, in_process):
    units = finished[0] / "work" / "units"
    lost = next(units.glob("maxima-*.npz"))
    lost.write_bytes(b"cut short")
    before = {file: file.stat().st_mtime_ns for file in units.glob("*.npz")}
    work = Folder(str(units.parent))
    runner = Runner(in_process(int, FailureLog(work)), "Simulations", lambda *progress: None)
    command._simulate(runner, work, command.planned(work, SCALE))
    assert [file for file in units.glob("*.npz") if file.stat().st_mtime_ns != before.get(file)] == [lost]


@pytest.mark.parametrize("name", ["report.html", "notes.txt", "work/README"])
def test_a_folder_of_other_files_is_left_alone(tmp_path, name):
    Folder(str(tmp_path)).write(name, b"mine")
    with pytest.raises(InputError, match="did not write"):
        command.reproduce(Folder(str(tmp_path)))
    with pytest.raises(InputError, match="is a file"):
        command.reproduce(Folder(str(tmp_path / name)))
    assert Folder(str(tmp_path)).sizes() == {name: 4}


def test_bad_arguments_write_nothing(tmp_path):
    with pytest.raises(InputError, match="--workers must be"):
        command.reproduce(Folder(str(tmp_path / "out")), workers=0)
    assert not (tmp_path / "out").exists()
