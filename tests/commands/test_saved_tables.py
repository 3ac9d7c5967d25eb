"""Whole runs and comparisons on tables as people save and spell them, up to the exported model."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression

import mcpbench
from mcpbench.cli import main
from tests.sources.test_formats import saved
from tests.support.tables import table

CLEAN = table(400).round(4)
SETTINGS = {
    "target": "y",
    "algorithms": ["linear", "naive_bayes"],
    "design": {"blocks": 2, "train_rows": 80, "test_rows": 50, "curves": False},
    "final": {"folds": 2},
    "feature_tests": False,
    "no_prefect": True,
}


def respelled(labels, start=0):
    """Spell every fourth label in another way."""
    labels = pd.Series(labels).copy()
    labels[start::8] = labels[start::8].str.upper() + "."
    labels[start + 4 :: 8] += " "
    return labels


@pytest.fixture(scope="module")
def clean_run(in_process, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    costs = {"yes": {"no": 5}}
    path = saved(folder, "parquet", CLEAN)
    return mcpbench.run(path, positive="no", costs=costs, out=folder / "run", scheduler=in_process, **SETTINGS)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["xlsx", "jsonl", "feather"])
def test_merged_labels_in_another_format_give_the_clean_run_and_model(clean_run, in_process, tmp_path, kind):
    path = saved(tmp_path, kind, CLEAN.assign(y=respelled(CLEAN["y"])))
    named = {"positive": "NO.", "costs": {"Yes": {"no ": 5}}, "labels": "merge"}
    result = mcpbench.run(path, out=tmp_path / "run", scheduler=in_process, **named, **SETTINGS)
    assert result.summary["means"] == clean_run.summary["means"]
    assert result.summary["details"]["data"]["positive"] == "no"
    model, clean_model = result.model("linear"), clean_run.model("linear")
    assert list(model.classes_) == list(clean_model.classes_)
    np.testing.assert_array_equal(model.predict(CLEAN), clean_model.predict(CLEAN))
    np.testing.assert_array_equal(model.predict_proba(CLEAN), clean_model.predict_proba(CLEAN))


def test_compare_asks_for_the_flag_and_then_merges_the_predictions_too(tmp_path):
    clean = CLEAN.assign(**{name: np.where(CLEAN[name] > 1, "yes", "no") for name in ("weak", "strong")})
    typed = clean.assign(y=respelled(clean["y"]), strong=respelled(clean["strong"], 1).str.title())
    command = ["compare", str(saved(tmp_path, "parquet", typed)), "--target", "y", "--predictions", "weak,strong"]
    command += ["--out", str(tmp_path / "out")]
    refused = CliRunner().invoke(main, command)
    assert refused.exit_code == 2 and "--labels merge" in refused.output
    assert CliRunner().invoke(main, [*command, "--labels", "merge"]).exit_code == 0
    means = json.loads((tmp_path / "out" / "summary.json").read_text())["means"]
    assert [means["weak"], means["strong"]] == pytest.approx(
        [(clean[n] != clean["y"]).mean() for n in ("weak", "strong")]
    )


def test_a_model_fitted_on_padded_labels_is_judged_by_the_trimmed_ones():
    padded = CLEAN.assign(y=CLEAN["y"].str.ljust(4))
    models = {name: LogisticRegression().fit(padded[[name]], padded["y"]) for name in ("weak", "strong")}
    means = mcpbench.compare(padded, target="y", models=models, metric="error").summary["means"]
    for name, model in models.items():
        assert means[name] == pytest.approx(1 - model.score(padded[[name]], padded["y"]))
