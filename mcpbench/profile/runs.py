"""Dividing a table into runs of consecutive rows, each given as the position at which it starts.

A cut inside one person's rows would put that person in both training and test, so runs are cut where the rows change.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from mcpbench.profile.entities import FEWEST_ENTITIES, LARGEST_SHARE
from mcpbench.profile.probe import feature_matrix
from mcpbench.profile.sample import Sample

RUNS = 40
ROWS_PER_STEP = 20  # on average, in a column that counts as constant between its steps
CLEAR_RATIO = 3  # changes stand out if the least of them explains this many times as much as the next


def equal_runs(table_rows: int) -> tuple[int, ...]:
    """Return the starts of runs of equal length. As everywhere here, the first run's is left out."""
    return tuple(sorted({table_rows * run // RUNS for run in range(1, RUNS)} - {0}))


def runs_between_steps(sample: Sample, features: Sequence[str]) -> tuple[int, ...]:
    """Return starts at which a feature changes that is otherwise constant, such as a person's age, or none."""
    most = len(sample) // ROWS_PER_STEP
    changes = [np.flatnonzero(np.diff(sample.codes(name))) + 1 for name in features]
    # A column that nearly always has one value changes seldom too, but it changes back at once.
    steps = [own for own in changes if 0 < len(own) <= most and (np.diff(own, prepend=0) == 1).mean() < 0.25]
    firsts = np.unique(np.concatenate([[0], *steps]))
    if len(firsts) > most or not _can_be_groups(firsts, len(sample)):
        return ()
    if len(firsts) > 1.5 * RUNS:  # runs of several steps also hold a dependence that lasts longer than one
        firsts = firsts[np.linspace(0, len(firsts), RUNS, endpoint=False, dtype=int)]
    return _positions(sample, firsts[1:])


def runs_between_changes(sample: Sample, features: Sequence[str], rng: np.random.Generator) -> tuple[int, ...]:
    """Return starts at which the features change level, as they do from one person's rows to the next's, or none.

    A regression tree on the position finds more changes than are needed, and neighbouring runs are then merged, the
    most alike first. If few changes are beyond chance, or few stand out, those are the cuts. If there are many, the
    cuts are the largest near those of equal runs.
    """
    X = feature_matrix(sample, features, rng).astype(float)
    X /= np.maximum(np.diff(X, axis=0).std(axis=0) / np.sqrt(2), 1e-9)  # in units of the noise between neighbours
    place = np.arange(len(sample), dtype=np.float32)[:, None]
    leaves = DecisionTreeRegressor(max_leaf_nodes=4 * RUNS, random_state=0).fit(place, X).apply(place)
    cuts, sizes = _largest_first(np.flatnonzero(np.diff(leaves)) + 1, X)
    columns = X.shape[1]
    tail = 2 * np.log(len(sample))  # for a chi-square variable that is the largest of about that many squared
    beyond_chance = int((sizes > columns + 2 * np.sqrt(columns * tail) + 2 * tail).sum())
    if beyond_chance < FEWEST_ENTITIES - 1:
        return ()
    ratios = sizes[:-1] / np.maximum(sizes[1:], 1e-9)
    counts = [count for count in range(FEWEST_ENTITIES - 1, min(RUNS, len(sizes))) if ratios[count - 1] >= CLEAR_RATIO]
    for count in [beyond_chance] if beyond_chance < RUNS else reversed(counts):
        if _can_be_groups(firsts := np.append(0, np.sort(cuts[:count])), len(sample)):
            return _positions(sample, firsts[1:])
    targets, largest = np.unique(np.round(cuts * RUNS / len(sample)), return_index=True)
    near_equal = np.arange(RUNS + 1) * len(sample) // RUNS
    near_equal[targets.astype(int)] = cuts[largest]
    return _positions(sample, np.unique(near_equal[1:-1]))


def _largest_first(cuts: np.ndarray, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort cuts by how long they survive merging by Ward's criterion, and return the variance that each explains."""
    sums = np.add.reduceat(X, np.append(0, cuts))
    removed = []
    costs = []
    while len(cuts):
        rows = np.diff(cuts, prepend=0, append=len(X))
        explained = (np.diff(sums / rows[:, None], axis=0) ** 2).sum(axis=1) / (1 / rows[1:] + 1 / rows[:-1])
        least = explained.argmin()
        removed.append(cuts[least])
        costs.append(explained[least])
        sums[least] += sums[least + 1]
        cuts = np.delete(cuts, least)
        sums = np.delete(sums, least + 1, axis=0)
    return np.array(removed[::-1], int), np.maximum.accumulate(np.array(costs, float))[::-1]


def _can_be_groups(firsts: np.ndarray, rows: int) -> bool:
    return len(firsts) >= FEWEST_ENTITIES and np.diff(firsts, append=rows).max() <= LARGEST_SHARE * rows


def _positions(sample: Sample, firsts: np.ndarray) -> tuple[int, ...]:
    """Return the positions midway between each of these rows and the sampled row before it."""
    return tuple(((sample.position[firsts - 1] + sample.position[firsts] + 1) // 2).tolist())
