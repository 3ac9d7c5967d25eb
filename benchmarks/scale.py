"""From Parquet to report on two workers, as the table grows. 100 million rows take about 7 GB of disk.

python benchmarks/scale.py [ROWS ...]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from measure import run
from tables import write_table


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        first = None
        for index, rows in enumerate([20_000, *sizes]):
            data = write_table(Path(scratch, "table"), rows)
            design = {"blocks": 20, "train_rows": 20_000, "test_rows": 10_000} if index else {"blocks": 2}
            config = {"data": {"path": str(data), "target": "y"}, "design": design}
            config["feature_tests"] = {"permutations": 999}
            cost = run(
                config,
                Path(scratch, f"run{index}"),
                "--workers",
                2,
                "--no-prefect",
            )
            shutil.rmtree(data)
            if index:  # the first, small run only compiles the kernels
                first = first or (rows, cost.seconds)
                print(
                    f"{rows:>13,} rows ({rows / first[0]:.0f}x): {cost.seconds:.0f} s ({cost.seconds / first[1]:.2f}x), "
                    f"driver {cost.driver_mb:.0f} MB, largest other process {cost.others_mb:.0f} MB"
                )


if __name__ == "__main__":
    main([int(float(rows)) for rows in sys.argv[1:]] or [10_000_000, 100_000_000])
