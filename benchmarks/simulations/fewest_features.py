"""How often the fewest features truly lose more than the margin.

    python benchmarks/simulations/fewest_features.py [TABLES]

It runs the product's order, folds and tests, with least squares in memory. The features are Gaussian, so a model's
true score follows from its coefficients. For contrast, a tenth as many tables are judged with no bound.
"""

import sys
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import SimpleNamespace

import numpy as np
from threadpoolctl import threadpool_limits

from mcpbench.analyses.fewest_features.elimination import find_copies, nested_sets
from mcpbench.analyses.fewest_features.search_units import SearchDesign
from mcpbench.analyses.fewest_features.testing import ALL, SOME, smallest, walk
from mcpbench.metrics.deviations import deviations
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.partition.inner_splits import inner_splits
from mcpbench.partition.partition import Partition
from mcpbench.partition.plan.splits import fold_splits
from mcpbench.stats.intervals.fold_scores import FoldScores, UnseenMistakes, row_errors
from mcpbench.stats.intervals.sample_size import SampleSize

FOLDS, TRUTH_TABLES, RIDGE = 5, 100, 1e-3


@dataclass(frozen=True)
class World:
    """The target is a sum of features and noise, or its sign. The last column of a table is the pair's product."""

    effects: tuple[float, ...]
    margin: float
    rows: int = 2000
    metric: str = "mae"
    copies: int = 0  # further features, which repeat the first ones
    pair: float = 0.0  # the effect of the product of two further features, each of which says nothing alone

    @cached_property
    def features(self):
        copies = (f"copy of x{index}" for index in range(self.copies))
        return (*(f"x{index}" for index in range(len(self.effects))), *copies, "left", "right")

    def table(self, rng, rows):
        own, product, side = rng.standard_normal((rows, len(self.effects))), rng.normal(size=rows), rng.random(rows)
        side = np.where(side < 0.5, -1, 1)
        y = own @ self.effects + self.pair * product + rng.normal(size=rows)
        X = np.column_stack([own, own[:, : self.copies], product * side, side, product])
        return X, np.sign(y) if self.metric == "error" else y

    def columns(self, features):
        return _columns(self, features)

    def true_loss(self, features):
        """What the set loses against all features, on average over fresh training tables of the final's size."""
        return _true_score(self, features) - _true_score(self, self.features)


@cache
def _columns(world, features):
    product = [len(world.features)] * ({"left", "right"} <= set(features))
    return np.array([*map(world.features.index, features), *product])


