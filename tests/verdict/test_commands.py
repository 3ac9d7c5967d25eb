"""The outcome through the three commands, where something stands in the way of `ship`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mcpbench
from mcpbench.run_folder.migrate import migrate
from tests.stats.tables import reasons
from tests.support.estimators import Centroid
from tests.support.tables import table

POOR = Centroid(columns=1)


class Limited(Centroid):
    """A classifier that raises on more than `most` rows."""

    def __init__(self, columns=99, most=0):
        super().__init__(columns)
        self.most = most

    def fit(self, X, y):
        if len(y) > self.most:
            raise ValueError("too many rows")
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("algorithms", "final_rows", "expected"),
    [
        ({"good": Centroid(), "poor": POOR}, 200, []),
        ({"good": Limited(most=250), "poor": POOR}, 200, ["failed_at_larger_size"]),
        ({"good": Centroid(), "poor": Limited(1, most=250)}, 200, []),  # beaten before it failed
        ({"good": Centroid(), "poor": POOR, "broken": Limited()}, 200, ["rival_failed"]),
        ({"good": Centroid(), "poor": POOR, "small": Limited(1, most=400)}, 1000, ["rival_failed"]),
        ({"good": Limited(most=400), "poor": Limited(1, most=400)}, 1000, ["final_failed"]),
        ({"good": Limited(), "poor": Limited(1)}, 1000, ["no_scores"]),
    ],
)
def test_a_failure_stops_shipping_unless_that_rival_is_beaten(run, algorithms, final_rows, expected):
    design = {"blocks": 5, "train_rows": 300, "test_rows": 200, "curves": False}
    settings = {"design": design, "final": {"train_rows": final_rows}, "feature_tests": False, "champion": "good"}
    result = run(table(), target="y", algorithms=algorithms, **settings)
    assert (reasons(result.summary), result.outcome) == (expected, "incomplete" if expected else "ship")
    assert ("the champion, good, failed" in repr(result)) == ("good" in result.summary["failed"])


def test_a_leak_stops_shipping(run):
    frame = table().assign(leak=lambda rows: 5.0 * (rows.y == "yes"))
    result = run(frame, target="y", algorithms={"good": Centroid(), "poor": POOR}, feature_tests=False, curves=False)
    assert (result.outcome, result.best, result.summary["recommendation"]["proven"]) == (
        "possible_leak",
        ["good"],
        False,
    )


def test_a_champion_that_only_the_runner_up_is_shown_to_beat_is_not_among_the_best():
    y, shared, own = np.random.default_rng(0).normal(size=(3, 400))
    own *= 0.97 * np.sqrt(np.mean(shared**2) / np.mean(own**2))
    frame = pd.DataFrame({"y": 5 * y, "new": 5 * y + own, "tuned": 5 * y + shared, "prod": 5 * y + 1.03 * shared})
    result = mcpbench.compare(frame, target="y", predictions=["new", "tuned", "prod"], champion="prod")
    assert (result.summary["gate"]["beaten_by"], result.best) == (["tuned"], ["new", "tuned"])


@pytest.mark.parametrize(("lacking", "outcome"), [("good", "incomplete"), ("poor", "ship")])
def test_an_algorithm_cannot_win_by_having_no_score_on_some_datasets(lacking, outcome):
    noise = np.random.default_rng(0).normal(0, 0.01, (2, 14))
    scores = pd.DataFrame({"dataset": list("abcdefghijklmn"), "good": 0.9 + noise[0], "poor": 0.8 + noise[1]})
    scores.loc[:3, lacking] = np.nan
    assert mcpbench.analyze(scores, higher_is_better=True).outcome == outcome


def test_a_searchs_failed_candidate_is_a_rival_that_failed():
    noise = np.random.default_rng(0).normal(0, 0.01, (5, 3))
    splits = {f"split{fold}_test_score": noise[fold] + [0.9, 0.6, np.nan] for fold in range(5)}
    search = pd.DataFrame({"params": ["good", "poor", "broken"], **splits})
    assert (mcpbench.analyze(search).outcome, mcpbench.analyze(search[:2]).outcome) == ("incomplete", "ship")


def test_an_old_run_with_a_failed_size_or_baseline_does_not_ship():
    stored = json.loads((Path(__file__).parent.parent / "formats/2-blocks-in-time/summary.json").read_text())
    assert reasons(migrate(stored)) == []
    assert reasons(migrate(stored | {"baseline": None})) == ["baseline_failed"]
    stored["details"]["gaps"] = [{"algorithm": name, "train_rows": 9000, "cause": "x"} for name in stored["means"]]
    assert reasons(migrate(stored)) == ["failed_at_larger_size"]
