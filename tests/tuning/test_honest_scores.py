"""No row that chose a setting, a threshold or a weight scores it, as the estimators themselves see it."""

import numpy as np
import pandas as pd
import pytest

from tests.support.tables import table
from tests.tuning.estimators import SEEN, Guess, settings, shrunk

SPLITS = {
    "random": {"split": "random"},
    "group": {"group": "customer"},
    "time": {"time": "day"},
    "group and time": {"group": "customer", "time": "day"},
    "own test rows": {"test": "day >= 150"},
}


def with_rows(rows, path):
    rng = np.random.default_rng(1)
    frame = table(rows).assign(row=np.arange(rows), customer=rng.integers(rows // 4, size=rows))
    frame.assign(day=rng.integers(200, size=rows)).to_parquet(path)
    return pd.read_parquet(path)


@pytest.mark.parametrize(
    ("rows", "split"), [*((4000, split) for split in SPLITS), (900, "random"), (900, "group"), (900, "time")]
)
def test_no_row_that_chose_something_scores_it(run, tmp_path, rows, split):
    frame = with_rows(rows, tmp_path / "table.parquet")
    algorithms = {"strong": shrunk("strong", 3), "weak": shrunk("weak", 3)}
    config = settings(tmp_path / "table.parquet", algorithms, blend=True, metric="f1")
    config["data"] = {"path": config["data"]["path"], "target": "y", **SPLITS[split]}
    config["final"] = {} if "test" in SPLITS[split] else config["final"]
    SEEN.clear()
    summary = run(config).summary
    assert set(summary["means"]) == {"strong", "weak", "blend"} and summary["tuning"]["blend"]["threshold"]
    is_nested = summary["details"]["search"]["in_each_training_set"]
    assert is_nested == (rows < 2000) or split == "group and time"

    choosing = {}  # by setting; a search's settings are all tried on the same rows, which also choose its weights
    for _, scale, purpose, _, seen in SEEN:
        if purpose == "trial":
            choosing.setdefault(scale, set()).update(seen)
    trained, checked = set(), 0
    previous = None
    for _, scale, purpose, _, seen in SEEN:
        is_same_fit, previous = previous == "training", purpose
        if purpose == "training":  # this covers the rows that chose its threshold
            trained = (trained if is_same_fit else set()) | seen
        elif purpose == "scoring":
            assert not seen & trained
            if is_nested and scale not in choosing:  # the defaults
                continue
            chose = frame.iloc[sorted(choosing[scale] if is_nested else set().union(*choosing.values()))]
            scored = frame.iloc[sorted(seen)]
            assert not set(chose.row) & set(scored.row)
            assert "group" not in split or not set(chose.customer) & set(scored.customer)
            assert "time" not in split or chose.day.max() <= scored.day.min()
            checked += 1
    assert checked >= 8


def test_the_blocks_reserve_chooses_nothing_where_only_the_fewest_features_have_folds(run, tmp_path):
    with_rows(4000, tmp_path / "table.parquet")
    algorithms = {"strong": shrunk("strong", 2), "weak": shrunk("weak", None)}
    SEEN.clear()
    result = run(settings(tmp_path / "table.parquet", algorithms, final=False, minimal_features=["weak"], margin=0.02))
    assert result.summary["reserved"]["value"]
    chose = set().union(*(seen for _, _, purpose, _, seen in SEEN if purpose == "trial"))
    assert not any(seen & chose for column, _, purpose, _, seen in SEEN if (column, purpose) == ("strong", "scoring"))


@pytest.mark.parametrize("rows", [1500, 3000])
def test_on_noise_the_best_of_many_trials_leaves_the_score_at_chance(run, rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 60))).add_prefix("x").assign(y=rng.random(rows) < 0.5)
    guess = {"estimator": Guess(), "preprocess": "none"}
    algorithms = {"tuned": guess | {"tune": {"draw": {"low": 1, "high": 10**6}}, "trials": 40}, "plain": guess}
    config = settings("", algorithms, metric="roc_auc", final={"folds": 2})
    result = run(frame, target="y", split="random", **{key: config[key] for key in config if key != "data"})
    trials = result.tables["trials"]
    standard_error = 1 / np.sqrt(3 * len(result.predictions("tuned")))
    assert trials.value.max() > 0.5 + 2 * standard_error  # what the search itself would have reported
    assert abs(result.summary["means"]["tuned"] - 0.5) < 3 * standard_error
    assert result.outcome == "no_better_than_baseline"
