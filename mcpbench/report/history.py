"""How scores, the best set and the selected features moved from run to run."""

from collections.abc import Sequence
from itertools import pairwise

from mcpbench.report.units import RATES, Summary, Units
from mcpbench.report.words import name, names, plain, series

_MOST_MOVES = 6


def changes(history: Sequence[Summary]) -> list[str]:
    """Plain sentences, oldest first. Each names the run that it is about; a single run gives none."""
    return [
        plain(f"{name(after['run'])}: {line}") for before, after in pairwise(history) for line in step(before, after)
    ]


def step(before: Summary, after: Summary) -> list[str]:
    """What changed between two runs. Moves in score are described, not tested."""
    return [*_choice(before, after), *_field(before, after), _scores(before, after), *_features(before, after)]


def units_of(runs: Sequence[Summary]) -> Units:
    means = [mean for run in runs for mean in run["means"].values() if mean is not None]
    # An entry does not say whether its scores were made elsewhere, but ours are never above 1 when they are rates.
    metric = runs[-1]["metric"]
    return Units.fitted(metric, means, ours=metric not in RATES or max(means, default=0) <= 1)


def _choice(before: Summary, after: Summary) -> list[str]:
    old, new = before.get("recommended"), after.get("recommended")
    lines = []
    if old != new:
        lines.append(
            f"The recommendation changed from {name(old) if old else 'none'} to {name(new) if new else 'none'}."
        )
    was, now = set(before.get("best") or ()), set(after.get("best") or ())
    if was != now:
        moves = [f"{names(sorted(who))} {verb}" for who, verb in ((now - was, "joined"), (was - now, "left")) if who]
        lines.append(f"{series(moves)} the best set.")
    elif old == new and new:
        lines.append(f"The recommendation is still {name(new)}, and the best set is unchanged.")
    elif now:
        lines.append("The best set is unchanged.")
    return lines


def _field(before: Summary, after: Summary) -> list[str]:
    was, now = set(before["means"]), set(after["means"])
    return [
        f"{what}: {names(sorted(who))}." for what, who in (("New", now - was), ("No longer scored", was - now)) if who
    ]


def _scores(before: Summary, after: Summary) -> str:
    if before["metric"] != after["metric"]:
        return (
            f"The metric changed from {name(before['metric'])} to {name(after['metric'])}, so scores are not compared."
        )
    units = units_of([before, after])
    both = {
        algorithm: (old, new)
        for algorithm, new in sorted(after["means"].items())
        if new is not None and (old := before["means"].get(algorithm)) is not None
    }
    if not both:
        return "No algorithm was scored in both runs."
    moved = [algorithm for algorithm, (old, new) in both.items() if units.score(old) != units.score(new)]
    if not moved:
        return f"No algorithm's {units.label} moved."
    moved.sort(
        key=lambda algorithm: (algorithm != after.get("recommended"), -abs(both[algorithm][1] - both[algorithm][0]))
    )
    moves = [
        f"{name(algorithm)} {'rose' if new > old else 'fell'} from {units.score(old)} to {units.score(new)}"
        for algorithm in moved[:_MOST_MOVES]
        for old, new in [both[algorithm]]
    ]
    if len(moved) > _MOST_MOVES:
        moves.append(f"{len(moved) - _MOST_MOVES} more moved less")
    return f"In {units.label}, {series(moves)}."


def _features(before: Summary, after: Summary) -> list[str]:
    was, now = before.get("features") or {}, after.get("features") or {}
    shared = sorted(set(was) & set(now))
    alike: dict[str, list[str]] = {}
    for algorithm in shared:
        old, new = set(was[algorithm]), set(now[algorithm])
        moves = [f"{verb} {names(sorted(who))}" for who, verb in ((new - old, "gained"), (old - new, "lost")) if who]
        if moves:
            alike.setdefault(", and ".join(moves), []).append(algorithm)
    if shared and not alike:
        return ["The selected features are unchanged."]
    return [f"The selected features of {names(algorithms)} {moves}." for moves, algorithms in alike.items()]
