"""CPU time and extra memory to fit and predict on large tables, each learner in a fresh process (Linux only).

Run: python benchmarks/learners_scale.py [TABLE ...]. Memory is the peak above what the loaded table already holds.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from mcpbench import learners

# rows, columns, classes
TABLES = {"long": (1_000_000, 12, 2), "wide": (10_000, 1_000, 2), "classes": (100_000, 12, 1_000)}
PEER = "DecisionTreeClassifier"


def table(rows, columns, classes):
    """Two columns carry the class, a tenth of the labels are random, and one noise column has 4,000 levels."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((rows, columns - 1))).add_prefix("x")
    X["code"] = pd.Categorical(rng.integers(4_000, size=rows))
    y = ((X.x0 + (X.x1 > 0.5)) * classes).to_numpy().astype(int) % classes if classes > 2 else X.x0 + X.x1 > 1
    return X, np.where(rng.random(rows) < 0.1, rng.integers(classes, size=rows), y)


def megabytes(field):
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def measure(name, shape):
    X, y = table(*shape)
    model = DecisionTreeClassifier(min_samples_leaf=5, random_state=0) if name == PEER else getattr(learners, name)()
    model.fit(X[:500], y[:500] % 2).predict(X[:5])  # loads the kernels
    split = len(y) * 9 // 10
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    held, start = megabytes("VmRSS"), time.process_time()
    error = np.mean(model.fit(X[:split], y[:split]).predict(X[split:]) != y[split:])
    return time.process_time() - start, megabytes("VmHWM") - held, error


def main():
    print("| Rows, columns, classes | Learner | CPU seconds | Of the peer's | Extra MB | Error |\n" + "|---" * 6 + "|")
    for shape in (TABLES[name] for name in sys.argv[1:] or TABLES):
        results = {}
        for name in [PEER, *learners.__all__]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, memory, error = results[name] = pool.submit(measure, name, shape).result()
            size = " × ".join(f"{n:,}" for n in shape)
            ratio = seconds / results[PEER][0]
            print(f"| {size} | {name} | {seconds:.1f} | {ratio:.2f} | {memory:.0f} | {error:.1%} |", flush=True)


if __name__ == "__main__":
    main()
