"""The report on scores from folds and from several datasets."""

import numpy as np
import pandas as pd
import pytest

from mcpbench import analyze
from mcpbench.report import render
from tests.report.cases import Page

AWKWARD = "<i>$a$</i>"


def scores(rows, label, gaps):
    values = np.random.default_rng(0).normal(list(gaps.values()), 0.01, (rows, len(gaps))) + 0.7
    return pd.DataFrame(values, columns=list(gaps)).rename_axis(label)


def test_datasets_get_ranks_a_diagram_and_no_table_that_averages_them():
    frame = scores(20, "dataset", {AWKWARD: 0.2, "b": 0.1, "c": 0.1, "d": 0})
    frame.loc[0, "d"] = 100  # which gives it the best mean
    frame.loc[19, "b"] = np.nan
    result = analyze(frame, higher_is_better=True)
    html, markdown = render(result.summary, result.tables)
    sections = Page(html).sections
    assert f"Choose {AWKWARD}: it is the best of 4 algorithms." in repr(result)
    assert all(
        said in sections["verdict"] for said in ("Critical difference", "Datasets like these 19.", "lack of a score")
    )
    assert "read as 19 datasets" in sections["notes"]
    assert "Friedman" in sections["pairs"]
    assert not {"means", "blocks", "statistics"} & set(sections)
    assert AWKWARD not in html
    assert "| Mean rank |" in markdown
    assert [(row["algorithm"], row["value"]) for row in result.summary["verdict"]["leaderboard"]] == [
        *result.summary["across_datasets"]["mean_ranks"].items()
    ]


@pytest.mark.parametrize(
    ("frame", "margin", "said"),
    [
        (scores(5, "dataset", {"a": 0.2, "b": 0}), 0.01, "it takes at least 6 datasets"),
        (scores(20, "dataset", {"a": 0, "b": 0}), 0.05, "typically within 0.05 of the best"),
        (scores(9, "dataset", {"a": 0}).eval("b = a"), None, "scored identically on every dataset"),
        (scores(9, "fold", {"a": 0}).eval("b = a"), None, "scored identically on every fold"),
        (scores(10, "fold", {"a": 0.2, "b": 0}), None, "read as 10-fold cross-validation"),
    ],
)
def test_the_verdict_says_how_the_scores_were_read_and_what_they_can_show(frame, margin, said):
    result = analyze(frame, higher_is_better=True, margin=margin)
    sections = Page(render(result.summary, result.tables)[0]).sections
    assert said in sections["verdict"] + sections["notes"]
    assert "statistics" not in sections
