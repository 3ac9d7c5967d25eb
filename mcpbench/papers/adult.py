"""Frydman et al.'s two experiments on Adult: their settings, the paper's figures, and its claims against our runs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from scipy import special

from mcpbench.papers.evidence import Claim, ClaimVerdict, Estimate, PaperSection, at_most, equals, every, points
from mcpbench.stats.results import AnovaRow, Assumptions
from mcpbench.summary import Summary

SHIPPED = Path(__file__).parent.parent / "datasets" / "adult.parquet"
DATA, TARGET, ALPHA = "adult.parquet", "income", 0.05
NAMES = {"gain_ratio": "gain ratio", "gini": "Gini", "chaid": "CHAID", "naive_bayes": "naive Bayes"}
DESIGNS: dict[str, dict[str, Any]] = {
    "blocked": {"blocks": 20, "train_rows": 1250, "test_rows": 1000},
    "crossed": {"train_blocks": 6, "test_blocks": 5, "train_rows": 4000, "test_rows": 4000},
}
_BLOCKED_RESIDUAL = 1.4106e-4  # the paper's mean square, with error as a fraction
PAPER: dict[str, dict[str, Any]] = {
    "blocked": {
        "means": {"gain_ratio": 0.1665, "gini": 0.1905, "chaid": 0.2005, "naive_bayes": 0.1792},
        "whole_model_f": 7.5926,
        "anova": {},
    },
    "crossed": {
        "means": {"gain_ratio": 0.1592, "gini": 0.1782, "chaid": 0.1836, "naive_bayes": 0.1752},
        "whole_model_f": 18.56,
        "anova": {
            "algorithm": {"f": 30.22, "p": "< 0.0001"},
            "train": {"f": 5.98, "p": "0.0025"},
            "test": {"f": 2.77, "p": "0.07"},
            "algorithm:train": {"f": 3.10, "p": "0.0009"},
            "algorithm:test": {"f": 6.32, "p": "< 0.0001"},
            "train:test": {"f": 1.44, "p": "0.1408"},
        },
    },
}
_WHERE = {"blocked": "Experiment 1", "crossed": "Experiment 2"}


def config(kind: str, path: str) -> dict[str, Any]:
    """Return the config in conf/paper-blocked.yaml or conf/paper-crossed.yaml, which are not in the wheel."""
    return {
        "data": {"path": path, "target": TARGET},
        "design": {"kind": kind, **DESIGNS[kind], "stratify": False},
        "algorithms": list(NAMES),
        "metric": "error",
    }


def section(summaries: Mapping[str, Summary]) -> PaperSection:
    blocked, crossed = summaries["blocked"], summaries["crossed"]
    figures: dict[str, Any] = {
        kind: {
            "anova": summary["anova"],
            "whole_model": summary["whole_model"],
            "tukey": summary["tukey"],
            "best": summary["blocks"]["best"],
            "leaderboard": summary["blocks"]["intervals"],
            "paper": PAPER[kind],
        }
        for kind, summary in summaries.items()
    }
    # The paper prints no F for the algorithms in its first experiment, but its means and residual give one.
    spread = np.var(list(PAPER["blocked"]["means"].values()), ddof=1)
    figures["implied_f"] = float(DESIGNS["blocked"]["blocks"] * spread / _BLOCKED_RESIDUAL)
    claims = [
        _significant("blocked", blocked, "algorithm", "The algorithms differ."),
        _gain_ratio_is_best("blocked", blocked),
        _all_differ(blocked),
        _gini_gap(blocked),
        _assumptions(blocked),
        _significant("crossed", crossed, "algorithm", "The algorithms differ."),
        _gain_ratio_is_best("crossed", crossed),
        _significant("crossed", crossed, "train", "The training set changes the error."),
        _test_sets_are_alike(crossed),
        _test_rows(blocked),
    ]
    return PaperSection(figures, claims)


def _p(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def _anova_row(summary: Summary, source: str) -> AnovaRow:
    return next(row for row in summary["anova"] if row["source"] == source)


def _significant(kind: str, summary: Summary, source: str, claim: str) -> Claim:
    row = _anova_row(summary, source)
    if row["p"] is None:
        return Claim(_WHERE[kind], claim, "The F test is undefined: its error term is not positive.", "undecided")
    evidence = f"F = {row['f']:.1f}, {_p(row['p'])}."
    return Claim(_WHERE[kind], claim, evidence, "holds" if row["p"] < ALPHA else "undecided")


def _test_sets_are_alike(summary: Summary) -> Claim:
    effect = _significant("crossed", summary, "test", "The test set has no significant effect on the error.")
    if _anova_row(summary, "test")["p"] is None:
        return effect
    return replace(effect, verdict="does not hold" if effect.verdict == "holds" else "holds")


def _lead(summary: Summary, other: str) -> tuple[float, float | None]:
    """Return how much lower gain ratio's error is than another's, and Tukey's p."""
    row = next(row for row in summary["tukey"] if {row["a"], row["b"]} == {"gain_ratio", other})
    return summary["blocks"]["means"][other] - summary["blocks"]["means"]["gain_ratio"], row["p"]


