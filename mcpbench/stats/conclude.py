"""Everything that the summary says about a table of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

from mcpbench.errors import InputError
from mcpbench.notices import Notice
from mcpbench.stats import diagnostics
from mcpbench.stats.advice import advise
from mcpbench.stats.classical import anova
from mcpbench.stats.classical.assumptions import assumptions
from mcpbench.stats.classical.letters import letters
from mcpbench.stats.comparison import Comparison
from mcpbench.stats.curve import Curve, size_notices
from mcpbench.stats.decision import gate, recommend
from mcpbench.stats.intervals.blocks import mean_intervals
from mcpbench.stats.scores import Rules, Scores
from mcpbench.stats.trend import leads_at, trend
from mcpbench.summary import (
    Advice,
    AnovaRow,
    Assumptions,
    BlockedAssumptions,
    CurvePoint,
    Disagreement,
    Gate,
    NoAssumptions,
    Pair,
    Recommendation,
    SelectionEffect,
    SizeChange,
    Standing,
    Trend,
    TukeyRow,
    WholeModel,
)
from mcpbench.utils.strict_json import strict

__all__ = ["Conclusion", "Rules", "Scores", "conclude"]


@dataclass(frozen=True)
class Conclusion:
    """What the scores show. Each field but `notices` is the summary's field of that name, as strict JSON."""

    means: dict[str, float]
    baseline: float | None
    # The papers' tables, which are empty when only one algorithm is left.
    anova: list[AnovaRow]
    whole_model: WholeModel | None
    variance_components: Mapping[str, float | None]
    factorial: list[AnovaRow] | None
    tukey: list[TukeyRow]
    letters: Mapping[str, str | None]
    assumptions: Assumptions | BlockedAssumptions | NoAssumptions
    # The verdict.
    pairs: list[Pair]
    best: list[str]
    recommended: str
    recommendation: Recommendation
    gate: Gate | None
    notices: list[Notice]
    # The summary's details.
    leaderboard: list[Standing]
    curve: list[CurvePoint]  # with the design's size, even if there is no other
    size_change: SizeChange | None
    selection: list[SelectionEffect]
    disagreements: list[Disagreement]
    advice: Advice | None
    trend: Trend | None


@np.errstate(over="ignore", invalid="ignore")  # a diverged model's squares overflow; its tables are then null
def conclude(
    scores: Scores,
    rules: Rules,
    *,
    baseline: np.ndarray | None = None,
    curve: Sequence[Scores] = (),
    twins: Mapping[str, str] = MappingProxyType({}),
    champion: str | None = None,
    test_rows: int | None = None,
    table_rows: int | None = None,
    remedy: str = "",
) -> Conclusion:
    """Test the scores, choose an algorithm, and find what weakens the choice.

    `baseline` is shaped like one algorithm's scores. `curve` holds the other training sizes, each without the
    algorithms that failed there. `twins` maps each selected form to its plain form. No advice is for more rows
    than `table_rows`. `remedy` is what to try if nothing beats the baseline.
    """
    scores = scores.checked()
    if not scores.names:
        raise InputError("There are no scores to compare.")
    if min(scores.values.shape[1:]) < 2:
        shape = " by ".join(map(str, scores.values.shape[1:]))
        needed = "2 training sets by 2 test sets" if scores.crossed else "2 blocks"
        raise InputError(f"It takes at least {needed} to measure how much scores vary, and these have {shape}.")
    baseline = None if baseline is None or not np.isfinite(baseline).all() else np.asarray(baseline, dtype=float)
    design = Comparison(scores, rules)
    sizes = Curve(design, curve)
    choice, change = recommend(sizes.deciding), sizes.size_change()
    notices = [
        *size_notices(design, change),
        *diagnostics.no_better_than_baseline(design, choice, baseline, remedy),
        *diagnostics.large_margin(sizes.deciding, baseline),
        *diagnostics.few_blocks(design, sizes.deciding),
        *diagnostics.outlying_block(scores, baseline),
        *diagnostics.unequal_pair_variance(design),
    ]
    points = sizes.points()
    compared = len(design.ranked) > 1
    found = Conclusion(
        means=scores.means,
        baseline=None if baseline is None else baseline.mean(),
        anova=anova.anova(scores.values, crossed=scores.crossed) if compared else [],
        whole_model=anova.whole_model(scores.values) if compared else None,
        variance_components=anova.variance_components(scores.values, crossed=scores.crossed) if compared else {},
        factorial=anova.factorial(scores, twins),
        tukey=_tukey_rows(design),
        letters=_tukey_letters(design),
        assumptions=assumptions(scores) if compared else NoAssumptions(),
        pairs=design.pairs,
        best=design.best,
        recommended=choice.name,
        recommendation={
            "proven": choice.proven,
            "rule": choice.rule,
            "train_rows": choice.at.scores.train_rows,
            "within_margin": choice.within_margin,
        },
        gate=None if champion is None else gate(sizes.deciding, champion),
        notices=[],
        leaderboard=_leaderboard(design),
        curve=points,
        size_change=change,
        selection=_selection(design, twins),
        disagreements=_disagreements(design),
        advice=advise(sizes, choice, test_rows, table_rows),
        trend=_trend(points, choice.name, choice.at.scores.train_rows, rules),
    )
    return replace(Conclusion(**strict(vars(found))), notices=notices)


def _trend(points: list[CurvePoint], pick: str, train_rows: int | None, rules: Rules) -> Trend | None:
    """How the pick's leads moved from the tested size below the one that decided."""
    *smaller, deciding = (point for point in points if point["tested"] and point["train_rows"] <= (train_rows or 0))
    return trend(pick, smaller[-1], leads_at(deciding, pick, rules), rules) if smaller else None


def _tukey_rows(design: Comparison) -> list[TukeyRow]:
    return [TukeyRow(a=r["a"], b=r["b"], diff=r["diff"], low=r["low"], high=r["high"], p=r["p"]) for r in design.tukey]


def _tukey_letters(design: Comparison) -> Mapping[str, str | None]:
    if design.tukey_is_undefined:
        return dict.fromkeys(design.ranked)
    return letters(design.ranked, [(row["a"], row["b"]) for row in design.tukey if row["p"] < design.rules.alpha])


def _leaderboard(design: Comparison) -> list[Standing]:
    scores = design.scores
    low, high = (dict(zip(scores.names, end, strict=True)) for end in mean_intervals(scores, design.rules))
    groups = letters(design.ranked, [(r["a"], r["b"]) for r in design.pairs if r["status"] in ("better", "worse")])
    means = scores.means
    return [
        {"algorithm": name, "mean": means[name], "low": low[name], "high": high[name], "letters": groups[name]}
        for name in design.ranked
    ]


def _selection(design: Comparison, twins: Mapping[str, str]) -> list[SelectionEffect]:
    """What selection gained or cost, from the same intervals as the verdict."""
    rows = [design.pair(selected, plain) for selected, plain in sorted(twins.items()) if design.has(selected, plain)]
    return [
        SelectionEffect(selected=r["a"], plain=r["b"], diff=r["diff"], low=r["low"], high=r["high"], status=r["status"])
        for r in rows
    ]


def _disagreements(design: Comparison) -> list[Disagreement]:
    if design.tukey_is_undefined:
        return []
    alpha = design.rules.alpha
    return [
        {"a": own["a"], "b": own["b"], "pairwise": own["p"] < alpha, "tukey": pooled["p"] < alpha}
        for own, pooled in zip(design.pairwise, design.tukey, strict=True)
        if (own["p"] < alpha) != (pooled["p"] < alpha)
    ]
