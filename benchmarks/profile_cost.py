"""What the profile costs where it finds nothing, and that it finds patients scattered through a large table.

python benchmarks/profile_cost.py [adult] [patients]
"""

import json
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import measure, run

from mcpbench.commands.run.execute import open_session
from mcpbench.commands.run.job import prepare
from mcpbench.commands.run.profile import profile_table
from mcpbench.execution.cluster import InProcessCluster

ROWS = 20_000_000
PATIENTS = 2_000_000
ROW_GROUP = 500_000
PEER = "import sys, time, pandas; table = pandas.read_parquet(sys.argv[1]); time.sleep(1)"
FLAGS = ("--workers", 1, "--no-prefect")


def summary_of(out: Path) -> dict:
    return json.loads((out / "summary.json").read_text())


def adult(scratch: Path) -> None:
    """Time the profile by itself, and check that a run which finds nothing scores as one on random folds."""
    data = {"path": str(files("mcpbench") / "datasets" / "adult.parquet"), "target": "income"}
    settings = {"algorithms": ["naive_bayes", "linear"], "feature_tests": False}
    job = prepare({"data": data, **settings}, {}, out=scratch / "alone", scheduler=InProcessCluster)
    with open_session(job, job.out.work, lambda *progress: None) as session:
        start = time.process_time()
        profile_table(job, session)
        seconds = time.process_time() - start
    run({"data": data, **settings}, scratch / "auto", *FLAGS)
    peer = run({"data": data | {"split": "random"}, **settings}, scratch / "random", *FLAGS).cpu_seconds
    found, declared = (summary_of(scratch / split) for split in ("auto", "random"))
    same = all(found[key] == declared[key] for key in ("means", "pairs", "final", "reserved"))
    print(
        f"Adult: split {found['split']['kind']}, same scores {same}. The stage takes {seconds:.1f} CPU s, "
        f"{seconds / peer:.2f} times a run of two quick algorithms on random folds"
    )


def patients(scratch: Path) -> None:
    """Run on visits in random order, ten for each patient on average, whose target is partly the patient's own."""
    rng = np.random.default_rng(0)
    own = {
        "age": rng.integers(18, 90, PATIENTS),
        "height": rng.normal(170, 9, PATIENTS).round(),
        "weight": rng.normal(75, 12, PATIENTS).round(1),
    }
    effect = rng.normal(0, 1.5, PATIENTS)

    def visits(rows: int) -> pa.Table:
        who = rng.integers(PATIENTS, size=rows)
        x = rng.normal(size=(4, rows)).astype(np.float32)
        columns = {name: values[who] for name, values in own.items()} | {f"x{i}": x[i] for i in range(len(x))}
        return pa.table(
            {"code": pa.array(who).cast(pa.string()), **columns, "y": x[0] + x[1] + effect[who] + rng.normal(size=rows)}
        )

    path = scratch / "visits.parquet"
    with pq.ParquetWriter(path, visits(1).schema) as writer:
        for _ in range(ROWS // ROW_GROUP):
            writer.write_table(visits(ROW_GROUP))
    config = {
        "data": {"path": str(path), "target": "y"},
        "algorithms": ["linear", "boosting"],
        "feature_tests": False,
        "design": {"blocks": 5, "curves": False},
    }
    cost = run(config, scratch / "visits", *FLAGS)
    peak = max(cost.driver_mb, cost.others_mb)
    peer = measure("-c", PEER, path).driver_mb
    print(
        f"{PATIENTS:,} patients in {ROWS:,} rows: {summary_of(scratch / 'visits')['split']}; the whole run took "
        f"{cost.cpu_seconds:.0f} CPU s, driver {cost.driver_mb:.0f} MB, largest other {cost.others_mb:.0f} MB; "
        f"pandas.read_parquet {peer:.0f} MB ({peak / peer:.2f}x)"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["adult", "patients"]:
        with tempfile.TemporaryDirectory() as folder:
            {"adult": adult, "patients": patients}[name](Path(folder))
