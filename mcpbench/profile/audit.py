"""Auditing a table's columns for leaks, ids and doubtful text.

The audit changes nothing. Its messages hold column names, class names and shares, never a row.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.errors import listing
from mcpbench.execution.units import Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.profile.ids import MIN_ROWS, row_ids
from mcpbench.profile.leaks import find_leaks
from mcpbench.profile.sample import Sample, Sampler, StoredSamples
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
    if len(sample) < MIN_ROWS:
        return Output([])
    features = set().union(*users)
    ids = [name for name in row_ids(sample, stored.table_rows) if name in features]
    levels = {name: labels for name, labels in sample.levels.items() if name in features}
    free_text = [name for name in ids if is_free_text(levels.get(name, []))]
    notices = [
        *_leaks(sample, schema.target, users, known, seeds.generator(seed, "audit")),
        *_id_notices([name for name in ids if name not in free_text]),
        *free_text_notices(free_text),
        *mistyped_notices({name: labels for name, labels in levels.items() if name not in schema.declared}),
        *similar_label_notices({name: labels for name, labels in levels.items() if name not in ids}),
    ]
    return Output(notices)


def _leaks(sample: Sample, target: str, users: Users, known: Collection[str], rng: np.random.Generator) -> list[Notice]:
    """Look for leaks in each set of features, since one leak can hide another.

    The rows are split by group but not by time, so that drift hides no leak.
    """
    sample = sample.take(rng.permutation(len(sample))[: min(LEAK_ROWS, LEAK_CELLS // len(sample.columns))])
    groups = pd.factorize(sample.carried.get("group", sample.position))[0]
    seed = int(rng.integers(2**31))
    affected: dict[Notice, list[str]] = {}
    for features, algorithms in users.items():
        subset = {name: sample.columns[name] for name in features if name not in known}
        for notice in find_leaks(subset, sample.y, bool(sample.classes), groups % 3 > 0, target, seed):
            affected.setdefault(notice, []).extend(algorithms)
    if len(users) == 1:
        return list(affected)
    return [
        notice._replace(message=f"Among the features of {listing(sorted(names))}: {notice.message}", about=tuple(names))
        for notice, names in affected.items()
    ]


def _id_notices(ids: Sequence[str]) -> list[Notice]:
    message = (
        f"{listing(ids)} {'has' if len(ids) == 1 else 'each have'} a different value in nearly every row, like an "
        "id. A model can learn nothing from an id that holds for new rows: list it under data.exclude."
    )
    return [Notice(Code.ID_LIKE_COLUMN, message)] if ids else []
