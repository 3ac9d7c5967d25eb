"""How often the gates are wrong, and whether the rows that a gate asks for settle it.

OMP_NUM_THREADS=1 python benchmarks/simulations/gate.py ELECTRICITY.parquet [DRAWS]

Trained models are two classifiers that see a shared score through noise of their own. Runs are those of final.py, on
real rows. The scores, intervals and gates are the product's. A challenger that is worse or better by the margin is
given the margin that equals its true gap.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from final import BASELINE, Cell, Table, ridge, true_scores
from scipy import stats
from sklearn import set_config

from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.names import built_in_metric
from mcpbench.metrics.subsets import SubsetScorer
from mcpbench.stats.intervals.fold_scores import FoldScores
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.summary import Gate
from mcpbench.trained.judge import model_scores
from mcpbench.verdict.from_folds import model_evidence
from mcpbench.verdict.gate import decide_gate

CHAMPION, CHALLENGER = "00", "01"
ROWS = 2000
NIGHTS = 30
SCORING = Scoring(("0", "1"), "1")
Draw = Callable[[], FoldScores]


def predictions(rng: np.random.Generator, rows: int, noises: tuple[float, float]) -> dict[str, PredictionArrays]:
    actual = (rng.random(rows) < 0.3).astype(int)
    shared = 2 * actual - 1.5 + rng.normal(size=rows)
    chances = [1 / (1 + np.exp(-shared - noise * rng.normal(size=rows))) for noise in noises]
    return {
        name: PredictionArrays(actual, (p > 0.5).astype(int), np.column_stack([1 - p, p]), True)
        for name, p in zip((CHAMPION, CHALLENGER), chances, strict=True)
    }


def scored(metric: str, by_model: dict[str, PredictionArrays], rows: int) -> FoldScores:
    first = {name: own[:rows] for name, own in by_model.items()}
    scorer = SubsetScorer(SCORING, metric, first, None, False, pd.DataFrame(), np.arange(2), True)
    ((_, scores),) = scorer.by_level(np.zeros(rows, np.intp))
    return model_scores([scores], Rules(built_in_metric(metric).higher_is_better))


def trained(rng: np.random.Generator, metric: str, noises: tuple[float, float], rows: int = ROWS) -> FoldScores:
    return scored(metric, predictions(rng, rows, noises), rows)


def gate(scores: FoldScores, **settings: object) -> Gate:
    rules = replace(Rules(scores.sign > 0, champion=CHAMPION, challenger=CHALLENGER), **settings)
    return decide_gate(model_evidence(Race(scores, rules, BASELINE)), rules)


def promoted(draws: list[FoldScores], **settings: object) -> str:
    return f"{np.mean([gate(scores, **settings)['passed'] for scores in draws]):.3f}"


def promotion_row(title: str, equal: list[FoldScores], worse: list[FoldScores], gap: float) -> str:
    """`worse` has a challenger that truly trails by `gap`. With the two names exchanged, it leads by that."""
    exchanged = {"champion": CHALLENGER, "challenger": CHAMPION}
    rates = [
        promoted(equal),
        promoted(worse, require="no-worse", margin=gap),
        promoted(worse, margin=gap, **exchanged),
        promoted(worse, **exchanged),
    ]
    return f"| {title} | {' | '.join(rates)} |"


def months(nights: Callable[[], Iterator[FoldScores]], count: int) -> str:
    """Return the share of months in which the champion's gate ever fails, and in which an equal is promoted."""
    alarms = []
    for _ in range(count):
        month = list(nights())
        failed = [any(not gate(own, challenger=None, runs=runs)["passed"] for own in month) for runs in (1, NIGHTS)]
        alarms.append([*failed, any(gate(own, runs=NIGHTS)["passed"] for own in month)])
    return " | ".join(f"{share:.3f}" for share in np.mean(alarms, axis=0))


def settled(rng: np.random.Generator, metric: str, draws: int) -> str:
    """Ask for rows where the gap that was seen is near the true one, and see how often so many new rows settle it."""
    draw = partial(trained, rng, metric, (0.75, 0.7))
    truth = gate(draw(2_000_000))["promotion"]["gap"]
    first = (gate(draw())["promotion"] for _ in range(draws))
    asked = [own["rows_needed"] for own in first if own["rows_needed"] and abs(own["gap"] / truth - 1) < 0.1]
    rows = int(np.median(asked))
    return f"| {metric} | {rows:,} | {promoted([draw(rows) for _ in range(draws // 5)])} |"


def main(electricity: pd.DataFrame, draws: int) -> None:
    rng = np.random.default_rng(0)
    X = stats.zscore(electricity.drop(columns="class").to_numpy(float))
    up = pd.factorize(electricity["class"], sort=True)[0]

    def run(metric: str, noises: tuple[float, float]) -> tuple[Cell, FoldScores]:
        cell = Cell("", X, up, metric, [(ridge, noise) for noise in noises])
        rows = np.arange(cell.rows)
        return cell, Table(cell, rng).scores([(np.setdiff1d(rows, test), test) for test in np.split(rows, 5)])

    print("| Promoted | Equal, `better` | Worse by the margin, `no-worse` | Better by the margin, `better` | Power |")
    for metric in ("error", "log_loss", "roc_auc"):
        equal, worse = ([trained(rng, metric, (0.7, noise)) for _ in range(4 * draws)] for noise in (0.7, 1.0))
        gap = -gate(trained(rng, metric, (0.7, 1.0), 4_000_000))["promotion"]["gap"]
        print(promotion_row(f"Trained models, {metric}", equal, worse, gap), flush=True)
    for metric in ("error", "brier"):
        equal, worse = ([run(metric, (0.5, noise))[1] for _ in range(2 * draws)] for noise in (0.5, 1.0))
        truth = true_scores(run(metric, (0.5, 1.0))[0], worse)
        print(promotion_row(f"Runs, {metric}", equal, worse, truth[CHAMPION] - truth[CHALLENGER]), flush=True)

    def fresh(metric: str) -> Iterator[FoldScores]:
        return (trained(rng, metric, (0.7, 0.7)) for _ in range(NIGHTS))

    def growing(metric: str) -> Iterator[FoldScores]:
        rows = predictions(rng, 200 * NIGHTS, (0.7, 0.7))
        return (scored(metric, rows, 200 * night) for night in range(1, NIGHTS + 1))

    print("| Months of equals | The champion's gate fails, `runs: 1` | `runs: 30` | Promoted, `runs: 30` |")
    for metric in ("error", "log_loss", "roc_auc"):
        print(f"| New rows each night, {metric} | {months(partial(fresh, metric), draws)} |", flush=True)
    print(f"| 200 more rows each night, log_loss | {months(partial(growing, 'log_loss'), draws)} |", flush=True)
    rates = months(lambda: (run("brier", (0.5, 0.5))[1] for _ in range(NIGHTS)), draws)
    print(f"| A run on new rows each night, brier | {rates} |")
    print("| Metric | Rows asked for | Then promoted |")
    for metric in ("error", "log_loss"):
        print(settled(rng, metric, 4 * draws), flush=True)


if __name__ == "__main__":
    set_config(assume_finite=True, skip_parameter_validation=True)
    main(pd.read_parquet(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 500)
