"""Models that have no prediction for some rows gain nothing by it, and are not condemned for it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import mcpbench
from mcpbench.trained import scoring
from tests.support.marks import slow_except
from tests.trained.tables import gap, predictions

PAIR = {"target": "y", "predictions": ["new", "prod"]}


@pytest.fixture(params=["whole", "streamed"])
def either_way(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(scoring, "WHOLE_ROWS", 1000)


def amounts(rows=6000):
    """`new` is a little better than `prod` on most rows, and has nothing for the tenth with the largest targets."""
    rng = np.random.default_rng(0)
    y = rng.normal(0, 3, rows)
    table = pd.DataFrame({"y": y, "prod": y + rng.normal(0, 1, rows), "new": y + rng.normal(0, 0.7, rows)})
    return table.assign(
        new=table.new.mask(abs(y) > np.quantile(abs(y), 0.9)),
        day=rng.integers(120, size=rows),
        region=rng.choice(["north", "south"], rows),
    )


@pytest.mark.parametrize("settings", slow_except([{}, {"time": "day"}, {"margin": 0.05}], {}))
def test_skipping_the_hardest_tenth_proves_nothing(either_way, settings):
    table = amounts()
    on_the_rest = mcpbench.compare(table.dropna(), **PAIR, champion="prod", **settings).summary
    assert on_the_rest["recommended"] == "new" and not on_the_rest["gate"]["passed"]

    summary = mcpbench.compare(table, **PAIR, champion="prod", segments=["region"], **settings).summary
    assert summary["recommended"] == "prod" and not summary["recommendation"]["proven"]
    assert summary["gate"]["passed"]
    assert [row["status"] for row in summary["details"]["segments"]] == ["undecided"] * 2
    assert summary["details"]["data"]["rows"] == len(table)


@pytest.mark.parametrize("settings", slow_except([{}, {"time": "day"}], {}))
def test_a_model_that_still_wins_with_the_baseline_there_is_proven(either_way, settings):
    table = amounts().assign(prod=lambda table: table.y + 3 * (table["prod"] - table.y))
    summary = mcpbench.compare(table, **PAIR, champion="prod", segments=["region"], **settings).summary
    assert summary["recommended"] == "new" and summary["recommendation"]["proven"] and not summary["gate"]["passed"]
    assert [row["status"] for row in summary["details"]["segments"]] == ["better"] * 2
    filled = np.sqrt(((table.new.fillna(table.y.mean()) - table.y) ** 2).mean())
    assert summary["means"]["new"] == pytest.approx(filled, rel=0.01 if settings else 1e-9)


def test_a_better_champion_whose_log_has_a_hole_is_not_beaten(either_way):
    table = amounts().assign(new=lambda table: table.y + 1.3 * (table["prod"] - table.y))
    table["prod"] = table["prod"].mask(table.index % 3 == 0)
    summary = mcpbench.compare(table, **PAIR, champion="prod").summary
    assert summary["gate"]["passed"] and not summary["recommendation"]["proven"]


def test_a_third_models_missing_rows_do_not_blur_the_other_two():
    table = amounts().rename(columns={"new": "third"})
    table["new"] = table["prod"].where(table.third.notna(), table.y)  # better only where the third has nothing
    result = mcpbench.compare(table, target="y", predictions=["new", "prod", "third"], champion="prod")
    assert result.summary["gate"]["beaten_by"] == ["new"]


def test_the_pick_is_warned_of_in_a_segment_that_it_skips(either_way):
    table = amounts().assign(prod=lambda table: table.y + 3 * (table["prod"] - table.y))
    result = mcpbench.compare(table.assign(hard=table.new.isna()), **PAIR, segments=["hard"])
    found = {row["segment"]: (row["status"], row["warned"]) for row in result.summary["details"]["segments"]}
    assert found == {"false": ("better", False), "true": ("worse", True)}
    assert "Ship new" in str(result) and "hard" in result._repr_html_()


def test_each_kind_of_column_gets_the_baselines_prediction(either_way):
    table = predictions()
    holed = table.poor.mask(table.index % 10 == 3)
    table = table.assign(chance=holed, score=holed * 900 - 50, label=(holed > 0.5).astype("Int64").mask(holed.isna()))
    means = mcpbench.compare(table, target="y", predictions=["chance", "score"], metric="roc_auc").summary["means"]
    fills = {"chance": table.y.mean(), "score": holed.median()}
    expected = {name: roc_auc_score(table.y, holed.fillna(fill)) for name, fill in fills.items()}
    assert means == pytest.approx(expected, abs=1e-3)
    means = mcpbench.compare(table, target="y", predictions=["chance", "label"], metric="f1", threshold=0.5).summary[
        "means"
    ]
    assert list(means.values()) == pytest.approx([f1_score(table.y, holed.fillna(1) > 0.5)] * 2)


def test_the_rows_and_the_rule_are_named():
    table = predictions()
    result = mcpbench.compare(
        table.assign(poor=table.poor.mask(table.index % 10 == 3)), target="y", predictions=["good", "poor"]
    )
    (warning,) = result.summary["warnings"]
    assert "'poor' lacks 300" in warning["message"] and "3, 13, 23" in warning["message"]
    assert "300 rows without a prediction from poor" in str(result)
    assert gap(result)["status"] == "worse"


def test_a_model_with_too_few_rows_to_judge_is_named():
    table = amounts().assign(new=lambda table: table.new.where(table.day == 0))
    with pytest.raises(mcpbench.InputError, match=r"fewer than two periods.*'new' lacks"):
        mcpbench.compare(table, **PAIR, time="day")
