import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mcpbench.config.model import FinalConfig
from mcpbench.errors import InputError
from mcpbench.partition.cut import Cutter
from mcpbench.partition.cut_final import FinalCutter, NoFinalError
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.rules import placement
from tests.support.cutting import Workers, counts_of, in_parts, people, with_column, work_for, write, write_parts

DESIGN = Design("blocked", 4, 4, 60, 60)
DAY = 86_400


def final_of(path, *, design=DESIGN, needed=None, data=None, **settings):
    counts = counts_of(path, **data or {})
    cutter = Cutter(counts, 0, work_for(path), Workers())
    blocks = cutter.blocks(design)
    return blocks, FinalCutter(cutter, blocks, FinalConfig(**settings), needed).at(settings.get("train_rows") or 10**6)


def sides(final):
    return [(final.stored.load_train(s), final.stored.load_test(s)) for s in final.splits]


def reserve(final):
    return final.stored.load([len(final.stored.sizes) - 1])


def test_each_row_is_tested_once_and_the_reserve_is_one_that_no_fit_sees(tmp_path):
    blocks, final = final_of(write(tmp_path / "t.parquet", people(3003)))
    folds, reserved = sides(final), set(reserve(final).position)
    assert sorted([*(row for _, test in folds for row in test.position), *reserved]) == list(range(3003))
    assert all(sorted([*train.position, *test.position, *reserved]) == list(range(3003)) for train, test in folds)
    assert (len(folds), final.reserved_rows, final.train_rows) == (10, 300, 2433)
    assert reserved <= set(reserve(blocks).position)
    assert np.ptp([(test.y == "yes").sum() for _, test in folds]) <= 1


def test_a_small_table_has_no_reserve_and_folds_do_not_depend_on_files(tmp_path):
    table = people(700)
    one, many = (
        final_of(p)[1] for p in (write(tmp_path / "t.parquet", table), write_parts(tmp_path / "p", in_parts(table, 7)))
    )
    assert (one.reserved_rows, one.train_rows) == (0, 630)
    assert [test.position.tolist() for _, test in sides(one)] == [test.position.tolist() for _, test in sides(many)]


@pytest.mark.parametrize("most", [400, 1001])
def test_the_cap_is_the_training_size(tmp_path, most):
    _, final = final_of(write(tmp_path / "t.parquet", people(3000)), train_rows=most, folds=5)
    assert max(len(train.y) for train, _ in sides(final)) == final.train_rows == most


@pytest.mark.parametrize("most", [None, 5000])
@pytest.mark.parametrize("looked_at", [16, 65_536])
def test_no_group_is_in_two_folds_or_in_the_reserve_too(tmp_path, monkeypatch, looked_at, most):
    monkeypatch.setattr(placement, "LEAST_GROUPS", looked_at)
    groups = np.random.default_rng(0).integers(0, 4000, 30_000)
    path = write(tmp_path / "t.parquet", with_column(people(30_000), "g", pa.array(groups)))
    blocks, final = final_of(path, data={"group": "g"}, train_rows=most)
    tests = [test for _, test in sides(final)]
    held = [set(groups[rows.position]) for rows in (*tests, reserve(final))]
    assert sum(map(len, held)) == len(set().union(*held))
    seen = blocks.stored.load(range(DESIGN.blocks)).position
    assert held[-1].isdisjoint(groups[seen])
    assert np.ptp([len(test.y) for test in tests]) < 0.05 * len(tests[0].y)
    assert np.ptp([np.mean(test.y == "yes") for test in tests]) < 0.02
    if most:
        assert 0.97 * most < final.train_rows <= most
    else:
        assert sum(final.stored.sizes) == 30_000


def test_a_ranking_metric_gets_as_many_folds_as_its_rare_class_can_fill(tmp_path):
    path = write(tmp_path / "t.parquet", with_column(people(900), "y", pa.array(["yes"] * 7 + ["no"] * 893)))
    _, final = final_of(path, needed=["yes"])
    assert len(sides(final)) == 6
    assert all("yes" in test.y for _, test in sides(final))
    with pytest.raises(NoFinalError, match=r"holds only 'no'.*fewer final\.folds"):
        final_of(path, needed=["yes"], folds=10)


