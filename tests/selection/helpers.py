from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import pandas as pd

from mcpbench.selection.scores import SCORE_NAMES
from mcpbench.selection.study import Settings, studies

BUILT_IN = {score: SimpleNamespace(feature_score=score) for score in SCORE_NAMES}


def settings(permutations=199, task="classification", test="association", seed=0, fit_rows=None):
    return Settings(task, test, permutations, 0.05, seed, fit_rows)


def run(estimators, X, y, groups=None, parts=None, ranges=None, **options):
    """Findings by name, through the same steps as a distributed run."""
    found = {}
    for study in studies(estimators, settings(**options)):
        loaded = study.load([study.prepare(X[list(part)], y, groups) for part in parts or study.parts(list(X))])
        batches = [study.permute(loaded, *span) for span in ranges or study.batches(*X.shape)]
        found |= study.conclude(loaded, batches.copy)
    return found


def selected(findings):
    return [name for name, kept in zip(findings.features, findings.selected, strict=True) if kept]


def assert_identical(a, b):
    """Bit for bit, whatever the order of the features."""
    order = [b.features.index(name) for name in a.features]
    for field in fields(a)[1:]:
        left, right = getattr(a, field.name), getattr(b, field.name)
        if isinstance(left, np.ndarray):
            np.testing.assert_array_equal(left, right[order], err_msg=field.name)
        else:
            assert left == right, field.name


def mixed_table(n_rows=600, seed=0):
    """Every kind of column. The two named `signal` shift the returned quantity."""
    random = np.random.default_rng(seed)
    number, colour = random.normal(size=n_rows), random.choice(["red", "green", "blue"], n_rows)
    X = pd.DataFrame(
        {
            "signal number": np.where(random.random(n_rows) < 0.1, np.nan, number),
            "signal colour": pd.Categorical(np.where(random.random(n_rows) < 0.1, None, colour)),
            "noise": random.normal(size=n_rows),
            "size": pd.Categorical(random.choice(["S", "M", "L"], n_rows), ["S", "M", "L"], ordered=True),
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    return X, 1.5 * number + 2.5 * (colour == "red") + random.logistic(size=n_rows)
