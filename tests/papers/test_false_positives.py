from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.naive_bayes import BernoulliNB

from mcpbench.papers import false_positives
from mcpbench.papers.false_positives import BITS, EQUAL, ROWS
from mcpbench.stats.comparison import BlockComparison
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores


def fitted_naive_bayes(x, y):
    model = BernoulliNB(class_prior=(np.bincount(y) + 1) / (len(y) + 2)).fit(BITS[x], y)
    return model.predict(BITS)


def fitted_lookup_table(x, y):
    return np.array([2 * y[x == byte].sum() > (x == byte).sum() for byte in range(256)])


@pytest.mark.parametrize(("name", "fit"), [("naive_bayes", fitted_naive_bayes), ("lookup_table", fitted_lookup_table)])
def test_scores_are_those_of_ordinary_fits(name, fit):
    X, y = false_positives.draw_table(np.random.default_rng(0))
    found = false_positives.error_rates(X, y, SimpleNamespace(permutation=np.arange))[name]
    row = np.arange(ROWS)
    splits = [
        ("folds", (3,), row[row % 10 != 3], row[3::10]),
        ("halves", (0, 1), row[1::2], row[::2]),
        ("blocked", (2,), row[450:575], row[575:675]),
        ("crossed", (5, 4), row[2000:2400], row[4000:4400]),
    ]
    for algorithm, x in enumerate(X):
        for design, cell, train, test in splits:
            error = (fit(x[train], y[train])[x[test]] != y[test]).mean()
            assert found[design][algorithm][cell] == pytest.approx(error)


def test_equal_algorithms_have_independent_and_equally_good_features():
    rng = np.random.default_rng(0)
    X, y = (
        np.concatenate(part, axis=-1)
        for part in zip(*(false_positives.draw_table(rng) for _ in range(10)), strict=True)
    )
    agrees = (BITS[X] == y[:, None]).transpose(0, 2, 1)
    se = 1 / np.sqrt(len(y))
    assert agrees[:EQUAL].mean(axis=-1) == pytest.approx(0.65, abs=2 * se)
    assert agrees[EQUAL].mean(axis=-1) == pytest.approx(0.675, abs=2 * se)
    assert np.corrcoef(agrees.reshape(-1, len(y))) == pytest.approx(np.eye(40), abs=5 * se)


@pytest.mark.parametrize("shape", [(20,), (6, 5)])
def test_the_designs_are_judged_as_a_run_judges_them(shape):
    values = np.random.default_rng(0).normal(size=(40, 4, *shape))
    values[:, 0] += 0.9
    runs = [BlockComparison(Scores(tuple("abcd"), scores), Rules(higher_is_better=False)) for scores in values]
    by_verdict = [len(run.best) < 4 for run in runs]
    by_tukey = [any(row["p"] < 0.05 for row in run.tukey) for run in runs]
    assert 0 < sum(by_verdict) < 40 and 0 < sum(by_tukey) < 40
    assert false_positives.verdict(values, crossed=len(shape) == 2).tolist() == by_verdict
    assert false_positives.tukey(values).tolist() == by_tukey


def test_the_paired_t_test_matches_scipy():
    values = np.random.default_rng(0).normal(size=(500, 2, 10))
    expected = stats.ttest_rel(values[:, 0], values[:, 1], axis=-1).pvalue < 0.05
    assert expected.any() and (false_positives.paired_t(values) == expected).all()


def test_five_by_two_matches_dietterichs_formula():
    values = np.random.default_rng(0).normal(size=(500, 2, 5, 2))
    d = values[:, 0] - values[:, 1]
    squares = ((d - d.mean(axis=2, keepdims=True)) ** 2).sum(axis=(1, 2))
    expected = 2 * stats.t.sf(np.abs(d[:, 0, 0]) / np.sqrt(squares / 5), 5) < 0.05
    assert expected.any() and (false_positives.five_by_two(values) == expected).all()


def test_our_own_claim_can_fail():
    keys = false_positives.draw(np.random.default_rng(0), 2)
    found = {key: np.arange(5000) < (500 if key.startswith("crossed.lookup_table.four") else 200) for key in keys}
    ours = [claim for claim in false_positives.section(found).claims if claim.source == "mcpbench"]
    assert [claim.verdict for claim in ours] == ["holds", "does not hold"]
