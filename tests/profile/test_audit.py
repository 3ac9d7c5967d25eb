"""Each fault is planted in a generated table, and its twin without the fault must stay quiet."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from mcpbench.profile import audit
from tests.profile.helpers import audit_of

ROWS = 4_000


def run(frame, **settings):
    """Audit the frame, whose target is y, and return each code's messages."""
    notices = audit_of(frame, **settings)
    return {code: " ".join(n.message for n in notices if n.code == code) for code, *_ in notices}


@pytest.fixture
def no_leak_search(monkeypatch):
    """Skip the audit's expensive checks, in a test that reads only another check's message."""
    monkeypatch.setattr(audit, "find_leaks", lambda *arguments: [])
    monkeypatch.setattr(audit, "made_up_rows", lambda *arguments: [])


def ordinary(seed=0, rows=ROWS, task="classification"):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    frame["kind"] = rng.choice(["p", "q", "r"], rows)
    signal = frame.a + frame.b + frame.c + rng.normal(size=rows)
    frame.loc[rng.random(rows) < 0.1, "d"] = np.nan
    return frame.assign(y=signal if task == "regression" else np.where(signal > 0.5, "yes", "no")), rng


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("rows", [30, *(pytest.param(rows, marks=pytest.mark.slow) for rows in (120, 600, ROWS))])
def test_ordinary_tables_are_quiet(task, rows):
    assert [run(ordinary(seed, rows, task)[0], seed=seed) for seed in range(2)] == [{}] * 2


@pytest.mark.slow
def test_adult_is_quiet():
    frame = pd.read_parquet(files("mcpbench") / "datasets" / "adult.parquet")
    assert run(frame.rename(columns={"income": "y"})) == {}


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


def test_degenerate_columns_and_targets_do_not_crash():
    frame, _ = ordinary(rows=300)
    frame = frame.assign(empty=np.nan, constant=1.0, huge=frame.a * 1e200, nothing=None, once=[1.0] + [np.nan] * 299)
    assert run(frame) == {}
    assert run(frame.assign(y=["rare"] * 3 + ["common"] * 297)) == {}
    assert run(frame.assign(y=[0.5] + [1.0] * 299), task="regression") == {}


def test_numbers_and_dates_saved_as_text_are_named_but_codes_are_not(no_leak_search):
    frame, rng = ordinary()
    draws = rng.integers(300, size=ROWS)
    frame["amount"] = (draws / 10).astype(str)
    frame["day"] = (np.datetime64("2024-01-01") + draws).astype(str)
    frame["postcode"] = [f"{draw * 7:04d}" for draw in draws]
    frame["floor"] = (draws % 5).astype(str)
    message = run(frame)["text_read_as"]
    assert "In 'amount', numbers are" in message and "In 'day', dates are" in message
    assert "text_read_as" not in run(frame, categorical=["amount", "day"])


def test_a_feature_with_labels_that_nearly_match_is_named_without_its_values(no_leak_search):
    frame, rng = ordinary()
    message = run(frame.assign(city=rng.choice(["Oslo", "oslo ", "Bergen"], ROWS)))["similar_labels"]
    assert "In 'city'," in message and "slo" not in message


def test_free_text_is_sent_to_its_recipe_and_an_id_is_not(no_leak_search):
    frame = ordinary()[0].assign(
        note=[f"parcel {row} came a day late" for row in range(ROWS)], code=[f"A {row}" for row in range(ROWS)]
    )
    ids, prose = run(frame)["id_like_column"].split("holds for new rows.")
    assert ("'code'" in ids, "'note'" in ids) == (True, False)
    assert "'note' holds free text" in prose
    assert "docs/reference/algorithms.md" in prose
