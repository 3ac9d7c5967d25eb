"""Algorithms that are equal by construction, fitted and scored under each way of splitting one table.

Every algorithm is the same learner on its own eight binary features. Given the class, all features are independent
and equally informative, so at any training size the algorithms have the same expected error. One more algorithm has
better features, to measure power. A row's eight features are one byte, so a set of rows is a table of counts by byte
and class, and thousands of fits are a few array operations.
"""

from collections.abc import Callable

import numpy as np

from mcpbench.execution.units import Arrays

ROWS, EQUAL, FEATURES = 4500, 4, 8  # a tenth of the rows that Frydman et al. have, in the same designs
AGREEMENT = (0.65,) * EQUAL + (0.675,)  # the chance that a feature equals the class
FOLDS, REPEATS = 10, 5
BLOCKS, BLOCK_TRAIN_ROWS = 20, 125
TRAIN_SETS, TEST_SETS, SET_ROWS = 6, 5, 400
BITS = ((np.arange(2**FEATURES)[:, None] >> np.arange(FEATURES)) & 1).astype(float)

Learner = Callable[[np.ndarray], np.ndarray]  # from counts (..., class, byte) to the class predicted for each byte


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


def table(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw each algorithm's features as one byte a row, and the classes."""
    y = rng.integers(2, size=ROWS)
    agrees = rng.random((len(AGREEMENT), ROWS * FEATURES), np.float32) < np.array(AGREEMENT, np.float32)[:, None]
    return np.packbits(agrees, axis=1) ^ (255 * (1 - y)), y


def scores(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> dict[str, Arrays]:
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
