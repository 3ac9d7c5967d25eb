"""Measure the error rates of the rolling backtest and of segments by simulation, through the product's own code.

python benchmarks/simulations/periods.py
"""

from functools import partial

import numpy as np
import pandas as pd

from mcpbench.analyses.over_time import leads_over_time
from mcpbench.analyses.segments import conclude_segments, gathered
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.names import built_in_metric
from mcpbench.metrics.subsets import SubsetScorer
from mcpbench.stats.intervals.fold_scores import FoldScores, RowErrors
from mcpbench.stats.intervals.folds import over_weighted_folds
from mcpbench.stats.intervals.sample_size import SampleSize
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.summary import Segment
from mcpbench.verdict.decide import decide
from mcpbench.verdict.from_folds import model_evidence

CORRELATIONS = (0, 0.3, 0.5, 0.7, 0.8, 0.9)
FOLDS = 5


def backtest(rng: np.random.Generator, periods: int, correlation: float, lead: float | np.ndarray = 0.0) -> Race:
    """Two algorithms whose gap is an autoregressive series with an SD of 1.

    Test rows add no error, which is the hardest case: any that they add widens the interval twice over.
    """
    gaps = rng.normal(size=periods)
    for period in range(1, periods):
        gaps[period] = correlation * gaps[period - 1] + np.sqrt(1 - correlation**2) * gaps[period]
    errors = [RowErrors(["a", "b"], [[0.0, 0.0], [0.0, 0.0]], 999, SampleSize.of(1000, np.ones((1, 1000))))] * periods
    values = {"a": (gaps + lead).tolist(), "b": [0.0] * periods}
    return Race(FoldScores(values, errors, periods, 1, in_time=True), Rules(True))


def winners(periods: int, correlation: float, runs: int, lead: float = 0.0) -> float:
    """The share of backtests in which a winner is proven."""
    rng = np.random.default_rng([periods, int(10 * correlation)])
    races = (backtest(rng, periods, correlation, lead) for _ in range(runs))
    return float(np.mean([decide(model_evidence(race), race.rules)["proven"] for race in races]))


def turns(correlation: float, runs: int, lead: float | np.ndarray) -> float:
    """The share of backtests of 12 periods in which the lead is said to fade or change hands."""
    rng = np.random.default_rng(0)
    races = (backtest(rng, 12, correlation, lead) for _ in range(runs))
    labels = [str(month) for month in range(12)]
    return float(np.mean([leads_over_time(race, "a", labels)["leads"][0]["turn"] is not None for race in races]))


def segments(
    rng: np.random.Generator, metric: str, *, rows: int = 2000, count: int = 50, kind: str = "plain", harm: float = 0.0
) -> list[Segment]:
    """Two equal classifiers on folds of that many rows, but that `a` has `harm` times the noise in segment 0.

    `kind` makes the weights very uneven, each model's luck that of a group of 20 rows, or each fit's noise its own.
    """
    scoring, folds = Scoring(("0", "1"), "1"), []
    for _ in range(FOLDS):
        units = np.arange(rows) // (20 if kind == "groups" else 1)
        codes, actual = rng.integers(count, size=rows)[units], (rng.random(rows) < 0.3).astype(int)[units]
        weights = rng.lognormal(0, 2, rows) if kind == "weights" else None
        shared, predictions = 2 * actual - 1.5 + rng.normal(size=rows), {}
        for name in "ab":
            spread = 0.7 * (rng.lognormal(0, 0.5, count)[codes] if kind == "unstable" else 1)
            spread = spread * np.where((codes == 0) & (name == "a"), 1 + harm, 1)
            p = 1 / (1 + np.exp(-shared - spread * rng.normal(size=rows)[units]))
            predictions[name] = PredictionArrays(
                actual, (p > 0.5).astype(int), np.column_stack([1 - p, p]), True, weights
            )
        groups = units if kind == "groups" else None
        compared = SubsetScorer(scoring, metric, predictions, groups, False, pd.DataFrame(), np.arange(2))
        folds.append({code: scored.part("a", "b") for code, scored in compared.by_level(codes)})
    measured, facts = gathered("x", list(map(str, range(count))), folds), built_in_metric(metric)
    rules = Rules(facts.higher_is_better)
    return conclude_segments(measured, ("a", "b"), rules, over_weighted_folds, fraction=facts.fraction)[0]


def main() -> None:
    print(f"Periods | {' | '.join(map(str, CORRELATIONS))} | power at 1.5 SD, with a correlation of 0 | of 0.3")
    for periods in (6, 12, 24):
        rates = [
            *(winners(periods, one, 20_000) for one in CORRELATIONS),
            *(winners(periods, one, 2000, 1.5) for one in (0, 0.3)),
        ]
        print(periods, *(f"{rate:.3f}" for rate in rates), sep=" | ", flush=True)
    for name, lead in {"steady lead of 2 SD": 2.0, "from 6 SD to none": np.linspace(6, 0, 12)}.items():
        print(f"Turns, {name}", *(f"{turns(one, 2000, lead):.3f}" for one in CORRELATIONS), sep=" | ", flush=True)
    print("Metric | Rows | Warning | Any interval misses")
    cells = [("error", kind, 400) for kind in ("plain", "weights", "groups", "unstable")]
    for metric, kind, runs in [*cells, ("log_loss", "unstable", 200), ("roc_auc", "plain", 100)]:
        draw = partial(segments, np.random.default_rng(0), metric, kind=kind)
        found = [draw() for _ in range(runs)]
        warned = np.mean([any(row["warned"] for row in rows) for rows in found])
        missed = np.mean([any(row["status"] != "undecided" for row in rows) for rows in found])
        print(f"{metric} | {kind} | {warned:.3f} | {missed:.3f}", flush=True)
    rng = np.random.default_rng(0)
    for rows in (2000, 10_000):
        planted = [segments(rng, "error", rows=rows, count=20, harm=4)[0] for _ in range(200)]
        gap, power = np.mean([row["diff"] for row in planted]), np.mean([row["warned"] for row in planted])
        print(f"One of 20 segments, {FOLDS * rows:,} rows, worse by {gap:.3f}: found {power:.2f}", flush=True)


if __name__ == "__main__":
    main()
