"""From Parquet to report on two workers, as the table grows. 100 million rows take about 4.5 GB of disk.

python benchmarks/scale.py [ROWS ...]
"""

import sys
import tempfile
from pathlib import Path

from measure import Cost, run
from tables import write_table


def timed(rows: int) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        data = {"path": str(write_table(Path(scratch, "table"), rows)), "target": "y"}
        config = {"data": data, "feature_tests": {"permutations": 999}}
        return run(config, Path(scratch, "run"), "--workers", 2, "--no-prefect")


def main(sizes: list[int]) -> None:
    timed(2000)  # compiles the kernels
    first = None
    for rows in sizes:
        cost = timed(rows)
        first = first or cost
        print(
            f"{rows:>13,} rows ({rows / sizes[0]:.0f}x): {cost.seconds:.0f} s ({cost.seconds / first.seconds:.2f}x), "
            f"driver {cost.driver_mb:.0f} MB, largest other process {cost.others_mb:.0f} MB"
        )


if __name__ == "__main__":
    main([int(float(rows)) for rows in sys.argv[1:]] or [10_000_000, 100_000_000])
