import numpy as np
import pytest

from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from tests.stats.tables import LOWER, codes, reference, summary_of, table

FOUR = {"a": 0.1, "b": 0.11, "c": 0.12, "d": 0.13}


def message(summary, code):
    (found,) = [warning["message"] for warning in summary["warnings"] if warning["code"] == code]
    return found


@pytest.mark.parametrize(("shape", "few"), [((9,), True), ((10,), False), ((4, 9), True), ((5, 5), False)])
def test_few_blocks(shape, few):
    assert ("few_blocks" in codes(summary_of(table(FOUR, shape), LOWER))) == few


@pytest.mark.parametrize("case", ["paper_table2", "paper_table3"])
def test_the_papers_tables_raise_nothing(case):
    assert summary_of(reference(case)[0], LOWER)["warnings"] == []


@pytest.mark.parametrize("k", [2, 3, 4])
@pytest.mark.parametrize("failures", [[3], [3, 8], [3, 8, 9, 15]])
def test_outlying_blocks_are_named_with_their_algorithm(k, failures):
    labels = [f"fold{i}" for i in range(20)]
    scores = table(dict(list(FOUR.items())[:k]), blocks=(labels, labels))
    scores.values[1, failures] += 0.1
    found = message(summary_of(scores, LOWER), "outlying_block")
    assert "'b'" in found and "block fold3" in found
    assert "'a'" not in found and "'c'" not in found


def test_an_outlying_training_set_is_named():
    scores = table(FOUR, (6, 5))
    scores.values[2, 1] += 0.1
    assert "training set 2" in message(summary_of(scores, LOWER), "outlying_block")


def test_a_block_that_is_hard_for_all_is_no_outlier():
    scores = table(FOUR)
    scores.values[:, 3] += 0.3
    assert summary_of(scores, LOWER)["warnings"] == []


def test_one_stray_row_among_perfect_scores_is_no_outlier():
    values = np.zeros((3, 20))
    values[0, 4] = 0.001
    assert summary_of(Scores(("a", "b", "c"), values), LOWER, baseline=np.full(20, 0.5))["warnings"] == []


def test_an_unstable_algorithm_is_named():
    scores = table(FOUR, noise=np.array([[0.002], [0.002], [0.02], [0.002]]))
    assert "'c'" in message(summary_of(scores, LOWER), "unequal_pair_variance")
    assert "'E'" in message(summary_of(reference("sim_unstable")[0], LOWER), "unequal_pair_variance")


@pytest.mark.parametrize("shape", [(20,), (6, 5)])
@pytest.mark.parametrize(("baseline", "warned"), [(0.05, True), (0.1, True), (0.3, False)])
def test_no_better_than_baseline(shape, baseline, warned):
    summary = summary_of(table(FOUR, shape), LOWER, baseline=np.full(shape, baseline))
    assert ("no_better_than_baseline" in codes(summary)) == warned
    assert summary["baseline"] == pytest.approx(baseline)


def test_beating_the_baseline_at_the_size_of_the_recommendation_is_enough():
    small = table({"a": 0.3, "b": 0.3}, train_rows=100)
    large = table({"a": 0.1, "b": 0.3}, (5, 20), train_rows=400)
    assert "no_better_than_baseline" not in codes(summary_of(small, LOWER, baseline=np.full(20, 0.3), curve=[large]))


def test_a_lead_over_the_baseline_that_is_lost_at_the_size_of_the_recommendation_does_not_count():
    small = table({"a": 0.1, "b": 0.2}, train_rows=100)
    large = table({"a": 0.35, "b": 0.4}, (5, 20), train_rows=400)
    assert "no_better_than_baseline" in codes(summary_of(small, LOWER, baseline=np.full(20, 0.3), curve=[large]))


def test_no_warning_gives_a_score_that_could_be_read_as_a_percentage():
    scores = table(FOUR)
    scores.values[1, 3] += 0.1
    summary = summary_of(scores, LOWER, baseline=np.full(20, 0.05))
    assert "unscaled" in message(summary, "outlying_block")
    assert "0." not in message(summary, "no_better_than_baseline")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_margin_that_would_let_the_baseline_in_is_named(sign):
    scores, baseline = table({"a": 0.5 + sign * 0.1, "b": 0.5 + sign * 0.2}), table({"prior": 0.5}).values[0]

    def warned(margin, **options):
        return "large_margin" in codes(summary_of(scores, Rules(sign > 0, margin=margin), **options))

    assert [warned(margin, baseline=baseline) for margin in (None, 0.005, 0.15, 0.25)] == [False, False, False, True]
    assert [warned(margin) for margin in (0.25, 1)] == [False, True]
