"""Every number against R, and the sums of squares against statsmodels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import AnovaRM, anova_lm

from mcpbench.stats.classical.anova import anova, factorial, variance_components
from mcpbench.stats.scores import Scores
from tests.stats.tables import LOWER, reference, summary_of


def assert_matches(found, expected, path):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_matches(found[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        for index, (one, other) in enumerate(zip(found, expected, strict=True)):
            assert_matches(one, other, f"{path}[{index}]")
    elif isinstance(expected, str) or expected is None:
        assert found == expected, path
    elif path.endswith((".p", "_p", ".p_raw")):
        assert found == pytest.approx(expected, abs=1e-6), path
    else:
        assert found == pytest.approx(expected, rel=1e-6), path


def long_table(values, factors):
    frame = pd.DataFrame(list(np.ndindex(values.shape)), columns=factors).astype(str)
    return frame.assign(score=values.ravel())


@pytest.mark.parametrize("case", ["paper_table2", "paper_table3", "sim_unstable"])
@pytest.mark.parametrize("key", ["means", "anova", "whole_model", "tukey", "assumptions", "pairs", "best"])
def test_matches_r(case, key):
    scores, expected = reference(case)
    assert_matches(summary_of(scores, LOWER)[key], expected[key], key)


def test_gives_the_papers_f_and_tukey_threshold():
    assert round(summary_of(reference("paper_table3")[0], LOWER)["anova"][0]["f"], 1) == 30.2
    row = summary_of(reference("paper_table2")[0], LOWER)["tukey"][0]
    assert round(row["high"] - row["diff"], 3) == 0.994


@pytest.mark.parametrize(
    ("shape", "factors", "formula"),
    [
        ((5, 9), ["algorithm", "block"], "algorithm + block"),
        ((3, 4, 6), ["algorithm", "train", "test"], "(algorithm + train + test) ** 2"),
    ],
)
def test_sums_of_squares_match_statsmodels(shape, factors, formula):
    values = np.random.default_rng(0).normal(size=shape)
    oracle = anova_lm(ols(f"score ~ {formula}", long_table(values, factors)).fit()).rename({"Residual": "residual"})
    rows = anova(values, crossed="train" in factors)
    assert {row["source"]: row["ss"] for row in rows} == pytest.approx(oracle["sum_sq"].to_dict())
    assert {row["source"]: row["df"] for row in rows} == oracle["df"].to_dict()


def both_forms(values):
    names = tuple(f"{i}{form}" for i in range(len(values)) for form in ("", "_selected"))
    twins = dict(zip(names[1::2], names[::2], strict=True))
    return Scores(names, values.reshape(len(names), *values.shape[2:])), twins


def test_blocked_factorial_matches_repeated_measures_anova():
    values = np.random.default_rng(1).normal(size=(3, 2, 12))
    frame = long_table(values, ["algorithm", "selection", "block"])
    oracle = AnovaRM(frame, "score", "block", ["algorithm", "selection"]).fit().anova_table
    rows = factorial(*both_forms(values))
    assert [row["source"] for row in rows] == list(oracle.index)
    assert np.allclose([[row[key] for key in ("f", "df", "df_den", "p")] for row in rows], oracle.to_numpy())


def test_crossed_factorial_tests_each_effect_on_its_own_interactions():
    rng = np.random.default_rng(2)
    values = rng.normal(size=(3, 2, 4, 5)) + rng.normal(size=(3, 2, 4, 1)) + rng.normal(size=(3, 2, 1, 5))
    frame = long_table(values, ["algorithm", "selection", "train", "test"])
    oracle = anova_lm(ols("score ~ (algorithm + selection + train + test) ** 3", frame).fit())
    rows = factorial(*both_forms(values))
    assert len(rows) == 3
    for row in rows:
        source = row["source"]
        last = "Residual" if ":" in source else f"{source}:train:test"
        parts = oracle.loc[[f"{source}:train", f"{source}:test", last]]
        error = parts["mean_sq"] @ [1, 1, -1]
        assert row["f"] == pytest.approx(oracle.loc[source, "mean_sq"] / error)
        assert row["df_den"] == pytest.approx(error**2 / (parts["mean_sq"] ** 2 / parts["df"]).sum())


def test_variance_components_recover_what_was_simulated():
    rng = np.random.default_rng(3)
    k, r, c = 6, 12, 10
    truth = {
        "train": (1.0, (1, r, 1)),
        "test": (2.0, (1, 1, c)),
        "algorithm:train": (0.5, (k, r, 1)),
        "algorithm:test": (1.5, (k, 1, c)),
        "train:test": (0.7, (1, r, c)),
        "residual": (3.0, (k, r, c)),
    }
    runs = [
        variance_components(sum(rng.normal(0, v**0.5, s) for v, s in truth.values()), crossed=True) for _ in range(500)
    ]
    expected = {source: variance for source, (variance, _) in truth.items()}
    assert pd.DataFrame(runs).mean().to_dict() == pytest.approx(expected, rel=0.1)


def test_sphericity_of_unequal_variances_matches_the_textbook_formulas():
    """R's blocked case is exactly spherical, so it cannot tell a wrong correction from a right one."""
    values = np.random.default_rng(4).normal(size=(3, 15)) * [[1], [1], [4]]
    summary = summary_of(Scores(("a", "b", "c"), values), LOWER)
    contrasts = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])
    s = np.cov(contrasts @ values)
    w, gg = np.linalg.det(s) / (np.trace(s) / 2) ** 2, np.trace(s) ** 2 / (2 * np.sum(s**2))
    hf = (15 * 2 * gg - 2) / (2 * (14 - 2 * gg))
    f = summary["anova"][0]["f"]
    assert summary["assumptions"]["sphericity"] == pytest.approx(
        {
            "mauchly_w": w,
            "mauchly_p": w ** (13 / 2),  # exact for three algorithms
            "gg_epsilon": gg,
            "gg_p": stats.f.sf(f, 2 * gg, 28 * gg),
            "hf_epsilon": hf,
            "hf_p": stats.f.sf(f, 2 * hf, 28 * hf),
        }
    )
