"""Fill numba's cache on disk, so that each worker does not compile the same kernels for itself.

`python -m mcpbench.algorithms.compile_kernels` compiles them all, as an image's build does.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mcpbench.algorithms.build import build
from mcpbench.algorithms.names import LEARNERS, entries
from mcpbench.config.model import Config
from mcpbench.selection import RandomizationSelector
from mcpbench.task import Task


def compiling_steps(config: Config, task: Task) -> list[Callable[[], None]]:
    """Return small fits that compile the kernels which a run will need, if it uses any of our learners."""
    given = [name if entry.estimator is None else entry.estimator for name, entry in entries(config, task).items()]
    names = [name for name in given if isinstance(name, str)]
    return _steps([name for name in LEARNERS if name in names], bool(config.feature_tests))


def _steps(learners: Sequence[str], feature_tests: bool) -> list[Callable[[], None]]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"number": rng.normal(size=300), "level": pd.Categorical(rng.choice(list("abcd"), 300))})
    y = X["number"] + (X["level"] == "a") + rng.normal(size=300) > 0

    def fit(name: str) -> None:
        build(name, {}, Task.CLASSIFICATION).fit(X, y).predict_proba(X)

    def test_features() -> None:
        for name in learners:
            RandomizationSelector(build(name, {}, Task.CLASSIFICATION), n_permutations=99).fit(X, y)

    steps: list[Callable[[], None]] = [partial(fit, name) for name in learners]
    if learners and feature_tests:
        steps.insert(1, test_features)  # it is slow, and must not be left to one worker at the end
    return steps


if __name__ == "__main__":
    for step in _steps(LEARNERS, feature_tests=True):
        step()
