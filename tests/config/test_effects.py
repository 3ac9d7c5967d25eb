"""Each config key changes the result or is refused. The keys come from the model, so a new one is covered too."""

import functools
import sqlite3
import uuid
from contextlib import closing

import numpy as np
import pytest

import mcpbench
from mcpbench import InputError
from tests.config.keys import ALL_KEYS, EXAMPLES, nested
from tests.support.cases import slow_except
from tests.support.tables import table

TABLE = {"data.path": "table.parquet", "data.target": "y"}
RUN = TABLE | {
    "design.blocks": 3,
    "design.train_rows": 80,
    "design.test_rows": 80,
    "design.curves": False,
    "algorithms.a.estimator": "linear",
    "algorithms.b.estimator": "linear",
    "algorithms.b.include": ["noise"],
    "feature_tests": False,
    "final.folds": 2,
}
# The examples of these do not suit the file, so that reading it shows their effect.
SPOIL_THE_FILE = {key for key in ALL_KEYS if key.startswith("data.csv.")}
# These must change no result. Their effects need real workers, so commands/test_workers.py tests them.
FOR_WORKERS = {"algorithms.a.threads", "algorithms.a.resources"}


class SumOfColumns:
    """A trained model that does not name its features, so that the config decides which it gets."""

    def __init__(self, threshold):
        self.threshold = threshold

    def predict(self, X):
        return np.where(X.filter(["weak", "strong"]).sum(axis=1) > self.threshold, "yes", "no")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("effects"), np.random.default_rng(1)
    frame = table(1200).assign(day=rng.permutation(1200), customer=rng.integers(300, size=1200))
    frame["count"] = rng.integers(1, 4, size=1200)
    frame["spelt"] = rng.choice(["on", "On", "off"], size=1200)
    frame["band"] = rng.integers(20, size=1200)
    for target in ("colour", "spelt", "count", "band"):  # predictions for the other targets
        frame[f"{target} a"], frame[f"{target} b"] = rng.permutation(frame[target]), rng.permutation(frame[target])
    frame.to_parquet(folder / "table.parquet")
    frame.assign(answer=frame.y).to_parquet(folder / "leaky.parquet")
    frame[:600].to_parquet(folder / "half.parquet")
    frame.to_csv(folder / "table.csv", index=False)
    with closing(sqlite3.connect(folder / "t.db")) as connection:
        frame.to_sql("t", connection, index=False)
    return folder


def findings(result):
    """What was found, without timings or anything that only repeats the config."""
    tables = {name: frame.filter(regex="^(?!.*seconds)").to_csv() for name, frame in result.tables.items()}
    summary = result.summary
    verdict = (result.outcome, summary["gate"], sorted(summary["failed"]))
    return tables, verdict, summary["minimal_features"], summary["details"]["advice"], summary["baseline"]


def outcomes(folder, base, command):
    """Return a function from settings to the command's findings, or to its refusal."""

    @functools.cache
    def outcome(*changes):
        flat = base | {key: EXAMPLES[key].value if value is ... else value for key, value in changes}
        try:
            return findings(command(nested(flat | {"data.path": str(folder / flat["data.path"])})))
        except InputError as error:
            return error

    return outcome


@pytest.fixture(scope="module")
def run_with(folder, in_process):
    def run(config):
        return mcpbench.run(config, scheduler=in_process, no_prefect=True, out=folder / "runs" / uuid.uuid4().hex)

    return outcomes(folder, RUN, run)


@pytest.fixture(scope="module")
def compare_with(folder):
    def compare(config):
        if (target := config["data"]["target"]) == "y":
            return mcpbench.compare(config, models={"a": SumOfColumns(1), "b": SumOfColumns(3)})
        return mcpbench.compare(config, predictions=[f"{target} a", f"{target} b"])

    return outcomes(folder, TABLE, compare)


def test_findings_repeat_so_that_a_difference_shows_an_effect(run_with, compare_with):
    assert run_with(("alpha", 0.05)) == run_with()
    assert compare_with(("alpha", 0.05)) == compare_with()


@pytest.mark.parametrize("key", [key for key in ALL_KEYS if key not in FOR_WORKERS])
def test_each_key_changes_a_run(run_with, key):
    before, after = run_with(*EXAMPLES[key].needs), run_with(*EXAMPLES[key].needs, (key, ...))
    assert not isinstance(before, InputError)
    assert isinstance(after, InputError) == (key in SPOIL_THE_FILE), after
    assert after != before


@pytest.mark.parametrize(
    "key", slow_except(dict.fromkeys(ALL_KEYS), "data.group", "design.blocks", "final.folds", "margin")
)
def test_each_key_changes_a_comparison_or_is_refused(compare_with, key):
    needs = [(name, value) for name, value in EXAMPLES[key].needs if name.startswith(("data.", "metric", "margin"))]
    if key in ("data.categorical", "data.ordinal"):  # a trained model gets its features as the table holds them
        needs.append(("data.segments", ("band",)))
    before, after = compare_with(*needs), compare_with(*needs, (key, ...))
    assert not isinstance(before, InputError)
    assert after != before
