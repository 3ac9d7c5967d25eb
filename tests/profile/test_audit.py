"""Each fault is planted in a generated table, and its twin without the fault must stay quiet."""

from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from mcpbench.table.profile import checks as audit_module
from mcpbench.table.profile.checks import audit
from mcpbench.table.profile.leaks import find_leaks

from mcpbench.task import Task

ROWS = 4_000


def run(frame, task="classification", group=None, has_time=False, seed=0, loaded=None, declared=()):
    """Audit random blocks of the frame, whose target is y. Returns each code's messages."""
    rng = np.random.default_rng(seed)
    block = rng.integers(8, size=len(frame))[np.arange(len(frame)) if group is None else group]

    def load(index):
        position = np.flatnonzero(block == index)
        if loaded is not None:
            loaded.append(index)
        X = frame.drop(columns="y").iloc[position].reset_index(drop=True)
        X = X.apply(lambda column: column.astype(float if column.dtype.kind in "fiub" else "category"))
        groups = None if group is None else group[position]
        return SimpleNamespace(X=X, y=frame.y.to_numpy()[position], position=position, group=groups)

    notices = audit(
        lambda blocks: load(*blocks),
        lambda blocks: load(5 + blocks[0]),
        task=Task(task),
        features=[name for name in frame if name != "y"],
        target="y",
        train_blocks=5,
        test_blocks=3,
        table_rows=len(frame),
        seed=seed,
        has_time=has_time,
        has_group=group is not None,
        declared=declared,
    )
    return {code: " ".join(n.message for n in notices if n.code == code) for code, *_ in notices}


@pytest.fixture
def no_leak_search(monkeypatch):
    """Skip the audit's one expensive check, in a test that reads only another check's message."""
    monkeypatch.setattr(audit_module, "find_leaks", lambda *arguments: [])


def ordinary(seed=0, rows=ROWS, task="classification"):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    frame["kind"] = rng.choice(["p", "q", "r"], rows)
    signal = frame.a + frame.b + frame.c + rng.normal(size=rows)
    frame.loc[rng.random(rows) < 0.1, "d"] = np.nan
    return frame.assign(y=signal if task == "regression" else np.where(signal > 0.5, "yes", "no")), rng


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("rows", [30, 120, *(pytest.param(rows, marks=pytest.mark.slow) for rows in (600, ROWS))])
def test_ordinary_tables_are_quiet(task, rows):
    assert [run(ordinary(seed, rows, task)[0], task, seed=seed) for seed in range(4)] == [{}] * 4


@pytest.mark.slow
def test_adult_is_quiet():
    frame = pd.read_parquet(files("mcpbench") / "datasets" / "adult.parquet")
    assert run(frame.rename(columns={"income": "y"})) == {}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_departure_delay_twin_leaks_even_when_other_columns_rebuild_it(task):
    rng = np.random.default_rng(0)
    planned = rng.uniform(300, 1400, ROWS)
    delay = rng.exponential(50, ROWS) * (rng.random(ROWS) < 0.25 + planned / 10_000) - 3
    arrival = delay + rng.normal(0, 14, ROWS)
    frame = pd.DataFrame({"planned": planned, "left": planned + delay, "dep_delay": delay, "miles": rng.random(ROWS)})
    frame["y"] = arrival if task == "regression" else arrival > 15
    assert run(frame, task)["possible_leak"].startswith("'dep_delay'")
    assert run(frame.drop(columns=["dep_delay", "left"]), task) == {}


@pytest.mark.slow
def test_bank_twin_has_a_leak_and_a_drift_that_a_time_split_answers():
    rng = np.random.default_rng(0)
    when = np.linspace(0, 1, 3 * ROWS)
    y = rng.random(len(when)) < 0.03 + 0.45 * when**5
    frame = pd.DataFrame({name: when + rng.normal(0, 0.02, len(y)) for name in ("rate", "jobs", "prices")})
    frame = frame.assign(
        duration=rng.lognormal(5 + 1.1 * y, 0.7), age=rng.normal(size=len(y)), y=np.where(y, "yes", "no")
    )
    messages = run(frame)
    assert messages["possible_leak"].startswith("'duration' carries most of the prediction")
    assert "the share of 'yes'" in messages["target_drift"]
    assert "data.time" in messages["target_drift"]
    assert set(run(frame.drop(columns="duration"))) == {"target_drift"}
    assert set(run(frame, has_time=True)) == {"possible_leak"}


@pytest.mark.parametrize("form", ["label", "gap", "zero", "threshold"])
def test_column_that_gives_a_rare_class_away(form):
    frame, rng = ordinary()
    amount = rng.random(ROWS)
    y = amount > 0.97
    leak = {
        "label": np.where(y, "secret-closed", "secret-open"),
        "gap": np.where(y, rng.random(ROWS), np.nan),
        "zero": y * rng.random(ROWS),
        "threshold": amount,
    }[form]
    message = run(frame.assign(y=y, refund=leak))["possible_leak"]
    assert message.startswith("'refund' alone nearly gives 'y' away")
    assert "secret" not in message


def test_one_honest_signal_is_a_mild_warning_and_a_giveaway_is_not():
    rng = np.random.default_rng(0)
    columns, fit = {f"x{index}": rng.normal(size=ROWS) for index in range(5)}, np.arange(ROWS) % 2 == 0
    for noise, mild in ((0.8, True), (0.02, False)):
        y = (columns["x0"] + rng.normal(0, noise, ROWS) > 0).astype(int)
        assert [notice.mild for notice in find_leaks(columns, y, True, fit, "y", 0)] == [mild]