def timed(path, times, **columns):
    table = with_column(people(len(times)), "t", pa.array(times))
    for name, values in columns.items():
        table = with_column(table, name, pa.array(values))
    return write(path / "t.parquet", table)


def days(rows=4000, count=365):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, count, rows), "D")


def test_monthly_periods_train_on_just_their_window_before_the_gap(tmp_path):
    times = days()
    _, final = final_of(timed(tmp_path, times), data={"time": "t"}, periods="1 month", window="2 months", gap="7 days")
    assert (len(final.periods), final.periods[0], final.reserved_rows) == (9, "2024-04-01 to 2024-04-30", 0)
    for month, (train, test) in enumerate(sides(final), 4):
        end = pd.Timestamp(2024, month, 1) - pd.Timedelta(days=7)
        assert set(test.position) == set(np.flatnonzero(times.month == month))
        assert set(train.position) == set(np.flatnonzero((times < end) & (times >= end - pd.DateOffset(months=2))))


def test_a_time_with_a_zone_is_cut_by_its_own_calendar_through_a_change_of_the_clocks(tmp_path):
    times = pd.date_range("2024-06-01", "2024-12-31 23:00", freq="h", tz="America/New_York")
    _, final = final_of(timed(tmp_path, times), data={"time": "t"}, periods="1 month", gap="30 days")
    assert final.periods[-1] == "2024-12-01 to 2024-12-31"
    for month, (train, test) in zip(range(9, 13), sides(final), strict=True):
        end = pd.Timestamp(2024, month, 1) - pd.Timedelta(days=30)
        assert set(test.position) == set(np.flatnonzero(times.month == month))
        assert set(train.position) == set(np.flatnonzero(times.tz_localize(None) < end))


def test_counted_periods_keep_each_time_whole_and_stay_under_the_cap(tmp_path):
    times = np.random.default_rng(0).integers(0, 40, 4000)
    _, final = final_of(timed(tmp_path, times), data={"time": "t"}, periods=6, gap=2, train_rows=1000)
    held = [set(test.time) for _, test in sides(final)]
    assert (len(held), sum(map(len, held))) == (6, len(set().union(*held)))
    assert all(train.time.max() == test.time.min() - 3 for train, test in sides(final))
    assert 900 < max(len(train.y) for train, _ in sides(final)) == final.train_rows <= 1000


def test_with_groups_only_those_on_both_sides_of_a_period_give_up_rows(tmp_path):
    times = np.arange(6000)
    groups = np.where(times % 2, times // 10, 1000 + times % 200)  # brief ones, and ones that last throughout
    _, final = final_of(timed(tmp_path, times, g=groups), data={"time": "t", "group": "g"}, periods=3)
    for train, test in sides(final):
        assert set(groups[train.position]).isdisjoint(groups[test.position])
        assert set(range(1, int(test.time.min()) - 10, 2)) <= set(train.position)
        assert (test.position % 2 == 0).any()
    assert final.train_rows == len(sides(final)[-1][0].y)


def test_periods_that_cannot_be_scored_are_named(tmp_path):
    times = days()
    times = times[times.month != 6]
    y = np.where((times.month == 9) | (np.arange(len(times)) % 2 == 0), "no", "yes")
    _, final = final_of(timed(tmp_path, times, y=y), data={"time": "t"}, needed=["yes"], periods="month")
    (notice,) = final.notices
    assert "2024-06-01 has no rows; 2024-09-01 to 2024-09-30 holds only 'no'" in notice.message
    assert [split.place for split in final.splits] == list(range(len(final.periods)))


@pytest.mark.parametrize(
    ("times", "settings", "message"),
    [
        (np.arange(900), {"periods": "1 month"}, "holds numbers. Give a count"),
        (days(), {"gap": 7}, "Give a unit: 7 days"),
        (days(), {"periods": "1 hour"}, "limit of 200"),
        (days(), {"periods": "1 year"}, "fewer than two periods"),
        (days(), {"gap": "2 years"}, "fewer than two periods"),
    ],
)
def test_lengths_that_do_not_suit_the_time_are_refused(tmp_path, times, settings, message):
    with pytest.raises(InputError, match=message):
        final_of(timed(tmp_path, times), data={"time": "t"}, **settings)
