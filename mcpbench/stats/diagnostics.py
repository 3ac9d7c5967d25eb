"""Checks for scores on which the tests of the blocks are less reliable than they look."""

from typing import NamedTuple

import numpy as np
from scipy import special

from mcpbench.stats.intervals.blocks import all_pairs
from mcpbench.stats.scores import TINY, Scores, ignore_overflow

FALSE_ALARMS = 0.005  # the level of each check over a whole run


class UnstableAlgorithm(NamedTuple):
    """An algorithm whose gaps to the others vary far more than the gaps among those."""

    ratio: float  # of the standard deviations
    name: str
    side: int  # 0 over training sets or blocks, and 1 over test sets


class OutlyingBlock(NamedTuple):
    """A block on which one algorithm is far from its usual place among the others."""

    name: str
    side: int  # 0 for a training set or block, and 1 for a test set
    block: int
    score: float
    usual_score: float


@ignore_overflow
def most_unstable(scores: Scores, least_ratio: float) -> UnstableAlgorithm | None:
    """Return the most unstable algorithm, if its ratio is both significant and above `least_ratio`.

    Real algorithms always differ somewhat in this, so significance alone would raise an alarm on most large runs.
    """
    count = len(scores.names)
    if count < 3:
        return None
    pairs = all_pairs(scores.values, crossed=scores.crossed)
    first, second = np.triu_indices(count, 1)
    unstable = []
    for side, (squares, blocks) in enumerate(zip((pairs.train, pairs.test), pairs.shape, strict=False)):
        spread = np.sqrt(squares) * pairs.scale
        by_chance = np.sqrt(special.fdtri(blocks - 1, (count - 2) * (blocks - 1), 1 - FALSE_ALARMS / count))
        for index, name in enumerate(scores.names):
            own = (first == index) | (second == index)
            others = spread[~own & (spread > 0)]
            if others.size and (ratio := np.median(spread[own]) / np.median(others)) > max(least_ratio, by_chance):
                unstable.append(UnstableAlgorithm(ratio, name, side))
    return max(unstable, default=None)


@ignore_overflow
def outlying_blocks(scores: Scores, baseline: np.ndarray | None) -> list[OutlyingBlock]:
    """Return every outlying block. In a crossed design each side is averaged over the other."""
    if len(scores.names) < 2:
        return []
    tables = [scores.values.mean(axis=2), scores.values.mean(axis=1)] if scores.crossed else [scores.values]
    typical_score = 0.0 if baseline is None else float(np.abs(baseline).mean())
    return [
        OutlyingBlock(scores.names[index], side, block, table[index, block], np.median(table[index]))
        for side, table in enumerate(tables)
        for block, index in sorted(_outliers(table, typical_score).items())
    ]


def _outliers(table: np.ndarray, typical_score: float) -> dict[int, int]:
    """Return the row of the algorithm that makes each outlying block one, in a table of algorithms by blocks.

    Up to a fifth of the blocks are left out at once, so that outliers do not mask each other.
    """
    k, n = table.shape
    centred = table - np.median(table, axis=1, keepdims=True)
    culprits: dict[int, int] = {}
    for i in range(k if n >= 5 else 0):
        scale = np.abs(table[i]).max() + np.abs(np.median(centred, axis=0)).max() + TINY
        gaps = (centred[i] - np.median(np.delete(centred, i, axis=0), axis=0)) / scale
        order = np.argsort(-np.abs(gaps - np.median(gaps)), kind="stable")
        # Coarse scores often tie and leave no spread at all, so an outlier must also be large beside the scores.
        floor = 0.002 * max(abs(np.median(table[i])), typical_score) / scale + 1e-9
        for left_out in range(n // 5, 0, -1):
            rest = order[left_out:]
            spread = max(gaps[rest].std(ddof=1), 0.2 * (centred[i, rest] / scale).std(), floor)
            limit = -special.stdtrit(len(rest) - 1, FALSE_ALARMS / (2 * k * n)) * np.sqrt(1 + 1 / len(rest))
            if abs(gaps[order[left_out - 1]] - gaps[rest].mean()) > limit * spread:
                for block in order[:left_out].tolist():
                    # A failed fit also moves the others' gaps, so name the algorithm whose own score moved most.
                    culprits[block] = max(culprits.get(block, i), i, key=lambda j: abs(centred[j, block]))
                break
    return culprits
