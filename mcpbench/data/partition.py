"""Cutting a table into the disjoint random blocks of a design."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mcpbench import seeds
from mcpbench.data.blocks import Blocks, Store, count_classes, slabs
from mcpbench.data.by_row import reserved_size
from mcpbench.data.census import Census
from mcpbench.data.files import FanOut, in_threads
from mcpbench.data.keys import changed_data
from mcpbench.data.packs import read_index
from mcpbench.data.placement import Placement, periods, settle, show_time
from mcpbench.data.scatter import Gather, Scatter, pack_name
from mcpbench.design.layout import Design
from mcpbench.errors import InputError, Notice, RunError, listing
from mcpbench.storage import Folder

MANIFEST = "blocks.json"
GATHER_ROWS = 100_000  # small blocks are joined several to a unit
LOOSE_SEGMENT_ROWS = 2048  # a local block in parts this large loads as fast as if it were joined
LOOSE_SPANS = 16
NOTED_SHORTFALL = 0.9


def cut(census: Census, design: Design, seed: int, work: Folder, fan_out: FanOut) -> Blocks:
    shape = [design.train_blocks, design.test_blocks, design.train_rows, design.test_rows, design.stratify]
    folder = work / f"blocks-{seeds.digest(census.name, shape, seed)}"
    manifest = folder.read_json(MANIFEST)
    if manifest is None or not manifest["files"].items() <= folder.sizes().items():
        manifest = _build(census, design, seed, folder, fan_out)
        folder.write_json(MANIFEST, manifest)
    if manifest["blocks_per_pack"] is not None:
        folder.remove("parts")

    sizes, cutoff = manifest["sizes"], manifest["cutoff"]
    train, test = sizes[: design.train_blocks], sizes[design.train_blocks : -1]
    return Blocks(
        schema=census.schema,
        design=replace(design, train_rows=manifest["train_rows"], test_rows=manifest["test_rows"]),
        notices=[*_infinite(manifest["infinite"]), *_shortfall(census, design, train, test)],
        train_sizes=train,
        test_sizes=test,
        reserved_rows=reserved_size(sizes[-1], manifest["test_rows"]),
        test_class_counts=[dict(zip(census.schema.classes, row, strict=True)) for row in manifest["test_classes"]],
        cutoff=None if cutoff is None else show_time(census, cutoff),
        periods=[] if cutoff is None else periods(census, cutoff),
        table_rows=census.table.rows,
        seed=seed,
        store=Store(folder, len(census.table.spans), manifest["blocks_per_pack"]),
    )


def _build(census: Census, design: Design, seed: int, folder: Folder, fan_out: FanOut) -> dict[str, Any]:
    placement = settle(census, design, seed, folder, fan_out)
    design, schema, spans = placement.design, census.schema, len(census.table.spans)
    sizes, segments, infinite = _scatter(census, placement, folder, fan_out)
    if schema.group is None:
        if sizes[:-1] != [design.train_rows] * design.train_blocks + [design.test_rows] * design.test_blocks:
            raise changed_data()
    elif not all(sizes[:-1]):
        raise InputError(f"The groups in {schema.group!r} leave a block without rows; use fewer, larger blocks.")

    loose = folder.is_local and spans <= LOOSE_SPANS and sum(sizes) >= LOOSE_SEGMENT_ROWS * segments
    per_pack = None
    if not loose and (spans > 1 or segments > len(sizes)):
        per_pack = max(1, GATHER_ROWS // max(sizes[:-1]))
        units = [
            Gather(folder, slab, spans, range(first, first + per_pack)[: len(sizes)], pack_name("joined", slab, index))
            for slab in range(len(slabs(schema)))
            for index, first in enumerate(range(0, len(sizes), per_pack))
        ]
        _write_missing(units, folder, fan_out)

    test_classes: list[list[int]] = [[]] * design.test_blocks
    if schema.classes:
        tests = range(design.train_blocks, design.train_blocks + design.test_blocks)
        count = partial(count_classes, Store(folder, spans, per_pack), classes=len(schema.classes))
        found = fan_out([partial(count, tests[start : start + 50]) for start in range(0, len(tests), 50)])
        test_classes = [row for rows in found for row in rows]
    kept = "parts/" if per_pack is None else "joined/"
    return {
        "train_rows": design.train_rows,
        "test_rows": design.test_rows,
        "cutoff": placement.cutoff,
        "sizes": sizes,
        "test_classes": test_classes,
        "infinite": {name: infinite[name] for name in schema.features if name in infinite},
        "blocks_per_pack": per_pack,
        "files": {name: size for name, size in folder.sizes().items() if name.startswith(kept)},
    }


def _scatter(
    census: Census, placement: Placement, folder: Folder, fan_out: FanOut
) -> tuple[list[int], int, Counter[str]]:
    """Returns the rows of each block, the parts that they are in, and each feature's infinite values."""
    schema, design = census.schema, placement.design
    units: list[Scatter] = []
    for slab, names in enumerate(slabs(schema)):
        narrow = replace(schema, features={name: schema.features[name] for name in names}, levels={})
        for index, (span, rule) in enumerate(zip(census.table.spans, placement.rules, strict=True)):
            units.append(Scatter(span, narrow, slab == 0, rule, folder, pack_name("parts", slab, index)))
    _write_missing(units, folder, fan_out)

    sizes, segments = np.zeros(design.train_blocks + design.test_blocks + 1, np.int64), 0
    infinite: Counter[str] = Counter()
    for unit, found in zip(units, in_threads(lambda unit: read_index(folder, unit.name), units), strict=True):
        if found is None:
            raise RunError(f"A worker wrote {folder.address(unit.name)}, but the driver cannot see it.")
        infinite.update(found["infinite"])
        for block, rows, _, _ in found["segments"] if unit.with_keys else ():
            sizes[block] += rows
            segments += 1
    return sizes.tolist(), segments, infinite


def _write_missing(units: Sequence[Scatter | Gather], folder: Folder, fan_out: FanOut) -> None:
    present = folder.sizes()
    done = in_threads(lambda unit: unit.name in present and read_index(folder, unit.name) is not None, units)
    if missing := [unit for unit, ok in zip(units, done, strict=True) if not ok]:
        fan_out(missing)


def _infinite(counts: dict[str, int]) -> list[Notice]:
    if not counts:
        return []
    message = (
        f"Infinite values in {listing(counts)} ({sum(counts.values()):,} in the rows used) are treated as missing. "
        "If they mean something else, replace them in the data."
    )
    return [Notice("values_missing", message)]


def _shortfall(census: Census, design: Design, train: list[int], test: list[int]) -> list[Notice]:
    mean_train, mean_test = round(np.mean(train)), round(np.mean(test))
    if mean_train >= NOTED_SHORTFALL * design.train_rows and mean_test >= NOTED_SHORTFALL * design.test_rows:
        return []
    schema = census.schema
    causes = [] if schema.group is None else [f"keeping each {schema.group!r} in one block"]
    causes += [] if schema.time is None else [f"testing only on a later {schema.time!r}"]
    message = (
        f"After {' and '.join(causes)}, blocks average {mean_train:,} training and {mean_test:,} test rows, not the "
        f"planned {design.train_rows:,} and {design.test_rows:,}. Use fewer blocks to make them larger."
    )
    return [Notice("smaller_blocks", message)]
