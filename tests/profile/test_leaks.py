"""Leaks are planted in generated tables. All must be listed at once, and no honest column may stop a run."""

import numpy as np
import pandas as pd
import pytest

from mcpbench.notices import Code
from tests.profile.helpers import audit_of
from tests.profile.test_audit import ROWS, ordinary
from tests.support.tables import table

slow = pytest.mark.slow


def leak_of(frame, **settings):
    """Return the one warning of a leak, or None."""
    leaks = [notice for notice in audit_of(frame, **settings) if notice.code == Code.POSSIBLE_LEAK]
    assert len(leaks) <= 1
    return leaks[0] if leaks else None


def flights(task="classification", seed=0, rows=ROWS):
    """Return flights whose times are written as hhmm, and whose target is the delay on arrival."""
    rng = np.random.default_rng(seed)
    planned = rng.integers(60, 270, rows) * 5
    duration = rng.integers(50, 350, rows)
    delay = np.round(rng.exponential(50, rows) * (rng.random(rows) < 0.2 + planned / 10_000) - 3)
    arrival = np.round(delay - 3 + 12 * rng.standard_t(5, rows))

    def clock(minutes):
        return minutes // 60 % 24 * 100 + minutes % 60

    frame = pd.DataFrame(
        {
            "dep_time": clock(planned + delay),
            "sched_dep_time": clock(planned),
            "dep_delay": delay,
            "sched_arr_time": clock(planned + duration),
            "arr_time": clock(planned + duration + arrival),
            "distance": duration * 7 + rng.integers(100, size=rows),
            "hour": planned // 60,
        }
    )
    return frame.assign(y=arrival) if task == "regression" else frame.assign(arr_delay=arrival, y=arrival > 15)


@pytest.mark.parametrize("task", ["classification", pytest.param("regression", marks=slow)])
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=slow)])
def test_every_outcome_of_a_flight_is_listed_at_once_and_no_plan(task, seed):
    frame = flights(task, seed)
    leak = leak_of(frame)
    assert set(leak.columns) == {"arr_delay", "arr_time", "dep_delay", "dep_time"} & set(frame)
    assert not leak.mild
    assert "'dep_time' minus 'sched_dep_time'" in leak.message
    assert leak_of(frame.drop(columns=list(leak.columns))) is None


@slow
@pytest.mark.parametrize("left", [["dep_delay", "dep_time"], ["dep_delay"], ["dep_time"]])
def test_the_departure_is_a_strong_leak_without_the_arrival(left):
    dropped = {"arr_delay", "arr_time", "dep_delay", "dep_time"} - set(left)
    leak = leak_of(flights(rows=12_000).drop(columns=list(dropped)))
    assert (set(leak.columns), leak.mild) == (set(left), False)


@pytest.mark.parametrize("form", ["label", *(pytest.param(form, marks=slow) for form in ("gap", "zero", "threshold"))])
def test_column_that_gives_a_rare_class_away(form):
    frame, rng = ordinary()
    amount = rng.random(ROWS)
    y = amount > 0.97
    refund = {
        "label": np.where(y, "secret-closed", "secret-open"),
        "gap": np.where(y, rng.random(ROWS), np.nan),
        "zero": y * rng.random(ROWS),
        "threshold": amount,
    }[form]
    leak = leak_of(frame.assign(y=y, refund=refund))
    assert leak.message.startswith("'refund' alone nearly gives 'y' away")
    assert "secret" not in leak.message


@pytest.mark.parametrize(
    ("noise", "mild"), [(0.8, True), (0.02, False), *(pytest.param(noise, True, marks=slow) for noise in (0.3, 0.5))]
)
def test_one_honest_signal_is_a_mild_warning_and_a_giveaway_is_not(noise, mild):
    frame, rng = ordinary()
    leak = leak_of(frame.assign(y=frame.a + rng.normal(0, noise, ROWS) > 0))
    assert (leak.columns, leak.mild) == (("a",), mild)


@slow
@pytest.mark.parametrize("rows", [400, 3000])
def test_an_honest_signal_is_never_strong(rows):
    leaks = [leak_of(table(rows, seed), seed=seed) for seed in range(3)]
    assert all(leak is None or (leak.mild and leak.columns == ("strong",)) for leak in leaks)


