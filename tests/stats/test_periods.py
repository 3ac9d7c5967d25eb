import numpy as np
import pytest
from scipy import stats

from benchmarks.simulations.periods import winners
from mcpbench.analyses.over_time import leads_over_time
from tests.stats.test_final import exact, play


@pytest.mark.parametrize("periods", [6, 12, 24])
@pytest.mark.slow
def test_correlated_periods_seldom_give_a_false_winner(periods):
    assert 1500 * winners(periods, 0.5, 1500) <= stats.binom.isf(0.001, 1500, 0.05)
    assert winners(periods, 0, 50, lead=6 if periods == 6 else 4) > 0.9


@pytest.mark.parametrize("periods", [12, 24])
@pytest.mark.slow
def test_strongly_correlated_periods_give_a_false_winner_at_most_seven_times_in_a_hundred(periods):
    assert 1500 * winners(periods, 0.7, 1500) <= stats.binom.isf(0.001, 1500, 0.07)


@pytest.mark.parametrize(
    ("gaps", "margin", "turn", "last"),
    [
        ([2, 2, 2, 2, 2, 2, -1, -1, -1], None, "changes_hands", 3),
        ([2, 2, 2, 2, 2, 2, 2, -1, -1], 1.5, None, 3),
        ([1, 1, 1, 1, 1, 1, 1, -0.01, -0.01], None, None, 3),  # the rows' own noise
        ([2, -1, -1, 2, 2, 2, 2, 2, -1], None, None, 3),
        (np.linspace(2, 0.1, 9), None, "fades", 3),
        (np.linspace(2, 1.5, 9), None, None, 3),
        (np.linspace(0.1, 2, 9), None, None, 3),
    ],
)
def test_a_lead_that_changes_hands_or_fades_is_told_from_one_that_holds(gaps, margin, turn, last):
    race = play(exact({"a": 0, "b": gaps}, folds=9), margin=margin, in_time=True)
    (lead,) = leads_over_time(race, "a", "123456789")["leads"]
    assert (lead["rival"], lead["turn"], lead["last"]) == ("b", turn, last)
    assert lead["gaps"] == pytest.approx(list(gaps))
    assert lead["late"] == pytest.approx(np.mean(gaps[-last:]))
