"""CPU time and peak memory of converting a CSV file to Parquet, against pandas reading it whole and writing it.

Run: python benchmarks/text_files.py [ROWS ...]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mcpbench.config.model import CsvConfig
from mcpbench.sources.csv.convert import convert
from mcpbench.sources.csv.rows import detect_dialect
from mcpbench.storage.folder import Folder

STEP = 100_000


def write_table(path: Path, rows: int) -> None:
    """Five columns each of measurements, counts and labels."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, STEP):
            columns = {}
            for i in range(5):
                columns[f"measure{i}"] = rng.normal(size=STEP).round(6)
                columns[f"count{i}"] = rng.integers(1000, size=STEP)
                columns[f"label{i}"] = rng.choice(["north", "south", "east", "west"], STEP)
            pyarrow.csv.write_csv(pa.table(columns), file, pyarrow.csv.WriteOptions(include_header=start == 0))


def measure(tool: str, path: str) -> None:
    start = time.process_time()
    if tool == "pandas":
        pd.read_csv(path).to_parquet(f"{path}.parquet")
    else:
        files = [(path, detect_dialect(path, CsvConfig(), ["label0"]))]
        convert(files, [], Folder(f"{path}.out"), lambda units: [unit() for unit in units])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(time.process_time() - start, peak)


def main(sizes: list[int]) -> None:
    print("| Rows | File MB | CPU, times pandas | Peak MB | Peak MB, pandas |\n|---|---|---|---|---|")
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "table.csv"
            write_table(path, rows)
            # A process each, since peak memory never falls.
            (ours, our_peak), (theirs, their_peak) = (
                map(float, subprocess.check_output([sys.executable, __file__, tool, str(path)]).split())
                for tool in ("mcpbench", "pandas")
            )
            size = path.stat().st_size / 1e6
            print(f"| {rows:,} | {size:.0f} | {ours / theirs:.1f} | {our_peak:.0f} | {their_peak:.0f} |")


if __name__ == "__main__":
    if sys.argv[1:2] in (["mcpbench"], ["pandas"]):
        measure(*sys.argv[1:])
    else:
        main([int(rows) for rows in sys.argv[1:]] or [500_000, 2_000_000])