@slow
def test_a_weak_column_that_a_model_cannot_do_without_is_mild():
    rng = np.random.default_rng(0)
    when = np.linspace(0, 1, 3 * ROWS)
    y = rng.random(len(when)) < 0.03 + 0.45 * when**5
    frame = pd.DataFrame({name: when + rng.normal(0, 0.02, len(y)) for name in ("rate", "jobs", "prices")})
    frame = frame.assign(duration=rng.lognormal(5 + 1.1 * y, 0.7), age=rng.normal(size=len(y)), y=y)
    leak = leak_of(frame)
    assert leak.message.startswith("'duration' carries most of the prediction")
    assert (leak.columns, leak.mild) == (("duration",), True)


@slow
def test_near_copies_do_not_hide_each_other():
    frame, rng = ordinary()
    y = rng.random(ROWS) < 0.3
    seconds = rng.lognormal(5 + 2.5 * y)
    leak = leak_of(frame.assign(y=y, seconds=seconds, cost=np.sqrt(seconds) * rng.lognormal(0, 0.1, ROWS)))
    assert set(leak.columns) == {"seconds", "cost"}


@slow
def test_the_strongest_suspect_comes_first_and_makes_the_warning_strong():
    frame = table().assign(refund=lambda rows: rows.y == "yes")
    leak = leak_of(frame)
    assert (leak.columns, leak.mild) == (("refund", "strong"), False)


@slow
def test_a_long_list_is_cut_short_in_the_message_only():
    frame, rng = ordinary(rows=600)
    copies = {f"copy{index}": (frame.y == "yes") + rng.random(600) / 2 for index in range(20)}
    leak = leak_of(frame.assign(**copies))
    assert set(leak.columns) == set(copies)
    assert leak.message.endswith("; 12 more may leak too.")


@slow
def test_leak_of_many_classes():
    frame, rng = ordinary()
    y = np.char.add("k", rng.integers(40, size=ROWS).astype(str))
    assert leak_of(frame.assign(y=y)) is None
    assert leak_of(frame.assign(y=y, code=np.char.add("c", y))).columns == ("code",)


@slow
def test_a_known_column_makes_no_other_look_dominant():
    frame = table()
    frame["second"] = np.random.default_rng(1).normal(2.0 * (frame.y == "yes"))
    assert leak_of(frame, known=["strong"]) is None
    assert leak_of(table().assign(refund=frame.y == "yes"), known=["refund"]) is None


@slow
def test_a_known_column_hides_no_other_leak():
    assert set(leak_of(flights(), known=["dep_delay"]).columns) == {"arr_delay", "arr_time"}
    assert leak_of(flights().drop(columns=["arr_delay", "arr_time"]), known=["dep_delay"]) is None
    assert set(leak_of(flights(), known=["arr_delay"]).columns) == {"arr_time", "dep_delay", "dep_time"}


def batches(signal):
    """Return ten stacked batches in which one class or the other prevails, and features with this much signal."""
    rng = np.random.default_rng(0)
    y = rng.random(ROWS) < np.repeat([0.25, 0.75] * 5, ROWS // 10)
    return pd.DataFrame({"row": np.arange(ROWS), **{name: rng.normal(signal * y) for name in "abc"}, "y": y})


@pytest.mark.parametrize("signal", [0, pytest.param(2, marks=slow)])
def test_a_row_number_that_tells_the_batch_is_a_strong_leak_and_warned_of_once(signal):
    (leak,) = audit_of(batches(signal))
    assert (leak.code, leak.columns, leak.mild) == (Code.POSSIBLE_LEAK, ("row",), False)


@slow
def test_a_row_number_that_starts_again_in_each_sorted_batch_is_a_strong_leak():
    frame = batches(1).sample(frac=1, random_state=0)
    parts = [frame[start : start + 500].sort_values("y").assign(row=np.arange(500)) for start in range(0, ROWS, 500)]
    frame = pd.concat(parts)
    leak = leak_of(frame.assign(y=frame.y ^ (np.random.default_rng(0).random(ROWS) < 0.2)))
    assert (leak.columns, leak.mild) == (("row",), False)


@slow
def test_a_row_number_is_no_leak_if_the_split_or_the_user_answers_for_it():
    frame = batches(1)
    assert leak_of(frame.assign(day=frame.row // 20), time="day") is None
    assert leak_of(frame.assign(day=frame.row % 200), time="day").columns == ("row",)
    assert leak_of(frame, known=["row"]) is None
    rng = np.random.default_rng(0)
    patients = frame.assign(patient=frame.row // 20, y=(rng.random(200) < 0.5)[frame.row // 20])
    assert leak_of(patients).columns[0] in ("row", "patient")
    assert leak_of(patients, group="patient") is None
