"""How close runs come to their budgets, from small tables to one of 21 million rows, with the split left to the run.

    python benchmarks/automl/budgets.py DATA OUT [PATTERN]

The time is that of the whole command on two workers. A budget does not count starting up, which ends with the
first line of progress.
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
        command = [sys.executable, "-m", "mcpbench", "run", data / file, *flags]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            lines = [(time.perf_counter() - start, line.strip()) for line in run.stderr]
        seconds = time.perf_counter() - start
        start_up = lines[0][0]
        if run.returncode:
            print(f"{name}: after {seconds:.0f} s, {lines[-1][1]}", flush=True)
            continue
        summary = json.loads((out / name / "summary.json").read_text())
        print(
            f"{name}: {(seconds - start_up) / budget:.2f} of the budget, after {start_up:.0f} s to start; "
            f"split by {summary['split']['kind']}; "
            f"{len(summary['means'])} candidates at {summary['verdict']['train_rows']:,} rows",
            flush=True,
        )
