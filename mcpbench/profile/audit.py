"""Auditing a table's columns for leaks, made-up rows, ids and doubtful text.

The audit changes nothing. Its messages hold column names, class names and shares, never a row.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.profile.ids_and_dates import MIN_ROWS, batch_counters, follows_time, row_ids
from mcpbench.profile.leaks import find_leaks, leak_notice, leaking_ids
from mcpbench.profile.made_up import made_up_rows
from mcpbench.profile.sample import Sample, Sampler, StoredSamples
from mcpbench.profile.skill import Holdout
from mcpbench.sources.schema import Schema
from mcpbench.table.text import free_text_notices, is_free_text, mistyped_notices, similar_label_notices

LEAK_ROWS = 12_000
LEAK_CELLS = 3_000_000

Users = Mapping[tuple[str, ...], Sequence[str]]  # the names of the algorithms that get each set of features


def audit_table(sampler: Sampler, columns: Sequence[str], users: Users, known: Collection[str]) -> list[Notice]:
    """Audit a random sample of these `columns` on a worker. The `known` ones are never suspected of leaking."""
    stored = sampler.at_random(columns)
    compute = partial(_audit_stored, stored, sampler.counts.schema, sampler.seed, users, known)
    name = seeds.digest(sorted(users.items()) if len(users) > 1 else list(users), sorted(known))
    (notices,) = finish([Unit(stored.folder, f"audit-{name}", list[Notice], compute)], sampler.fan_out)
    return notices


def _audit_stored(
    stored: StoredSamples, schema: Schema, seed: int, users: Users, known: Collection[str]
) -> Output[list[Notice]]:
    sample = stored.load()
    with blame_algorithm():
        return Output(_audit(sample, schema, seed, users, known) if len(sample) >= MIN_ROWS else [])


def _audit(sample: Sample, schema: Schema, seed: int, users: Users, known: Collection[str]) -> list[Notice]:
    features = set().union(*users)
    ids = [name for name in row_ids(sample) if name in features]
    levels = {name: labels for name, labels in sample.levels.items() if name in features}
    free_text = [name for name in ids if is_free_text(levels.get(name, []))]
    counters = [name for name in batch_counters(sample) if name in features and name not in ids]
    serials = [name for name in ids if name not in sample.levels] + counters
    leaks = _leaks(sample, schema, users, known, serials, seeds.generator(seed, "audit"))
    suspects = {name for notice in leaks for name in notice.columns}
    measured = [name for name in sample.columns if name in features and name not in ids + counters]
    # Made-up rows do no harm if the user has kept them out of their own test rows.
    tested = sample.take(sample.carried["test"] > 0) if "test" in sample.carried else sample
    tested_in_table = max(1, sample.table_rows * len(tested) // len(sample))
    return [
        *made_up_rows(tested, measured, tested_in_table, seeds.generator(seed, "made-up rows")),
        *leaks,
        *_id_notices([name for name in ids if name not in free_text and name not in suspects]),
        *free_text_notices(free_text),
        *mistyped_notices({name: labels for name, labels in levels.items() if name not in schema.declared}),
        *similar_label_notices({name: labels for name, labels in levels.items() if name not in ids}),
    ]


def _leaks(
    sample: Sample,
    schema: Schema,
    users: Users,
    known: Collection[str],
    serials: Sequence[str],
    rng: np.random.Generator,
) -> list[Notice]:
    """Look for leaks in each set of features, of which `serials` only number the rows.

    The rows are split by group but not by time, so that drift hides no leak.
    """
    # A backtest scores only later rows, where an id that follows time gains a model nothing.
    cleared = {*known, *(name for name in serials if follows_time(sample, name))}
    sample = sample.take(rng.permutation(len(sample))[: min(LEAK_ROWS, LEAK_CELLS // len(sample.columns))])
    groups = pd.factorize(sample.carried.get("group", sample.position))[0]
    holdout = Holdout.of(sample.y, bool(sample.classes), groups % 3 > 0)
    # Runs of consecutive rows are few, and holding some out would hide what a row number tells of its batch.
    by_runs = any(column.grouping and column.grouping.starts for column in schema.carried)
    id_holdout = replace(holdout, fit=np.arange(len(sample)) % 3 > 0) if by_runs else holdout
    ids = {name: sample.columns[name] for name in serials if name not in cleared}
    id_suspects = {suspect.column: suspect for suspect in leaking_ids(ids, id_holdout, schema.target)}
    seed = int(rng.integers(2**31))
    affected: dict[Notice, list[str]] = {}
    for features, algorithms in users.items():
        columns = {name: sample.columns[name] for name in features if name not in id_suspects}
        suspects = [id_suspects[name] for name in features if name in id_suspects]
        suspects += find_leaks(columns, holdout, schema.target, cleared, seed)
        if suspects:
            affected.setdefault(leak_notice(suspects), []).extend(algorithms)
    if len(users) == 1:
        return list(affected)
    return [
        notice._replace(message=f"Among the features of {listing(sorted(names))}: {notice.message}", about=tuple(names))
        for notice, names in affected.items()
    ]


def _id_notices(ids: Sequence[str]) -> list[Notice]:
    message = (
        f"{listing(ids)} {'has' if len(ids) == 1 else 'each have'} a different value in nearly every row, like an "
        "id. A model can learn nothing from an id that holds for new rows."
    )
    return [Notice(Code.ID_LIKE_COLUMN, message, columns=tuple(ids))] if ids else []
