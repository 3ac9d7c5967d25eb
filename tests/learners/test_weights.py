"""What `sample_weight` does in all five classifiers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostClassifier

from mcpbench import InputError
from mcpbench.learners import encoding
from mcpbench.learners.adjusted import ADJUSTMENTS
from mcpbench.learners.gain_ratio import pessimistic_errors
from tests.learners.tables import ALL, TREES, make

SETTINGS = [
    *((name, {}) for name in ALL),
    ("GiniClassifier", {"cv": None}),
    *(("AdjustedTreeClassifier", {"adjustment": how, "max_depth": 2}) for how in ADJUSTMENTS[1:]),
]
every_setting = pytest.mark.parametrize(("name", "params"), SETTINGS, ids=str)


def noisy(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": rng.normal(size=rows),
            "count": rng.integers(6, size=rows),
            "colour": rng.choice(list("abcde"), rows),
            "town": rng.integers(150, size=rows).astype(str),
        }
    )
    signal = X.amount + (X.colour < "c") + X["count"] / 3 + X.town.astype(int) % 2 + rng.normal(size=rows) / 2
    return X.mask(rng.random(X.shape) < 0.03), np.digitize(signal, [1, 2.5])


@every_setting
def test_whole_weights_equal_repeated_rows(name, params):
    X, y = noisy(600, 0)
    weights = np.random.default_rng(1).integers(5, size=600)
    weighted = make(name, **params).fit(X, y, sample_weight=weights)
    repeated = make(name, **params).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    new = noisy(500, 2)[0]
    assert weighted.predict_proba(new) == pytest.approx(repeated.predict_proba(new), rel=1e-12)
    assert (weighted.predict(new) != make(name, **params).fit(X, y).predict(new)).any()
    if name in TREES:
        assert weighted.export_text() == repeated.export_text()


@every_setting
def test_fractions_decide_between_rows_that_disagree_whatever_their_scale(name, params):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=900), "noise": rng.integers(100, size=900).astype(str)})
    heavy = np.arange(900) % 3 == 0  # the other two thirds say the opposite
    y, weights = (X.x > 0) == heavy, np.where(heavy, 1, 0.02) * rng.uniform(0.5, 1.5, 900)
    small, large = (make(name, **params).fit(X, y, sample_weight=weights * scale) for scale in (2.0**-30, 2.0**20))
    assert small.score(X, X.x > 0) > 0.95
    assert (small.predict_proba(X) == large.predict_proba(X)).all()


@pytest.mark.parametrize("name", ALL)
def test_weights_that_span_many_orders_give_probabilities(name):
    X, y = noisy(600, 0)
    for sigma in (1.5, 30):
        weights = np.random.default_rng(0).lognormal(sigma=sigma, size=600)
        probabilities = make(name).fit(X, y, sample_weight=weights).predict_proba(X)
        assert probabilities.min() > 0
        assert probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.slow
def test_uneven_weights_do_not_make_noise_significant():
    rng, model = np.random.default_rng(0), make("AdjustedTreeClassifier", max_depth=1)
    draws = [(rng.normal(size=(400, 3)), rng.integers(2, size=400), rng.lognormal(size=400)) for _ in range(200)]
    assert np.mean([model.fit(*draw).depth_ for draw in draws]) <= 0.05


def test_many_values_are_binned_as_their_copies_are():
    rng = np.random.default_rng(0)
    values, weights = pd.Series(rng.normal(size=9_000)).mask(rng.random(9_000) < 0.1), rng.integers(1, 9, 9_000)
    weighted, repeated = encoding.learn(values, "x", weights)[0], encoding.learn(values.repeat(weights), "x")[0]
    assert (weighted.edges == repeated.edges).all()


def test_the_limit_on_a_leafs_errors_grows_with_fractions_of_an_error():
    limits = pessimistic_errors(np.full(5, 6.0), np.array([0, 0.25, 0.5, 1, 1.5]), 0.25)
    assert (np.diff(limits) > 0).all()
    assert 0.1 < pessimistic_errors(np.array([0.3]), np.array([0.1]), 0.25)[0] <= 0.3


def test_stumps_can_be_boosted():
    X = np.random.default_rng(0).normal(size=(500, 3))
    y, stump = X.sum(axis=1) > 0, make("GiniClassifier", cv=None, max_depth=1)
    assert AdaBoostClassifier(stump, n_estimators=30).fit(X, y).score(X, y) > stump.fit(X, y).score(X, y) + 0.1


@pytest.mark.parametrize(
    ("weights", "message"), [([1, -1], "negative"), ([0, 0], "zero for every row"), ([1], "2 rows but sample_weight")]
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(InputError, match=message):
        make("CHAIDClassifier").fit([[0], [1]], [0, 1], sample_weight=weights)
