from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mcpbench.stats.intervals.fold_scores import FoldScores, row_errors
from mcpbench.stats.intervals.folds import widening
from mcpbench.stats.race import NEGLIGIBLE_SHARE, Race
from mcpbench.stats.rules import Rules
from mcpbench.verdict.decide import decide
from mcpbench.verdict.from_folds import final_evidence
from mcpbench.verdict.reasons import warnings_for_reasons
from tests.stats.tables import equal_rows

FOLDS, ROWS = 5, 100


def losses(means, rng, *, fit_noise=0.0, folds=FOLDS):
    """Each algorithm's loss on every row of every fold. Folds differ in ease, and each fit is off by its own noise."""
    ease = rng.normal(0, 1, (folds, 1))
    return {
        name: mean + ease + rng.normal(0, fit_noise, (folds, 1)) + rng.normal(size=(folds, ROWS))
        for name, mean in means.items()
    }


def play(rows, *, sets=None, fails=None, in_time=False, baseline=None, **rules):
    """Run the race to its end. `fails` is an algorithm and the fold on which it does."""
    folds, played = len(next(iter(rows.values()))), dict.fromkeys(rows, 0)
    centred = {name: (v - v.mean(axis=1, keepdims=True)) / np.sqrt(ROWS * (ROWS - 1)) for name, v in rows.items()}
    errors = [row_errors({name: v[fold] for name, v in centred.items()}, equal_rows(ROWS)) for fold in range(folds)]
    while True:
        values = {name: rows[name][:count].mean(axis=1).tolist() for name, count in played.items()}
        race = Race(FoldScores(values, errors, folds, -1, sets or {}, in_time), Rules(False, **rules), baseline)
        if not (turns := race.next_folds()):
            return race
        played |= {name: own.stop for name, own in turns.items()}
        if fails and played.get(fails[0], 0) > fails[1]:
            del played[fails[0]]


def steady(names):
    return dict.fromkeys(names, np.zeros(5))


def exact(means, seed=0, folds=FOLDS):
    """Losses whose mean on every fold is just as given, one number for all folds or one for each."""
    noise = losses(dict.fromkeys(means, 0), np.random.default_rng(seed), folds=folds)
    return {n: v - v.mean(axis=1, keepdims=True) + np.reshape(means[n], (-1, 1)) for n, v in noise.items()}


def verdict(race, seconds=None, champion=None, failed=()):
    times = {name: {"fit": (seconds or {}).get(name, 1.0), "predict": 0.0} for name in race.names}
    evidence = replace(final_evidence(race, 400, times), failed=dict.fromkeys(failed, ()))
    return decide(evidence, replace(race.rules, champion=champion))


def rivals(race):
    return verdict(race)["leaderboard"][1:]


def test_the_interval_is_the_stated_formula():
    rows = losses({"a": 0, "b": 0.3}, np.random.default_rng(0), fit_noise=0.1)
    gaps = rows["b"] - rows["a"]
    by_rows = stats.t.isf(0.025, FOLDS * (ROWS - 1)) * np.sqrt((stats.sem(gaps, axis=1) ** 2).sum()) / FOLDS
    half = np.hypot(by_rows, stats.t.isf(0.025, FOLDS - 1) * stats.sem(gaps.mean(axis=1)))
    assert play(rows).lead("a", "b") == pytest.approx(
        (gaps.mean(), gaps.mean() - half, gaps.mean() + half, FOLDS), abs=2e-4
    )


def test_an_error_that_rests_on_a_few_rows_has_few_degrees_of_freedom():
    usual, rare = np.random.default_rng(0).normal(size=2000), np.append([1.0, -1, 1], np.zeros(1997))
    errors = row_errors({"none": np.zeros(2000), "usual": usual, "rare": rare}, equal_rows(2000))
    assert (errors.df_of("none", "usual"), errors.df_of("rare", "none")) == pytest.approx((2000, 6), rel=0.15)


