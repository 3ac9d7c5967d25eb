"""What the report says of thresholds, lift, inferred metrics and predicted quantities."""

import numpy as np
import pandas as pd
import pytest

import mcpbench
from mcpbench import report
from mcpbench.analyses.deciles import deciles, sum_models
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.report.history import changes
from mcpbench.report.plain_text import text_lines
from mcpbench.report.verdict.score import look_like_counts
from tests.report.cases import Page
from tests.report.finals import final
from tests.report.test_history import MONDAY


def terminal(summary):
    return "\n".join(line for line, _ in text_lines(summary))


def tuned(threshold=None, **flags):
    return {"params": {}, "trials": 0, "threshold": threshold, **flags}


def test_the_leaderboard_says_where_each_threshold_came_from():
    summary = final({"a": 0.1, "b": 0.2})
    assert "hreshold" not in terminal(summary)
    summary["tuning"] = {"a": tuned(0.3, chosen=False), "b": tuned()}
    assert "30%" in terminal(summary)
    assert "the setting threshold, and the exported model uses it. b uses its own predict." in terminal(summary)
    summary["tuning"] = {"a": tuned(cheapest_class=True), "b": tuned(cheapest_class=True)}
    assert "With each algorithm, a row gets the class with the lowest expected cost" in terminal(summary)
    backtest = final({"a": 0.1, "b": 0.2}, periods=list("vwxyz")) | {"tuning": {"a": tuned(0.3, chosen=True)}}
    assert "That of the latest period is shown" in terminal(backtest)
    runs = [MONDAY | {"thresholds": {"a": threshold}} for threshold in (0.1, 0.125)]
    assert "mon: The threshold of a moved from 10% to 12.5%." in changes(runs)


def test_the_verdict_gives_the_lift_and_why_roc_auc_decides():
    summary = final({"a": 0.6, "b": 0.5}, higher=True, baseline=0.15)
    top = terminal(summary | {"metric": "precision_at(share=0.05)"})
    assert "60.00% of yes in the 5% of rows that it ranks highest" in top and "a lift of 4.00" in top
    summary["metric"] = "roc_auc"
    assert "decides, since" not in terminal(summary)
    summary["details"]["data"]["metric_inferred"] = True
    assert "ROC AUC decides, since no metric was named and the rarer class is under 15%" in terminal(summary)


def test_counts_that_were_read_as_classes_are_named():
    def classes(first, *rows):
        return {str(value): count for value, count in enumerate(rows, first)}

    claims = classes(0, 144_936, 16_539, 1556, 162, 17, 2)
    assert look_like_counts(claims) and look_like_counts(classes(0, 130, 270, 270, 180, 90, 36, 1, 3))
    digits, ratings, codes = classes(0, *[180] * 10), classes(1, 9, 6, 12, 30, 43), classes(1, 2118, 2833, 357, 27, 205)
    assert not any(map(look_like_counts, [digits, ratings, codes, classes(0, 90, 10), classes(3, 90, 9, 1)]))
    summary = final({"a": 0.1, "b": 0.2})
    summary["details"]["data"] |= {"classes": claims, "positive": None, "task_inferred": True}
    assert "like a count" not in terminal(summary)
    summary["details"]["data"]["metric_inferred"] = True
    assert "from 0 to 5, but was read as 6 classes" in terminal(summary)
    summary["details"]["command"] = "mcpbench run t.csv --target n --out a"
    assert "run:\n  mcpbench run t.csv --target n --metric poisson_deviance --out a-2\n" in terminal(summary)


def with_deciles(actual, predicted, quantile=None):
    summary = final({"<a>": 0.1, "b": 0.2})
    summary["details"]["data"] |= {"task": "regression", "classes": {}, "positive": None}
    sums = sum_models(quantile, ["<a>"], lambda _: PredictionArrays(actual, predicted), {})
    return summary | {"deciles": deciles(quantile, sums, 0.05)}