@cache
def _fresh_moments(world):
    rng = np.random.default_rng(12345)
    moments = [_moments(*world.table(rng, world.rows * (FOLDS - 1) // FOLDS)) for _ in range(TRUTH_TABLES)]
    return tuple(map(np.array, zip(*moments, strict=True)))


@cache
def _true_score(world, features):
    fitted, count = _solve(_fresh_moments(world), world.columns(features)), len(world.effects)
    fitted[:, : world.copies] += fitted[:, count : count + world.copies]
    fitted = np.delete(fitted, np.s_[count : count + world.copies], axis=1)
    truth = np.array([*world.effects, 0, 0, world.pair])
    if world.metric == "mae":
        return float(np.mean(np.sqrt(2 / np.pi * (1 + ((fitted - truth) ** 2).sum(axis=1)))))
    correlation = fitted @ truth / np.linalg.norm(fitted, axis=1) / np.sqrt(1 + truth @ truth)
    return float(np.mean(np.arccos(correlation)) / np.pi)


def _moments(X, y):
    return X.T @ X + RIDGE * np.eye(X.shape[1]), X.T @ y


def _solve(moments, columns):
    """Coefficients for each of a stack of training sets, with 0 for the other columns."""
    gram, cross = moments
    fitted = np.zeros_like(cross)
    fitted[:, columns] = np.linalg.solve(gram[:, columns[:, None], columns], cross[:, columns, None])[..., 0]
    return fitted


class LeastSquaresSearch:
    def __init__(self, world, X, y):
        self.world, self.X, self.y = world, X, y
        trains, self.scored = inner_splits(len(y), None, None)
        self.moments = tuple(map(np.array, zip(*(_moments(X[mask], y[mask]) for mask in trains), strict=True)))

    def losses(self, sets):
        fits = (_solve(self.moments, self.world.columns(features)) for features in sets)
        return [float(np.mean((fitted @ self.X.T - self.y)[self.scored] ** 2)) for fitted in fits]

    def shuffle_costs(self, features, bundles, step):
        inner = step % len(self.scored)
        fitted = _solve(self.moments, self.world.columns(features))[inner]
        losses = []
        for bundle in [(), *bundles]:
            moved, columns = self.X.copy(), [self.world.features.index(name) for name in bundle]
            moved[:, columns] = np.roll(self.X[:, columns], 1, axis=0)
            moved[:, -1] = moved[:, -2] * moved[:, -3]
            losses.append((moved @ fitted - self.y) ** 2)
        rises = np.array(losses[1:]) - losses[0]
        return [rises[:, side].mean(axis=1) for side in (self.scored[inner], ~self.scored[inner])]


def chosen_set(world, seed, alpha=0.05):
    """The features that are kept on one table drawn from this world."""
    X, y = world.table(np.random.default_rng(seed), world.rows)
    block = np.arange(world.rows) % FOLDS
    sizes = np.bincount(block).tolist()
    folds = Partition(stored=SimpleNamespace(sizes=sizes), splits=fold_splits(FOLDS), train_rows=world.rows - sizes[0])
    design = SearchDesign.of(folds)
    searched = np.isin(block, design.searched.source.train)
    tested = design.tested.splits
    trains = (np.isin(block, split.train) for split in tested)
    moments = tuple(map(np.array, zip(*(_moments(X[mask], y[mask]) for mask in trains), strict=True)))
    tests = [(X[mask], y[mask]) for mask in (np.isin(block, split.tests[0].blocks) for split in tested)]
    scoring = Scoring(("no", "yes") if world.metric == "error" else ())

    def measured(features):
        for fitted, (rows, actual) in zip(_solve(moments, world.columns(features)), tests, strict=True):
            sides = (actual, rows @ fitted)
            predictions = PredictionArrays(*((side > 0).astype(int) if scoring.classes else side for side in sides))
            score = scoring.value(world.metric, predictions)
            yield score, deviations(scoring, world.metric, predictions, None)

    with_all = list(measured(world.features))

    def scored(sets):
        for features in sets:
            own = list(measured(features))
            errors = [
                row_errors({ALL: a, SOME: b}, SampleSize.of(len(a), np.ones((1, len(a)))))
                for (_, a), (_, b) in zip(with_all, own, strict=True)
            ]
            values = {ALL: [score for score, _ in with_all], SOME: [score for score, _ in own]}
            yield features, FoldScores(values, errors, len(errors), -1)

    copies = find_copies(world.features, X[searched, :-1])
    order = nested_sets(world.features, copies, LeastSquaresSearch(world, X[searched], y[searched]))
    unseen = UnseenMistakes(1 / sum(len(actual) for _, actual in tests) if scoring.classes else 0)
    leading, rest = map(scored, order)
    return smallest(world.features, list(walk(leading, rest, world.margin, alpha, unseen))).features


def just_under(world, *dropped):
    """The world with a margin that dropping these features only just exceeds, where a false pass is likeliest."""
    margin = 0.995 * world.true_loss(tuple(name for name in world.features if name not in dropped))
    return replace(world, margin=margin)


def worlds():
    weak, many, pair = [f"x{i}" for i in range(2, 10)], [f"x{i}" for i in range(2, 40)], ["left", "right"]
    return {
        "8 weak features": just_under(World((1, 1, *[0.08] * 8), 0), *weak, *pair),
        "38 weak features": just_under(World((1, 1, *[0.05] * 38), 0), *many, *pair),
        "8 weak features, by error": just_under(World((1, 1, *[0.2] * 8), 0, metric="error"), *weak, *pair),
        "copies": just_under(World((1, 0.25, 0, 0), 0, copies=2), "x1", "copy of x1", "x2", "x3", "copy of x0", *pair),
        "a pair": just_under(World((1, 1, 0, 0), 0, pair=0.25), "x2", "x3", *pair),
        "a pair, by error, 500 rows": just_under(World((1, 1, 0, 0), 0, 500, "error", pair=0.6), "x2", "x3", *pair),
    }


def main(tables: int) -> None:
    print("| Features | Margin | Over the margin | With no bound | Kept, on average |\n|---|---|---|---|---|")
    for name, world in worlds().items():
        kept = [chosen_set(world, seed) for seed in range(tables)]
        unbounded = [chosen_set(world, seed, alpha=0.5) for seed in range(tables // 10)]
        rates = (np.mean([world.true_loss(one) > world.margin for one in sets]) for sets in (kept, unbounded))
        size = f"{np.mean(list(map(len, kept))):.1f} of {len(world.features)}"
        print(f"| {name} | {world.margin:.3f} | {' | '.join(f'{rate:.3f}' for rate in rates)} | {size} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]) if sys.argv[1:] else 1000)