@pytest.mark.parametrize("fit_noise", [0, 1])
@pytest.mark.parametrize("count", [2, 6])
@pytest.mark.slow
def test_equal_algorithms_seldom_give_a_winner_or_fail_the_gate(count, fit_noise):
    rng, names, winners, failed, runs = np.random.default_rng(1), "abcdef"[:count], 0, 0, 400
    for _ in range(runs):
        sets = {name: rng.normal(0, fit_noise, 5) for name in names}
        found = verdict(play(losses(dict.fromkeys(names, 0), rng, fit_noise=fit_noise), sets=sets), champion="a")
        winners += found["proven"]
        failed += not found["gate"]["passed"]
    assert max(winners, failed) <= stats.binom.isf(0.001, runs, 0.05)


def test_a_leader_is_proven_by_the_unadjusted_intervals_that_are_shown():
    race = play(exact({"a": 0} | dict.fromkeys("bcdefg", 0.15)))
    assert race.lead("a", "b").low < 0
    found = verdict(race)
    assert (found["outcome"], found["rule"], found["within_margin"]) == ("ship", "sole_best", [])
    assert all(gap["low"] > 0 and gap["status"] == "worse" for gap in rivals(race))


def test_the_beaten_leave_and_the_race_stops_when_one_is_left():
    race = play(exact({"best": 0, "near": 0.6, "far": 2}), sets=steady(["best", "near", "far"]))
    assert (race.folds_done("far"), race.folds_done("best")) == (1, race.folds_done("near"))
    assert 1 < race.rounds < FOLDS
    assert verdict(race)["proven"]


def test_the_race_ends_when_the_leader_beats_all_though_it_could_put_none_out_alone():
    means = {"best": 0} | dict.fromkeys("abcdefg", 1)
    sets = dict.fromkeys(means, np.array([-0.2, 0.2, 0, 0.15, -0.15])) | steady(["best"])
    race = play(exact(means), sets=sets)
    assert sorted(map(race.folds_done, "abcdefg"))[:-1] == [1] * 6  # the nearest goes on, to narrow its interval
    assert sum(race.lead("best", name).low < 0 for name in race.dropped) >= 6 and len(race.dropped) == 7
    assert all(gap["low"] > 0 for gap in rivals(race))
    assert play(exact(means | {"g": 0.01}), sets=sets).folds_done("a") > 1


@pytest.mark.slow
def test_two_equal_leaders_among_many_seldom_give_a_winner_or_leave():
    rng, means, winners, dropped, runs = (
        np.random.default_rng(2),
        {"a": 0, "b": 0} | dict.fromkeys("cdef", 9),
        0,
        0,
        400,
    )
    for _ in range(runs):
        race = play(losses(means, rng, fit_noise=1), sets={name: rng.normal(0, 1, 5) for name in means})
        winners += verdict(race)["proven"]
        dropped += "a" in race.dropped
    assert winners <= stats.binom.isf(0.001, runs, 0.05)
    assert dropped <= stats.binom.isf(0.001, runs, 0.01)


def test_fits_that_vary_keep_an_algorithm_in():
    sets = {"best": np.zeros(5), "far": np.array([-2.0, 2, 0, 1, -1])}
    assert play(exact({"best": 0, "far": 2}), sets=sets).folds_done("far") > 2


def test_one_that_left_on_an_easy_fold_is_not_shown_with_the_better_score():
    race = play(exact({"a": [0, 5, 5, 5, 5], "b": [0.01, 5, 5, 5, 5], "c": [2, 7, 7, 7, 7]}), sets=steady("abc"))
    means = verdict(race)["means"]
    assert (race.folds_done("c"), list(means), means["c"]) == (1, ["a", "b", "c"], pytest.approx(6))


