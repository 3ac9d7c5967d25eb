"""The summary's tables of the blocks or datasets: means, pairs, ranks, ANOVA, Tukey's test and their assumptions."""

from collections.abc import Iterable, Mapping, Sequence

from mcpbench.stats.classical import anova
from mcpbench.stats.classical.assumptions import assumptions
from mcpbench.stats.classical.letters import letters
from mcpbench.stats.comparison import BlockComparison, LearningCurve
from mcpbench.stats.intervals.blocks import mean_intervals
from mcpbench.stats.ranks import RankComparison, critical_difference, fewest_gaps, friedman
from mcpbench.stats.results import Pair, TukeyRow
from mcpbench.stats.scores import ignore_overflow
from mcpbench.summary import BlockMeans, Disagreement, Final, MeanInterval, SelectionEffect, Summary
from mcpbench.utils.strict_json import strict


@ignore_overflow
def add_block_tables(summary: Summary, curve: LearningCurve, twins: Mapping[str, str]) -> None:
    """Fill in the tables. `twins` maps each algorithm with feature selection to the same one without."""
    design = curve.design
    scores = design.scores
    intervals = _mean_rows(design, design.ranked, design.pairs)
    summary["blocks"] = strict(BlockMeans(means=scores.means, best=design.best, intervals=intervals))
    summary["baseline"] = None if curve.baseline is None else strict(curve.baseline.mean())
    summary["pairs"] = strict(design.pairs)
    summary["factorial"] = strict(anova.factorial(scores, twins))
    summary["letters"] = _tukey_letters(design)
    summary["tukey"] = _tukey_rows(design)
    if len(scores.names) > 1:
        summary["anova"] = strict(anova.anova(scores.values, crossed=scores.crossed))
        summary["whole_model"] = strict(anova.whole_model(scores.values))
        summary["variance_components"] = strict(anova.variance_components(scores.values, crossed=scores.crossed))
        summary["assumptions"] = strict(assumptions(scores))
    summary["details"]["selection"] = strict(_selection_effects(design, twins))
    summary["details"]["disagreements"] = _disagreements(design)


@ignore_overflow
def add_final_tables(final: Final, sets: BlockComparison) -> None:
    """Add ANOVA and Tukey's test to a final whose training sets are disjoint, as the blocks' are."""
    if len(sets.scores.names) > 1:
        final["anova"] = strict(anova.anova(sets.scores.values, crossed=False))
        final["tukey"] = _tukey_rows(sets)


def _tukey_rows(blocks: BlockComparison) -> list[TukeyRow]:
    return strict(
        [TukeyRow(a=r["a"], b=r["b"], diff=r["diff"], low=r["low"], high=r["high"], p=r["p"]) for r in blocks.tukey]
    )


def _mean_rows(design: BlockComparison, ranked: Sequence[str], pairs: Iterable[Pair]) -> list[MeanInterval]:
    """Return each algorithm's mean with its own interval, and with letters that group those that do not differ."""
    scores = design.scores
    means = scores.means
    low, high = (dict(zip(scores.names, end, strict=True)) for end in mean_intervals(scores, design.rules))
    groups = letters(ranked, [(pair["a"], pair["b"]) for pair in pairs if pair["status"] in ("better", "worse")])
    return [
        {"algorithm": name, "mean": means[name], "low": low[name], "high": high[name], "letters": groups[name]}
        for name in ranked
    ]


def _tukey_letters(design: BlockComparison) -> Mapping[str, str | None]:
    if design.tukey_is_undefined:
        return dict.fromkeys(design.ranked)
    return letters(design.ranked, [(row["a"], row["b"]) for row in design.tukey if row["p"] < design.rules.alpha])


def _selection_effects(design: BlockComparison, twins: Mapping[str, str]) -> list[SelectionEffect]:
    """Return what feature selection gained or cost, from the same intervals as the table of pairs."""
    rows = [design.pair(selected, plain) for selected, plain in sorted(twins.items()) if design.has(selected, plain)]
    return [
        SelectionEffect(selected=r["a"], plain=r["b"], diff=r["diff"], low=r["low"], high=r["high"], status=r["status"])
        for r in rows
    ]


def _disagreements(design: BlockComparison) -> list[Disagreement]:
    """Return the pairs that only one of the two tests finds different. Tukey's does not apply to overlapping folds."""
    if design.tukey_is_undefined or design.scores.folds:
        return []
    alpha = design.rules.alpha
    return [
        {"a": own["a"], "b": own["b"], "pairwise": own["p"] < alpha, "tukey": pooled["p"] < alpha}
        for own, pooled in zip(design.pairwise, design.tukey, strict=True)
        if (own["p"] < alpha) != (pooled["p"] < alpha)
    ]


@ignore_overflow
def add_dataset_tables(summary: Summary, comparison: RankComparison) -> None:
    """Fill in the ranks and the pairs. The means and the classical tables take each dataset as a block."""
    names = comparison.scores.names
    pairs = comparison.pairs
    alpha = comparison.rules.alpha
    as_blocks = LearningCurve(comparison.scores, comparison.rules)
    add_block_tables(summary, as_blocks, twins={})
    summary["pairs"] = strict(pairs)
    summary["blocks"]["best"] = summary["verdict"]["best"]
    summary["blocks"]["intervals"] = strict(_mean_rows(as_blocks.design, list(comparison.mean_ranks), pairs))
    summary["details"]["disagreements"] = []
    summary["across_datasets"] = {
        "mean_ranks": comparison.mean_ranks,
        "friedman": friedman(comparison.ranks),
        "critical_difference": critical_difference(len(names), comparison.ranks.shape[1], alpha),
        "pairs": [{"a": pair["a"], "b": pair["b"], "p_raw": pair["p_raw"], "p": pair["p"]} for pair in pairs],
    }
    summary["details"]["datasets"] = {
        "wins": {a: {b: comparison.wins(a, b) for b in names if b != a} for a in names},
        "fewest": fewest_gaps(alpha / len(pairs)),
    }
