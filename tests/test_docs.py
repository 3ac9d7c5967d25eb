"""The manual's examples run, on a sample of the flights table and on the shared test cluster.

`console` blocks are left out: they need a cluster of your own, or minutes.
"""

import re
import shlex
import shutil
import threading
from functools import partial
from wsgiref.simple_server import make_server

import httpx
import pandas as pd
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

import mcpbench
from mcpbench import limits
from mcpbench.cli import main
from mcpbench.config import model
from mcpbench.config.load import parse
from mcpbench.notices import Code
from tests.support.processes import ROOT
from tests.support.tables import tickets

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), *sorted((ROOT / "benchmarks").glob("*.md"))]


def path_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def succeed(arguments, scheduler):
    cluster = ["--scheduler", scheduler, "--no-prefect"] if arguments[0] == "run" else []
    done = CliRunner().invoke(main, [*arguments, *cluster], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def assert_serves(app, model):
    """Post to the manual's service over HTTP."""
    rows = pd.read_parquet("flights.parquet")[:3]
    with make_server("127.0.0.1", 0, app) as server, httpx.Client(trust_env=False) as client:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        post = partial(client.post, f"http://127.0.0.1:{server.server_port}")
        answered, refused = post(content=rows.to_json(orient="records", date_format="iso")), post(json={"month": 1})
        server.shutdown()
    assert answered.json() == {"predictions": pytest.approx(model.predict(rows).tolist())}
    assert refused.status_code == 400 and "The record lacks" in refused.json()["error"]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=path_of)
def test_examples_run(page, tmp_path, monkeypatch, scheduler):
    shutil.copy(ROOT / "tests" / "samples" / "flights.parquet", tmp_path)
    tickets().to_parquet(tmp_path / "tickets.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(vars(mcpbench), "run", partial(mcpbench.run, scheduler=scheduler))
    for language, code in examples(page):
        if language == "yaml":
            settings = YAML(typ="safe").load(code)
            parse({"data": {"path": "table", "target": "y"}} | settings)
            (tmp_path / "config.yaml").write_text(code)  # for the command that follows it
        elif language == "python":
            exec(code, defined := {})
            if "app" in defined:
                assert_serves(defined["app"], defined["model"])
        else:
            lines = code.replace("\\\n", "").splitlines()
            for program, *arguments in (shlex.split(line, comments=True) for line in lines):
                if program != "make":
                    succeed(arguments, scheduler)


@pytest.mark.parametrize("page", PAGES, ids=path_of)
def test_links_lead_somewhere(page):
    for link, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / (link or page.name)
        assert target.exists() and (not heading or heading in anchors(target)), (link, heading)
    assert page == PAGES[0] or path_of(page) in PAGES[0].read_text()


def test_the_manual_explains_every_warning():
    page = (ROOT / "docs" / "reference" / "report.md").read_text()
    assert [code for code in Code if f"| `{code.value}` |" not in page] == []


def test_the_reference_has_every_key_and_limit():
    reference = (ROOT / "docs" / "reference" / "config.md").read_text()
    keys = [key for section in model.ConfigSection.__subclasses__() for key in section.model_fields]
    assert [key for key in keys if not re.search(rf"[`{{ ]{key}\b", reference)] == []
    assert all(f"{limit:,}" in reference for limit in (limits.COLUMNS, limits.PERMUTATIONS, limits.CONFIG_VALUES))
