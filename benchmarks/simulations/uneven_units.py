"""How often a winner is named between equal models when groups or weights are very uneven.

OMP_NUM_THREADS=1 python benchmarks/simulations/uneven_units.py [DRAWS]

Two fixed classifiers are judged as `compare` judges them, on the folds of a run's final, and on 20 blocks. With groups,
each model has its own luck in each group. Where the gap is `tied` to the weight, one model is 30 points better on the
heavy rows and the other on the light ones, which weigh as much in all. Either way the true gap is 0.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.names import built_in_metric
from mcpbench.metrics.subsets import SubsetScorer, SubsetScores
from mcpbench.partition.plan.layout import usual_folds
from mcpbench.partition.rules.by_group import deal
from mcpbench.stats.comparison import BlockComparison
from mcpbench.stats.intervals.fold_scores import FoldScores, row_errors
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from mcpbench.trained.judge import model_scores
from mcpbench.verdict.decide import decide
from mcpbench.verdict.from_folds import model_evidence

SCORING = Scoring(("0", "1"), "1")
BLOCKS = 20
Draw = Callable[[np.random.Generator, int], np.ndarray]


def heavy_rows(share: float, weight: float) -> Draw:
    return lambda rng, rows: np.where(rng.random(rows) < share, weight, 1) * rng.uniform(0.9, 1.1, rows)


def one_large_group(share: float) -> Draw:
    """One group has that share of the rows, and the others have five rows each."""
    return lambda rng, rows: np.maximum(np.arange(rows) - int(share * rows), -1) // 5 + 1


# The constants in SampleSize.tail_factor were chosen on the first five kinds. The others are a check on them.
WEIGHTS: dict[str, Draw] = {
    "Lognormal, σ = 1": lambda rng, rows: rng.lognormal(0, 1, rows),
    "Lognormal, σ = 2": lambda rng, rows: rng.lognormal(0, 2, rows),
    "Lognormal, σ = 3": lambda rng, rows: rng.lognormal(0, 3, rows),
    "Pareto, 1.5": lambda rng, rows: 1 + rng.pareto(1.5, rows),
    "1% weigh 100": heavy_rows(0.01, 100),
    "5% weigh 20": heavy_rows(0.05, 20),
    "Gamma, 0.1": lambda rng, rows: rng.gamma(0.1, size=rows) + 1e-9,
}
GROUPS: dict[str, Draw] = {
    "100 equal groups": lambda rng, rows: np.arange(rows) % 100,
    "Zipf's law, 100 groups": lambda rng, rows: (100 ** rng.random(rows)).astype(int),
    **{f"{share:.0%} in one group": one_large_group(share) for share in (0.1, 0.3, 0.5, 0.8, 0.9)},
}


@dataclass(frozen=True)
class Table:
    predictions: dict[str, PredictionArrays]
    groups: np.ndarray | None

    def score(self, metric: str, rows: np.ndarray, *, fixed: bool = False) -> SubsetScores:
        compared = SubsetScorer(
            SCORING, metric, self.predictions, self.groups, False, pd.DataFrame(), np.arange(2), fixed
        )
        return compared.score(rows)

    @property
    def rows(self) -> int:
        return len(self.predictions["a"].actual)


def draw_table(
    rng: np.random.Generator, lead: np.ndarray, weights: np.ndarray | None = None, groups: np.ndarray | None = None
) -> Table:
    """Two classifiers that are wrong on a fifth of the rows, but that on each row `a` is better by `lead`."""
    actual = rng.integers(2, size=len(lead))
    predictions = {}
    for name, sign in (("a", -1), ("b", 1)):
        luck = 0 if groups is None else rng.uniform(-0.12, 0.12, groups.max() + 1)[groups]
        predicted = actual ^ (rng.random(len(actual)) < 0.2 + luck + sign * lead / 2)
        chance = (predicted + rng.random(len(actual))) / 2
        predictions[name] = PredictionArrays(actual, predicted, np.column_stack([1 - chance, chance]), True, weights)
    return Table(predictions, groups)


def _is_proven(scores: FoldScores, metric: str) -> bool:
    rules = Rules(built_in_metric(metric).higher_is_better)
    return decide(model_evidence(Race(scores, rules)), rules)["proven"]


def by_compare(table: Table, metric: str) -> bool:
    scored = table.score(metric, np.arange(table.rows), fixed=True)
    return _is_proven(model_scores([scored], Rules(built_in_metric(metric).higher_is_better)), metric)


def by_final(table: Table, metric: str) -> bool:
    count = usual_folds(table.rows)
    fold = np.arange(table.rows) % count
    if table.groups is not None:
        sizes = np.bincount(table.groups)
        fold = deal(sizes, np.zeros_like(sizes), [table.rows // count] * count, None, everything=True)[table.groups]
    folds = [table.score(metric, np.flatnonzero(fold == index)) for index in range(count)]
    values = {name: [one.values[name] for one in folds] for name in "ab"}
    errors = [row_errors(one.deviations, one.size) for one in folds]
    return _is_proven(FoldScores(values, errors, count, Rules(built_in_metric(metric).higher_is_better).sign), metric)


def by_blocks(table: Table, metric: str) -> bool:
    blocks = [table.score(metric, rows) for rows in np.array_split(np.arange(table.rows), BLOCKS)]
    values = np.array([[one.values[name] for one in blocks] for name in "ab"])
    scores = Scores(("a", "b"), values, sizes=[one.size for one in blocks])
    return len(BlockComparison(scores, Rules(built_in_metric(metric).higher_is_better)).best) == 1


def weighted_tables(draw: Draw, rows: int, draws: int, *, tied: bool = False, lead: float = 0) -> Iterator[Table]:
    rng = np.random.default_rng(0)
    population = np.sort(draw(rng, 4_000_000))
    heavy = population[np.searchsorted(population.cumsum(), population.sum() / 2)]  # half the weight lies above
    for _ in range(draws):
        weights = rng.choice(population, rows)
        yield draw_table(rng, np.where(weights > heavy, 0.3, -0.3) if tied else np.full(rows, lead), weights)


def grouped_tables(draw: Draw, rows: int, draws: int, *, lead: float = 0) -> Iterator[Table]:
    rng = np.random.default_rng(0)
    for _ in range(draws):
        yield draw_table(rng, np.full(rows, lead), groups=draw(rng, rows))


def _rates(tables: Iterator[Table], metric: str, *judges: Callable[[Table, str], bool]) -> str:
    winners = np.mean([[judge(table, metric) for judge in judges] for table in tables], axis=0)
    return ", ".join(f"{rate:.3f}" for rate in winners)


def _worth(tables: Iterator[Table]) -> str:
    return f"{np.median([table.score('error', np.arange(table.rows)).size.effective_units for table in tables]):,.0f}"


def main(draws: int) -> None:
    both = (by_compare, by_final)
    slow_draws = {"error": draws, "roc_auc": draws // 4, "f1": draws // 10}
    print("Each cell gives compare, then the final, then the blocks. Power is for a lead of 15 points.")
    print("| Groups | Worth | Error rate | ROC AUC | F1 | Power |")
    for title, draw in GROUPS.items():
        cells = [_rates(grouped_tables(draw, 2000, count), metric, *both) for metric, count in slow_draws.items()]
        power = _rates(grouped_tables(draw, 2000, draws // 5, lead=0.15), "error", *both)
        print(f"| {title} | {_worth(grouped_tables(draw, 2000, 50))} | {' | '.join(cells)} | {power} |", flush=True)
    print("| Weights | Rows | Worth | Error rate | ROC AUC | F1 | Error rate, tied | Power |")
    for title, draw in WEIGHTS.items():
        for rows in (500, 5000):
            cells = [
                _worth(weighted_tables(draw, rows, 50)),
                *(_rates(weighted_tables(draw, rows, count), metric, *both) for metric, count in slow_draws.items()),
                _rates(weighted_tables(draw, rows, draws, tied=True), "error", *both, by_blocks),
                _rates(weighted_tables(draw, rows, draws // 5, lead=0.15), "error", *both),
            ]
            print(f"| {title} | {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
