"""How often the steps to the whole table leave the best algorithm behind, or name a false winner at the top.

OMP_NUM_THREADS=1 python benchmarks/simulations/steps.py ELECTRICITY.parquet [DRAWS]

Each draw has five folds that train on 2,000 rows, and steps to ten times that. The rule for going on and the intervals
are the product's. Every algorithm is also fitted at the top, whether it went on or not, which gives the true best.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from final import BASELINE, Cell, Table, is_false_winner, ridge, tree, true_scores
from scipy import stats
from sklearn import set_config

from mcpbench import seeds
from mcpbench.partition.plan.layout import sizes_up_to
from mcpbench.stats.intervals.fold_scores import FoldScores
from mcpbench.stats.race import Race
from mcpbench.stats.steps import Size, could_still_lead
from mcpbench.verdict.from_folds import model_evidence

CAP, TOP, ROWS = 2000, 20_000, 25_000


def at_each_size(table: Table) -> dict[int, FoldScores]:
    """Return the scores on the folds at a quarter of the cap and at the cap, and on one test set at each step."""
    rows = np.arange(CAP * 5 // 4)
    folds = [(np.setdiff1d(rows, test), test) for test in np.split(rows, 5)]
    scores = {size: table.scores([(train[:size], test) for train, test in folds]) for size in (CAP // 4, CAP)}
    on_folds = {name: np.array(values) for name, values in scores[CAP].values.items()}
    for size in sizes_up_to(TOP, CAP):
        scores[size] = replace(table.scores([(np.arange(size), np.arange(TOP, ROWS))]), on_disjoint_sets=on_folds)
    return scores


def last_step(cell: Cell, scores: dict[int, FoldScores]) -> Race:
    """Return the comparison at the top, among the algorithms that got there."""

    def among(names: list[str], rows: int) -> Size:
        values = {name: scores[rows].values[name] for name in (*names, BASELINE)}
        return Size(rows, Race(replace(scores[rows], values=values), cell.rules, BASELINE))

    before, now = among(cell.names, CAP // 4), among(cell.names, CAP)
    for rows in sizes_up_to(TOP, CAP):
        before, now = now, among(list(could_still_lead(before, now, TOP)), rows)
    return now.race


def measure(cell: Cell, draws: int) -> str:
    rng = seeds.generator(0, "steps", cell.title)
    tables = [at_each_size(Table(cell, rng)) for _ in range(draws)]
    at_cap, truth = (true_scores(cell, [table[size] for table in tables]) for size in (CAP, TOP))
    best = max(truth, key=truth.__getitem__)
    count: Counter[str] = Counter()
    for table in tables:
        race = last_step(cell, table)
        evidence = model_evidence(race)
        leads = [(evidence.lead(race.leader, name), name) for name in race.names if name != race.leader]
        count["miss"] += any(not lead.low <= truth[race.leader] - truth[name] <= lead.high for lead, name in leads)
        count["winner"] += is_false_winner(race, truth)
        count["left"] += best not in race.names
        count["leads"] += truth[race.leader] == truth[best]
        count["shown"] += race.leader == best and len(evidence.beaten_by) == len(leads)
    crosses = "yes" if at_cap[best] < max(at_cap.values()) else "no"
    rates = (f"{count[key] / draws:.3f}" for key in ("miss", "winner", "left", "leads", "shown"))
    return f"| {cell.title} | {len(cell.names)} | {crosses} | {' | '.join(rates)} |"


def cells(electricity: pd.DataFrame) -> Iterator[Cell]:
    X = stats.zscore(electricity.drop(columns="class").to_numpy(float))
    up = pd.factorize(electricity["class"], sort=True)[0]
    yield Cell("Electricity, error, equal on noisy copies", X, up, "error", [(ridge, 0.5)] * 2, ROWS)
    yield Cell("Electricity, Brier, equal trees by seed", X, up, "brier", [(tree, 0)] * 4, ROWS)
    yield Cell("Electricity, Brier, ridge and a tree", X, up, "brier", [(ridge, 0), (tree, 0), (ridge, 3)], ROWS)
    # A wave that a tree finds only on many rows, beside a slope that a line finds on few.
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1_000_000, 3))
    for when, frequency, height in (("closes steadily", 10, 0.5), ("closes late", 30, 1)):
        y = 2 * X[:, 0] + height * np.sin(frequency * X[:, 1]) + 0.5 * rng.normal(size=len(X))
        yield Cell(f"RMSE, a planted gap that {when}", X, y, "rmse", [(ridge, 0), (tree, 0), (ridge, 3)], ROWS)


if __name__ == "__main__":
    set_config(assume_finite=True, skip_parameter_validation=True)
    print(
        "| Table | Algorithms | The best changes | A shown interval misses | False winner | Best left behind "
        "| A best one leads | Best leads and beats all that went on |"
    )
    for each in cells(pd.read_parquet(sys.argv[1])):
        print(measure(each, int(sys.argv[2]) if sys.argv[2:] else 200), flush=True)
