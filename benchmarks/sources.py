"""Memory of whole runs from each kind of source, and the bytes that a filter saves.

    python benchmarks/sources.py [--rows 10000000] [--postgres ADDRESS] [CASE ...]

The case `postgres` needs the address of a database in which it may create and drop the table mcpbench_benchmark.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import deltalake
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from adbc_driver_postgresql import dbapi
from measure import run
from partition import blocks
from tables import LEVELS, make_rows

STEP = 100_000
# Light fits, so that the peaks are those of reading.
SETTINGS = {"algorithms": ["linear", "naive_bayes"], "feature_tests": False, "final": False}


def stream(rows: int) -> pa.RecordBatchReader:
    """The benchmarks' table of 20 columns, and a column `part` that divides it into tenths."""
    rng = np.random.default_rng(0)

    def batches(total: int) -> Iterator[pa.RecordBatch]:
        for start in range(0, total, STEP):
            table = make_rows(min(STEP, total - start), rng)
            plain = {name: table[name].cast(pa.string()) for name in LEVELS} | {
                "seen": table["seen"].cast("timestamp[us]")
            }
            part = {"part": np.arange(start, start + len(table)) * 10 // total}
            yield from pa.table(dict(zip(table.column_names, table.columns, strict=True)) | plain | part).to_batches()

    return pa.RecordBatchReader.from_batches(next(batches(1)).schema, batches(rows))


def show_memory(name: str, data: dict[str, str], scratch: Path, design: dict[str, object]) -> None:
    out = Path(tempfile.mkdtemp(dir=scratch), "run")
    cost = run({"data": data | {"target": "y"}, "design": design, **SETTINGS}, out, "--workers", 1, "--no-prefect")
    print(f"| {name} | {cost.driver_mb:,.0f} | {cost.others_mb:,.0f} |", flush=True)


def bytes_read(table: Path, scratch: Path, **data: str) -> int:
    before = psutil.Process().io_counters().read_chars
    blocks(str(table), tempfile.mkdtemp(dir=scratch), block_rows=300, **data)
    return psutil.Process().io_counters().read_chars - before


def write_long_text(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    schema = pa.schema({"x": pa.float64(), "text": pa.large_string(), "y": pa.bool_()})
    with pq.ParquetWriter(path, schema) as writer:
        for _ in range(rows // 4000):
            x, texts = rng.normal(size=4000), [os.urandom(50_000).hex() for _ in range(4000)]
            writer.write_table(pa.table([x, texts, x + rng.normal(size=4000) > 0], schema=schema))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["delta", "postgres", "text"])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--postgres")
    args = parser.parse_args()
    design = {"blocks": 5, "train_rows": 20_000, "test_rows": 10_000, "curves": False}
    print("| Table | Driver, peak MB | Largest other process, peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "postgres" in args.cases and args.postgres:
            with dbapi.connect(args.postgres, autocommit=True) as connection, connection.cursor() as cursor:
                cursor.adbc_ingest("mcpbench_benchmark", stream(args.rows))
                try:
                    data = {"path": args.postgres, "query": "select * from mcpbench_benchmark"}
                    show_memory(f"{args.rows:,} rows in PostgreSQL", data, scratch, design)
                finally:
                    cursor.execute("drop table mcpbench_benchmark")
        for rows in (4_000, 40_000) if "text" in args.cases else ():
            write_long_text(path := scratch / "text.parquet", rows)
            show_memory(f"{rows:,} rows of 100 kB text", {"path": str(path)}, scratch, {"blocks": 5, "curves": False})
            path.unlink()
        if "delta" in args.cases:
            deltalake.write_deltalake(table := scratch / "delta", stream(args.rows), partition_by=["part"])
            show_memory(f"{args.rows:,} rows in Delta", {"path": str(table)}, scratch, design)
            bytes_read(table, scratch, where="part = 0")  # imports are reads too
            share = bytes_read(table, scratch, where="part = 3") / bytes_read(table, scratch)
            print(f"\nOne partition of ten reads {share:.1%} of the bytes that the whole table does.")


if __name__ == "__main__":
    main()
