"""Each kind of dependence is found by its behaviour, and tables that only resemble one keep random folds."""

import numpy as np
import pandas as pd
import pytest

from mcpbench.profile import hypotheses, sample
from mcpbench.profile.search import declared_grouping, find_split
from tests.profile import twins
from tests.profile.helpers import audit_of, sampler_of, split_of

RANDOM = ("random", None)
slow = pytest.mark.slow


def test_patients_are_found_by_the_column_that_a_person_would_name():
    assert split_of(twins.patients(rows=600)) == ("group", "subject")


@slow
@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("count", [10, 300])
def test_an_entity_needs_no_telling_name(count, shuffle):
    frame = twins.patients(count, shuffle=shuffle).rename(columns={"subject": "q7"})
    assert split_of(frame) == ("group", "q7")


@slow
def test_a_measurement_identifies_an_entity_that_has_no_column():
    assert split_of(twins.patients().drop(columns=["subject", "age"])) == ("group", "weight")


@slow
def test_a_measurement_that_also_predicts_stays_a_feature():
    frame = twins.patients().drop(columns=["subject", "age"])
    assert split_of(frame.assign(y=frame.y + frame.weight / 6)) == ("group", ["weight"])


@slow
def test_a_column_that_restates_the_target_is_a_leak_and_no_split():
    frame, rng = twins.independent()
    frame[["a2", "b2"]] = rng.normal(frame[["a", "b"]], 0.3)
    banded = frame.assign(band=pd.qcut(frame.y, 25).astype(str))
    days = pd.to_timedelta(rng.integers(100, size=len(frame)) + 100 * (frame.y > 0), unit="D")
    dated = frame.assign(closed=pd.Timestamp("2024") + days, y=frame.y > 0)
    for leaky, column in ((banded, "band"), (dated, "closed")):
        assert split_of(leaky) == RANDOM
        assert [(notice.columns[0], notice.mild) for notice in audit_of(leaky)] == [(column, False)]


@slow
def test_an_id_that_is_no_feature_can_be_the_group():
    assert split_of(twins.patients(), id=["subject"]) == ("group", "subject")


@slow
def test_coarse_columns_identify_an_entity_together():
    frame, rng = twins.independent(3000)
    who = rng.integers(300, size=len(frame))
    frame[list("pqrst")] = rng.integers(5, size=(300, 5))[who]
    frame = frame.assign(weekday=rng.integers(7, size=len(frame)), y=frame.y + rng.normal(0, 2, 300)[who])
    assert split_of(frame) == ("group", list("pqrst"))


@slow
def test_rows_without_their_entity_are_not_left_out():
    frame = twins.patients().drop(columns=["age", "weight"])
    assert split_of(frame.assign(subject=frame.subject.mask(frame.subject < 8))) == ("group", ["subject"])


@slow
def test_scattered_entities_are_found_in_samples_that_hold_few_of_them(monkeypatch):
    monkeypatch.setattr(sample, "RANDOM_ROWS", 3000)
    monkeypatch.setattr(hypotheses, "PROBE_ROWS", 2000)
    assert split_of(twins.patients(10_000, rows=100_000).drop(columns="weight")) == ("group", "subject")


@slow
def test_runs_are_cut_where_one_person_follows_another():
    frame, who = twins.wearers()
    with sampler_of(frame) as (sampler, columns):
        split = find_split(sampler, columns)
        assert declared_grouping(sampler, columns, "order") == split.grouping
    assert split.choice["kind"] == "order"
    assert split.grouping.starts == pytest.approx(np.flatnonzero(np.diff(who)) + 1, abs=1)  # a row may fit both


@slow
def test_time_order_without_a_date_and_with_one():
    frame = twins.prices()
    assert split_of(frame) == ("order", None)
    assert split_of(frame.assign(at=pd.date_range("2024", periods=len(frame), freq="h"))) == ("time", "at")


@slow
def test_an_index_that_steps_along_the_table_marks_its_order_and_stays_a_feature():
    frame, rng = twins.independent()
    month = np.arange(len(frame)) // 60
    frame = frame.assign(index_level=rng.normal(93, 1, 25).round(3)[month], y=frame.y + rng.normal(0, 2, 25)[month])
    with sampler_of(frame) as (sampler, columns):
        assert find_split(sampler, columns).grouping.starts == tuple(range(60, len(frame), 60))


