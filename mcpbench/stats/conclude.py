"""Everything that the summary says about a table of scores."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from mcpbench.errors import InputError
from mcpbench.stats import anova, diagnostics
from mcpbench.stats.advice import advise
from mcpbench.stats.assumptions import assumptions
from mcpbench.stats.comparison import Comparison
from mcpbench.stats.curve import Curve, size_notices
from mcpbench.stats.decision import gate, recommend
from mcpbench.stats.intervals import mean_intervals
from mcpbench.stats.letters import letters
from mcpbench.stats.scores import Rules, Scores

__all__ = ["Rules", "Scores", "conclude"]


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
) -> dict[str, Any]:
    """The statistical part of the summary, as strict JSON.

    `baseline` is shaped like one algorithm's scores. `curve` holds the other training sizes, each without the
    algorithms that failed there. `twins` maps each selected form to its plain form.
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
        *diagnostics.no_better_than_baseline(design, choice, baseline),
        *diagnostics.large_margin(sizes.deciding, baseline),
        *diagnostics.few_blocks(design, sizes.deciding),
        *diagnostics.outlying_block(scores, baseline),
        *diagnostics.unequal_pair_variance(design),
    ]
    summary = {
        "means": scores.means,
        "baseline": None if baseline is None else baseline.mean(),
        **_tables(design, twins),
        "pairs": design.pairs,
        "best": design.best,
        "recommended": choice.name,
        "recommendation": {
            "proven": choice.proven,
            "rule": choice.rule,
            "train_rows": choice.at.scores.train_rows,
            "within_margin": choice.within_margin,
        },
        "gate": None if champion is None else gate(sizes.deciding, champion),
        "warnings": [notice._asdict() for notice in notices],
        "details": {
            "leaderboard": _leaderboard(design),
            "curve": sizes.points(),
            "size_change": change,
            "selection": _selection(design, twins),
            "disagreements": _disagreements(design),
            "advice": advise(sizes, choice, test_rows),
        },
    }
    return _strict(summary)


def _tables(design: Comparison, twins: Mapping[str, str]) -> dict[str, Any]:
    """The papers' tables. They are empty when only one algorithm is left."""
    scores, compared = design.scores, len(design.ranked) > 1
    different = [(row["a"], row["b"]) for row in design.tukey if row["p"] < design.rules.alpha]
    return {
        "anova": anova.anova(scores.values) if compared else [],
        "whole_model": anova.whole_model(scores.values) if compared else None,
        "variance_components": anova.variance_components(scores.values) if compared else {},
        "factorial": anova.factorial(scores, twins),
        "tukey": [{key: row[key] for key in ("a", "b", "diff", "low", "high", "p")} for row in design.tukey],
        "letters": dict.fromkeys(design.ranked) if design.tukey_is_undefined else letters(design.ranked, different),
        "assumptions": assumptions(scores) if compared else {},
    }


def _leaderboard(design: Comparison) -> list[dict[str, Any]]:
    scores = design.scores
    low, high = (dict(zip(scores.names, end, strict=True)) for end in mean_intervals(scores.values, design.rules.alpha))
    groups = letters(design.ranked, [(r["a"], r["b"]) for r in design.pairs if r["status"] in ("better", "worse")])
    means = scores.means
    return [
        {"algorithm": name, "mean": means[name], "low": low[name], "high": high[name], "letters": groups[name]}
        for name in design.ranked
    ]


def _selection(design: Comparison, twins: Mapping[str, str]) -> list[dict[str, Any]]:
    """What selection gained or cost, from the same intervals as the verdict."""
    rows = [design.pair(selected, plain) for selected, plain in sorted(twins.items()) if design.has(selected, plain)]
    keys = ("diff", "low", "high", "status")
    return [{"selected": row["a"], "plain": row["b"]} | {key: row[key] for key in keys} for row in rows]


def _disagreements(design: Comparison) -> list[dict[str, Any]]:
    if design.tukey_is_undefined:
        return []
    alpha = design.rules.alpha
    return [
        {"a": own["a"], "b": own["b"], "pairwise": own["p"] < alpha, "tukey": pooled["p"] < alpha}
        for own, pooled in zip(design.pairwise, design.tukey, strict=True)
        if (own["p"] < alpha) != (pooled["p"] < alpha)
    ]


def _strict(value: Any) -> Any:
    """Plain Python values, with None for what is undefined."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
