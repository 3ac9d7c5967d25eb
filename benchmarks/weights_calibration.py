"""How often the final's interval misses the true gap when the weights are very uneven.

python benchmarks/weights_calibration.py [DRAWS]

Two fixed models are scored on five folds. Where the gap is `related` to the weight, one model is 30 points better on
the heavy rows and the other on the light ones, which weigh as much in all. Either way the true weighted gap is 0.
"""

import sys
from collections.abc import Callable

import numpy as np

from mcpbench.metrics.deviations import deviations
from mcpbench.metrics.measure import Predictions, Scoring
from mcpbench.stats.folds import FoldScores, row_errors

FOLDS, ALPHA = 5, 0.05
SCORING = Scoring(("a", "b"), "b")
Draw = Callable[[np.random.Generator, int], np.ndarray]
WEIGHTS: dict[str, Draw] = {
    "lognormal 2": lambda rng, rows: rng.lognormal(0, 2, rows),
    "lognormal 3": lambda rng, rows: rng.lognormal(0, 3, rows),
    "Pareto 1.5": lambda rng, rows: 1 + rng.pareto(1.5, rows),
    "1% weigh 100": lambda rng, rows: np.where(rng.random(rows) < 0.01, 100, 1) * rng.uniform(0.9, 1.1, rows),
}


def one_draw(rng: np.random.Generator, weights: np.ndarray, tilt: np.ndarray, metric: str) -> bool:
    """Whether the interval misses 0. `tilt` is added to one model's chance of an error, and taken from the other's."""
    y = rng.integers(2, size=len(weights))
    models = {}
    for name, sign in (("a", 1), ("b", -1)):
        predicted = y ^ (rng.random(len(y)) < 0.2 + sign * tilt)
        chance = (predicted + rng.random(len(y))) / 2
        models[name] = Predictions(y, predicted, np.column_stack([1 - chance, chance]), True, weights)
    folds = [{name: model[fold::FOLDS] for name, model in models.items()} for fold in range(FOLDS)]
    values = {name: [SCORING.value(metric, fold[name]) for fold in folds] for name in models}
    errors = [
        row_errors({name: deviations(SCORING, metric, fold[name], None) for name in models}, fold["a"].weights)
        for fold in folds
    ]
    interval = FoldScores(values, errors, FOLDS, 1).interval("a", "b", ALPHA)
    return not interval.low <= 0 <= interval.high


def main(draws: int) -> None:
    print("weights, rows, median effective rows: misses of error, roc_auc, f1; of error when related")
    for name, draw in WEIGHTS.items():
        rng = np.random.default_rng(0)
        population = np.sort(draw(rng, 4_000_000))
        heavy = population[np.searchsorted(population.cumsum(), population.sum() / 2)]  # half the weight lies above
        for rows in (500, 5_000):
            samples = [rng.choice(population, rows) for _ in range(draws)]
            effective = np.median([w.sum() ** 2 / (w @ w) for w in samples])
            misses = [
                np.mean([one_draw(rng, w, np.zeros(rows), metric) for w in samples[: draws // fewer]])
                for metric, fewer in (("error", 1), ("roc_auc", 5), ("f1", 10))  # the jackknife is slow
            ]
            related = np.mean([one_draw(rng, w, np.where(w > heavy, 0.15, -0.15), "error") for w in samples])
            print(f"{name}, {rows:,}, {effective:.0f}: {', '.join(f'{m:.3f}' for m in misses)}; {related:.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
