"""Shared by the tests of reading and cutting tables."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench.config.model import SIZES, DataConfig
from mcpbench.metrics.catalog import METRICS
from mcpbench.partition.cut import Cutter
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.sizes import plan
from mcpbench.sources.readers import open_source
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import count_table

SMALL = Design("blocked", 4, 4, 30, 15)


class Workers:
    """Runs each unit from its pickle, as a cluster would, and keeps the pickles."""

    def __init__(self):
        self.sent = []

    def __call__(self, units):
        sent = [pickle.dumps(unit) for unit in units]
        self.sent += sent
        return [pickle.loads(unit)() for unit in sent]


def people(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "x": rng.normal(size=rows).round(3),
            "n": rng.integers(0, 100, rows),
            "city": rng.choice(["Oslo", "Lima", "Zürich"], rows),
            "y": rng.choice(["no", "yes"], rows, p=[0.7, 0.3]),
        }
    )


def with_column(table, name, values):
    if name in table.column_names:
        return table.set_column(table.column_names.index(name), name, [values])
    return table.append_column(name, [values])


def write(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)
    return path


def write_parts(folder, tables, **options):
    for index, table in enumerate(tables):
        write(folder / f"part-{index}.parquet", table, **options)
    return folder


def in_parts(table, count):
    edges = np.linspace(0, len(table), count + 1).astype(int)
    return [table.slice(start, size) for start, size in zip(edges, np.diff(edges), strict=False)]


def planned(rows, rare=0.25, **given):
    positives = max(1, int(rows * rare))
    table = {"rows": rows, "columns": 14, "class_counts": {"no": rows - positives, "yes": positives}}
    config = {"kind": "blocked", "stratify": True, "power": 0.8, "curves": True, "metric": "error", "alpha": 0.05}
    left_out = dict.fromkeys((*SIZES, "max_pooled_rows", "margin", "groups"))
    asked = table | config | left_out | {"algorithms": 6, "by_time": False} | given
    return plan(**asked | {"metric": METRICS[asked["metric"]]})


def work_for(path):
    return Folder(str(path.parent / f"work-{path.name.replace('*', '')}"))


def counts_of(path, *, seed=0, workers=None, **data):
    config = DataConfig(**{"path": str(path), "target": "y", **data})
    return count_table(open_source(config), config, seed, work_for(path), workers or Workers())


def blocks_of(path, design=SMALL, *, seed=0, workers=None, **data):
    counts = counts_of(path, seed=seed, workers=workers, **data)
    return Cutter(counts, seed, work_for(path), workers or Workers()).blocks(design)


def each(blocks, side):
    if side == "reserved":
        return [blocks.stored.load_test(blocks.on_reserve().splits[0])] if blocks.reserved_rows else []
    design = blocks.design
    numbers = range(design.train_blocks) if side == "train" else range(design.train_blocks, design.blocks)
    return [blocks.stored.load([number]) for number in numbers]


def every_block(blocks):
    return [*each(blocks, "train"), *each(blocks, "test"), *each(blocks, "reserved")]


def assert_same(one, other):
    for first, second in zip(every_block(one), every_block(other), strict=True):
        pd.testing.assert_frame_equal(first.X, second.X, check_exact=True)
        for name in ("y", "position", "group", "time"):
            np.testing.assert_array_equal(getattr(first, name), getattr(second, name), strict=True)
    for name in ("train_sizes", "test_sizes", "reserved_rows", "test_class_counts", "cutoff"):
        assert getattr(one, name) == getattr(other, name)


def messages(found, code):
    return " ".join(notice.message for notice in found.notices if notice.code == code)
