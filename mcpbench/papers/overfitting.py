"""Jensen and Cohen, section 4.1: a tree that tests its best split as if it were the only one adds useless splits."""

import numpy as np

from mcpbench.execution.units import Arrays
from mcpbench.learners import AdjustedTreeClassifier
from mcpbench.papers.evidence import (
    Claim,
    PaperSection,
    at_most,
    difference,
    every,
    exceeds,
    mean,
    percent,
    points,
    rate,
)
from mcpbench.papers.simulation import Simulation, stacked

REMEDIES = {
    "new_sample": "a new sample",
    "cross_validation": "cross-validation",
    "randomization": "randomization",
    "bonferroni": "Bonferroni's adjustment",
}
ADJUSTMENTS = ("none", *REMEDIES)
ROWS, TEST_ROWS, ATTRIBUTES, LABEL_NOISE, ALPHA = 250, 1000, 10, 0.25, 0.05


def _replicate(rng: np.random.Generator) -> Arrays:
    X = rng.integers(10, size=(ROWS + TEST_ROWS, ATTRIBUTES)).astype(float)
    X[:, 0] = truth = rng.integers(2, size=len(X))
    y = truth[:ROWS] ^ (rng.random(ROWS) < LABEL_NOISE)
    coins = rng.integers(2, size=ROWS)
    seed = int(rng.integers(2**31))
    splits, leaves, wrong = [], [], []
    for adjustment in ADJUSTMENTS:
        stump = AdjustedTreeClassifier(adjustment, alpha=ALPHA, max_depth=1, random_state=seed).fit(X[:ROWS], coins)
        tree = AdjustedTreeClassifier(adjustment, alpha=ALPHA, random_state=seed).fit(X[:ROWS], y)
        splits.append(stump.n_leaves_ > 1)
        leaves.append(tree.n_leaves_)
        wrong.append(np.mean(tree.predict(X[ROWS:]) != truth[ROWS:]))
    error = LABEL_NOISE + (1 - 2 * LABEL_NOISE) * np.array(wrong)  # averaged over the test labels' noise
    return {"splits_noise": np.array(splits), "leaves": np.array(leaves), "error": error}


def draw(rng: np.random.Generator, replicates: int) -> Arrays:
    return stacked([_replicate(rng) for _ in range(replicates)])


SIMULATION = Simulation("overfitting", draw, 600, 40)


def section(arrays: Arrays) -> PaperSection:
    splits, leaves, error = (
        dict(zip(ADJUSTMENTS, arrays[key].T, strict=True)) for key in ("splits_noise", "leaves", "error")
    )
    rows = {
        name: {"splits_noise": rate(splits[name]), "leaves": mean(leaves[name]), "error": mean(error[name])}
        for name in ADJUSTMENTS
    }
    plain = rows["none"]
    loses_accuracy = exceeds(plain["error"], LABEL_NOISE)
    claims = [
        Claim(
            "Section 4.1",
            "Without an adjustment a tree adds useless splits, and they cost accuracy.",
            f"It splits pure noise {percent(plain['splits_noise'])} of the time at a nominal 5%. Where 2 leaves and "
            f"25% error are right, it has {plain['leaves'].value:.1f} leaves and {plain['error'].value:.1%} error.",
            every([exceeds(plain["splits_noise"], ALPHA), exceeds(plain["leaves"], 2), loses_accuracy]),
        )
    ]
    for name, words in REMEDIES.items():
        saved = difference(error["none"], error[name])
        claims.append(
            Claim(
                "Section 7",
                f"Overfitting is controlled by {words}.",
                f"The tree splits pure noise {percent(rows[name]['splits_noise'])} of the time at a nominal 5%, and "
                f"its error falls by {points(saved)}.",
                every([at_most(rows[name]["splits_noise"], ALPHA, ALPHA), exceeds(saved)]),
            )
        )
    return PaperSection({"replicates": len(arrays["error"]), "rows": rows}, claims)
