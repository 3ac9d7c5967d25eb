import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.naive_bayes import CategoricalNB

from mcpbench import NaiveBayesClassifier
from mcpbench.learners.naive_bayes import mark_interval_starts
from tests.learners.tables import from_counts, new_search, table_of, weather


def test_the_weather_example():
    X, y = weather()
    day = pd.DataFrame([["sunny", "cool", "high", "yes"]], columns=X.columns)
    play, stay = 10 * (3 / 12) * (4 / 12) * (4 / 11) * (4 / 11), 6 * (4 / 8) * (2 / 8) * (5 / 7) * (4 / 7)
    assert NaiveBayesClassifier().fit(X, y).predict_proba(day)[0, 0] == pytest.approx(play / (play + stay))


@pytest.mark.parametrize("alpha", [0.1, 1])
def test_nominal_features_match_scikit_learn(alpha):
    rng = np.random.default_rng(0)
    X, y = rng.integers(9, size=(150, 5)), rng.integers(4, size=150)
    theirs = CategoricalNB(alpha=alpha, class_prior=(np.bincount(y) + alpha) / (150 + 4 * alpha)).fit(X, y)
    ours = NaiveBayesClassifier(alpha=alpha).fit(X.astype(str), y)
    assert ours.predict_proba(X.astype(str)) == pytest.approx(theirs.predict_proba(X))


def test_a_value_that_training_never_saw_is_no_evidence():
    model = NaiveBayesClassifier().fit(*from_counts({"a": [7, 0], "b": [0, 1]}))
    assert model.predict_proba(pd.DataFrame({"x": ["new", None]}))[:, 0] == pytest.approx([0.8, 0.8])


def naive_cuts(x, y):
    def entropy(labels):
        return stats.entropy(np.bincount(labels), base=2)

    def gain(cut):
        return entropy(y) - sum(side.mean() * entropy(y[side]) for side in (x < cut, x >= cut))

    if len(set(x)) < 2:
        return []
    cut = max(np.unique(x)[1:], key=gain)
    sides = x < cut, x >= cut
    k = len(set(y))
    delta = np.log2(3**k - 2) - k * entropy(y) + sum(len(set(y[side])) * entropy(y[side]) for side in sides)
    if gain(cut) <= (np.log2(len(y) - 1) + delta) / len(y):
        return []
    return [*naive_cuts(x[sides[0]], y[sides[0]]), cut, *naive_cuts(x[sides[1]], y[sides[1]])]


def test_intervals_match_a_naive_fayyad_and_irani():
    rng = np.random.default_rng(0)
    lengths = set()
    for noise in [0.5, 1, 2, 4, 8, 100]:
        x = rng.integers(1, 21, size=400)
        y = np.digitize(x + rng.normal(0, noise, 400), [5, 10, 15])
        table, bins = table_of(x, y, 4)
        starts = mark_interval_starts(table, bins, 4, new_search(400, 4, entropy=True))
        assert table.code[:bins][starts][1:].tolist() == naive_cuts(x, y)
        lengths.add(starts.sum())
    assert min(lengths) == 1 < 4 < max(lengths)
