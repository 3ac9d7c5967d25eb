import pandas as pd
import pytest

from mcpbench import report
from mcpbench.analyses.grids import describe_grids
from mcpbench.config.load import parse
from mcpbench.report.sentences import shorten
from mcpbench.report.shown import as_shown
from tests.report import cases

LARGE = {"n_estimators": [100, 200, 400, 800], "learning_rate": [0.01, 0.03, 0.1, 0.3, 1], "num_leaves": range(11, 16)}


def summary_with(grid, error, without=()):
    config = parse({"data": {"path": "t", "target": "y"}, "algorithms": {"lightgbm": {"grid": grid}}})
    entries = {name: entry for name, entry in config.algorithms.items() if name not in without}
    summary = cases.run({name: error(**entry.params) for name, entry in entries.items()}, noise=0.002)
    summary["grids"] = describe_grids(config, summary["verdict"], summary["higher_is_better"])
    return summary, entries


def section(summary):
    return cases.Page(report.render(summary, {})[0]).sections["settings"]


@pytest.mark.slow
def test_the_settings_of_a_hundred_combinations_are_ranked_by_how_far_they_move_the_score():
    def error(n_estimators, learning_rate, num_leaves):
        return 0.15 + 0.05 * (learning_rate == 1) + n_estimators / 1e6

    summary, entries = summary_with(LARGE, error)
    (grid,) = summary["grids"]
    table = pd.DataFrame([entry.params | {"error": error(**entry.params)} for entry in entries.values()])
    assert [setting["parameter"] for setting in grid["settings"]] == ["learning_rate", "n_estimators", "num_leaves"]
    for setting in grid["settings"]:
        expected = table.groupby(setting["parameter"])["error"]
        assert [value["mean"] for value in setting["values"]] == pytest.approx(list(expected.mean()))
        assert [value["best"] for value in setting["values"]] == pytest.approx(list(expected.min()))
    text = section(summary)
    assert "learning_rate moved the average most, by 5.00" in text
    assert "Shown to be beaten in every combination: learning_rate=1." in text
    assert "20 of 20" in text
    rows = [
        attributes.get("class") for tag, attributes in cases.Page(report.render(summary, {})[0]).tags if tag == "tr"
    ]
    assert rows.count("more") == 2 * 80  # folded away, in the leaderboard and in the means
    for most in (20, 24, 30, 40):
        assert len({shorten(name, most) for name in as_shown(summary)["means"]}) == 100


def test_a_failed_combination_flatters_no_value_and_chance_is_called_chance():
    grid = {"a": [1, 2], "b": [1, 2]}
    summary, _ = summary_with(grid, lambda a, b: 0.2 + b / 1e5, without=["lightgbm(a=2, b=2)"])
    assert summary["grids"][0]["settings"][1] | {"values": []} == {
        "parameter": "a",
        "spread": pytest.approx(0, abs=1e-12),
        "values": [],
    }
    assert "1 failed." in section(summary)
    assert "these differences may be chance" in section(summary)


def test_a_long_list_of_values_shows_its_best_and_folds_the_rest():
    summary, _ = summary_with({"a": range(13)}, lambda a: 0.3 - a / 100)
    shown, folded = section(summary).split("3 further values of a")
    assert ("18.00%" in shown, "30.00%" in shown, "30.00%" in folded) == (True, False, True)
