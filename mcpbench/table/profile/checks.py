"""Auditing the data for faults that would make a valid comparison answer the wrong question.

The audit warns and changes nothing. It reads a bounded sample of the blocks, and its messages hold column names,
class names and shares, never a row.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mcpbench import seeds
from mcpbench.config.model import as_text
from mcpbench.errors import listing
from mcpbench.labels import ID_NAME
from mcpbench.notices import Code, Notice
from mcpbench.table.profile.leaks import find_leaks
from mcpbench.table.profile.text import free_text_notices, is_free_text, mistyped_notices, similar_label_notices
from mcpbench.task import Task

SAMPLE_ROWS = 60_000  # of each side
SAMPLE_CELLS = 2_000_000
LEAK_ROWS = 12_000
LEAK_CELLS = 3_000_000
MIN_ROWS = 50
SLICES = 10
DRIFT_P_VALUE = 1e-4
DRIFT_VARIANCE = 0.01  # share of the target's variance that lies between slices of the file
MIN_COPIED_SHARE = 0.01  # of the test rows

_SERIAL_NAME = re.compile(r"(?i:(^|[\W_])(no|nr|number|index|serial|ref))\.?$")

_Loader = Callable[[Sequence[int]], Any]


@dataclass(frozen=True)
class _ProfileSample:
    """A sample of training rows, followed by a sample of test rows."""

    columns: dict[str, np.ndarray]  # floats, or for labels integer codes with 0 for missing
    y: np.ndarray  # floats, or class codes
    classes: list[str]  # empty for regression
    position: np.ndarray
    group: np.ndarray | None
    train_rows: int
    levels: dict[str, list[str]]  # of each column of labels


def audit(
    load_train: _Loader,
    load_test: _Loader,
    *,
    task: Task,
    features: Iterable[str],
    target: str,
    train_blocks: int,
    test_blocks: int,
    table_rows: int,
    seed: int,
    has_time: bool,
    has_group: bool,
    declared: Collection[str] = (),
    users: Mapping[tuple[str, ...], Sequence[str]] | None = None,
) -> list[Notice]:
    """Warn of leaks, ids, duplicates, drift and doubtful text. The config has `declared` some columns to be labels.

    `users` names the algorithms that get each set of features, if they do not all get every one.
    """
    rng = seeds.generator(seed, "audit")
    sample = _draw_sample((load_train, load_test), (train_blocks, test_blocks), list(features), task.has_classes, rng)
    if len(sample.y) < MIN_ROWS:
        return []
    ids = [name for name, values in sample.columns.items() if _is_row_id(name, values, sample.position, table_rows)]
    shared_ids = [name for name, values in sample.columns.items() if name not in ids and _is_shared_id(name, values)]
    free_text = [name for name in ids if is_free_text(sample.levels.get(name, []))]
    return [
        *_leaks(sample, target, users or {tuple(sample.columns): ()}, rng),
        *_id_notices([name for name in ids if name not in free_text], shared_ids, has_group),
        *free_text_notices(free_text),
        *_duplicates(sample, ids, rng),
        *mistyped_notices({name: labels for name, labels in sample.levels.items() if name not in declared}),
        *similar_label_notices({name: labels for name, labels in sample.levels.items() if name not in ids}),
        # With a time split the drift is already part of the test.
        *([] if has_time else _drift(sample, target, table_rows)),
    ]


def _draw_sample(
    loaders: Sequence[_Loader], blocks: Sequence[int], features: list[str], classify: bool, rng: np.random.Generator
) -> _ProfileSample:
    """Sample rows from the first training and test blocks, with one block in memory at a time.

    Blocks are random samples themselves, so the first few will do.
    """
    max_rows = min(SAMPLE_ROWS, SAMPLE_CELLS // max(len(features), 1))
    parts: list[tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray | None]] = []
    n_sampled = [0, 0]
    for side, (load, count) in enumerate(zip(loaders, blocks, strict=True)):
        for block in range(count):
            rows = load([block])
            keep = rng.permutation(len(rows.y))[: max_rows - n_sampled[side]]
            group = None if rows.group is None else rows.group[keep]
            parts.append((rows.X.iloc[keep], rows.y[keep], rows.position[keep], group))
            del rows
            n_sampled[side] += len(keep)
            if n_sampled[side] >= max_rows:
                break
    frames, targets, positions, groups = zip(*parts, strict=True)
    frame = pd.concat(frames, ignore_index=True)
    columns = {}
    levels = {}
    for name in features:
        if frame[name].dtype.kind in "fiub":
            columns[name] = frame[name].to_numpy(float)
        else:
            codes, uniques = pd.factorize(frame[name])
            columns[name] = codes + 1
            levels[name] = list(map(str, uniques))
    y, labels = pd.factorize(np.concatenate(targets), sort=True) if classify else (np.concatenate(targets), np.empty(0))
    group = None if groups[0] is None else np.concatenate(groups)
    classes = [as_text(label) for label in labels.tolist()]
    return _ProfileSample(columns, y, classes, np.concatenate(positions), group, n_sampled[0], levels)


def _leaks(
    sample: _ProfileSample, target: str, users: Mapping[tuple[str, ...], Sequence[str]], rng: np.random.Generator
) -> list[Notice]:
    """Look for leaks in each set of features, since one leak can hide another.

    Training and test rows are pooled and split again, by group, so that drift between them hides no leak.
    """
    rows = rng.permutation(len(sample.y))[: min(LEAK_ROWS, LEAK_CELLS // max(len(sample.columns), 1))]
    groups = np.arange(len(rows)) if sample.group is None else pd.factorize(sample.group[rows])[0]
    columns = {name: values[rows] for name, values in sample.columns.items()}
    seed = int(rng.integers(2**31))
    affected: dict[Notice, list[str]] = {}
    for features, algorithms in users.items():
        subset = {name: columns[name] for name in features}
        for notice in find_leaks(subset, sample.y[rows], bool(sample.classes), groups % 3 > 0, target, seed):
            affected.setdefault(notice, []).extend(algorithms)
    if len(users) == 1:
        return list(affected)
    return [
        notice._replace(message=f"Among the features of {listing(sorted(names))}: {notice.message}", about=tuple(names))
        for notice, names in affected.items()
    ]


def _present(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values) if values.dtype.kind == "f" else values > 0


def _is_row_id(name: str, values: np.ndarray, position: np.ndarray, table_rows: int) -> bool:
    """Return whether the column has a different label or serial number in nearly every row."""
    present = _present(values)
    known = values[present]
    if len(known) < MIN_ROWS or (known != np.round(known)).any():
        return False
    distinct = len(np.unique(known)) / len(known)
    if values.dtype.kind != "f" or ID_NAME.search(name) or _SERIAL_NAME.search(name):
        return distinct >= 0.9
    # Prices in cents and timestamps are whole and distinct too, but they do not fill a range as a counter does.
    span = np.ptp(known) + 1
    if distinct < 1 or span > 3 * table_rows:
        return False
    repeats_expected = len(known) ** 2 / (2 * span)
    return bool(repeats_expected > 10 or (np.diff(known[np.argsort(position[present])]) > 0).all())


def _is_shared_id(name: str, values: np.ndarray) -> bool:
    """Return whether the column is named like an id and has too many values to be an ordinary category."""
    if not ID_NAME.search(name):
        return False
    known = values[_present(values)]
    return bool((known == np.round(known)).all()) and len(np.unique(known)) >= MIN_ROWS


def _id_notices(ids: Sequence[str], shared_ids: Sequence[str], has_group: bool) -> list[Notice]:
    messages = []
    if ids:
        messages.append(
            f"{listing(ids)} {'has' if len(ids) == 1 else 'each have'} a different value in nearly every row, like an "
            "id. A model can learn nothing from an id that holds for new rows: list it under data.exclude."
        )
    if shared_ids and not has_group:
        messages.append(
            f"{listing(shared_ids)} {'looks' if len(shared_ids) == 1 else 'each look'} like an id that several rows "
            "share, so a model can score well by remembering it. If predictions will be for new ones, set data.group "
            "to it."
        )
    return [Notice(Code.ID_LIKE_COLUMN, message) for message in messages]


def _row_hashes(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    hashes = np.zeros(rows, np.uint64)
    for values in columns:
        bits = np.where(np.isnan(values), np.nan, values + 0.0)  # one pattern for every NaN, and for both zeros
        hashes = pd.util.hash_array(hashes ^ bits.view(np.uint64))
    return hashes


def _duplicates(sample: _ProfileSample, ids: Sequence[str], rng: np.random.Generator) -> list[Notice]:
    """Warn if more test rows have a copy in training, ignoring ids, than shuffled columns give by chance."""
    columns = [values for name, values in sample.columns.items() if name not in ids]
    rows = len(sample.y)
    train_rows = sample.train_rows
    test_rows = rows - train_rows

    def copied(hashes: np.ndarray) -> int:
        return int(np.isin(hashes[train_rows:], hashes[:train_rows]).sum())

    same_features = _row_hashes(columns, rows)
    copies = copied(same_features ^ _row_hashes([sample.y], rows))
    if copies < max(MIN_COPIED_SHARE * test_rows, 5):
        return []
    by_chance = copied(_row_hashes((rng.permutation(values) for values in [*columns, sample.y]), rows))
    if copies < 2 * by_chance + 5 * np.sqrt(by_chance):
        return []
    # Shuffling misses the coincidences that related columns make. Those show as equal features with unequal targets.
    few_values = all(len(np.unique(values)) < rows / 10 for values in columns)
    coincide = few_values or copied(same_features) > 1.02 * copies
    message = (
        f"{copies / test_rows:.1%} of the {test_rows:,} test rows checked have an exact copy among "
        f"{train_rows:,} training rows{', ids apart' if ids else ''}, which favours algorithms that memorise. "
        + ("The columns have few distinct values, so these may be separate cases that look alike. " * coincide)
        + "If they are one case recorded twice, remove the copies, or set data.group to keep them together."
    )
    return [Notice(Code.DUPLICATE_ROWS, message)]


def _drift(sample: _ProfileSample, target: str, table_rows: int) -> list[Notice]:
    """Compare the target across tenths of the file. A change must be both beyond chance and large enough to matter."""
    # The rows of a group are not independent evidence, so one row of each group is used.
    rows = np.arange(len(sample.y)) if sample.group is None else np.unique(sample.group, return_index=True)[1]
    y = sample.y[rows]
    tenths, slices = np.unique(sample.position[rows] * SLICES // table_rows, return_inverse=True)
    sizes = np.bincount(slices)
    if len(tenths) < 2 or len(y) < MIN_ROWS or np.ptp(y) == 0:
        return []
    drift = _class_drift(y, slices, sizes, sample.classes) if sample.classes else _number_drift(y, slices, sizes)
    if drift is None:
        return []
    subject, levels, spec = drift
    first, second = sorted((int(levels.argmin()), int(levels.argmax())))
    message = (
        f"{target!r} drifts along the file: {subject} is {levels[first]:{spec}} in tenth {tenths[first] + 1} of the "
        f"rows and {levels[second]:{spec}} in tenth {tenths[second] + 1}. If the rows are in time order, random blocks "
        "overstate how well a model will do in future: use a time split, by setting data.time to a date column. "
        "If the file is merely sorted by the target, no change is needed."
    )
    return [Notice(Code.TARGET_DRIFT, message)]


def _class_drift(
    y: np.ndarray, slices: np.ndarray, sizes: np.ndarray, classes: Sequence[str]
) -> tuple[str, np.ndarray, str] | None:
    """Return the class that drifts most, its share in each tenth and a format for it, or None if none drifts."""
    counts = np.bincount(y * len(sizes) + slices, minlength=len(classes) * len(sizes)).reshape(len(classes), -1)
    shares = counts.sum(axis=1, keepdims=True) / len(y)
    levels = counts / sizes
    # Exact tails for each class and tenth, since chi-square's are too thin for a rare class.
    tails = np.minimum(stats.binom.cdf(counts, sizes, shares), stats.binom.sf(counts - 1, sizes, shares))
    between = (sizes * (levels - shares) ** 2).sum(axis=1) / np.maximum(len(y) * shares * (1 - shares), 1e-12)[:, 0]
    significant = 2 * tails.min(axis=1) * counts.size < DRIFT_P_VALUE
    # A rare class can treble without moving the variance.
    large = (between - (len(sizes) - 1) / len(y) >= DRIFT_VARIANCE) | (levels.max(axis=1) >= 3 * levels.min(axis=1))
    if not (drifting := np.flatnonzero(significant & large)).size:
        return None
    # Two classes drift equally, and then the rarer one is named.
    worst = min(drifting.tolist(), key=lambda code: (-round(between[code], 9), shares[code, 0]))
    return f"the share of {classes[worst]!r}", levels[worst], ".1%"


def _number_drift(y: np.ndarray, slices: np.ndarray, sizes: np.ndarray) -> tuple[str, np.ndarray, str] | None:
    """Return the same as `_class_drift` for a numeric target, by the Kruskal-Wallis test."""
    statistic, p = stats.kruskal(*(y[slices == i] for i in range(len(sizes))))
    if p >= DRIFT_P_VALUE or (statistic - len(sizes) + 1) / len(y) < DRIFT_VARIANCE:
        return None
    return "its mean", np.bincount(slices, y) / sizes, ".4g"