@pytest.mark.slow
def test_leak_of_many_classes():
    frame, rng = ordinary()
    y = rng.integers(40, size=ROWS)
    assert "possible_leak" not in run(frame.assign(y=y))
    assert run(frame.assign(y=y, code=[f"c{label}" for label in y]))["possible_leak"].startswith("'code'")


def test_ids_are_told_from_measurements():
    frame, rng = ordinary()
    ids = {
        "counter": np.arange(ROWS),
        "shuffled": rng.permutation(ROWS) + 10_000,
        "token": [f"t{i}" for i in rng.permutation(ROWS)],
        "orderId": rng.integers(10**12, size=ROWS),
    }
    measurements = {
        "paid": rng.integers(10**9, size=ROWS),
        "created": np.cumsum(rng.integers(1, 600, ROWS)),
        "zip": [f"z{i}" for i in rng.integers(500, size=ROWS)],
        "plan_id": rng.integers(5, size=ROWS),
    }
    messages = run(frame.assign(**ids, **measurements))
    assert set(messages) == {"id_like_column"}
    assert messages["id_like_column"].startswith("'counter', 'shuffled', 'token', 'orderId' each have")
    assert not any(repr(name) in messages["id_like_column"] for name in measurements)


def test_groups_explain_a_shared_id_and_clustered_targets():
    frame, rng = ordinary()
    group = np.arange(ROWS) // 40
    frame = frame.assign(y=(rng.random(100) < 0.5)[group], customer_id=group)
    assert "data.group" in run(frame)["id_like_column"]
    assert run(frame.drop(columns="customer_id"), group=group) == {}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_copies_are_found_under_new_ids(task, no_leak_search):
    frame, rng = ordinary(task=task)
    frame = pd.concat([frame, frame[:400]]).iloc[rng.permutation(ROWS + 400)]
    message = run(frame.assign(row=np.arange(len(frame))), task)["duplicate_rows"]
    # 800 of 4,400 rows have a twin, which is in training five times in eight.
    assert float(message.partition("%")[0]) == pytest.approx(100 * 800 / 4400 * 5 / 8, abs=2.5)
    assert "few distinct values" not in message


def test_coincidences_of_few_values_are_not_called_copies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(4, size=(ROWS, 6)), columns=list("abcdey"))
    assert run(frame) == {}
    related = frame.assign(f=frame.a, g=frame.b, h=frame.c)
    assert "few distinct values" in run(related)["duplicate_rows"]


def test_drift_of_a_number_and_of_a_rare_class(no_leak_search):
    frame, rng = ordinary(task="regression")
    assert "its mean" in run(frame.assign(y=frame.y + np.linspace(0, 2, ROWS)), "regression")["target_drift"]
    late = (np.arange(ROWS) > 0.9 * ROWS) & (rng.random(ROWS) < 0.1)
    assert "the share of 'true'" in run(frame.assign(y=late))["target_drift"]


def test_degenerate_columns_and_targets_do_not_crash():
    frame, _ = ordinary(rows=300)
    frame = frame.assign(empty=np.nan, constant=1.0, nothing=None, once=[1.0] + [np.nan] * 299)
    assert run(frame) == {}
    assert run(frame.assign(y=["rare"] + ["common"] * 299)) == {}
    assert run(frame.assign(y=1.0), "regression") == {}


def test_only_the_blocks_that_fill_the_sample_are_read(monkeypatch, no_leak_search):
    monkeypatch.setattr(audit_module, "SAMPLE_CELLS", 5 * 600)
    loaded = []
    run(ordinary()[0], loaded=loaded)
    assert loaded == [0, 1, 5, 6]


def test_numbers_and_dates_saved_as_text_are_named_but_codes_are_not(no_leak_search):
    frame, rng = ordinary()
    draws = rng.integers(300, size=ROWS)
    frame["amount"] = (draws / 10).astype(str)
    frame["day"] = (np.datetime64("2024-01-01") + draws).astype(str)
    frame["postcode"] = [f"{draw * 7:04d}" for draw in draws]
    frame["floor"] = (draws % 5).astype(str)
    message = run(frame)["text_read_as"]
    assert "In 'amount', numbers are" in message and "In 'day', dates are" in message
    assert "text_read_as" not in run(frame, declared=["amount", "day"])


def test_a_feature_with_labels_that_nearly_match_is_named_without_its_values(no_leak_search):
    frame, rng = ordinary()
    message = run(frame.assign(city=rng.choice(["Oslo", "oslo ", "Bergen"], ROWS)))["similar_labels"]
    assert "In 'city'," in message and "slo" not in message


def test_free_text_is_sent_to_its_recipe_and_an_id_is_not(no_leak_search):
    frame = ordinary()[0].assign(
        note=[f"parcel {row} came a day late" for row in range(ROWS)], code=[f"A {row}" for row in range(ROWS)]
    )
    ids, prose = run(frame)["id_like_column"].split("data.exclude.")
    assert ("'code'" in ids, "'note'" in ids) == (True, False)
    assert "'note' holds free text" in prose
    assert "docs/estimators.md" in prose