def test_a_champion_that_could_be_within_the_margin_stays():
    rows, sets = exact({"new": 0, "champion": 0.8}), steady(["new", "champion"])
    assert verdict(play(rows, sets=sets), champion="champion")["gate"]["beaten_by"] == ["new"]
    race = play(rows, sets=sets, margin=1.1)
    found = verdict(race, {"new": 9.0, "champion": 1.0}, "champion")
    assert (race.folds_done("champion"), found["gate"]["passed"]) == (FOLDS, True)
    assert (found["recommended"], found["rule"]) == ("champion", "cheapest_within_margin")


def test_those_who_lost_to_a_leader_that_then_fails_come_back():
    rows = exact({"a": 0, "b": 0.3, "c": 0.65})
    assert play(rows, sets=steady("abc")).folds_done("c") == 1
    race = play(rows, sets=steady("abc"), fails=("a", 1))
    assert race.folds_done("c") > 1
    assert all(gap["low"] > 0 for gap in rivals(race))


def test_the_leader_plays_on_until_it_is_shown_to_beat_the_baseline():
    race = play(exact({"a": 0, "b": 3, "": 0.3}), sets=steady(["a", "b", ""]), baseline="")
    assert race.folds_done("b") == 1 < race.rounds
    assert race.lead_over_baseline("a").low > 0


def test_a_winners_nearest_rival_plays_on_until_its_interval_is_within_half_of_its_gap():
    race = play(exact({"a": 0, "near": 0.6, "far": 3}), sets=steady(["a", "near", "far"]))
    (nearest, _) = rivals(race)
    assert nearest["gap"] / 2 <= nearest["low"] < nearest["high"] <= 1.5 * nearest["gap"]
    assert race.folds_done("far") == 1 < race.folds_done("near") < FOLDS
    one_fold = replace(race.scores, values={name: own[:1] for name, own in race.scores.values.items()})
    assert Race(one_fold, race.rules).dropped == ["far", "near"]  # so it was only the width that kept it in


LOSS = {"baseline": "", "score_range": (0, np.inf)}


def test_a_gap_that_is_negligible_beside_the_lead_over_the_baseline_ends_the_race():
    rows, sets = exact({"a": 50, "b": 50.01, "c": 55, "": 100}), steady(["a", "b", "c", ""])
    race = play(rows, sets=sets, **LOSS)
    found = verdict(race)
    assert (race.rounds, found["near_tie"], found["best"], found["outcome"]) == (1, True, ["a", "b"], "too_close")
    assert found["recommended"] == "a" and found["most_lost"]["a"] < 0.02 * 50


@pytest.mark.parametrize(
    ("baseline", "rules"),
    [
        (51, {}),
        (100, {"score_range": (49.5, np.inf)}),
        (100, {"score_range": (-np.inf, np.inf)}),
        (100, {"champion": "b"}),
        (100, {"margin": 0.1}),
    ],
    ids=["a small lead", "a nearly perfect score", "an unknown perfect score", "a champion", "a small margin"],
)
def test_the_same_gap_is_raced_to_the_end_where_it_could_matter(baseline, rules):
    race = play(exact({"a": 50, "b": 50.01, "": baseline}), sets=steady(["a", "b", ""]), **LOSS | rules)
    assert (race.folds_done("b"), race.near_ties) == (FOLDS, [])


def test_identical_scores_are_raced_to_the_end():
    rows = exact({"a": 50, "": 100})
    assert play(rows | {"b": rows["a"]}, sets=steady(["a", "b", ""]), **LOSS).folds_done("b") == FOLDS


def test_a_near_tie_plays_on_while_a_third_could_lead_it_so_that_it_can_be_the_cheapest_within_the_margin():
    sets = steady(["a", "b", ""]) | {"c": np.array([-1.0, 1, 0, 1, -1])}
    race = play(exact({"a": 50, "b": 50.01, "c": 50.4, "": 100}), sets=sets, margin=2, **LOSS)
    assert verdict(race, {"a": 100, "b": 1, "c": 100})["recommended"] == "b"


