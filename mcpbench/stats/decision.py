"""What to ship, and whether the champion keeps its place. Both read the tested sizes, ascending from the design's."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mcpbench.stats.comparison import Comparison
from mcpbench.stats.cost import cost_decides, first_among_cheapest
from mcpbench.summary import Gate, Rule


class Choice(NamedTuple):
    """The recommended algorithm, and the comparison at the size where it was chosen."""

    name: str
    proven: bool
    rule: Rule
    within_margin: list[str]
    at: Comparison


def recommend(sizes: Sequence[Comparison], outgrown: Collection[str] = ()) -> Choice:
    """Choose at the largest size, unless that would pass over an algorithm that has a gap there and led before.

    The choice then falls to the size below, leaving out the `outgrown`: those shown to be beaten at a larger size.
    """
    *smaller, largest = sizes
    choice = _choose(largest, outgrown)
    # Each algorithm with a gap, and the largest size at which it met the choice.
    rivals = {name: size for size in smaller if size.has(choice.name) for name in size.ranked if not largest.has(name)}
    if any(size.lead(name, choice.name) > 0 for name, size in rivals.items()):
        return recommend(smaller, {*outgrown, *(set(largest.scores.names) - set(largest.best))})
    if any(size.pair(name, choice.name)["status"] == "undecided" for name, size in rivals.items()):
        return choice._replace(name=_leader(largest, outgrown), proven=False, rule="best_mean", within_margin=[])
    return choice


def _leader(size: Comparison, outgrown: Collection[str]) -> str:
    return next((name for name in size.ranked if name not in outgrown), size.ranked[0])


def _choose(size: Comparison, outgrown: Collection[str]) -> Choice:
    names, margin, seconds = size.ranked, size.rules.margin, size.scores.seconds or {}
    leader = _leader(size, outgrown)
    if len(names) == 1:
        return Choice(leader, False, "best_mean", [], size)
    within = [
        name
        for name in names
        if margin is not None
        and name not in outgrown
        and all(size.least_lead(name, other) > -margin for other in names if other != name)
    ]
    if size.best == [leader] and set(within) <= {leader}:
        return Choice(leader, True, "sole_best", within, size)
    if not within:
        return Choice(leader, False, "best_mean", [], size)
    if cost_decides(within, seconds):
        return Choice(first_among_cheapest(within, seconds), True, "cheapest_within_margin", sorted(within), size)
    return Choice(within[0], True, "sole_best" if size.best == within[:1] else "best_mean", sorted(within), size)


def gate(sizes: Sequence[Comparison], champion: str) -> Gate:
    """Fail if a challenger is shown to lead by more than the margin at the largest size that has both.

    Such a lead at the design's size counts too, unless at that largest size the champion has the better mean or is
    shown to be within the margin.
    """
    design = sizes[0]
    if not design.has(champion):
        return {"champion": champion, "passed": False, "beaten_by": [], "train_rows": design.scores.train_rows}
    margin = design.rules.margin or 0.0
    shown = {}
    for name in design.scores.names:
        if name != champion:
            largest = [size for size in sizes if size.has(name, champion)][-1]
            recovers = largest.lead(champion, name) > 0 or largest.pair(champion, name)["status"] == "equivalent"
            if largest.least_lead(name, champion) > margin:
                shown[name] = largest
            elif design.least_lead(name, champion) > margin and not recovers:
                shown[name] = design
    at = max(shown.values() or [size for size in sizes if size.has(champion)], key=sizes.index)
    return {"champion": champion, "passed": not shown, "beaten_by": list(shown), "train_rows": at.scores.train_rows}
