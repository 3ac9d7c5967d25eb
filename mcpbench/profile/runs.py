"""Dividing a table into runs of consecutive rows, which must be longer than the dependence between its rows."""

from collections.abc import Sequence

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from mcpbench.profile.entities import FEWEST_ENTITIES, LARGEST_SHARE
from mcpbench.profile.probe import feature_matrix
from mcpbench.profile.sample import Sample

RUNS = 40
ROWS_PER_STEP = 20  # on average, in a column that counts as constant between its steps
CLEAR_STEP = 3  # a change of level is clear if it is this many times the next largest, by the variance that it explains


def equal_runs(table_rows: int) -> tuple[int, ...]:
    """Return the position at which each run but the first starts."""
    return tuple(sorted({table_rows * run // RUNS for run in range(1, RUNS)} - {0}))


def runs_between_steps(sample: Sample, features: Sequence[str]) -> tuple[int, ...]:
    """Return starts at which a feature changes that is otherwise constant, such as a person's age, or none."""
    most = len(sample) // ROWS_PER_STEP
    changes = [np.flatnonzero(np.diff(sample.codes(name))) + 1 for name in features]
    # A column that nearly always has one value changes seldom too, but it changes back at once.
    steps = [own for own in changes if 0 < len(own) <= most and (np.diff(own, prepend=0) == 1).mean() < 0.25]
    firsts = np.unique(np.concatenate([[0], *steps]))
    is_even = np.diff(firsts, append=len(sample)).max() <= LARGEST_SHARE * len(sample)
    if not (FEWEST_ENTITIES <= len(firsts) <= most and is_even):
        return ()
    if len(firsts) > 1.5 * RUNS:  # runs of several steps also hold a dependence that lasts longer than one
        firsts = firsts[np.linspace(0, len(firsts), RUNS, endpoint=False, dtype=int)]
    return _positions(sample, firsts[1:])


def runs_between_changes(sample: Sample, features: Sequence[str], rng: np.random.Generator) -> tuple[int, ...]:
    """Return starts at which the features change level, as they do from one person's rows to the next's, or none.

    A regression tree on the position finds more changes than are needed. Neighbouring runs are then merged, the most
    alike first, as far as the clearest step in what a merge costs.
    """
    X = feature_matrix(sample, features, rng)
    X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-9)
    place = np.arange(len(sample), dtype=np.float32)[:, None]
    leaves = DecisionTreeRegressor(max_leaf_nodes=4 * RUNS, random_state=0).fit(place, X).apply(place)
    firsts = np.flatnonzero(np.diff(leaves, prepend=-1))
    sums = np.add.reduceat(X.astype(float), firsts)
    layouts = {}
    costs = {}
    while len(firsts) >= FEWEST_ENTITIES:
        sizes = np.diff(firsts, append=len(sample))
        steps = (np.diff(sums / sizes[:, None], axis=0) ** 2).sum(axis=1) / (1 / sizes[1:] + 1 / sizes[:-1])
        if sizes.max() <= LARGEST_SHARE * len(sample) and len(firsts) <= RUNS:
            layouts[len(firsts)] = firsts[1:]
        costs[len(firsts)] = max(steps.min(), costs.get(len(firsts) + 1, 1e-9))
        merged = steps.argmin()
        sums[merged] += sums[merged + 1]
        firsts = np.delete(firsts, merged + 1)
        sums = np.delete(sums, merged + 1, axis=0)
    if not layouts:
        return ()
    clarity = {runs: costs[runs] / costs.get(runs + 1, 1e-9) for runs in layouts}
    runs = max(clarity, key=clarity.__getitem__)
    return _positions(sample, layouts[runs if clarity[runs] >= CLEAR_STEP else max(layouts)])


def _positions(sample: Sample, firsts: np.ndarray) -> tuple[int, ...]:
    """Return the positions midway between each of these rows and the sampled row before it."""
    return tuple(((sample.position[firsts - 1] + sample.position[firsts] + 1) // 2).tolist())
