"""Describe how the scores, the best set and the selected features changed from run to run."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from mcpbench.report.numbers import Scale, chance, is_percent
from mcpbench.report.sentences import name, names, plain, series
from mcpbench.summary import HistoryEntry

_MOST_MOVES = 6


def changes(history: Sequence[HistoryEntry]) -> list[str]:
    """Say what changed from run to run, oldest first. Each sentence names its run; a single run gives none."""
    return [
        plain(f"{name(after['run'])}: {line}") for before, after in pairwise(history) for line in step(before, after)
    ]


def step(before: HistoryEntry, after: HistoryEntry) -> list[str]:
    """Return sentences on what changed between two runs. Changes in score are described, not tested."""
    differences = list(_differences(before, after))
    unlike = [f"This run differs from {name(before['run'])}: it {series(differences)}."] if differences else []
    moves = [_scores(before, after), *_threshold(before, after), *_features(before, after)]
    return [*unlike, *_choice(before, after, bool(unlike)), *moves]


def scale_of(runs: Sequence[HistoryEntry]) -> Scale:
    """Return the scale that formats these runs' scores."""
    means = [mean for run in runs for mean in run["means"].values() if mean is not None]
    # An entry does not say whether its scores were made elsewhere, but ours are never above 1 when they are rates.
    metric = runs[-1]["metric"]
    return Scale.fitted(metric, means, ours=not is_percent(metric) or max(means, default=0) <= 1)


def alike_in_size(first: HistoryEntry, second: HistoryEntry) -> bool:
    """Return whether both runs' scores are from a final, or both are from blocks."""
    return first["from_final"] == second["from_final"]


def _differences(before: HistoryEntry, after: HistoryEntry) -> Iterator[str]:
    """Yield how the later run's setup differs. A table updated in place, as a nightly one is, counts as the same."""
    old, new = before.get("inputs"), after.get("inputs")
    if old and new:
        if old["path"] != new["path"] and old["content"] != new["content"]:
            yield f"read another table ({name(new['path'])}, not {name(old['path'])})"
        if old["columns"] != new["columns"]:
            yield "has other features"
        if old["rows"] != new["rows"]:
            yield "has other settings under data"
        if edited := [key for key, digest in new["algorithms"].items() if old["algorithms"].get(key, digest) != digest]:
            yield f"has other settings for {names(sorted(edited))}"
    if not alike_in_size(before, after):
        yield "was decided at full size" if after["from_final"] else "was decided on blocks"
    was, now = set(before["means"]), set(after["means"])
    if now - was:
        yield f"adds {names(sorted(now - was))}"
    if was - now:
        yield f"has no score for {names(sorted(was - now))}"


def _choice(before: HistoryEntry, after: HistoryEntry, setup_differs: bool) -> list[str]:
    old, new = before["recommended"], after["recommended"]
    lines = []
    if old != new:
        then, today = (name(algorithm) if algorithm else "none" for algorithm in (old, new))
        lines.append(
            f"It recommends {today} where that run recommended {then}, which may come of that difference."
            if setup_differs
            else f"The recommendation changed from {then} to {today}."
        )
    was, now = set(before["best"]), set(after["best"])
    if was != now:
        moves = [
            f"{names(sorted(group))} {verb}" for group, verb in ((now - was, "joined"), (was - now, "left")) if group
        ]
        lines.append(f"{series(moves)} the best set.")
    elif old == new and new:
        lines.append(f"The recommendation is still {name(new)}, and the best set is unchanged.")
    elif now:
        lines.append("The best set is unchanged.")
    return lines


def _scores(before: HistoryEntry, after: HistoryEntry) -> str:
    if before["metric"] != after["metric"]:
        return (
            f"The metric changed from {name(before['metric'])} to {name(after['metric'])}, so scores are not compared."
        )
    if not alike_in_size(before, after):
        return "Scores at full size and on blocks are from different training sizes, so they are not compared."
    scale = scale_of([before, after])
    both = {
        algorithm: (old, new)
        for algorithm, new in sorted(after["means"].items())
        if new is not None and (old := before["means"].get(algorithm)) is not None
    }
    if not both:
        return "No algorithm was scored in both runs."
    moved = [algorithm for algorithm, (old, new) in both.items() if scale.score(old) != scale.score(new)]
    if not moved:
        return f"No algorithm's {scale.label} moved."
    moved.sort(key=lambda algorithm: (algorithm != after["recommended"], -abs(both[algorithm][1] - both[algorithm][0])))
    moves = [
        f"{name(algorithm)} {'rose' if new > old else 'fell'} from {scale.score(old)} to {scale.score(new)}"
        for algorithm in moved[:_MOST_MOVES]
        for old, new in [both[algorithm]]
    ]
    if len(moved) > _MOST_MOVES:
        moves.append(f"{len(moved) - _MOST_MOVES} more moved less")
    return f"In {scale.label}, {series(moves)}."


def _threshold(before: HistoryEntry, after: HistoryEntry) -> Iterator[str]:
    """Yield how the threshold of the later run's recommendation moved, if it has one in both runs."""
    pick = after["recommended"] or ""
    old, new = (run.get("thresholds", {}).get(pick) for run in (before, after))
    if old is not None and new is not None and chance(old, 3) != chance(new, 3):
        yield f"The threshold of {name(pick)} moved from {chance(old, 3)} to {chance(new, 3)}."


def _features(before: HistoryEntry, after: HistoryEntry) -> list[str]:
    was, now = before["features"], after["features"]
    shared = sorted(set(was) & set(now))
    algorithms_by_change: dict[str, list[str]] = {}
    for algorithm in shared:
        old, new = set(was[algorithm]), set(now[algorithm])
        moves = [
            f"{verb} {names(sorted(moved))}" for moved, verb in ((new - old, "gained"), (old - new, "lost")) if moved
        ]
        if moves:
            algorithms_by_change.setdefault(", and ".join(moves), []).append(algorithm)
    if shared and not algorithms_by_change:
        return ["The selected features are unchanged."]
    return [
        f"The selected features of {names(algorithms)} {moves}." for moves, algorithms in algorithms_by_change.items()
    ]