def test_copies_are_found_under_new_row_numbers():
    frame = twins.oversampled(500)
    with sampler_of(frame.assign(row=np.arange(len(frame)))) as (sampler, columns):
        split = find_split(sampler, columns)
        assert declared_grouping(sampler, columns, "copies") == split.grouping
    assert (split.choice["kind"], split.grouping.columns) == ("copies", ("a", "b", "c"))


@slow
@pytest.mark.parametrize("form", ["timestamp", "text", "digits", "unix", "spreadsheet"])
def test_shocks_by_day(form):
    frame = twins.days()
    when = frame.pop("when")
    seconds = (when - pd.Timestamp("1970")).dt.total_seconds()
    forms = {"timestamp": when, "text": when.astype(str), "digits": when.dt.strftime("%Y%m%d").astype(int)}
    forms |= {"unix": seconds, "spreadsheet": seconds // 86_400 + 25_569}
    name = "sale_date" if form == "spreadsheet" else "q7"  # its numbers could be anything
    assert split_of(frame.assign(**{name: forms[form]})) == ("time", name)


@slow
def test_a_relation_that_changes_slowly_needs_a_backtest_too():
    frame, rng = twins.independent()
    day = rng.integers(700, size=len(frame))
    frame = frame.assign(
        sold=pd.Timestamp("2023") + pd.to_timedelta(day, unit="D"),
        y=frame.y + frame.c * (day - 350) / 80,
    )
    assert split_of(frame) == ("time", "sold")


@slow
@pytest.mark.parametrize("name", ["birth_date", "enrolled"])
def test_a_date_that_belongs_to_the_patient_is_no_time(name):
    frame = twins.patients()
    frame[name] = pd.Timestamp("2015") + pd.to_timedelta(frame.subject * 7919 % 3000, unit="D")
    assert split_of(frame) == ("group", "subject")


def strong_category(frame, rng):
    level = rng.integers(40, size=len(frame))
    return frame.assign(city=[f"c{i}" for i in level], region=level // 8, y=frame.y + rng.normal(0, 3, 40)[level])


def interaction(frame, rng):
    row, column = rng.integers(9, size=(2, len(frame)))
    return frame.assign(row=row, column=column, y=frame.y + rng.normal(0, 3, (9, 9))[row, column])


def birth_date(frame, rng):
    age = rng.uniform(18, 80, len(frame))
    return frame.assign(since=pd.Timestamp("2025") - pd.to_timedelta(365 * age.round(2), unit="D"), y=frame.y + age / 8)


def few_distinct_rows(frame, rng):
    kind = rng.integers(60, size=len(frame))
    return frame.iloc[kind].assign(y=rng.normal(rng.normal(0, 2, 60)[kind]))


def small_grid(frame, rng):
    grid = pd.DataFrame(rng.integers(4, size=(len(frame), 4)), columns=list("pqrs"))
    return grid.assign(y=(grid.p + grid.q * grid.r + grid.s) % 2)


INDEPENDENT = {
    "strong category": strong_category,
    "sorted by a strong category": lambda frame, rng: strong_category(frame, rng).sort_values("city"),
    "interaction": interaction,
    "birth date": birth_date,
    "few distinct rows": few_distinct_rows,
    "small grid": small_grid,
    "sorted by the target": lambda frame, rng: frame.sort_values("y"),
    "sorted by class": lambda frame, rng: frame.assign(y=frame.y > 1).sort_values("y", kind="stable"),
    "sorted by many classes": lambda frame, rng: frame.assign(y=pd.qcut(frame.y, 15).astype(str)).sort_values("y"),
    "sorted by a feature": lambda frame, rng: frame.sort_values("a"),
    "repeated customers that do not matter": lambda frame, rng: frame.assign(
        user_id=rng.integers(300, size=len(frame))
    ),
}


@slow
@pytest.mark.parametrize("case", INDEPENDENT)
def test_independent_rows_keep_random_folds(case):
    assert [split_of(INDEPENDENT[case](*twins.independent(seed=seed)), seed=seed) for seed in (0, 1)] == [RANDOM] * 2


@pytest.mark.parametrize("rows", [4, 60])
def test_tiny_and_degenerate_tables(rows):
    frame, _ = twins.independent(rows)
    frame = frame.assign(constant=1.0, once=[1.0] + [np.nan] * (rows - 1), word="same", y=np.arange(rows) % 2)
    assert split_of(frame) == RANDOM
    assert split_of(frame[["constant", "y"]]) == RANDOM
    with sampler_of(frame) as (sampler, columns):
        assert len(declared_grouping(sampler, columns, "order").starts) == min(rows, 40) - 1
