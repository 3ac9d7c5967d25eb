"""Family-wise error and power of the feature tests, by simulation at alpha 0.05 with 199 permutations.

    OMP_NUM_THREADS=1 python benchmarks/simulations/randomization.py [REPLICATES]

A replicate counts as an error if any feature whose name does not start with "signal" is selected.
"""

import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd

from mcpbench.selection.scores import SCORE_NAMES
from mcpbench.selection.study import Settings, studies

ALPHA = 0.05
BUILT_IN = {score: SimpleNamespace(feature_score=score) for score in SCORE_NAMES}


# Two estimators such as a user might write. scikit-learn's would spend nine tenths of this run checking their input.
class LevelMeans:
    """The smoothed share of positives in each level of one categorical column."""

    def fit(self, X, y):
        column = X[X.columns[0]].array
        rows, positives = (np.bincount(column.codes, weights, len(column.categories)) for weights in (None, y))
        self.classes_, self.shares_ = np.array([False, True]), (positives + y.mean()) / (rows + 1)

    def predict_proba(self, X):
        shares = self.shares_[X[X.columns[0]].array.codes]
        return np.column_stack([1 - shares, shares])


class LeastSquares:
    """Linear regression, which for two classes is a linear model of the probability."""

    classes_ = (False, True)

    def fit(self, X, y):
        X = X.to_numpy()
        self.slopes_ = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
        self.intercept_ = y.mean() - X.mean(axis=0) @ self.slopes_

    def predict(self, X):
        return X.to_numpy() @ self.slopes_ + self.intercept_

    def predict_proba(self, X):
        shares = np.clip(self.predict(X), 0, 1)
        return np.column_stack([1 - shares, shares])


def correlated(random, n_rows=400):
    """Four noise features of unlike shapes that share a factor (correlation 0.6 before they are transformed)."""
    a, b, c, d = 0.6**0.5 * random.normal(size=n_rows) + 0.4**0.5 * random.normal(size=(4, n_rows))
    return {"normal": a, "skewed": np.exp(b), "coarse": np.round(c), "rare": (d > 1.3).astype(float)}


def independent(random):
    return {f"noise {number}": column for number, column in enumerate(random.normal(size=(4, 400)))}


def mixed(random):
    noise = correlated(random)
    noise["gaps"] = np.where(noise["coarse"] > 0, np.nan, noise["normal"])
    noise["nominal"] = pd.Categorical(np.round(5 * noise["normal"]))
    return noise


def with_signals(random, columns):
    first, second = random.normal(size=(2, 400))
    target = first + 0.5 * second + random.logistic(size=400)
    return pd.DataFrame(columns | {"signal": first, "signal 2": second}), target


def noise_alone(random, columns):
    return pd.DataFrame(columns), random.random(400) < 0.3


def two_classes(random, columns):
    X, target = with_signals(random, columns)
    return X, target > 1


def four_classes(random, columns):
    X, target = with_signals(random, columns)
    return X, np.digitize(target, [0, 2, 5.5])  # about 1% in the last


def weak_signal(random, n_rows=1000):
    """A fair binary feature moves the positive rate from 45% to 55%, among noise of 2, 4, ..., 128 levels."""
    levels = {"signal": 2} | {f"noise {2**k}": 2**k for k in range(1, 8)}
    codes = {name: random.integers(count, size=n_rows) for name, count in levels.items()}
    X = pd.DataFrame({name: pd.Categorical.from_codes(codes[name], range(count)) for name, count in levels.items()})
    return X, random.random(n_rows) < 0.45 + 0.1 * codes["signal"]


def rates(table, estimators, replicates, task="classification", test="association"):
    """Each estimator's family-wise error, and its power for the feature named "signal" if there is one."""
    errors, found = Counter(), Counter()
    for seed in range(replicates):
        X, y = table(np.random.default_rng(seed))
        for study in studies(estimators, Settings(task, test, 199, ALPHA, seed, None)):
            plan = study.load([study.prepare(X, y, None)])
            for name, findings in study.conclude(plan, [study.permute(plan, 0, 199)].copy).items():
                selected = list(X.columns[findings.selected])
                errors[name] += any(not feature.startswith("signal") for feature in selected)
                found[name] += "signal" in selected
    return {name: (errors[name] / replicates, found[name] / replicates if "signal" in X else None) for name in errors}


def simulate(title, *arguments, **options):
    for name, (errors, power) in rates(*arguments, **options).items():
        print(f"| {title} | {name} | {errors:.3f} | {'' if power is None else f'{power:.2f}'} |", flush=True)


def main(n):
    print(f"{n:,} replicates a row. One standard error at alpha is {(ALPHA * (1 - ALPHA) / n) ** 0.5:.4f}.\n")
    print("| Table | Score or estimator | Family-wise error | Power |\n|---|---|---|---|")
    fitted = {"least squares": LeastSquares()}
    simulate("Correlated noise beside two signals", lambda r: two_classes(r, mixed(r)), BUILT_IN, n)
    simulate("Correlated noise beside two signals", lambda r: two_classes(r, correlated(r)), fitted, n)
    simulate("Correlated noise", lambda r: noise_alone(r, mixed(r)), BUILT_IN, n)
    simulate("Correlated noise", lambda r: noise_alone(r, correlated(r)), fitted, n)
    few, means = n // 5, {"level means": LevelMeans()}
    simulate(f"Weak signal, 1,000 rows ({few:,} replicates)", weak_signal, BUILT_IN | means, few)
    simulate(f"Weak signal, 2,000 rows ({few:,} replicates)", lambda r: weak_signal(r, 2000), means, few)
    simulate("Reliance, independent noise", lambda r: two_classes(r, independent(r)), fitted, n, test="reliance")
    # A model can come to rely on correlated noise, whose weights cancel until one column is shuffled.
    simulate("Reliance, correlated noise", lambda r: two_classes(r, correlated(r)), fitted, n, test="reliance")
    simulate("Four classes, one rare, two signals", lambda r: four_classes(r, mixed(r)), BUILT_IN, n)
    both = {"chi_square": None} | fitted
    simulate("Regression, two signals", lambda r: with_signals(r, correlated(r)), both, n, "regression")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
