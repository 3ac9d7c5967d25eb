"""Warnings that the tests of the blocks are less reliable than they look."""

from collections.abc import Iterator

from mcpbench.notices import Code, Notice
from mcpbench.stats.comparison import BlockComparison, LearningCurve
from mcpbench.stats.diagnostics import most_unstable, outlying_blocks
from mcpbench.stats.scores import Scores


def block_warnings(curve: LearningCurve) -> list[Notice]:
    """Return the warnings of too few blocks, of outlying ones, and of an algorithm whose scores vary too much."""
    return [*_few_blocks(curve), *_outlying_blocks(curve), *_unequal_pair_variance(curve.design)]


def _few_blocks(curve: LearningCurve) -> Iterator[Notice]:
    scores = curve.design.scores
    shape = scores.values.shape[1:]
    messages = []
    if not scores.crossed and shape[0] < 10:
        messages.append(
            f"There are only {shape[0]} blocks, so small gaps go unseen and one bad fit can mislead the tests. "
            "Use at least 10 blocks."
        )
    if scores.crossed and min(shape) < 5:
        messages.append(
            f"There are only {shape[0]} training sets by {shape[1]} test sets, so small gaps go unseen and one bad "
            "fit can mislead the tests. Use at least 5 by 5."
        )
    sizes = curve.tested[curve.tested.index(curve.design) :]
    if undefined := [size for size in sizes if size.rules.comparison == "tukey" and size.tukey_is_undefined]:
        rows = " and ".join(f"{size.scores.train_rows:,}" for size in undefined if size.scores.train_rows)
        messages.append(
            f"Tukey's test is undefined{rows and f' at {rows} training rows'}, as the blocks give it no usable error "
            "term, so each pair's own interval decides instead. Use more blocks, or `comparison: pairwise`."
        )
    if messages:
        yield Notice(Code.FEW_BLOCKS, " ".join(messages))


def _outlying_blocks(curve: LearningCurve) -> Iterator[Notice]:
    scores = curve.design.scores
    places = [
        f"{name!r} scores {score:.4g} on {_side_name(scores, side)} "
        f"{scores.blocks[side][block] if scores.blocks else block + 1} (usually {usual_score:.4g})"
        for name, side, block, score, usual_score in outlying_blocks(scores, curve.baseline)
    ]
    if places:
        more = f"; and {len(places) - 3} more" if len(places) > 3 else ""
        yield Notice(
            Code.OUTLYING_BLOCK,
            f"Out of line with the other algorithms: {'; '.join(places[:3])}{more}. These scores are unscaled, as in "
            "summary.json. Rare failures make every test here unreliable. Look for a fit that did not converge or for "
            "extreme rows, and use more blocks.",
        )


def _unequal_pair_variance(design: BlockComparison) -> Iterator[Notice]:
    """Warn that ANOVA and Tukey's test do not hold. They are not shown for overlapping folds."""
    by_tukey = design.rules.comparison == "tukey"
    unstable = None if design.scores.folds else most_unstable(design.scores, 1.5 if by_tukey else 2.0)
    if unstable:
        remedy = (
            "Tukey's test, which decides this verdict, assumes that they vary alike. Use `comparison: pairwise`."
            if by_tukey
            else "The verdict allows for this, but the ANOVA and Tukey tables do not: rely on the pairwise intervals."
        )
        yield Notice(
            Code.UNEQUAL_PAIR_VARIANCE,
            f"Over {_side_name(design.scores, unstable.side)}s, the gaps to {unstable.name!r} vary "
            f"{unstable.ratio:.1f} times as much as those among the others. {remedy}",
        )


def _side_name(scores: Scores, side: int) -> str:
    return ("training set", "test set")[side] if scores.crossed else "block"
