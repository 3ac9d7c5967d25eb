"""The summary's tables of scores from several datasets."""

from mcpbench.analyses.blocks.tables import add_block_tables, mean_rows
from mcpbench.stats.comparison import LearningCurve
from mcpbench.stats.intervals.signed_ranks import fewest_gaps
from mcpbench.stats.ranks import RankComparison, critical_difference, friedman
from mcpbench.summary import Summary
from mcpbench.utils.strict_json import strict


def add_dataset_tables(summary: Summary, comparison: RankComparison) -> None:
    """Fill in the ranks and the pairs. The means and the classical tables take each dataset as a block."""
    names = comparison.scores.names
    pairs = comparison.pairs
    alpha = comparison.rules.alpha
    as_blocks = LearningCurve(comparison.scores, comparison.rules)
    add_block_tables(summary, as_blocks, twins={})
    summary["pairs"] = strict(pairs)
    summary["blocks"]["best"] = summary["verdict"]["best"]
    summary["blocks"]["intervals"] = strict(mean_rows(as_blocks.design, list(comparison.mean_ranks), pairs))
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
