"""Permutations a second on one core, against a sparse one-hot product and scipy.stats.permutation_test.

    OMP_NUM_THREADS=1 python benchmarks/randomization.py

All three compute the largest of the same chi-squares from the same bins, so encoding is left out of the ratio and shown
beside it. Ours also includes the cube root, both passes of the step-down test and the observed scores. Times are CPU
times; rounds alternate between the methods, and the median round is shown.
"""

import time
from collections.abc import Callable
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression

from mcpbench import RandomizationSelector
from mcpbench.selection.scores import SCORE_NAMES
from mcpbench.selection.study import Settings, studies

PERMUTATIONS = 9999
ROUNDS = 3


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def tables() -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    random = np.random.default_rng(0)
    adult = pd.read_parquet(str(files("mcpbench") / "datasets" / "adult.parquet"))
    seven = random.permutation(np.repeat(range(7), [45_589, 8_903, 3_267, 171, 50, 10, 10]))
    return {
        "Adult, 45,222 by 14": (adult.drop(columns="income"), adult["income"].to_numpy()),
        "200,000 by 100, 30% positive": (
            pd.DataFrame(random.normal(size=(200_000, 100))),
            random.random(200_000) < 0.3,
        ),
        "58,000 by 9, 7 classes, two of 10 rows": (pd.DataFrame(random.normal(size=(58_000, 9))), seven),
    }


class Peers:
    """The same chi-squares with numpy and scipy alone."""

    def __init__(self, codes: np.ndarray, labels: np.ndarray) -> None:
        self.labels, self.classes = labels.astype(np.int64), np.bincount(labels)
        self.offsets = np.cumsum([0, *(codes.max(axis=1).astype(int) + 1)])
        levels = (codes + self.offsets[:-1, None]).T
        starts = np.arange(0, levels.size + 1, len(codes))
        # Stored by row of the table, in 16 bits: the quickest of the layouts and types. These counts all fit.
        self.one_hot = sparse.csr_matrix((np.ones(levels.size, np.uint16), levels.ravel(), starts)).T
        self.sizes = np.bincount(levels.ravel())
        self.random = np.random.default_rng(0)

    def chi_squares(self, minority_labels: np.ndarray) -> np.ndarray:
        """From (rows, permutations, classes but the largest) to (features, permutations)."""
        n_rows, *shape = minority_labels.shape
        counts = (self.one_hot @ minority_labels.reshape(n_rows, -1)).reshape(-1, *shape).astype(np.float64)
        largest = self.sizes[:, None] - counts.sum(axis=2)
        terms = (counts**2 / self.classes[1:]).sum(axis=2) + largest**2 / self.classes[0]
        return n_rows * (np.add.reduceat(terms / self.sizes[:, None], self.offsets[:-1]) - 1)

    def sparse_baseline(self) -> np.ndarray:
        """64 permutations in one product, drawing only the minority rows."""
        minority = np.repeat(np.arange(len(self.classes) - 1), self.classes[1:])
        labels = np.zeros((len(self.labels), 64, len(self.classes) - 1), np.uint16)
        for column in range(64):
            rows = self.random.choice(len(self.labels), len(minority), replace=False, shuffle=len(self.classes) > 2)
            labels[rows, column, minority] = 1
        return self.chi_squares(labels).max(axis=0)

    def of_labels(self, labels: np.ndarray) -> np.ndarray:
        columns = np.atleast_2d(labels).T[:, :, None] == np.arange(1, len(self.classes))
        return self.chi_squares(columns.astype(np.uint16))

    def scipy(self) -> None:
        def largest(labels: np.ndarray, axis: int) -> np.ndarray:
            return self.of_labels(labels).max(axis=0).reshape(labels.shape[:-1])

        stats.permutation_test((self.labels,), largest, permutation_type="pairings", n_resamples=64, vectorized=True)


def compare(name: str, X: pd.DataFrame, y: np.ndarray) -> None:
    settings = Settings("classification", "association", PERMUTATIONS, 0.05, 0, None)
    (one,) = studies({"chi_square": None}, settings)
    (four,) = studies({score: SimpleNamespace(feature_score=score) for score in SCORE_NAMES}, settings)
    prepared = one.prepare(X, y, None)
    plan, peers = one.load([prepared]), Peers(prepared["codes"], prepared["labels"])

    def test(study):
        batches = [study.permute(plan, *span) for span in study.batches(*X.shape)]
        return study.conclude(plan, lambda: batches)

    np.testing.assert_allclose(test(four)["chi_square"].score, peers.of_labels(peers.labels)[:, 0], rtol=1e-6)
    methods = [peers.scipy, peers.sparse_baseline, lambda: test(one), lambda: test(four)]
    methods.append(lambda: one.load([one.prepare(X, y, None)]))
    times = np.median([[seconds(method) for method in methods] for _ in range(ROUNDS)], axis=0)
    scipy, baseline, ours, all_four = np.array([64, 64, PERMUTATIONS, PERMUTATIONS]) / times[:4]
    print(
        f"| {name} | {scipy:,.0f} | {baseline:,.0f} | {ours:,.0f} | {ours / baseline:.0f}x | "
        f"{all_four:,.0f} | {times[4]:.2f} s |",
        flush=True,
    )


def fitted_estimator() -> None:
    random = np.random.default_rng(0)
    RandomizationSelector(LogisticRegression()).fit(random.normal(size=(40, 2)), np.arange(40) % 2)
    print("\n| Logistic regression, 20 features, 9,999 permutations | CPU seconds, fits included |\n|---|---|")
    for half in (1_250, 20_000):
        X, y = random.normal(size=(2 * half, 20)), random.random(2 * half) < 0.3
        selector = RandomizationSelector(LogisticRegression(), random_state=0)
        print(f"| Halves of {half:,} rows | {seconds(lambda: selector.fit(X, y)):.1f} |")  # noqa: B023


if __name__ == "__main__":
    print("| Table | scipy | Sparse baseline | mcpbench | Ratio | All four scores at once | Encoding |")
    print("|---|---|---|---|---|---|---|")
    for name, (X, y) in tables().items():
        compare(name, X, y)
    fitted_estimator()
