from collections import Counter

import numpy as np

from mcpbench.analyses.segment_levels import ValueCounts, choose_levels
from mcpbench.portable.text import as_text


def segments(values):
    total = ValueCounts()
    for part in np.array_split(values, 3):
        total.add(ValueCounts.of(part))
    levels = choose_levels(total, as_text)
    return Counter(levels.labels[code] for code in levels.codes(values))


def test_small_levels_are_pooled_and_missing_values_are_a_level():
    words = np.array(["north"] * 90 + ["(other)"] * 50 + ["ann", "bob"] * 49 + [None] * 3, object)
    assert segments(words) == {"north": 90, "(other)": 50, "((other))": 98, "(missing)": 3}
    assert segments(np.array([1.0] * 60 + [2.5] * 60 + [3, np.nan])) == {
        "1": 60,
        "2.5": 60,
        "(other)": 1,
        "(missing)": 1,
    }
    assert segments(np.array([None] * 9)) == segments(np.full(9, np.nan)) == {"(missing)": 9}


def test_numbers_are_binned_into_about_equal_rows_at_round_edges_whatever_their_order():
    found = segments(np.linspace(0, 100, 30_000, endpoint=False))
    assert list(found) == ["under 10", *(f"{low} to under {low + 10}" for low in range(10, 90, 10)), "90 and over"]
    assert all(abs(rows - 3000) <= 1 for rows in found.values())
    assert len(segments(1e9 + np.random.default_rng(0).random(5000))) == 10
    assert sorted(segments(np.append(np.zeros(4900), np.arange(1.0, 101))).values()) == [100, 4900]
