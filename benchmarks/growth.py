"""How the CPU time of history, and of bias and variance, grows with ten times the work.

python benchmarks/growth.py
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mcpbench.analyses.bias_variance import _decompose
from mcpbench.evaluation.predictions import Predictions
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.splits import design_splits
from mcpbench.run_folder.history import history_of
from mcpbench.run_folder.record import outline_of
from mcpbench.run_folder.store import RunFolder
from mcpbench.storage.folder import Folder

STORED = RunFolder(Folder(str(Path(__file__).parents[1] / "tests" / "formats" / "3")))


def history(folder: Folder, runs: int) -> Callable[[], object]:
    record, summary = STORED.record(), STORED.summary()
    for index in range(runs):
        started = {"started": f"2000-01-01T00:00:00.{index:06}"}
        outline = outline_of("run", record, summary) | started
        folder.write_json(f"{index}/run.json", record | started | {"outline": outline})
        folder.write_json(f"{index}/summary.json", summary)
    return lambda: history_of(RunFolder(folder / "today"), record, summary)


def bias_and_variance(folder: Folder, cells: int) -> Callable[[], object]:
    """A crossed design with as many training blocks as test blocks, of 1,000 rows."""
    rng, blocks = np.random.default_rng(0), round(cells**0.5)
    for fit in range(blocks):
        keys = [f"{kind}{block}" for kind in ("actual", "predicted") for block in range(blocks)]
        with folder.create(f"{fit}.npz") as file:
            np.savez(file, **{key: rng.integers(3, size=1000, dtype=np.int16) for key in keys})
    splits = design_splits(Design("crossed", blocks, blocks, 1000, 1000))
    predictions = Predictions(None, splits, {"a": [str(fit) for fit in range(blocks)]}, folder)
    return lambda: _decompose(predictions, "a", "error")


def main() -> None:
    for prepare, sizes in ((history, (120, 1201)), (bias_and_variance, (32 * 32, 100 * 100))):
        seconds = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as scratch:
                work = prepare(Folder(scratch), size)
                start = time.process_time()
                work()
                seconds.append(time.process_time() - start)
        print(
            f"{prepare.__name__}: {seconds[0]:.2f} s at {sizes[0]:,} and {seconds[1]:.2f} s at {sizes[1]:,}, "
            f"{seconds[1] / seconds[0]:.1f}x the time for {sizes[1] / sizes[0]:.1f}x the work"
        )


if __name__ == "__main__":
    main()
