"""CPU time to fit all of Adult from a DataFrame, against one-hot encoding plus scikit-learn's tree.

Run: python benchmarks/learners_speed.py. Exits with 1 if the gain-ratio or CHAID tree is under 3 times as fast.
"""

import sys
import time
from importlib.resources import files

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from mcpbench import learners

REPEATS = 3
TARGET = 3


def peer(X, sparse):
    text = list(X.select_dtypes(exclude="number"))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=sparse)
    columns = make_column_transformer((encoder, text), remainder="passthrough", sparse_threshold=float(sparse))
    return make_pipeline(columns, DecisionTreeClassifier(random_state=0))


def main():
    X = pd.read_parquet(files("mcpbench.datasets") / "adult.parquet")
    y = pd.factorize(X.pop("income"))[0]  # text labels would charge the peer for sorting them
    peers = {"one-hot (dense) + sklearn tree": peer(X, False), "one-hot (sparse) + sklearn tree": peer(X, True)}
    models = peers | {name: getattr(learners, name)() for name in learners.__all__}
    seconds = dict.fromkeys(models, float("inf"))
    for _ in range(REPEATS):  # in turns, so that a busy spell slows all alike; the least time leaves out compiling
        for name, model in models.items():
            start = time.process_time()
            model.fit(X, y)
            seconds[name] = min(seconds[name], time.process_time() - start)
    speed = {name: min(seconds[other] for other in peers) / taken for name, taken in seconds.items()}
    print("| Learner | CPU seconds | Times as fast as the faster peer |\n|---|---|---|")
    for name in models:
        print(f"| {name} | {seconds[name]:.3f} | {speed[name]:.1f} |")
    return int(min(speed["GainRatioClassifier"], speed["CHAIDClassifier"]) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
