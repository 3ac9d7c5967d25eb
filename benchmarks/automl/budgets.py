"""How close runs come to their budgets, from small tables to one of 21 million rows, with the split left to the run.

    python benchmarks/automl/budgets.py DATA OUT [PATTERN]

The time is that of the whole command on two workers, so it includes starting up, which a budget does not count.
"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

# The file, its target, the columns to leave out, and the budget in seconds.
CASES = [
    ("tables/vehicle.parquet", "Class", "", 45),
    ("tables/spam.parquet", "type", "", 30),
    ("tables/parkinsons.parquet", "total_UPDRS", "motor_UPDRS", 60),
    ("adult.parquet", "income", "", 45),
    ("bank-marketing.csv.gz", "y", "duration", 90),
    ("flights.parquet", "arr_delay", "dep_time,dep_delay,arr_time,air_time", 120),
    ("tables/promotions.parquet", "on_display", "mailer_location", 180),
]

if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:3])
    for file, target, left_out, budget in CASES:
        if not re.search("".join(sys.argv[3:]), name := Path(file).name.partition(".")[0]):
            continue
        flags = ["--target", target, "--budget", str(budget), "--workers", "2", "--no-prefect", "--out", out / name]
        flags += ["--exclude", left_out] if left_out else []
        start = time.perf_counter()
        ended = subprocess.run([sys.executable, "-m", "mcpbench", "run", data / file, *flags], capture_output=True)
        seconds = time.perf_counter() - start
        if ended.returncode:
            print(f"{name}: after {seconds:.0f} s, {ended.stderr.decode().splitlines()[-1]}", flush=True)
            continue
        summary = json.loads((out / name / "summary.json").read_text())
        print(
            f"{name}: {seconds:.0f} s, {seconds / budget:.2f} of the budget; split by {summary['split']['kind']}; "
            f"{len(summary['means'])} candidates at {summary['verdict']['train_rows']:,} rows",
            flush=True,
        )
