"""Simulated folds, raced and concluded by the real statistics, on top of a simulated run of blocks."""

import json
from dataclasses import replace

import numpy as np

from mcpbench.analyses.over_time import leads_over_time
from mcpbench.stats.comparison import LearningCurve
from mcpbench.stats.intervals.fold_scores import FoldScores, RowErrors
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.verdict.from_blocks import larger_sizes
from mcpbench.verdict.from_folds import final_evidence
from tests.report.cases import DATA, scores
from tests.stats.tables import equal_rows, summary_from

FOLDS = 5


def final(
    means,
    *,
    on_blocks=None,
    blocks=20,
    train_rows=64_000,
    rows=90_000,
    higher=False,
    margin=None,
    baseline=0.3,
    noise=0.002,
    seconds=None,
    race=False,
    failed=(),
    block_rows=1000,
    champion=None,
    periods=(),
    warnings=(),
    on_random=None,
):
    """The summary of a run whose final has these means. The blocks have the same, unless `on_blocks` gives others.

    With `on_random`, a group was found, and those are the means on random folds.
    """
    rules = Rules(higher, margin=margin, champion=champion, score_range=(0, 1))
    on_blocks = on_blocks or means | dict.fromkeys(failed, 0.2)
    small = scores(on_blocks, (blocks,), train_rows=block_rows)
    smaller = scores({name: mean + 0.01 for name, mean in on_blocks.items()}, (10, blocks), train_rows=block_rows // 2)
    curve = LearningCurve(small, rules, [smaller], np.full(blocks, 0.35))
    folds = scores(means | {"baseline": baseline}, (FOLDS,), noise=noise)
    seconds = seconds or folds.seconds
    times = {name: {"fit": 0.8 * seconds[name], "predict": 0.2 * seconds[name]} for name in means}
    over = _play(folds, rules, noise, race, bool(periods))
    larger = () if periods else larger_sizes(curve, train_rows)
    evidence = final_evidence(over, train_rows, times)
    evidence = replace(evidence, failed=dict.fromkeys(failed, ()), larger_sizes=larger, warnings=warnings)
    if on_random:
        other = _play(scores(on_random | {"baseline": baseline}, (FOLDS,), noise=noise), rules, noise, race, False)
        evidence = replace(evidence, on_random_folds=final_evidence(other, train_rows, times))
    summary = summary_from(evidence, rules, curve, over, metric="error")
    if other := evidence.on_random_folds:
        summary["split"] = {"kind": "group", "column": "patient", "found": True}
        summary["random_split"] = {"leader": next(iter(other.means)), "means": other.means, "baseline": other.baseline}
    summary["design"] |= {"test_rows": 1000, "max_pooled_rows": 1_000_000}
    summary["details"] |= {"title": "customers", "over_time": leads_over_time(over, summary["recommended"], periods)}
    summary["failed"] = dict.fromkeys(failed, "timed out after 600 s")
    summary["details"]["data"] = DATA | {"rows": rows}
    return json.loads(json.dumps(summary, allow_nan=False))


def _play(folds, rules, noise, racing, in_time):
    names = list(folds.names)
    errors = [RowErrors(names, (noise * (1 - np.eye(len(names)))).tolist(), 1000, equal_rows(1001))] * FOLDS
    sets = {name: folds.of(name) for name in names} if racing else {}
    played = dict.fromkeys(names, 0)
    while True:
        values = {name: folds.of(name)[: played[name]].tolist() for name in names}
        race = Race(FoldScores(values, errors, FOLDS, rules.sign, sets, in_time), rules, "baseline")
        if not (due := race.next_folds()):
            return race
        played |= {name: coming.stop for name, coming in due.items()}
