"""The CPU time and memory of cutting a table into blocks, beside reading it and beside dask.dataframe.

    python benchmarks/partition.py [--rows 10000000] [--repeats 3] [--shapes]

Each measurement has a fresh process, with one thread and its imports done. The least CPU time of the repeats is shown.
`--shapes` measures memory on awkward tables instead.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from tables import make_rows, write_table

from mcpbench.config.model import DataConfig
from mcpbench.partition.cut import Cutter
from mcpbench.partition.plan.layout import Design
from mcpbench.sources.readers import open_source
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import count_table

BLOCKS = 20


def in_turn(units: list[Callable[[], object]]) -> list[object]:
    return [unit() for unit in units]


def read_table(table: str, out: str) -> None:
    pq.read_table(table, use_threads=False)


def blocks(table: str, out: str, block_rows: int | None = None, **roles: str) -> None:
    """Everything from the first footer to finished blocks. By default every row is in a block."""
    data = DataConfig(path=table, target="y", **roles)
    counts = count_table(open_source(data), data, 0, Folder(out), in_turn)
    rows = block_rows or counts.rows // BLOCKS
    Cutter(counts, 0, Folder(out), in_turn).blocks(Design("blocked", BLOCKS, BLOCKS, rows - rows // 3, rows // 3))


def partition_on(table: str, out: str) -> None:
    """The usual recipe, which gives neither exact sizes nor strata."""
    rng = np.random.default_rng(0)

    def label(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(block=rng.integers(0, 2 * BLOCKS, len(frame)))

    with dask.config.set(scheduler="synchronous"):
        frame = dd.read_parquet(table).map_partitions(label)
        frame.to_parquet(out, partition_on=["block"], write_index=False, schema={"joined": pa.date32()})


METHODS = {
    "pyarrow read_table": read_table,
    "mcpbench, every row": blocks,
    "mcpbench, 600,000 rows": partial(blocks, block_rows=30_000),
    "mcpbench, 600,000 rows, by group and time": partial(blocks, block_rows=30_000, group="items", time="seen"),
    "dask.dataframe partition_on": partition_on,
}


def peak_megabytes() -> float:
    """Linux's getrusage counts the parent's peak too, so read this process's own where that is possible."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return psutil.Process().memory_info().rss / 2**20


def measure(method: str, table: Path, scratch: Path) -> tuple[float, float]:
    out = scratch / "out"
    command = [sys.executable, __file__, "--measure", method, str(table), str(out)]
    seconds, peak = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    shutil.rmtree(out, ignore_errors=True)
    return seconds, peak


def compare(rows: int, repeats: int, scratch: Path) -> None:
    table = write_table(scratch / "table", rows)
    runs = [{method: measure(method, table, scratch) for method in METHODS} for _ in range(repeats)]
    best = {method: min(run[method] for run in runs) for method in METHODS}
    print(f"| {rows:,} rows by 20 columns | CPU seconds | Against read_table | Peak MB |\n|---|---|---|---|")
    for method, (seconds, peak) in best.items():
        print(f"| {method} | {seconds:.1f} | {seconds / best['pyarrow read_table'][0]:.2f} | {peak:,.0f} |")


def one_row_group(folder: Path, rng: np.random.Generator) -> None:
    rows = pa.concat_tables([make_rows(500_000, rng)] * 20)
    rows = rows.append_column("id", pa.array(np.arange(len(rows))).cast(pa.string()))
    pq.write_table(rows, folder / "all.parquet", row_group_size=len(rows), store_schema=False)


def many_files(folder: Path, rng: np.random.Generator) -> None:
    rows = make_rows(200, rng)
    for part in range(3000):
        pq.write_table(rows, folder / f"part-{part}.parquet", store_schema=False)


def many_columns(folder: Path, rng: np.random.Generator) -> None:
    values = pa.array(rng.standard_normal(200_000))
    columns = {f"x{index}": values for index in range(999)} | {"y": rng.integers(0, 2, len(values))}
    pq.write_table(pa.table(columns), folder / "all.parquet", use_dictionary=False)


def shapes(scratch: Path) -> None:
    print("| Table, with every row in a block | CPU seconds | Peak MB |\n|---|---|---|")
    for name, write in {
        "10,000,000 rows in one row group, with a text id": one_row_group,
        "600,000 rows in 3,000 files": many_files,
        "200,000 rows by 1,000 columns in one row group": many_columns,
    }.items():
        (table := scratch / "table").mkdir()
        write(table, np.random.default_rng(0))
        seconds, peak = measure("mcpbench, every row", table, scratch)
        print(f"| {name} | {seconds:.1f} | {peak:,.0f} |", flush=True)
        shutil.rmtree(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shapes", action="store_true")
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    pa.set_cpu_count(1)
    if args.measure:
        start = time.process_time()
        METHODS[args.measure[0]](*args.measure[1:])
        print(json.dumps([time.process_time() - start, peak_megabytes()]))
        return
    with tempfile.TemporaryDirectory() as scratch:
        if args.shapes:
            shapes(Path(scratch))
        else:
            compare(args.rows, args.repeats, Path(scratch))


if __name__ == "__main__":
    main()
