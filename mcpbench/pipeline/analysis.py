"""`mcpbench analyze`: the same statistics and report, for scores made elsewhere."""

import math
import os
from datetime import UTC, datetime
from numbers import Real
from typing import Any

import numpy as np

from mcpbench.data.scores import ScoreTable, read_scores
from mcpbench.errors import InputError, Notice
from mcpbench.metrics.catalog import direction_of
from mcpbench.pipeline import tables
from mcpbench.pipeline.environment import versions
from mcpbench.pipeline.result import Result
from mcpbench.pipeline.store import RunFolder, outline, storage_errors
from mcpbench.stats.scores import Rules, Scores

_INDEPENDENCE = Notice(
    "independence_assumed",
    "These tests take the blocks to be independent. Cross-validation folds and repeated splits share training rows, "
    "so they are not, and false winners then come more often than alpha says. Score on disjoint training and test "
    "blocks, as `mcpbench run` does.",
)


def analyze_scores(
    scores: Any, out: RunFolder | None, higher_is_better: bool | None, margin: Any, alpha: Any, command: str | None
) -> Result:
    if not isinstance(alpha, Real) or not 0 < float(alpha) <= 0.5:
        raise InputError(f"alpha must be above 0 and at most 0.5, not {alpha!r}.")
    if margin is not None and not (isinstance(margin, Real) and 0 <= float(margin) < math.inf):
        raise InputError(f"The margin must be a number of 0 or more, in the scores' own units, not {margin!r}.")
    table = read_scores(scores)
    rules = Rules(_direction(table, higher_is_better), float(alpha), None if margin is None else float(margin))
    if out:
        with storage_errors():
            out.check_ours()
            if (record := out.record()) and record["data"] is not None:
                raise InputError(f"{out.url} holds a run, which this would overwrite. Choose another --out.")
    from mcpbench.stats.conclude import conclude  # loads scipy, so it comes after the quick checks

    counts = table.values.shape[1:]
    design = {"kind": "blocked", "blocks": counts[0]}
    if len(counts) == 2:
        design = {"kind": "crossed", "train_blocks": counts[0], "test_blocks": counts[1]}
    metric = table.column or "score"
    summary = outline(metric, rules, design)
    summary |= conclude(Scores(table.names, table.values, blocks=(table.train_labels, table.test_labels)), rules)
    summary["warnings"] += [notice._asdict() for notice in (_INDEPENDENCE, *table.notices)]
    summary["details"] |= {
        "title": os.path.basename(scores) if isinstance(scores, str | os.PathLike) else "scores",
        "finished": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "command": command,
        "versions": versions(),
    }
    rows = (
        {
            "algorithm": table.names[cell[0]],
            "train": table.train_labels[cell[1]],
            "test": table.test_labels[cell[-1]],
            "metric": metric,
            "value": value,
        }
        for cell, value in np.ndenumerate(table.values)
    )
    frames = tables.assemble(summary, scores=rows)
    if out:
        config = {key: summary[key] for key in ("metric", "higher_is_better", "alpha", "margin", "design")}
        with storage_errors():
            out.publish({"config": config, "data": None, "versions": versions()}, summary, frames)
    return Result(summary, frames, out.url if out else None)


def _direction(table: ScoreTable, stated: bool | None) -> bool:
    known = direction_of(table.column) if table.column else None
    if stated is None and known is None:
        subject = f"The column {table.column!r}" if table.column else "A table with a column for each algorithm"
        raise InputError(f"{subject} does not say which way is good. Give --higher-is-better or --lower-is-better.")
    if stated is not None and known is not None and stated != known:
        raise InputError(
            f"For {table.column!r}, {'higher' if known else 'lower'} is better, but the opposite was given. "
            "Leave the direction out, or rename the column if it holds something else."
        )
    return bool(known if stated is None else stated)
