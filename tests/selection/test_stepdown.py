from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mcpbench.errors import RunError
from mcpbench.selection.stepdown import p_value_fields, step_down
from tests.selection.helpers import BUILT_IN, run, settings


def naive_p(observed, null):
    """Westfall and Young's algorithm as printed. `null` (feature, draw) includes the observed scores."""
    mean, spread = null.mean(axis=1), null.std(axis=1)
    draws = null.shape[1]
    for above in range(1, min(2 + (draws - 1) // 100, 128)):
        spread = np.maximum(spread, (np.sort(null)[:, -1 - above] - mean) / (stats.norm.isf(above / draws) + 0.5))
    z, z_null = (observed - mean) / spread - 1e-9, (null - mean[:, None]) / spread[:, None]
    adjusted, previous = np.empty(len(z)), 0
    order = np.argsort(-z)
    for step, feature in enumerate(order):
        adjusted[feature] = previous = max(previous, np.mean(z_null[order[step:]].max(axis=0) >= z[feature]))
    return np.mean(z_null >= z[:, None], axis=1), adjusted


def concluded(observed, null):
    batches = [{"s": part} for part in np.array_split(null.astype(np.float32), 3, axis=1)]
    outcome = step_down({"s": observed}, batches.copy, null.shape[1])["s"]
    return p_value_fields([outcome], settings(null.shape[1]))


@pytest.mark.parametrize("power", [1, 4], ids=["short tails", "long tails"])
@pytest.mark.parametrize("seed", range(5))
def test_step_down_matches_its_naive_twin_with_ties(seed, power):
    random = np.random.default_rng(seed)
    scale = np.arange(1, 13)
    null = (random.poisson(4, (12, 299)) + random.poisson(3, 299)) ** power * scale[:, None]
    observed = random.integers(5, 19, 12) ** power * scale
    found = concluded(observed, null)
    raw, adjusted = naive_p(observed, np.column_stack([observed, null]))
    np.testing.assert_allclose(found["p_raw"], raw)
    np.testing.assert_allclose(found["p"], adjusted)
    assert sum(found["null_max"]["counts"]) == 299
    assert (found["z"].max() > found["critical"] + 1e-4) == found["selected"].any()


def test_a_score_that_differs_only_by_rounding_is_a_tie():
    null = np.tile([[0.3 * (1 - 2e-7), 0.1], [5.0, 5.0 * (1 - 2e-7)]], 50)
    found = concluded(np.array([0.3, 5.0]), null)
    assert found["p"].tolist() == [51 / 101, 1]


def test_any_draw_could_be_the_observed_one():
    """The test is exact if, of all the draws in turn, at most alpha select something. Half the features are spikes."""
    random = np.random.default_rng(0)
    scores = random.exponential(size=(8, 200)) * (random.random((8, 200)) < np.repeat([0.03, 1], 4)[:, None])
    found = [concluded(scores[:, draw], np.delete(scores, draw, axis=1)) for draw in range(200)]
    assert sum(one["selected"].any() for one in found) == 10
    z = np.column_stack([one["z"] for one in found])
    assert all(np.corrcoef(a, b)[0, 1] == pytest.approx(1, abs=1e-9) for a, b in zip(z, scores, strict=True))


def test_a_missing_batch_is_noticed():
    with pytest.raises(RunError, match="5 of its 9 permutations"):
        step_down({"s": np.ones(2)}, [{"s": np.ones((2, 5), np.float32)}].copy, 9)


def test_a_tiny_table_matches_exact_enumeration():
    X = pd.DataFrame({"a": list("xxxxxyyyyy"), "b": list("pppqqqrrrr"), "c": list("uvuvuvvvuu")})
    y = np.array([1, 1, 1, 0, 1, 0, 0, 0, 0, 0])

    def roots(labels):
        tables = [stats.contingency.crosstab(X[name].tolist(), labels).count for name in X]
        return np.cbrt([stats.chi2_contingency(table, correction=False).statistic for table in tables])

    null = np.column_stack([roots(np.isin(range(10), rows)) for rows in combinations(range(10), 4)])
    raw, adjusted = naive_p(roots(y), null)
    found = run(BUILT_IN, X, y, permutations=199_999)
    np.testing.assert_allclose(found["chi_square"].p_raw, raw, atol=0.004)  # at least 3.5 standard errors
    np.testing.assert_allclose(found["chi_square"].p, adjusted, atol=0.004)
    fisher = stats.fisher_exact([[4, 1], [0, 5]]).pvalue
    assert [findings.p_raw[0] for findings in found.values()] == pytest.approx([fisher] * 4, abs=0.002)
