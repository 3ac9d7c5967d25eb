"""The simulations against closed forms and naive twins, and their verdicts against figures made to contradict them."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from mcpbench.papers import advisors, attribute_selection, dependence, influences, maxima, overfitting, oversearching
from mcpbench.papers.two_by_two import chi_square, g_statistic


def draw(module, replicates):
    return module.draw(np.random.default_rng(0), replicates)


def verdicts(module, found):
    return [claim.verdict for claim in module.section(found).claims]


def pearson(x, y):
    return len(x) * np.corrcoef(x, y)[0, 1] ** 2 if x.std() and y.std() else 0.0


def test_batches_are_distinct_and_repeatable():
    first, second, *_ = batches = advisors.SIMULATION.batches(0.6)
    assert [batch.replicates for batch in batches] == [25_000, 25_000, 10_000]
    drawn = first().arrays["first"]
    assert (drawn == first().arrays["first"]).all()
    assert (drawn != second().arrays["first"]).any()


def test_scores_match_scipy():
    for table in np.random.default_rng(0).integers(1, 30, size=(20, 2, 2)):
        counts = (table[1, 1], table[1].sum(), table[:, 1].sum(), table.sum())
        for score, power in ((chi_square, "pearson"), (g_statistic, "log-likelihood")):
            assert score(*counts) == pytest.approx(stats.chi2_contingency(table, False, power).statistic, abs=1e-9)
    assert chi_square(0, 0, 4, 10) == 0


@pytest.mark.slow
def test_advisors_pass_as_the_binomial_says():
    found = draw(advisors, 100_000)
    for row in advisors.section(found).figures["rows"]:
        assert row["exact"] == pytest.approx(1 - stats.binom.cdf(10, 14, 0.5) ** row["candidates"])
        assert row["passes"].low < row["exact"] < row["passes"].high
    assert verdicts(advisors, found) == ["holds"] * 3
    assert verdicts(advisors, {"first": found["later"], "later": found["first"]}) == ["does not hold"] * 3


def test_exact_moments_match_every_sample_of_five_rows():
    columns = np.array(list(product((0, 1), repeat=5)))
    scores = np.array([[pearson(x, y) for x in columns] for y in columns])
    largest = (scores, np.maximum(scores[:, :, None], scores[:, None, :]))
    expected = [[best.mean(), best.std(), (best >= stats.chi2.isf(0.05, 1)).mean()] for best in largest]
    assert maxima.exact_moments(5, (1, 2)) == pytest.approx(np.array(expected))


@pytest.mark.slow
def test_simulated_maxima_meet_the_exact_means():
    rows = maxima.section(draw(maxima, 3000)).figures["rows"]
    assert rows[0]["exact"].value == pytest.approx(250 / 249)
    assert all(row["mean"].low < row["exact"].value < row["mean"].high for row in rows)


def test_gaps_match_their_closed_forms():
    gaps = {name: events.mean(axis=0) for name, events in draw(influences, 50_000).items()}
    sizes = np.array(influences.SAMPLE_SIZES)
    p = stats.binom.sf(sizes * 3 // 5 - 1, sizes, 0.5)
    expected = {
        "dependence": np.arccos(influences.CORRELATIONS) / (2 * np.pi),
        "size_two": p * (1 - p),
        "size_many": 1 - (1 - p) ** 10 - p,
        "lead": stats.norm.sf(influences.LEADS) / 2,
    }
    for name, values in expected.items():
        assert gaps[name] == pytest.approx(values, abs=4 * 0.5 / np.sqrt(50_000))


def test_attributes_have_the_stated_correlation():
    rng = np.random.default_rng(0)
    X = np.concatenate([dependence.attributes(rng) for _ in range(40)], axis=-1)
    assert [np.median(np.corrcoef(level)) for level in X] == pytest.approx(dependence.CORRELATIONS, abs=0.02)


def test_figure_six_tests_match_a_naive_twin():
    rng = np.random.default_rng(0)
    X, y = dependence.attributes(rng), rng.integers(2, size=250).astype(np.float32)
    found = dependence.p_values(X, y, rng)
    for level, columns in enumerate(X.astype(float)):
        total, predicted = 0, np.zeros(250)
        for held in np.arange(250) // 25 == np.arange(10)[:, None]:
            best = max(columns, key=lambda x: round(pearson(x[~held], y[~held]), 9))
            total += pearson(best[held], y[held])
            predicted[held] = best[held] if np.corrcoef(best[~held], y[~held])[0, 1] >= 0 else 1 - best[held]
        assert found["single"][level] == pytest.approx(stats.chi2.sf(max(pearson(x, y) for x in columns), 1))
        assert found["folds_summed"][level] == pytest.approx(stats.chi2.sf(total, 10))
        assert found["folds_pooled"][level] == pytest.approx(stats.chi2.sf(pearson(predicted, y), 1))


@pytest.mark.slow
def test_randomization_holds_its_level_where_a_single_score_fails():
    rates = dependence.section(draw(dependence, 600)).figures["rates"]
    assert all(found.low < 0.1 < found.high for found in rates["randomization"])
    assert rates["single"][0].low < 1 - 0.9**20 < rates["single"][0].high


@pytest.mark.slow
def test_the_plain_tree_overfits():
    found = draw(overfitting, 20)
    assert verdicts(overfitting, found)[0] == "holds"
    assert (found["leaves"].mean(axis=0)[1:] < 3).all()
    no_remedy = {key: values[:, [0] * 5] for key, values in found.items()}
    assert verdicts(overfitting, no_remedy)[1:] == ["does not hold"] * 4


@pytest.mark.slow
def test_the_plain_tree_prefers_many_values():
    found = draw(attribute_selection, 25)
    real = (found["chosen"] == 0).mean(axis=0)
    assert real[0] < 0.5 < real[1:].min()
    assert verdicts(attribute_selection, found)[0] == "holds"
    assert verdicts(attribute_selection, {"chosen": found["chosen"][:, [0] * 5]})[1:] == ["does not hold"] * 4


def test_a_wider_search_scores_better_and_predicts_worse():
    found = draw(oversearching, 400)
    assert oversearching.rules()[1].tolist() == np.cumsum([10 * 2, 45 * 4, 120 * 8, 210 * 16]).tolist()
    assert (np.diff(found["score"]) >= 0).all()
    assert found["none"].min() == pytest.approx(oversearching.LABEL_NOISE)
    assert verdicts(oversearching, found)[:2] == ["holds", "holds"]
    swapped = found | {"none": found["bonferroni"], "bonferroni": found["none"]}
    assert verdicts(oversearching, swapped)[1] == "does not hold"
