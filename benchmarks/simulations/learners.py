"""The adjusted tree on pure noise: how often it stays a leaf, and which feature it takes when made to split.

Run: python benchmarks/simulations/learners.py [REPLICATES]
"""

import sys

import numpy as np
import pandas as pd

from mcpbench import AdjustedTreeClassifier
from mcpbench.learners.adjusted import ADJUSTMENTS


def noise(rng, rows=200, shares=(0.5, 0.5), binary=False):
    if binary:  # one setting each and independent: Bonferroni's form has no slack here
        X = rng.integers(2, size=(rows, 5))
    else:
        X = pd.DataFrame({f"{n} levels": pd.Categorical(rng.integers(n, size=rows)) for n in (2, 4, 8, 32)})
        X["numeric"] = rng.random(rows)
    return X, rng.choice(len(shares), size=rows, p=shares)


def stumps(adjustment, replicates, alpha, **table):
    for seed in range(replicates):
        X, y = noise(np.random.default_rng(seed), **table)
        yield X, AdjustedTreeClassifier(adjustment, alpha=alpha, max_depth=1, random_state=seed).fit(X, y)


def leaf_rate(adjustment, replicates, alpha=0.05, **table):
    return np.mean([tree.n_leaves_ == 1 for _, tree in stumps(adjustment, replicates, alpha, **table)])


def root_shares(adjustment, replicates):
    roots = [
        pd.Series(np.arange(X.shape[1]) == tree.root_feature_, X.columns)
        for X, tree in stumps(adjustment, replicates, 1)
    ]
    return pd.DataFrame(roots).mean()


def show(corner, rows):
    table = pd.DataFrame(rows)
    print(f"\n| {corner} | " + " | ".join(table.index) + " |\n" + "|---" * (len(table) + 1) + "|")
    for name, values in table.items():
        print(f"| {name} | " + " | ".join(f"{value:.3f}" for value in values) + " |", flush=True)


def main(replicates=1_000):
    cases = {
        "Mixed features": {},
        "Binary features": {"binary": True},
        "Mixed, 6% positives": {"shares": (0.94, 0.06)},
        "Mixed, 20 classes": {"shares": [0.05] * 20},
    }
    rates = {a: {case: leaf_rate(a, replicates, **table) for case, table in cases.items()} for a in ADJUSTMENTS}
    show("Single leaf at alpha 0.05", rates)
    show("Root feature at alpha 1", {adjustment: root_shares(adjustment, replicates) for adjustment in ADJUSTMENTS})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