def test_a_near_tie_stops_while_the_leader_plays_on_against_a_worse_one():
    sets = steady(["a", "b", ""]) | {"c": np.array([-0.2, 0.2, 0, 0.2, -0.2])}
    race = play(exact({"a": 50, "b": 50.01, "c": 50.7, "": 100}), sets=sets, **LOSS)
    assert race.folds_done("b") == 1 < race.folds_done("a") == race.folds_done("c")
    assert max(verdict(race)["most_lost"].values()) < race.small_gap(NEGLIGIBLE_SHARE)


@pytest.mark.slow
def test_a_gap_just_over_the_negligible_is_seldom_called_a_near_tie():
    rng, runs, means = np.random.default_rng(3), 400, {"a": 60, "b": 61.01, "": 110}
    tied = equal = 0
    for _ in range(runs):
        sets = {name: rng.normal(0, 0.05, 5) for name in means}
        tied += bool(play(losses(means, rng, fit_noise=0.05), sets=sets, **LOSS).near_ties)
        equal += bool(play(losses(means | {"b": 60}, rng, fit_noise=0.05), sets=sets, **LOSS).near_ties)
    assert tied <= stats.binom.isf(0.001, runs, 0.05) and equal > runs / 2


def concluded(means, **options):
    race = play(exact(means), baseline="")
    return verdict(race, {name: 9.0 / 3**index for index, name in enumerate(race.names)}, **options)


def test_too_close_to_call_names_the_cheapest_leader_and_what_it_could_lose():
    found = concluded({"a": 0, "b": 0.05, "c": 1, "": 2})
    assert (found["recommended"], found["outcome"]) == ("a", "too_close")
    assert (found["best"], found["cheapest"]) == (["a", "b"], "b")
    assert found["most_lost"]["b"] == found["leaderboard"][1]["high"] > 0.05


def test_no_winner_is_proven_over_an_algorithm_that_failed():
    assert concluded({"a": 0, "b": 1})["proven"]
    found = concluded({"a": 0, "b": 1}, failed=["c"], champion="c")
    assert (found["outcome"], found["gate"]["passed"]) == ("incomplete", False)


def test_a_pick_behind_the_baseline_is_called_worse():
    (notice,) = warnings_for_reasons(concluded({"a": 1, "b": 2, "": 0}), Rules(False), "Try this.")
    assert (notice.code, "worse than" in notice.message) == ("no_better_than_baseline", True)
    assert notice.message.endswith("Try this.")


def test_identical_algorithms_tie_and_a_diverged_one_proves_nothing():
    rows = exact({"a": 0})
    (gap,) = rivals(play(rows | {"b": rows["a"]}))
    assert (gap["gap"], gap["low"], gap["high"], gap["status"]) == (0, 0, 0, "undecided")
    (gap,) = rivals(play(rows | {"b": np.abs(rows["a"]) * 1e300}))
    assert (gap["low"], gap["high"], gap["status"]) == (None, None, "undecided")


@pytest.mark.parametrize("blown", [[0, 0, 1e6, 0, 0], [1e3, 1e12, 1e5, 1e200, 1e9]])
def test_a_model_that_blows_up_does_not_make_a_clear_win_too_close_to_call(blown):
    rows = exact({"a": 1, "b": 2, "": 3})
    rows["b"] = rows["b"] + np.reshape(blown, (-1, 1)) * (np.arange(ROWS) == 0)
    assert not verdict(play({name: rows[name] for name in "ab"}))["proven"]
    found = verdict(play(rows, baseline=""))
    assert found["proven"]
    assert found["most_lost"]["a"] == 0


@pytest.mark.parametrize("periods", [6, 24])
def test_the_widening_restores_the_variance_of_a_correlated_mean(periods):
    lags = np.abs(np.subtract.outer(np.arange(periods), np.arange(periods)))
    series = np.random.default_rng(0).multivariate_normal(np.zeros(periods), 0.5**lags, 40_000)
    expected = np.mean((stats.sem(series, axis=1) * widening(periods, 0.5)) ** 2)
    assert expected == pytest.approx(series.mean(axis=1).var(), rel=0.03)
