"""Frydman et al., section 2: how often each way of comparing algorithms calls equal ones different.

Every algorithm is the same learner on its own eight binary features. Given the class, all features are independent
and equally informative, so at any training size the algorithms have the same expected error. One more algorithm has
better features, to measure power. A row's eight features are one byte, so a set of rows is a table of counts by byte
and class, and thousands of fits are a few array operations.
"""

from collections.abc import Callable, Collection
from functools import partial
from itertools import combinations

import numpy as np
from scipy import special

from mcpbench.execution.units import Arrays
from mcpbench.papers.evidence import Claim, PaperSection, at_most, difference, every, exceeds, percent, rate
from mcpbench.papers.simulation import Simulation, stacked
from mcpbench.stats.classical.anova import algorithm_error
from mcpbench.stats.classical.tukey import range_tail
from mcpbench.stats.intervals.blocks import pair_intervals

ROWS, EQUAL, FEATURES = 4500, 4, 8  # a tenth of the rows that Frydman et al. have, in the same designs
AGREEMENT = (0.65,) * EQUAL + (0.675,)  # the chance that a feature equals the class
FOLDS, REPEATS = 10, 5
BLOCKS, BLOCK_TRAIN_ROWS = 20, 125
TRAIN_SETS, TEST_SETS, SET_ROWS = 6, 5, 400
BITS = ((np.arange(2**FEATURES)[:, None] >> np.arange(FEATURES)) & 1).astype(float)

Learner = Callable[[np.ndarray], np.ndarray]  # from counts (..., class, byte) to the class predicted for each byte

ALPHA = 0.05
# Which algorithms are compared. The last one is really better.
QUESTIONS = {"two": [0, 1], "four": list(range(EQUAL)), "power": [0, EQUAL]}
_TOLERANCE = 0.02
_WORDS = {"naive_bayes": "a stable learner", "lookup_table": "an unstable learner"}


def naive_bayes(counts: np.ndarray) -> np.ndarray:
    """Predict by naive Bayes with Laplace's correction. It is stable: one more row hardly changes it."""
    rows = counts.sum(axis=-1, keepdims=True)
    chance = (counts @ BITS + 1) / (rows + 2)
    log_absent = np.log1p(-chance)
    slope, offset = np.log(chance) - log_absent, log_absent.sum(axis=-1, keepdims=True) + np.log(rows + 1)
    return (slope[..., 1, :] - slope[..., 0, :]) @ BITS.T > offset[..., 0, :] - offset[..., 1, :]


def lookup_table(counts: np.ndarray) -> np.ndarray:
    """Predict the majority class of training rows with the same features, as a full tree does. It is unstable."""
    return counts[..., 1, :] > counts[..., 0, :]


LEARNERS: dict[str, Learner] = {"naive_bayes": naive_bayes, "lookup_table": lookup_table}


