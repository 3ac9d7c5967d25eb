"""Warnings for scores on which the verdict is less sure than it looks."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from mcpbench.notices import Code, Notice
from mcpbench.stats.comparison import Comparison
from mcpbench.stats.decision import Choice
from mcpbench.stats.intervals.blocks import all_pairs, differences
from mcpbench.stats.scores import TINY, Scores

LEAD_OVER_BASELINE = "the best algorithm's whole lead over the baseline"
FALSE_ALARMS = 0.005  # the level of each check over a whole run


def few_blocks(comparison: Comparison, deciding: Sequence[Comparison]) -> list[Notice]:
    """Warn of too few blocks for the tests to be trusted, or for Tukey's to be defined."""
    shape, crossed = comparison.scores.values.shape[1:], comparison.scores.crossed
    messages = []
    if not crossed and shape[0] < 10:
        messages.append(
            f"There are only {shape[0]} blocks, so small gaps go unseen and one bad fit can mislead the tests. "
            "Use at least 10 blocks."
        )
    if crossed and min(shape) < 5:
        messages.append(
            f"There are only {shape[0]} training sets by {shape[1]} test sets, so small gaps go unseen and one bad "
            "fit can mislead the tests. Use at least 5 by 5."
        )
    if undefined := [size for size in deciding if size.rules.comparison == "tukey" and size.tukey_is_undefined]:
        rows = " and ".join(f"{size.scores.train_rows:,}" for size in undefined if size.scores.train_rows)
        messages.append(
            f"Tukey's test is undefined{rows and f' at {rows} training rows'}, as the blocks give it no usable error "
            "term, so each pair's own interval decides instead. Use more blocks, or `comparison: pairwise`."
        )
    return [Notice(Code.FEW_BLOCKS, " ".join(messages))] if messages else []


def unequal_pair_variance(comparison: Comparison) -> list[Notice]:
    """Name an algorithm whose gaps vary far more than the gaps among the others.

    Real algorithms always differ somewhat in this, so significance is not enough: the ratio must be large too.
    """
    scores, by_tukey = comparison.scores, comparison.rules.comparison == "tukey"
    k = len(scores.names)
    if k < 3:
        return []
    pairs = all_pairs(scores.values, crossed=scores.crossed)
    first, second = np.triu_indices(k, 1)
    found = []
    for squares, blocks, side_name in zip((pairs.train, pairs.test), pairs.shape, _side_names(scores), strict=False):
        spread = np.sqrt(squares) * pairs.scale
        by_chance = np.sqrt(special.fdtri(blocks - 1, (k - 2) * (blocks - 1), 1 - FALSE_ALARMS / k))
        least = max(1.5 if by_tukey else 2.0, by_chance)
        for i, name in enumerate(scores.names):
            own = (first == i) | (second == i)
            others = spread[~own & (spread > 0)]
            if others.size and (ratio := np.median(spread[own]) / np.median(others)) > least:
                found.append((ratio, name, side_name))
    if not found:
        return []
    ratio, name, side_name = max(found)
    remedy = (
        "Tukey's test, which decides this verdict, assumes that they vary alike. Use `comparison: pairwise`."
        if by_tukey
        else "The verdict allows for this, but the ANOVA and Tukey tables do not: rely on the pairwise intervals."
    )
    message = (
        f"Over {side_name}s, the gaps to {name!r} vary {ratio:.1f} times as much as those among the others. {remedy}"
    )
    return [Notice(Code.UNEQUAL_PAIR_VARIANCE, message)]


def outlying_block(scores: Scores, baseline: np.ndarray | None) -> list[Notice]:
    """Name blocks where one algorithm is far from its usual place among the others."""
    if len(scores.names) < 2:
        return []
    tables = [scores.values.mean(axis=2), scores.values.mean(axis=1)] if scores.crossed else [scores.values]
    floor = 0.0 if baseline is None else float(np.abs(baseline).mean())
    found = []
    for side, (table, side_name) in enumerate(zip(tables, _side_names(scores), strict=True)):
        for block, i in sorted(_outliers(table, floor).items()):
            label = scores.blocks[side][block] if scores.blocks else block + 1
            usual = np.median(table[i])
            found.append(
                f"{scores.names[i]!r} scores {table[i, block]:.4g} on {side_name} {label} (usually {usual:.4g})"
            )
    if not found:
        return []
    more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
    message = (
        f"Out of line with the other algorithms: {'; '.join(found[:3])}{more}. These scores are unscaled, as in "
        "summary.json. Rare failures make every test here unreliable. Look for a fit that did not converge or for "
        "extreme rows, and use more blocks."
    )
    return [Notice(Code.OUTLYING_BLOCK, message)]