def test_a_quantity_is_only_called_off_beyond_noise_and_ties():
    rng = np.random.default_rng(0)
    level = rng.uniform(1, 2, 4000)
    actual = level + rng.normal(0, 0.1, 4000)
    assert "In no decile is it shown to be off" in terminal(with_deciles(actual, level))
    high = np.where(level > 1.9, 2 * level, level)
    text = terminal(with_deciles(actual, high))
    assert f"add up to {high.sum() / actual.sum():.1%} of" in text and "off in its highest 10% of predictions" in text
    assert "On average, <a> predicts" in terminal(with_deciles(actual - 1.5, level - 1.5))

    amounts = np.where(np.arange(4000) % 100 < 89, 0, actual)
    assert "under the 95% that it aims for, so it predicts too low" in terminal(with_deciles(amounts, 0 * level, 0.95))
    html, markdown = report.render(with_deciles(amounts, 0 * level, 0.5), {})
    for text in (Page(html).sections["verdict"], Page(html).sections["deciles"], markdown):
        assert "89% of the actual values" in text and "0% strictly below. With such ties, the 50%" in text
    assert "a" not in {tag for tag, attributes in Page(html).tags if not attributes}


@pytest.mark.slow
def test_a_run_with_an_exposure_and_groups_is_checked_per_unit(run, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=1500), "years": rng.uniform(0.1, 1, 1500), "town": np.arange(1500) // 5})
    table["claims"] = rng.poisson(np.exp(0.5 * table["x"]) * table["years"])
    table.to_parquet(path := tmp_path / "t.parquet")
    data = {"path": str(path), "target": "claims", "exposure": "years", "group": "town"}
    algorithms = {"linear": {}, "flat": {"estimator": "sklearn.dummy.DummyRegressor"}}
    config = {"data": data, "algorithms": algorithms, "metric": "poisson_deviance", "feature_tests": False}
    result = run(config | {"design": {"blocks": 3, "curves": False}})
    found = result.summary["deciles"]["algorithms"]["linear"]
    assert found["rows"] == 1500 and len(found["points"]) == 10 and result.summary["calibration"] is None
    assert found["overall"]["actual"] == pytest.approx(table["claims"].sum() / table["years"].sum())
    assert len(result.summary["deciles"]["algorithms"]["flat"]["points"]) == 1
    sections = Page(report.render(result.summary, result.tables)[0]).sections
    assert "Mean actual claims per unit of years" in sections["deciles"]
    assert "one rate times the exposure" in sections["leaderboard"]
    assert "fitted linear with loss=poisson" in sections["design"]


def test_compare_gives_the_coverage():
    rng = np.random.default_rng(0)
    level = rng.normal(size=1000)
    table = pd.DataFrame({"y": level + rng.normal(size=1000), "upper": level + 1.28, "mean": level})
    result = mcpbench.compare(table, target="y", predictions=["upper", "mean"], metric="pinball(0.9)")
    for name, found in result.summary["deciles"]["algorithms"].items():
        assert found["overall"]["actual"] == pytest.approx((table["y"] <= table[name]).mean())
        assert found["overall"]["off"] == (name == "mean")
    assert "at or below the prediction of upper" in repr(result)


def test_compare_says_how_many_rows_chose_the_thresholds():
    rng = np.random.default_rng(0)
    chance = rng.random(3000)
    table = pd.DataFrame({"y": (rng.random(3000) < chance).astype(int), "a": chance, "b": chance**2})
    result = mcpbench.compare(table, target="y", predictions=["a", "b"], costs={1: {1: -4, 0: 0}, 0: {1: 1}})
    assert f"chosen on {result.summary['details']['models']['threshold_rows']:,} rows" in repr(result)
    page = Page(report.render(result.summary, result.tables)[0])
    assert "Profit per row" in page.sections["leaderboard"] and "above its threshold" in page.sections["design"]
