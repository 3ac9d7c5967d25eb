"""How often the final's verdict is wrong, on tables drawn from two real ones.

OMP_NUM_THREADS=1 python benchmarks/simulations/final.py ELECTRICITY.parquet BEMTPL97.parquet [DRAWS [PATTERN]]

Each draw is a small table of real rows. The folds, the standard errors, the race and the verdict are the product's.
Algorithms are equal in two ways: they differ only by seed, or each sees its own noisy copy of the features. The second
is harder, since what a copy's noise does to a table is shared by all its folds. The true gap is the mean over draws.
A near tie is false if its true gap is more than the race calls negligible. PATTERN chooses rows by their titles.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import set_config
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.tree import DecisionTreeRegressor

from mcpbench import seeds
from mcpbench.metrics.decisions import choose_threshold
from mcpbench.metrics.deviations import deviations, sample_size
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.names import built_in_metric
from mcpbench.partition.inner_splits import inner_splits
from mcpbench.partition.plan.layout import usual_folds
from mcpbench.stats.intervals.fold_scores import FoldScores, row_errors
from mcpbench.stats.race import NEGLIGIBLE_SHARE, Race
from mcpbench.stats.rules import Rules
from mcpbench.verdict.from_folds import model_evidence

ALPHA = 0.05
BASELINE = "baseline"
Learn = Callable[[np.ndarray, np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


def constant(X: np.ndarray, y: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.full(len(new), (y.sum() + 0.5) / (len(y) + 1))


def ridge(X: np.ndarray, y: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    centre = X.mean(axis=0)
    X = X - centre
    return y.mean() + (new - centre) @ np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ y)


def tree(X: np.ndarray, y: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    model = DecisionTreeRegressor(
        splitter="random", max_features=3, min_samples_leaf=5, random_state=rng.integers(2**31)
    )
    return model.fit(X, y).predict(new)


def inflated(X: np.ndarray, y: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Probabilities that are twice too high, so that the threshold can only come from the rows."""
    return 2 * ridge(X, y, new, rng)


