"""The manual's examples run as written, on a sample of the flights table. `console` blocks need a cluster."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from mcpbench import limits
from mcpbench.config import model
from mcpbench.config.load import parse
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def succeed(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copy(ROOT / "tests" / "samples" / "flights.parquet", tmp_path)
    monkeypatch.chdir(tmp_path)
    for language, code in examples(page):
        if language == "yaml":
            settings = YAML(typ="safe").load(code)
            parse({"data": {"path": "table", "target": "y"}} | settings)
            (tmp_path / "config.yaml").write_text(code)  # for the command that follows it
        elif language == "python":
            succeed("-c", code)
        else:
            for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
                if program != "make":  # CI runs those itself
                    succeed("-m", program, *arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()


def test_the_reference_has_every_key_and_limit():
    reference = (ROOT / "docs" / "config.md").read_text()
    keys = [key for section in model.Section.__subclasses__() for key in section.model_fields]
    assert [key for key in keys if not re.search(rf"[`{{ ]{key}\b", reference)] == []
    assert all(f"{limit:,}" in reference for limit in (limits.COLUMNS, limits.PERMUTATIONS, limits.CONFIG_VALUES))
