"""Rows made up by SMOTE must be found, and real rows that happen to lie on a line must not."""

import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from mcpbench.notices import Code
from mcpbench.profile import audit, sample
from tests.profile.helpers import audit_of
from tests.profile.smote import smote

slow = pytest.mark.slow
ROWS = 3_000


@pytest.fixture(autouse=True)
def no_search_of_columns(monkeypatch):
    monkeypatch.setattr(audit, "find_leaks", lambda *arguments: [])


def made_up(frame, **settings):
    """Return the estimated share of made-up rows in each class that is named."""
    notices = [notice for notice in audit_of(frame, **settings) if notice.code == Code.POSSIBLE_LEAK]
    assert all(not notice.mild and not notice.columns and "Pipeline" in notice.message for notice in notices)
    found = re.findall(r"(\d+)% of the rows of '(.+?)'", " ".join(notice.message for notice in notices))
    return {label: int(percent) / 100 for percent, label in found}


def real(rows=ROWS, shares=(0.85, 0.15), columns=5, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=shares)
    frame = pd.DataFrame(rng.normal(y[:, None] / 2, size=(rows, columns))).add_prefix("x")
    return frame.assign(y=np.array(list("abcd"))[y])


@pytest.mark.parametrize(
    ("added", "decimals"), [(2_100, 3), pytest.param(60, 15, marks=slow), pytest.param(9_000, 3, marks=slow)]
)
def test_the_class_and_its_share_are_named(added, decimals):
    frame = smote(real(), "b", added).round(decimals)
    assert made_up(frame) == {"b": pytest.approx(added / (frame.y == "b").sum(), abs=0.08)}


@slow
def test_only_made_up_test_rows_count_where_the_user_names_the_test_rows():
    frame = pd.concat([smote(real(), "b", 2_000).assign(part="old"), real(seed=1).assign(part="new")])
    assert made_up(frame, test="part = 'new'") == {}
    assert set(made_up(frame, test="part = 'old'")) == {"b"}


@slow
def test_several_classes():
    frame = smote(smote(real(shares=(0.6, 0.2, 0.1, 0.1)), "b", 1_200), "d", 1_500)
    assert set(made_up(frame)) == {"b", "d"}


@slow
def test_columns_that_were_scaled_for_smote_and_back():
    frame = smote(real(), "b", 2_000)
    assert set(made_up(frame.assign(x0=frame.x0 * 1e4, x1=frame.x1 * 100, row=np.arange(len(frame))))) == {"b"}


@slow
def test_a_table_ten_times_the_sample(monkeypatch):
    monkeypatch.setattr(sample, "RANDOM_ROWS", 10_000)
    assert made_up(smote(real(60_000), "b", 40_000)) == {"b": pytest.approx(40 / 49, abs=0.15)}


@slow
@pytest.mark.parametrize(("coding", "share"), [("text", 0.25), ("text", 0.67), ("ordinal", 0.25), ("one-hot", 0.67)])
def test_adult_with_its_integers_cast_back(coding, share):
    frame = pd.read_parquet(files("mcpbench") / "datasets" / "adult.parquet").dropna()[:15_000]
    y = frame.pop("income").astype(str)
    text = [name for name in frame if frame[name].dtype.kind not in "if"]
    if coding == "ordinal":
        frame = frame.assign(**{name: pd.factorize(frame[name], sort=True)[0] for name in text})
    elif coding == "one-hot":
        frame = pd.get_dummies(frame, columns=text, dtype=int)
    found = made_up(smote(frame.assign(y=y), ">50K", int((y == ">50K").sum() * share / (1 - share))))
    assert set(found) == {">50K"}
    assert share / 3 < found[">50K"] < share + 0.05


def look_alikes(kind):
    rng = np.random.default_rng(0)
    frame = real()
    is_rare = frame.y == "b"
    time = np.arange(ROWS) / 300
    series = pd.DataFrame({f"x{index}": np.sin(time * (1 + index / 3) + index) for index in range(4)}).round(3)
    series["y"] = series.x0 > 0.7
    copies = frame[is_rare].sample(2_000, replace=True, random_state=0)
    return {
        "lattice": pd.DataFrame(rng.integers(4 + 5 * is_rare.to_numpy()[:, None], size=(ROWS, 4)))
        .add_prefix("x")
        .assign(y=frame.y),
        "collinear": frame.assign(x1=2 * frame.x0, x2=1 - frame.x0, x3=frame.x0, x4=frame.x0 / 3),
        "collinear in one class": frame[["x0", "x1", "x2", "y"]].assign(
            x1=frame.x1.mask(is_rare, 2 * frame.x0), x2=frame.x2.mask(is_rare, -frame.x0)
        ),
        "sums": frame.assign(x2=frame.x0 + frame.x1, x3=frame.x0 - frame.x1, x4=frame.x0).round(2),
        "two columns": frame[["x0", "x1", "y"]].round(2),
        "copies": pd.concat([frame, copies]),
        "jittered copies": pd.concat([frame, copies.assign(x0=copies.x0 + rng.normal(0, 0.01, 2_000))]).round(3),
        "series": series,
        "shuffled series": series.sample(frac=1, random_state=0),
    }[kind]


@slow
@pytest.mark.parametrize(
    "kind",
    [
        *("lattice", "collinear", "collinear in one class", "sums", "two columns"),
        *("copies", "jittered copies", "series", "shuffled series"),
    ],
)
def test_real_rows_are_not_called_made_up(kind):
    assert made_up(look_alikes(kind)) == {}
