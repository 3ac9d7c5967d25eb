import math
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulations.fewest_features import World, chosen_set, worlds
from mcpbench.analyses.fewest_features import elimination
from mcpbench.analyses.fewest_features.elimination import FEW, find_copies, most_sizes, nested_sets
from mcpbench.analyses.fewest_features.testing import ALL, SOME, smallest, walk
from mcpbench.stats.intervals.fold_scores import FoldScores, RowErrors, UnseenMistakes, row_errors
from tests.stats.tables import equal_rows

SCATTER = np.array([-0.1, 0.1, -0.05, 0.05])


def sets(*losses):
    """Sets named after their losses, with no error from test rows, so that their bound is a plain t-test's."""
    errors = [RowErrors([ALL, SOME], [[0, 0], [0, 0]], 99, equal_rows(100))] * 4
    return [((str(loss),), FoldScores({ALL: [5.0] * 4, SOME: 5 + loss + SCATTER}, errors, 4, -1)) for loss in losses]


def t_bound(loss, alpha):
    return stats.ttest_1samp(loss + SCATTER, 0, alternative="less").confidence_interval(1 - alpha).high


def test_the_walk_is_one_sided_and_stops_at_the_first_failure():
    tested = list(walk([], sets(0.1, 0.5, 0.95, 0.0), 1, 0.05))
    assert [one.passed for one in tested] == [True, True, False]
    assert [one.high for one in tested] == pytest.approx([t_bound(loss, 0.05) for loss in (0.1, 0.5, 0.95)])
    assert smallest(("all",), tested).features == ("0.5",)
    assert smallest(("all",), tested[2:]).features == ("all",)


def test_the_leading_sets_hand_on_their_share_of_alpha_only_if_all_pass():
    passing, failing = (list(walk(sets(*leading), sets(0.2), 1, 0.05)) for leading in ([0.1], [2, 0.1]))
    assert [one.high for one in passing] == pytest.approx([t_bound(0.1, 0.025), t_bound(0.2, 0.05)])
    assert [one.high for one in failing] == pytest.approx([t_bound(2, 0.025), t_bound(0.2, 0.025)])
    assert smallest(("all",), failing).features == ("0.2",)


@pytest.mark.parametrize("expected", [1, 2.5, 4.5, 7])
@pytest.mark.slow
def test_a_loss_that_few_test_rows_show_passes_at_most_alpha_of_the_time(expected):
    """With all features there is no mistake. The set makes that many in 400 rows, and its loss is the margin."""
    rng, passed = np.random.default_rng(0), []
    for _ in range(400):
        wrong = rng.random((4, 100)) < expected / 400
        errors = [
            row_errors({ALL: np.zeros(100), SOME: (fold - fold.mean()) / math.sqrt(9900)}, equal_rows(100))
            for fold in wrong
        ]
        scored = [(("x",), FoldScores({ALL: [0.0] * 4, SOME: wrong.mean(axis=1)}, errors, 4, -1))]
        passed.append(next(walk([], scored, expected / 400, 0.05, UnseenMistakes(1 / 400))).passed)
    assert np.mean(passed) <= 0.05


@pytest.mark.parametrize(
    "name",
    ["8 weak features", "copies", "a pair"],
)
@pytest.mark.slow
def test_the_true_loss_seldom_exceeds_the_margin_as_it_often_would_with_no_bound(name):
    world = worlds()[name]

    def misses(tables, alpha):
        return sum(world.true_loss(chosen_set(world, seed, alpha)) > world.margin for seed in range(tables))

    assert misses(100, 0.05) <= stats.binom.ppf(0.99, 100, 0.05)
    assert misses(30, 0.5) > stats.binom.ppf(0.99, 30, 0.05)


@pytest.mark.parametrize("effects", [(1, 0.5, 0, 0), (1,) * 25 + (0,) * 30], ids=["few", "many"])
def test_one_of_two_copies_stays_and_so_does_a_pair_that_matters_only_together(effects):
    matter = np.count_nonzero(effects)
    world = World(effects, margin=0.05, rows=5000, copies=matter, pair=1)
    for seed in range(3):
        kept = [name.removeprefix("copy of ") for name in chosen_set(world, seed)]
        assert {"left", "right", *world.features[:matter]} <= set(kept)
        assert len(kept) == len(set(kept)) <= 1.25 * (matter + 2)


class Additive:
    """Feature i is worth i, and a model cannot be fitted without `needed`."""

    def __init__(self, needed="none"):
        self.needed, self.most_bundles = needed, 0

    def losses(self, sets):
        return [-sum(map(int, one)) if self.needed in (*one, "none") else math.inf for one in sets]

    def shuffle_costs(self, features, bundles, step):
        self.most_bundles = max(self.most_bundles, len(bundles))
        return [sum(map(int, bundle)) for bundle in bundles], [0] * len(bundles)


def ordered(count, search):
    features = tuple(map(str, range(1, count + 1)))
    leading, rest = nested_sets(features, [(name,) for name in features], search)
    return [features, *leading, *rest]


@pytest.mark.parametrize("count", [1, 2, FEW, FEW + 1, 300])
def test_the_weakest_go_first_in_the_steps_that_a_dry_run_counts(count):
    found = ordered(count, Additive())
    assert found == [found[0][-size:] for size in (count, *most_sizes(count))]


def test_a_feature_without_which_there_is_no_fit_stays_to_the_last():
    assert ordered(8, Additive(needed="1"))[-2:] == [("1", "8"), ("1",)]


def test_very_many_features_are_shuffled_in_bundles():
    found = ordered(1200, search := Additive())
    assert search.most_bundles == elimination.MOST_SHUFFLES
    assert all(set(after) < set(before) for before, after in pairwise(found))
    assert len(found[-1]) == 1


def test_copies_are_found_in_any_units_and_constants_are_nobodys():
    values = np.random.default_rng(0).normal(size=(200, 600))
    values[:, 550], values[:, 3], values[:, 4:6] = 32 - 1.8 * values[:, 1], values[:, 1].round(1), 7
    lots = find_copies(tuple(map(str, range(600))), values)
    assert [lot for lot in lots if len(lot) > 1] == [("1", "3", "550")]
    assert sum(map(len, lots)) == 600