def _gain_ratio_is_best(kind: str, summary: Summary) -> Claim:
    verdicts: list[ClaimVerdict] = []
    parts = []
    for other in [name for name in NAMES if name != "gain_ratio"]:
        lead, p = _lead(summary, other)
        verdicts.append("undecided" if p is None or p >= ALPHA else "holds" if lead > 0 else "does not hold")
        side = "ahead of" if lead > 0 else "behind"
        parts.append(f"{100 * abs(lead):.2f} points {side} {NAMES[other]} ({'no test' if p is None else _p(p)})")
    return Claim(_WHERE[kind], "Gain ratio is the best algorithm.", f"It is {', '.join(parts)}.", every(verdicts))


def _all_differ(summary: Summary) -> Claim:
    """Judge the claim that Tukey's test separates all the algorithms. An inconclusive pair counts against it."""
    inconclusive = [row for row in summary["tukey"] if row["p"] is None or row["p"] >= ALPHA]
    tied = [f"{NAMES[row['a']]} from {NAMES[row['b']]}" for row in inconclusive]
    evidence = f"It does not tell {', nor '.join(tied)}." if tied else "It separates all six pairs."
    claim = "Tukey's test tells all four algorithms apart."
    return Claim(_WHERE["blocked"], claim, evidence, "does not hold" if tied else "holds")


def _gini_gap(summary: Summary) -> Claim:
    """Test Gini's gap against the paper's. Both have sampling error, so their variances are added."""
    paper = PAPER["blocked"]["means"]["gini"] - PAPER["blocked"]["means"]["gain_ratio"]
    residual = summary["anova"][-1]
    lead = _lead(summary, "gini")[0]
    se = np.sqrt(2 * (cast(float, residual["ms"]) + _BLOCKED_RESIDUAL) / DESIGNS["blocked"]["blocks"])
    shortfall = Estimate.around(paper - lead, se, residual["df"])
    evidence = f"The paper's gap exceeds ours by {points(shortfall)}. Its trees were MineSet's, not ours."
    claim = f"Gini's error is {100 * paper:.1f} points above gain ratio's."
    return Claim(_WHERE["blocked"], claim, evidence, equals(shortfall, 0, paper))


def _assumptions(summary: Summary) -> Claim:
    tests = cast(Assumptions, summary["assumptions"])  # four algorithms whose scores vary leave no test undefined
    normal = [cast(float, test["p"]) for test in tests["shapiro"].values()]
    spreads = (tests["obrien"]["p"], tests["brown_forsythe"]["p"], tests["levene"]["p"], tests["bartlett"]["p"])
    equal = [cast(float, p) for p in spreads]
    level = ALPHA / (len(normal) + len(equal))
    evidence = (
        f"The smallest of four Shapiro-Wilk tests has {_p(min(normal))}, and of four tests of equal variance "
        f"{_p(min(equal))}. With eight tests, each is judged at {level:.3f}."
    )
    claim = "Neither normal errors nor equal variances are rejected."
    return Claim(_WHERE["blocked"], claim, evidence, "holds" if min(normal + equal) >= level else "does not hold")


def _test_rows(summary: Summary) -> Claim:
    best = summary["blocks"]["intervals"][0]

    def half_width(rows: int) -> Estimate:
        errors = np.array([best["mean"], best["low"], best["high"]])
        return Estimate(*(special.ndtri(1 - ALPHA / 2) * np.sqrt(errors * (1 - errors) / rows)).tolist())

    few, many = half_width(1000), half_width(5000)
    return Claim(
        "Section 4",
        "1,000 test rows give the true error to within 1 point, and 5,000 to within 0.5.",
        f"At {best['mean']:.1%} error the 95% margins are ±{100 * few.value:.1f} and ±{100 * many.value:.1f} points.",
        every([at_most(few, 0.01), at_most(many, 0.005)]),
    )
