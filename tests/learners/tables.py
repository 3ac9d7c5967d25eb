"""Small tables and helpers that the learners' tests share."""

from importlib.resources import files

import numpy as np
import pandas as pd

from mcpbench import learners
from mcpbench.learners.binary_splits import workspace
from mcpbench.learners.contingency import CodedRows, new_table, tabulate

TREES = ["GainRatioClassifier", "GiniClassifier", "CHAIDClassifier", "AdjustedTreeClassifier"]
ALL = [*TREES, "NaiveBayesClassifier"]


def make(name, **params):
    model = getattr(learners, name)(**params)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def adult():
    X = pd.read_parquet(files("mcpbench.datasets") / "adult.parquet")
    y = X.pop("income").to_numpy(object)
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")), y


def adult_blocks(y, seed):
    """Twenty disjoint stratified blocks of 1,250 training and 1,000 test rows."""
    rows = np.random.default_rng(seed).permutation(len(y))[:45_000]
    rows = rows[np.argsort(y[rows], kind="stable")]
    train = np.arange(2_250) % 9 < 5
    return [(rows[block::20][train], rows[block::20][~train]) for block in range(20)]


def weather():
    """Quinlan's fourteen Saturday mornings."""
    X = pd.DataFrame(
        {
            "outlook": [{"s": "sunny", "o": "overcast", "r": "rain"}[c] for c in "ssorrrossrsoor"],
            "temperature": [{"h": "hot", "m": "mild", "c": "cool"}[c] for c in "hhhmcccmcmmmhm"],
            "humidity": [{"h": "high", "n": "normal"}[c] for c in "hhhhnnnhnnnhnh"],
            "windy": [{"y": "yes", "n": "no"}[c] for c in "nynnnyynnnyyny"],
        }
    )
    return X, np.array([{"p": "play", "s": "stay"}[c] for c in "sspppspsppppps"])


def from_counts(counts):
    """A one-column frame and its classes, from {value: [rows of class 0, rows of class 1, ...]}."""
    pairs = [(value, label) for value, row in counts.items() for label, n in enumerate(row) for _ in range(n)]
    return pd.DataFrame({"x": [value for value, _ in pairs]}), np.array([label for _, label in pairs])


def table_of(codes, labels, n_classes):
    table = new_table(len(codes))
    rows = np.arange(len(codes), dtype=np.uint32)
    return table, tabulate(codes.astype(np.uint16), rows, labels.astype(np.uint32), n_classes, table)


def new_search(n_rows, n_classes, *, entropy):
    return workspace(CodedRows(None, None, np.zeros(n_rows), n_classes), entropy=entropy)[1]


def conditions(model):
    return [line.split(": ")[0] for line in model.export_text().splitlines()]
