"""Choosing the algorithm to recommend, by its scores and then by its cost."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mcpbench.stats.rules import Rules
from mcpbench.summary import Rule
from mcpbench.verdict.evidence import Evidence

# An algorithm is clearly slower than another if it takes over this many times as long, plus this many seconds.
# Anything less could be the noise of timing, which must not change the recommendation.
CLEAR_RATIO = 2
CLEAR_SECONDS = 0.01


class Choice(NamedTuple):
    """The recommended algorithm, and how far the comparison alone supports it."""

    algorithm: str
    rule: Rule
    is_shown: bool  # it is shown to beat all the others, or to be within the margin of them all
    within_margin: list[str]  # those shown to trail no other by as much as the margin
    most_lost: Mapping[str, float]  # for each unbeaten algorithm, the most by which another could be better


def choose(evidence: Evidence, rules: Rules) -> Choice | None:
    """Choose the best of the cheapest algorithms that are within the margin, or else the leader.

    A blend is chosen among those only if no single algorithm is there. Return None if no algorithm has a score.
    """
    if not evidence.means:
        return None
    leader, *rivals = evidence.means
    contenders = [name for name in evidence.means if name not in evidence.dropped_early]

    def upper_bounds(name: str) -> Iterator[float]:
        return (evidence.lead(other, name).high for other in contenders if other != name)

    within_margin = []
    if rules.margin is not None and rivals:
        within_margin = [name for name in contenders if all(high < rules.margin for high in upper_bounds(name))]
    unbeaten = [name for name in evidence.means if name in within_margin or name not in evidence.beaten_by]
    most_lost = {name: max([0.0, *upper_bounds(name)]) for name in unbeaten}

    if (rivals or evidence.left_behind) and unbeaten == [leader]:
        return Choice(leader, "sole_best", True, within_margin, most_lost)
    if not within_margin:
        return Choice(leader, "best_mean", False, [], most_lost)
    singles = [name for name in within_margin if name != rules.blend]
    cheapest = among_cheapest(singles or within_margin, evidence.seconds)
    rule: Rule = "best_mean" if cheapest == within_margin else "cheapest_within_margin"
    return Choice(cheapest[0], rule, True, sorted(within_margin), most_lost)


def among_cheapest(names: Sequence[str], seconds: Mapping[str, float]) -> list[str]:
    """Return the names without those that are clearly slower than another, if all were timed."""
    if not all(name in seconds for name in names):
        return list(names)
    slowest_allowed = CLEAR_RATIO * min(seconds[name] for name in names) + CLEAR_SECONDS
    return [name for name in names if seconds[name] <= slowest_allowed]


def pair_to_compare(evidence: Evidence, rules: Rules) -> tuple[str, str] | None:
    """Return the two algorithms to compare by segment.

    They are the challenger and the champion, or else the recommended one and the champion or the next best.
    """
    if rules.challenger is not None and rules.champion is not None:
        pair = (rules.challenger, rules.champion)
        return pair if set(pair) <= evidence.means.keys() else None
    choice = choose(evidence, rules)
    others = [name for name in evidence.means if choice and name != choice.algorithm]
    if not choice or not others:
        return None
    return choice.algorithm, rules.champion if rules.champion in others else others[0]