def _outliers(table: np.ndarray, typical_score: float) -> dict[int, int]:
    """The algorithm to blame for each outlying block.

    Up to a fifth of the blocks are set aside at once, lest outliers mask each other.
    """
    k, n = table.shape
    centred = table - np.median(table, axis=1, keepdims=True)
    found: dict[int, int] = {}
    for i in range(k if n >= 5 else 0):
        scale = np.abs(table[i]).max() + np.abs(np.median(centred, axis=0)).max() + TINY
        gaps = (centred[i] - np.median(np.delete(centred, i, axis=0), axis=0)) / scale
        order = np.argsort(-np.abs(gaps - np.median(gaps)), kind="stable")
        # Coarse scores often tie, leaving no spread at all, so a miss must also be large beside the scores themselves.
        floor = 0.002 * max(abs(np.median(table[i])), typical_score) / scale + 1e-9
        for aside in range(n // 5, 0, -1):
            rest = order[aside:]
            spread = max(gaps[rest].std(ddof=1), 0.2 * (centred[i, rest] / scale).std(), floor)
            limit = -special.stdtrit(len(rest) - 1, FALSE_ALARMS / (2 * k * n)) * np.sqrt(1 + 1 / len(rest))
            if abs(gaps[order[aside - 1]] - gaps[rest].mean()) > limit * spread:
                for block in order[:aside].tolist():
                    # A failure also moves the others' gaps. Blame the one whose own score moved most.
                    found[block] = max(found.get(block, i), i, key=lambda j: abs(centred[j, block]))
                break
    return found


def no_better_than_baseline(
    design: Comparison, choice: Choice, baseline: np.ndarray | None, remedy: str
) -> list[Notice]:
    """Warn unless the choice is shown to beat the baseline.

    The level is divided by the number of algorithms, since the one under test was picked for its score.
    """
    if baseline is None:
        return []
    rules, scores = design.rules, choice.at.scores
    # The design's size has more training sets and so more power, but cannot vouch for a lead that is lost later.
    still_ahead = rules.sign * (scores.means[choice.name] - baseline.mean()) > 0
    trials = [(design.scores, baseline)] if still_ahead and design.has(choice.name) else []
    if choice.at is not design and scores.values.shape[-1] == baseline.shape[-1]:
        # The baseline hardly depends on the training size, and every size is scored on the same test blocks.
        by_test_block = baseline.mean(axis=0) if design.scores.crossed else baseline
        trials.append((scores, np.broadcast_to(by_test_block, scores.values.shape[1:])))
    for size, reference in trials:
        d = differences(size.of(choice.name), reference, crossed=size.crossed)
        lead = rules.sign * d.mean
        if lead > d.half_width(rules.alpha / len(design.scores.names)) or (d.constant and lead > 0):
            return []
    return [baseline_notice(choice.name, rules.sign * (scores.means[choice.name] - baseline.mean()), remedy)]


def baseline_notice(pick: str, lead: float, remedy: str) -> Notice:
    """The warning for a pick that is not shown to beat the baseline. `lead` is how much better its mean is."""
    stands = "scores worse than" if lead < 0 else "is not shown to beat"
    message = f"{pick!r} {stands} a baseline that ignores every feature. Check the target and the features. {remedy}"
    return Notice(Code.NO_BETTER_THAN_BASELINE, message.strip())


def _side_names(scores: Scores) -> tuple[str, ...]:
    return ("training set", "test set") if scores.crossed else ("block",)


def large_margin(deciding: Sequence[Comparison], baseline: np.ndarray | None) -> list[Notice]:
    """Warn of a margin that is wider than any gap could usefully be.

    One in the wrong units makes everything equivalent, and lets any champion through the gate.
    """
    rules = deciding[0].rules
    means = [mean for size in deciding for mean in size.scores.means.values()]
    if baseline is None:
        room, what = max(map(abs, means)), "the largest mean score"
    else:
        room = max(rules.sign * (mean - baseline.mean()) for mean in means)
        what = LEAD_OVER_BASELINE
    return margin_notices(rules.margin, room, what)


def margin_notices(margin: float | None, room: float, what: str) -> list[Notice]:
    """Warn if the margin is more than `room`, the most that a useless model could trail by, which `what` names."""
    if not margin or not 0 < room < margin:
        return []
    message = (
        f"The margin, {margin:g}, is more than {what}, {room:.2g}, so even a useless model could be called "
        "equivalent. The margin is in the scores' own units: for a fraction such as error, half a point is 0.005."
    )
    return [Notice(Code.LARGE_MARGIN, message)]