def draw_table(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw each algorithm's features as one byte a row, and the classes."""
    y = rng.integers(2, size=ROWS)
    agrees = rng.random((len(AGREEMENT), ROWS * FEATURES), np.float32) < np.array(AGREEMENT, np.float32)[:, None]
    return np.packbits(agrees, axis=1) ^ (255 * (1 - y)), y


def error_rates(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> dict[str, Arrays]:
    """Return error rates by learner and design, with the algorithms on the first axis. The rows are in random order."""
    size = 2 * len(BITS)
    cells = y * len(BITS) + X

    def count(part: np.ndarray) -> np.ndarray:
        parts = part.max() + 1
        index = cells + size * (part + parts * np.arange(len(X))[:, None])
        return np.bincount(index.ravel(), minlength=len(X) * parts * size).reshape(len(X), parts, 2, -1).astype(float)

    row = np.arange(ROWS)
    folds = count(row % FOLDS)
    halves = np.stack([count(rng.permutation(ROWS) % 2) for _ in range(REPEATS)], axis=1)
    block, place = np.divmod(row, ROWS // BLOCKS)
    blocks = count(2 * block + (place >= BLOCK_TRAIN_ROWS))
    sets = count(row // SET_ROWS)
    splits = {
        "folds": (folds.sum(axis=1, keepdims=True) - folds, folds),
        "halves": (halves, halves[:, :, ::-1]),
        "blocked": (blocks[:, ::2], blocks[:, 1::2]),
        "crossed": (sets[:, :TRAIN_SETS, None], sets[:, None, TRAIN_SETS : TRAIN_SETS + TEST_SETS]),
    }
    return {
        name: {design: _error(learner(train), test) for design, (train, test) in splits.items()}
        for name, learner in LEARNERS.items()
    }


def _error(predicted: np.ndarray, test: np.ndarray) -> np.ndarray:
    negatives, positives = test[..., 0, :], test[..., 1, :]
    wrong = positives.sum(axis=-1) + np.vecdot(predicted.astype(float), negatives - positives)
    return wrong / test.sum(axis=(-2, -1))


# Each test takes scores of shape (replicates, algorithms, ...), and says whether it calls any pair different.
def paired_t(values: np.ndarray) -> np.ndarray:
    d = _pair_differences(values)
    n = d.shape[-1]
    return _beyond(d.mean(axis=-1), d.std(axis=-1, ddof=1) / np.sqrt(n), n - 1)


def five_by_two(values: np.ndarray) -> np.ndarray:
    """Apply Dietterich's test: the first fold's difference, over the spread within the five pairs of folds."""
    d = _pair_differences(values)
    return _beyond(d[..., 0, 0], np.sqrt(d.var(axis=-1, ddof=1).mean(axis=-1)), REPEATS)


def tukey(values: np.ndarray) -> np.ndarray:
    """Apply Tukey's test to the widest pair, which differs if any does. With no error term, none is said to."""
    called = np.zeros(len(values), bool)
    for i, scores in enumerate(values):
        ms, df = algorithm_error(scores)
        if ms > 0:
            widest = np.ptp(scores.reshape(len(scores), -1).mean(axis=1))
            called[i] = range_tail(widest / np.sqrt(ms / scores[0].size), len(scores), df) < ALPHA
    return called


def verdict(values: np.ndarray, *, crossed: bool) -> np.ndarray:
    """Return whether mcpbench's own intervals declare a difference."""
    low, high = pair_intervals(values, ALPHA, crossed=crossed)
    return np.asarray(((low > 0) | (high < 0)).any(axis=-1))


def _pair_differences(values: np.ndarray) -> np.ndarray:
    return np.stack([values[:, a] - values[:, b] for a, b in combinations(range(values.shape[1]), 2)], axis=1)


def _beyond(estimate: np.ndarray, se: np.ndarray, df: int) -> np.ndarray:
    return (np.abs(estimate) > special.stdtrit(df, 1 - ALPHA / 2) * se).any(axis=-1)


# Each method's design, test and questions. Tukey's test is for several algorithms, and is by far the slowest here.
METHODS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray], Collection[str]]] = {
    "k_fold": ("folds", paired_t, QUESTIONS),
    "five_by_two": ("halves", five_by_two, QUESTIONS),
    "unadjusted": ("blocked", paired_t, QUESTIONS),
    "blocked_tukey": ("blocked", tukey, ["four"]),
    "crossed_tukey": ("crossed", tukey, ["four"]),
    "blocked": ("blocked", partial(verdict, crossed=False), QUESTIONS),
    "crossed": ("crossed", partial(verdict, crossed=True), QUESTIONS),
}


def draw(rng: np.random.Generator, replicates: int) -> Arrays:
    """Return whether a difference was declared, under keys of the form method.learner.question."""
    tables = [error_rates(*draw_table(rng), rng) for _ in range(replicates)]
    scores = {learner: stacked([table[learner] for table in tables]) for learner in LEARNERS}
    return {
        f"{method}.{learner}.{question}": test(scores[learner][design][:, QUESTIONS[question]])
        for method, (design, test, questions) in METHODS.items()
        for learner in LEARNERS
        for question in questions
    }


SIMULATION = Simulation("false_positives", draw, 5_000, 200)


def section(arrays: Arrays) -> PaperSection:
    rates = {
        method: {
            learner: {asked: rate(arrays[f"{method}.{learner}.{asked}"]) for asked in questions} for learner in LEARNERS
        }
        for method, (_, _, questions) in METHODS.items()
    }

    def controls(where: str, claim: str, method: str, source: str = "") -> Claim:
        alarms = [ours for row in rates[method].values() for asked, ours in row.items() if asked != "power"]
        values = [ours.value for ours in alarms]
        span = f"Equal algorithms are called different {min(values):.1%} to {max(values):.1%} of the time."
        return Claim(where, claim, span, every(at_most(ours, ALPHA, _TOLERANCE) for ours in alarms), source)

    claims = [
        Claim(
            "Section 2",
            f"The k-fold paired t-test rejects too often, here with {_WORDS[learner]}.",
            f"Two equal algorithms are called different {percent(ours['two'])} of the time at a nominal 5%.",
            exceeds(ours["two"], ALPHA),
        )
        for learner, ours in rates["k_fold"].items()
    ]
    rises = [difference(arrays[f"unadjusted.{name}.four"], arrays[f"unadjusted.{name}.two"]) for name in LEARNERS]
    stable = rates["unadjusted"]["naive_bayes"]
    claims += [
        Claim(
            "Section 2",
            "Testing every pair of several algorithms multiplies the false alarms.",
            f"Even on independent blocks they rise from {percent(stable['two'])} for two algorithms to "
            f"{percent(stable['four'])} for four.",
            every(map(exceeds, rises)),
        ),
        controls("Section 3", "Disjoint blocks with Tukey's test avoid both faults.", "blocked_tukey"),
        controls("Section 4", "Crossed sets with Tukey's test avoid both faults.", "crossed_tukey"),
        controls("Blocked design", "The verdict keeps false alarms to 5%.", "blocked", "mcpbench"),
        controls("Crossed design", "The verdict keeps false alarms to 5%.", "crossed", "mcpbench"),
    ]
    return PaperSection({"replicates": len(next(iter(arrays.values()))), "alpha": ALPHA, "rates": rates}, claims)
