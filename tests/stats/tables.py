"""Score tables for the tests of the statistics."""

import csv
import json
from pathlib import Path

import numpy as np

from mcpbench.commands.assemble import assemble
from mcpbench.stats.conclude import Rules, Scores, conclude
from mcpbench.stats.intervals.sample_size import SampleSize

REFERENCE = Path(__file__).parent.parent / "reference"
LOWER = Rules(higher_is_better=False)


def reference(case):
    """A case's scores, and what R made of them."""
    with open(REFERENCE / f"{case}.csv", newline="") as file:
        rows = sorted(list(csv.reader(file))[1:])
    *levels, _ = (sorted(set(column)) for column in zip(*rows, strict=True))
    values = np.array([float(row[-1]) for row in rows]).reshape([len(level) for level in levels])
    return Scores(tuple(levels[0]), values), json.loads((REFERENCE / f"{case}.json").read_text())


def table(means, shape=(20,), *, noise=0.002, block=0.01, seed=0, **fields):
    """Scores whose means differ by exactly the gaps between `means`."""
    rng = np.random.default_rng(seed)
    errors = rng.normal(0, noise, (len(means), *shape))
    shared = rng.normal(0, block, shape[-1])
    values = [mean + error - error.mean() + shared for mean, error in zip(means.values(), errors, strict=True)]
    return Scores(tuple(means), np.array(values), **fields)


def summary_of(scores, rules, metric="score", **options):
    """The conclusion as users see it, in a summary."""
    conclusion = conclude(scores, rules, **options)
    r, c = scores.values.shape[1], scores.values.shape[-1]
    crossed = {"kind": "crossed", "train_blocks": r, "test_blocks": c}
    design = crossed if scores.crossed else {"kind": "blocked", "blocks": r}
    return assemble(metric, rules, design, conclusion, [], title="", command=None)


def codes(summary):
    return [warning["code"] for warning in summary["warnings"]]


def statuses(summary):
    return {(row["a"], row["b"]): row["status"] for row in summary["pairs"]}


def equal_rows(rows):
    """The size of a test set of independent rows that all weigh the same."""
    return SampleSize.of(rows, np.ones((1, rows)))