def log_linear(X: np.ndarray, y: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One Newton step of a Poisson model, from the mean. It is halved, for the sake of heavy tails."""
    mean = (y.sum() + 1) / (len(y) + 1)
    return mean * np.exp((ridge(X, y, new, rng) - y.mean()) / mean / 2)


def upper_quantile(X: np.ndarray, y: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    fitted, predicted = np.split(log_linear(X, y, np.vstack([X, new]), rng), [len(y)])
    return predicted * np.quantile(y / fitted, 0.95)


def chosen_threshold(
    learn: Learn, X: np.ndarray, y: np.ndarray, metric: str, scoring: Scoring, rng: np.random.Generator
) -> float:
    """Choose by cross-validation within the training rows, which are in random order."""
    scores = np.zeros(len(y))
    for trains, held in zip(*inner_splits(len(y), None, None), strict=True):
        scores[held] = learn(X[trains], y[trains].astype(float), X[held], rng).clip(0.001, 0.999)
    if not y.any():
        return 0.5
    return choose_threshold(built_in_metric(metric), scoring.class_info, scores, y == 1, are_probabilities=True).value


@dataclass(frozen=True)
class Cell:
    title: str
    X: np.ndarray
    y: np.ndarray
    metric: str
    algorithms: list[tuple[Learn, float]]  # each with the noise that is added to its copy of the features
    rows: int = 1000
    groups: np.ndarray | None = None
    disjoint: bool = False  # five training sets with their own test rows, in place of folds

    @property
    def classifies(self) -> bool:
        return built_in_metric(self.metric).task == "classification"

    @property
    def names(self) -> list[str]:
        return [f"{index:02}" for index in range(len(self.algorithms))]

    @property
    def rules(self) -> Rules:
        metric = built_in_metric(self.metric)
        return Rules(metric.higher_is_better, ALPHA, score_range=metric.score_range(self.scoring.class_info))

    @property
    def scoring(self) -> Scoring:
        return Scoring(("0", "1"), "1", {"1": {"0": 9}}) if self.classifies else Scoring(())

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
        """Rows with replacement, or whole groups of up to 25 rows."""
        if self.groups is None:
            return rng.integers(len(self.y), size=self.rows), None
        chosen = [np.flatnonzero(self.groups == g) for g in rng.choice(np.unique(self.groups), self.rows // 25)]
        parts = [rng.permutation(rows)[:25] for rows in chosen]
        return np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))


class Table:
    """One draw of a cell's rows, with each algorithm's own copy of the features."""

    def __init__(self, cell: Cell, rng: np.random.Generator) -> None:
        self.cell = cell
        self.rng = rng
        rows, self.groups = cell.draw(rng)
        self.y = cell.y[rows]
        units = np.arange(len(rows)) if self.groups is None else self.groups  # a group's rows share their noise
        self.learners = {BASELINE: (constant, cell.X[rows])}
        for name, (learn, noise) in zip(cell.names, cell.algorithms, strict=True):
            X = cell.X[rows] + noise * rng.normal(size=(len(rows), cell.X.shape[1]))[units]
            self.learners[name] = (learn, X.astype(np.float32))

    def parts(self, count: int) -> list[np.ndarray]:
        """Return disjoint sets of rows that respect groups, or else classes. The rows are in random order already."""
        if self.groups is not None:
            return [np.flatnonzero(self.groups % count == index) for index in range(count)]
        return [test for _, test in (StratifiedKFold if self.cell.classifies else KFold)(count).split(self.y, self.y)]

    def predict(self, name: str, train: np.ndarray, test: np.ndarray) -> PredictionArrays:
        cell, y = self.cell, self.y
        learn, X = self.learners[name]
        found = learn(X[train], y[train].astype(float), X[test], self.rng)
        if not cell.classifies:
            return PredictionArrays(y[test], found)
        chance = found.clip(0.001, 0.999)
        cut = 0.5
        if built_in_metric(cell.metric).tunes_threshold:
            cut = chosen_threshold(learn, X[train], y[train], cell.metric, cell.scoring, self.rng)
        return PredictionArrays(y[test], (chance > cut).astype(int), np.column_stack([1 - chance, chance]), True)

    def scores(self, splits: list[tuple[np.ndarray, np.ndarray]]) -> FoldScores:
        """Return every algorithm's scores on these pairs of training and test rows."""
        scoring, metric = self.cell.scoring, self.cell.metric
        values: dict[str, list[float]] = {name: [] for name in self.learners}
        errors = []
        for train, test in splits:
            groups = None if self.groups is None else self.groups[test]
            predicted = {name: self.predict(name, train, test) for name in values}
            for name, own in predicted.items():
                values[name].append(scoring.value(metric, own))
            moves = {name: deviations(scoring, metric, own, groups) for name, own in predicted.items()}
            errors.append(row_errors(moves, sample_size(scoring, metric, predicted[BASELINE], groups)))
        return FoldScores(values, errors, len(splits), self.cell.rules.sign)

    def final(self) -> FoldScores:
        """Return the scores on the final's sets. Folds also get five smaller disjoint sets, as the curve has them."""
        if self.cell.disjoint:
            fifths = self.parts(25)
            splits = [(np.concatenate(fifths[first : first + 4]), fifths[first + 4]) for first in range(0, 25, 5)]
            return replace(self.scores(splits), disjoint=True)
        folds, eighths = self.parts(usual_folds(len(self.y))), self.parts(8)
        scores = self.scores([(np.delete(np.arange(len(self.y)), test), test) for test in folds])
        held_out = np.concatenate(eighths[5:])
        value = partial(self.cell.scoring.value, self.cell.metric)
        on_sets = {
            name: np.array([value(self.predict(name, train, held_out)) for train in eighths[:5]])
            for name in self.cell.names
        }
        return replace(scores, on_disjoint_sets=on_sets | {BASELINE: np.zeros(5)})


def raced(whole: FoldScores, rules: Rules) -> Race:
    played = dict.fromkeys(whole.values, 0)
    while True:
        values = {name: whole.values[name][:count] for name, count in played.items()}
        race = Race(replace(whole, values=values), rules, BASELINE)
        if not (turns := race.next_folds()):
            return race
        played |= {name: folds.stop for name, folds in turns.items()}


def true_scores(cell: Cell, tables: list[FoldScores]) -> dict[str, float]:
    """Return each algorithm's mean over the draws and over its equals, signed so that more is better."""
    kinds = dict(zip(cell.names, cell.algorithms, strict=True))
    alike = {name: [other for other in kinds if kinds[other] == kinds[name]] for name in kinds}
    return {name: cell.rules.sign * np.mean([one.mean(own) for one in tables for own in alike[name]]) for name in kinds}


def is_false_winner(race: Race, truth: dict[str, float]) -> bool:
    """Return whether the leader is shown to beat all the others, though another is as good."""
    is_shown = len(model_evidence(race).beaten_by) == len(race.names) - 1
    return is_shown and any(truth[name] >= truth[race.leader] for name in truth if name != race.leader)


def measure(cell: Cell, draws: int) -> str:
    rng = seeds.generator(0, "final calibration", f"{cell.title} {len(cell.algorithms)}")
    tables = [Table(cell, rng).final() for _ in range(draws)]
    names, rules = cell.names, cell.rules
    truth = true_scores(cell, tables)
    best = max(names, key=truth.__getitem__)
    equal = list(truth.values()).count(truth[best]) > 1
    count: Counter[str] = Counter()
    for table in tables:
        plain = Race(replace(table, on_disjoint_sets={}), rules, BASELINE)
        race = raced(table, rules)
        evidence = model_evidence(race)
        top, second, *_ = model_evidence(plain).means
        leader, *rivals = evidence.means
        wrong = equal or top != best
        _, low, high, _ = table.interval(names[0], names[1], ALPHA)
        count["miss"] += not low <= truth[names[0]] - truth[names[1]] <= high
        shown = [(evidence.lead(leader, name), truth[leader] - truth[name]) for name in rivals]
        count["any miss"] += any(not lead.low <= gap <= lead.high for lead, gap in shown)
        count["winner"] += is_false_winner(plain, truth)
        count["raced winner"] += is_false_winner(race, truth)
        count["dropped"] += best in race.dropped
        count["near tie"] += bool(race.near_ties)
        count["false near tie"] += any(
            abs(truth[leader] - truth[name]) > race.small_gap(NEGLIGIBLE_SHARE) for name in race.near_ties
        )
        count["t-test"] += wrong and stats.ttest_rel(table.values[top], table.values[second]).pvalue < ALPHA
        without_gap = np.subtract(table.values[names[0]], rules.sign * (truth[names[0]] - truth[names[1]]))
        count["t miss"] += stats.ttest_rel(without_gap, table.values[names[1]]).pvalue < ALPHA
    keys = ("miss", "any miss", "winner", "raced winner", "dropped", "near tie", "false near tie", "t miss", "t-test")
    return f"| {cell.title} | {len(names)} | " + " | ".join(f"{count[key] / draws:.3f}" for key in keys) + " |"


def cells(electricity: pd.DataFrame, claims: pd.DataFrame) -> Iterator[Cell]:
    def standard(frame: pd.DataFrame) -> np.ndarray:
        return stats.zscore(frame.to_numpy(float))

    X, up = standard(electricity.drop(columns="class")), pd.factorize(electricity["class"], sort=True)[0]
    for count in (2, 5, 20):
        yield Cell("Electricity, error, noisy copies", X, up, "error", [(ridge, 0.5)] * count)
    for count in (2, 8):
        yield Cell("Electricity, error, trees by seed", X, up, "error", [(tree, 0)] * count)
    yield Cell("Electricity, Brier, trees on noisy copies", X, up, "brier", [(tree, 0.3)] * 2)
    yield Cell("Electricity, log loss, 10,000 rows", X, up, "log_loss", [(ridge, 0.5)] * 3, rows=10_000)
    yield Cell("Electricity, error, graded noise", X, up, "error", [(ridge, s) for s in (0.3, 0.35, 0.5, 1, 3)])
    for title, learn, noise in (("noisy copies", ridge, 0.3), ("trees by seed", tree, 0)):
        field = [(learn, noise)] * 2 + [(learn, 5)] * 6
        yield Cell(f"Electricity, Brier, two leading {title}, 4,000 rows", X, up, "brier", field, rows=4000)
    nearly_tied = [(ridge, noise) for noise in (0.02, 0.02, 0.1, 0.15, 0.2)]
    yield Cell("Electricity, Brier, gaps near the negligible, 10,000 rows", X, up, "brier", nearly_tied, rows=10_000)
    on_sets = partial(Cell, rows=5000, disjoint=True)
    for count in (2, 5):
        yield on_sets("Disjoint sets: Electricity, error, noisy copies", X, up, "error", [(ridge, 0.5)] * count)
    yield on_sets("Disjoint sets: Electricity, Brier, trees by seed", X, up, "brier", [(tree, 0)] * 2)
    X = standard(claims[["expo", "ageph", "bm", "power", "agec", "long", "lat"]])
    claimed, twice = ((claims["nclaims"].to_numpy() >= least).astype(int) for least in (1, 2))
    yield Cell("Claims, ROC AUC, noisy copies", X, claimed, "roc_auc", [(ridge, 0.5)] * 5)
    yield Cell("Claims, ROC AUC, a class of 1%", X, twice, "roc_auc", [(ridge, 0.5)] * 2, rows=3000)
    amount = claims["amount"].to_numpy(float)
    for count in (2, 5):
        yield Cell("Claim amounts, RMSE, heavy tails", X, amount, "rmse", [(ridge, 0.5)] * count)
    yield on_sets("Disjoint sets: claim amounts, RMSE, heavy tails", X, amount, "rmse", [(ridge, 0.5)] * 2)
    yield Cell("Claim amounts, MAE, ridge and trees", X, amount, "mae", [(ridge, 0), (tree, 0), (ridge, 1)])
    postcodes = pd.factorize(claims["postcode"])[0]
    for count in (2, 5):
        yield Cell("Claims by postcode, Brier", X, claimed, "brier", [(ridge, 0.5)] * count, groups=postcodes)
    yield Cell("Claims, cost at chosen thresholds, noisy copies", X, claimed, "cost", [(ridge, 0.5)] * 2)
    yield Cell("Claims, F1 at chosen thresholds, trees by seed", X, claimed, "f1", [(tree, 0)] * 2)
    title = "Claims, cost at chosen thresholds, nearly the same scores, 10,000 rows"
    yield Cell(title, X, claimed, "cost", [(inflated, 0.02)] * 2, rows=10_000)
    title = "Claims, balanced error at chosen thresholds, a class of 1%"
    yield Cell(title, X, twice, "balanced_error", [(ridge, 0.5)] * 2, rows=3000)
    yield Cell("Claims, precision in the top tenth", X, claimed, "precision_at(0.1)", [(ridge, 0.5)] * 2)
    counts = claims["nclaims"].to_numpy(float)
    equal = [(log_linear, 0.5)] * 2
    yield Cell("Claim counts, Poisson deviance", X, counts, "poisson_deviance", equal)
    yield Cell("Claim counts, Poisson deviance, 1% above 0", X, counts * twice, "poisson_deviance", equal, rows=3000)
    yield Cell("Claim amounts, Tweedie deviance, heavy tails", X, amount, "tweedie_deviance(1.5)", equal)
    paid = amount > 0
    yield Cell("Claim amounts, gamma deviance, heavy tails", X[paid], amount[paid], "gamma_deviance", equal)
    yield Cell("Claim amounts, pinball loss, heavy tails", X, amount, "pinball(0.95)", [(upper_quantile, 0.5)] * 2)


if __name__ == "__main__":
    set_config(assume_finite=True, skip_parameter_validation=True)
    print(
        "| Table | Algorithms | An interval misses | Any shown one misses | False winner | False winner, raced "
        "| Best dropped | A near tie | A false near tie | t-test: misses | t-test: false winner |"
    )
    for each in cells(*map(pd.read_parquet, sys.argv[1:3])):
        if re.search(sys.argv[4] if sys.argv[4:] else "", each.title):
            print(measure(each, int(sys.argv[3]) if sys.argv[3:] else 500), flush=True)
