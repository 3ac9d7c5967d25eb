"""How a worker's cores and memory are shared among its units."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcpbench.execution.cluster import Submission
from mcpbench.execution.runner import with_idle_cores
from mcpbench.execution.slots import Grant, Needs, Slots
from tests.support.processes import until


def never():
    return False


@pytest.mark.parametrize(
    ("needs", "grant"),
    [
        (Needs(), Grant(1, 100)),
        (Needs(threads=3), Grant(3, 300)),
        (Needs(threads=9), Grant(4, 400)),
        (Needs(memory=101), Grant(1, 200)),
        (Needs(memory=999), Grant(1, 400)),
        (Needs(memory=101, patience=0), Grant(2, 200)),
        (Needs(patience=0, most_threads=9), Grant(4, 400)),
    ],
)
def test_a_unit_gets_the_slots_that_its_threads_or_its_memory_take(needs, grant):
    with Slots(4, 400).held(needs, never) as given:
        assert given == grant


def test_units_never_hold_more_than_the_worker_has():
    slots = Slots(4, 400)
    lock = threading.Lock()
    held = [0]

    def work(number):
        needs = Needs(threads=1 + number % 3, memory=70 * (number % 5), patience=0, most_threads=number % 4)
        with slots.held(needs, never) as grant:
            with lock:
                held.append(held[-1] + grant.threads)
            time.sleep(0.002)
            with lock:
                held.append(held[-1] - grant.threads)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(60)))
    assert (max(held), held[-1], len(held)) == (4, 0, 121)


def test_a_large_unit_is_not_passed_over_and_one_that_is_abandoned_stops_waiting():
    slots = Slots(2, None)
    order = []
    waiting = set()

    def work(name, threads):
        with slots.held(Needs(threads), lambda: waiting.add(name)):
            order.append(name)

    with ThreadPoolExecutor(2) as pool, slots.held(Needs(), never):
        for name, threads in (("large", 2), ("small", 1)):
            pool.submit(work, name, threads)
            until(lambda name=name: name in waiting, f"{name} to wait")
        with slots.held(Needs(), lambda: True) as grant:
            assert grant is None
    assert order == ["large", "small"]


def test_idle_cores_are_waited_for_only_briefly():
    slots = Slots(2, None)
    with slots.held(Needs(), never), slots.held(Needs(patience=0.01, most_threads=2), never) as grant:
        assert grant.threads == 1


@pytest.mark.parametrize(
    ("large", "slots", "threads"), [(1, 2, [2]), (2, 2, [1, 1]), (3, 2, [1, 1, 2]), (2, 8, [4, 4]), (1, 0, [1])]
)
def test_the_last_large_fits_divide_the_slots(large, slots, threads):
    tasks = [*[Submission(int, needs=Needs(patience=1))] * large, Submission(int)]
    assert [task.needs.most_threads for task in with_idle_cores(tasks, slots)] == [*threads, 1]
