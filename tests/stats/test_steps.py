"""The intervals on disjoint sets and on one test set, and who goes on to a larger size."""

import numpy as np
import pytest
from scipy import stats

from mcpbench.stats.intervals.fold_scores import FoldScores, row_errors
from mcpbench.stats.intervals.sample_size import SampleSize
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.stats.steps import Size, could_still_lead

UNITS = 200
SIZE = SampleSize.of(UNITS, np.ones((1, UNITS)))


def scores(rng, losses, by_fits, by_rows, sets=5, **options):
    """Return scores with these true losses, and these standard deviations from the fit and from the test rows."""
    by_unit = {
        name: loss + rng.normal(0, by_fits, (sets, 1)) + rng.normal(0, by_rows * UNITS**0.5, (sets, UNITS))
        for name, loss in losses.items()
    }
    errors = [
        row_errors({name: (own[index] - own[index].mean()) / UNITS for name, own in by_unit.items()}, SIZE)
        for index in range(sets)
    ]
    return FoldScores({name: own.mean(axis=1) for name, own in by_unit.items()}, errors, sets, -1, **options)


def test_the_interval_on_disjoint_sets_is_the_paired_t_tests():
    sets = scores(np.random.default_rng(0), {"a": 1, "b": 2}, 0.3, 0.01, disjoint=True)
    expected = stats.ttest_rel(sets.values["b"], sets.values["a"]).confidence_interval(0.9)
    assert sets.interval("a", "b", 0.1)[1:3] == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("by_fits", "by_rows"), [(1, 0.01), (1, 1), (0, 1)])
def test_equal_algorithms_differ_at_most_alpha_of_the_time(by_fits, by_rows):
    """On one test set, an interval from the test rows alone would nearly always miss in the first case."""
    rng = np.random.default_rng(0)
    misses = np.zeros(2)
    for _ in range(draws := 600):
        sets = scores(rng, {"a": 1, "b": 1}, by_fits, by_rows, disjoint=True)
        top = scores(rng, {"a": 1, "b": 1}, by_fits, by_rows, sets=1, on_disjoint_sets=sets.values)
        misses += [not lead.low <= 0 <= lead.high for lead in (own.interval("a", "b", 0.05) for own in (sets, top))]
    assert (misses <= stats.binom.ppf(0.999, draws, 0.05)).all()


@pytest.mark.parametrize(
    ("before", "now", "noise", "margin", "goes_on"),
    [
        (1.0, 1.0, 0.01, None, False),
        (0.5, 1.0, 0.01, None, False),  # it is falling further behind
        (1.2, 1.0, 0.01, None, True),  # it is catching up, if slowly
        (1.0, 1.0, 0.3, None, True),  # it may be catching up
        (0.0, 0.0, 0.01, None, True),
        (1.0, 1.0, 0.01, 1.5, True),
    ],
)
def test_only_one_that_is_beaten_and_not_catching_up_is_left_behind(before, now, noise, margin, goes_on):
    rng = np.random.default_rng(0)
    sizes = [
        Size(rows, Race(scores(rng, {"a": 0, "b": gap}, noise, noise, disjoint=True), Rules(False, margin=margin)))
        for rows, gap in ((250, before), (1000, now))
    ]
    assert could_still_lead(*sizes, top_rows=20_000) == (["a", "b"] if goes_on else ["a"])
