"""Score tables for the tests of the statistics."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcpbench.analyses.blocks.advice import advise
from mcpbench.analyses.blocks.tables import add_block_tables
from mcpbench.analyses.blocks.training_size import add_learning_curve, size_change, size_change_warnings
from mcpbench.analyses.blocks.warnings import block_warnings
from mcpbench.commands.assemble import assemble
from mcpbench.partition.plan.layout import counts_section
from mcpbench.stats.comparison import LearningCurve
from mcpbench.stats.intervals.sample_size import SampleSize
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from mcpbench.verdict.decide import decide
from mcpbench.verdict.from_blocks import block_evidence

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


def summary_of(scores, rules, metric="score", *, baseline=None, curve=(), twins=None, champion=None, **options):
    """The summary of blocks alone, as a run without a final makes it. `options` can add to the evidence."""
    rules = replace(rules, champion=champion)
    sizes = LearningCurve(scores, rules, curve, baseline)
    rows = options.pop("test_rows", None), options.pop("table_rows", None)
    evidence = replace(block_evidence(sizes, options.pop("failed", ())), **options)
    summary = summary_from(evidence, rules, sizes, metric=metric, twins=twins)
    summary["details"]["advice"] = advise(summary["verdict"], sizes, *rows)
    return summary


def summary_from(evidence, rules, curve, race=None, *, metric="score", twins=None):
    verdict = decide(evidence, rules)
    change = None if race and race.scores.in_time else size_change(verdict, evidence, curve)
    warnings = [*evidence.warnings, *block_warnings(curve), *size_change_warnings(change, verdict, curve.design)]
    summary = assemble(metric, counts_section(curve.design.scores.values.shape[1:]), rules, verdict, warnings)
    if train_rows := curve.design.scores.train_rows:
        summary["design"]["train_rows"] = train_rows
    add_block_tables(summary, curve, twins or {})
    add_learning_curve(summary, curve, race)
    summary["details"]["size_change"] = change
    return summary


def reasons(summary):
    return [reason["code"] for reason in summary["verdict"]["reasons"]]


def codes(summary):
    return [warning["code"] for warning in summary["warnings"]]


def statuses(summary):
    return {(row["a"], row["b"]): row["status"] for row in summary["pairs"]}


def equal_rows(rows):
    """The size of a test set of independent rows that all weigh the same."""
    return SampleSize.of(rows, np.ones((1, rows)))
