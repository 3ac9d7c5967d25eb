"""A long feature test through Dask, on one worker and on two. Times are of the whole stage, storage included.

python benchmarks/workers.py [PERMUTATIONS]
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

import mcpbench
from mcpbench.analyses.features import test_features
from mcpbench.commands.run.execute import open_session
from mcpbench.commands.run.job import prepare
from mcpbench.commands.run.profile import profile_table
from mcpbench.config.model import FeatureTestConfig

ADULT = Path(mcpbench.__file__).parent / "datasets" / "adult.parquet"


def timed(workers: int, permutations: int) -> tuple[float, object]:
    settings = {"target": "income", "algorithms": ["gain_ratio", "gini", "chaid", "naive_bayes"]}
    settings["design"] = {"blocks": 20, "train_rows": 2200, "test_rows": 50}
    with tempfile.TemporaryDirectory() as out:
        job = prepare(ADULT, settings, out=out, workers=workers)
        with open_session(job, job.out.work, lambda *progress: None) as session:
            experiment = profile_table(job, session).cut(session)
            for count in (permutations // 10, permutations):  # the first loads the kernels on every worker
                config = job.config.model_copy(update={"feature_tests": FeatureTestConfig(permutations=count)})
                start = time.perf_counter()
                tests = test_features(replace(experiment, config=config), session)
            return time.perf_counter() - start, tests.findings


def spin(_: object) -> None:
    values = np.arange(4096, dtype=np.uint64)
    for _ in range(1_000_000):
        values ^= values


def ceiling() -> float:
    """What two processes that share nothing gain on this machine. Virtual cores may be halves of one real core."""
    with ProcessPoolExecutor(2) as pool:
        seconds = []
        for count in (2, 1, 2):
            start = time.perf_counter()
            list(pool.map(spin, range(count)))
            seconds.append(time.perf_counter() - start)
    return 2 * seconds[1] / seconds[2]


if __name__ == "__main__":
    total = int(sys.argv[1]) if sys.argv[1:] else 2_000_000
    (one, found), (two, again) = timed(1, total), timed(2, total)
    assert found == again
    print(f"{total:,} permutations, four scores: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x")
    print(f"Two independent processes: {ceiling():.2f}x")
