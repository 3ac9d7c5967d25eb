import re

import numpy as np
import pandas as pd
import pytest

from mcpbench import report
from mcpbench.console.history import describe_history
from mcpbench.report.profit import PROFIT
from mcpbench.report.shown import as_shown, tables_as_shown
from mcpbench.storage.folder import Folder
from tests.report import cases
from tests.report.cases import Page

COSTS = {"yes": {"yes": -8, "no": 0}, "no": {"yes": 1}}


def flattened(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in flattened(item, (*path, key)).items()}


def test_shown_costs_equal_what_the_statistics_give_for_profits(monkeypatch):
    def concluded(sign, metric):
        def scores(*arguments, **options):
            made = simulate(*arguments, **options)
            made.values[:] *= sign
            return made

        monkeypatch.setattr(cases, "scores", scores)
        means = {"a": -0.40, "a+": -0.38, "b": -0.2}
        sizes = {250: (10, {"a": -0.3, "a+": -0.2, "b": -0.1}), 2000: (5, {"a": -0.41, "a+": -0.5, "b": -0.2})}
        options = {"margin": 0.005, "sizes": sizes, "twins": {"a+": "a"}, "champion": "b", "baseline": 0.1 * sign}
        summary = cases.run(means, metric=metric, higher=sign < 0, shape=(10, 6), **options)
        summary["details"] |= {"config": {"costs": COSTS}, "finished": ""}
        return summary

    simulate = cases.scores
    costs = concluded(1, "cost")
    stored = flattened(costs)
    assert costs["details"]["size_change"] and costs["details"]["selection"]
    assert flattened(as_shown(costs)) == pytest.approx(flattened(concluded(-1, PROFIT.name)))
    assert flattened(costs) == stored


@pytest.mark.slow
def test_a_run_stores_costs_and_shows_profits_with_its_thresholds(run, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1200)
    table = pd.DataFrame({"x": x, "side": rng.choice(["l", "r"], 1200)})
    table["y"] = np.where(x + rng.normal(size=1200) > 1.5, "yes", "no")
    config = {"data": {"target": "y", "split": "random", "segments": ["side"]}, "costs": COSTS, "feature_tests": False}
    config |= {"algorithms": {"linear": {}, "ridge": {"estimator": "sklearn.linear_model.RidgeClassifier"}}}
    table.to_parquet(path := tmp_path / "t.parquet")
    config["data"]["path"] = str(path)
    result = run(config | {"design": {"blocks": 3, "curves": False}})
    summary = result.summary
    cost, threshold = summary["means"]["linear"], summary["tuning"]["linear"]["threshold"]
    assert (summary["metric"], summary["higher_is_better"]) == ("cost", False) and cost < 0
    stored = result.tables["leaderboard"].set_index("algorithm").loc["linear"]
    assert (stored["value"], stored["threshold"]) == (cost, threshold)

    html, markdown = report.render(summary, result.tables)
    page = Page(html)
    history = "\n".join(describe_history(Folder(str(tmp_path / "runs"))))
    for text in (page.text, markdown, repr(result), history):
        assert "profit per row" in text.lower() and not re.search("cost per row|lower is better", text.lower())
        assert f" {-cost:.3f}"[:-1] in text and f"−{-cost:.3f}"[:-1] not in text
        assert f"{100 * threshold:.3g}%" in text
    assert "For ridge it is a value of the decision function" in repr(result)
    assert "Profit per row at each threshold (higher is better)" in page.sections["calibration"]
    shown = as_shown(summary)
    assert max(shown["calibration"]["algorithms"]["linear"]["values"]) > 0
    for row in shown["details"]["segments"]:
        assert row["value_a"] > 0 and row["diff"] == pytest.approx(row["value_a"] - row["value_b"])
    by_block = tables_as_shown(summary, result.tables)["scores"].query("metric == @PROFIT.name")
    assert by_block.groupby("algorithm")["value"].mean().to_dict() == pytest.approx(shown["blocks"]["means"])
