"""The time that a LightGBM bundle takes to predict, against its own booster on a ready array.

python benchmarks/serving.py TABLE.parquet TARGET [EXCLUDED,COLUMNS]

The model has LightGBM's default 100 trees of 31 leaves. A larger one would hide more of the bundle's own time.
"""

import itertools
import json
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import mcpbench
from mcpbench.portable.loading import load_folder

RECORDS = 2000
BATCH = 200_000
ROUNDS = 7


def seconds(predict: Callable[[Any], Any], inputs: Sequence[Any]) -> float:
    start = time.perf_counter()
    for given in inputs:
        predict(given)
    return (time.perf_counter() - start) / len(inputs)


def report(title: str, ours: tuple[Any, Sequence[Any]], bare: tuple[Any, Sequence[Any]]) -> None:
    """Time the two in turns, and print the medians."""
    times = [(seconds(*ours), seconds(*bare)) for _ in range(ROUNDS)]
    own, other = (1000 * median(side) for side in zip(*times, strict=True))
    print(f"| {title} | {own:.3g} | {other:.3g} | {median(a / b for a, b in times):.2f} |", flush=True)


def main(path: str, target: str, excluded: str = "") -> None:
    frame = pd.read_parquet(path).drop(columns=excluded.split(",") if excluded else [])
    with tempfile.TemporaryDirectory() as folder:
        settings = {"split": "random", "final": False, "feature_tests": False, "blocks": 2, "curves": False}
        result = mcpbench.run(
            frame, target=target, algorithms=["lightgbm", "linear"], out=f"{folder}/run", no_prefect=True, **settings
        )
        result.bundle(f"{folder}/bundle", "lightgbm")
        bundle = load_folder(Path(folder, "bundle"))
        model = result.model("lightgbm")
    batch = frame.drop(columns=target).sample(BATCH, replace=True, random_state=0)
    records = json.loads(batch[:RECORDS].to_json(orient="records", date_format="iso", double_precision=15))
    coded = bundle.features(batch).apply(lambda column: column.astype(float))
    array = np.ascontiguousarray(coded)
    rows = [array[row : row + 1] for row in range(RECORDS)]
    method = "predict_proba" if hasattr(bundle, "classes_") else "predict"
    predict, bare = getattr(bundle, method), bundle.native.predict
    assert np.array_equal(predict(batch).reshape(BATCH, -1)[:, -1], bare(array).reshape(BATCH, -1)[:, -1])
    assert np.allclose(np.concatenate([predict(record) for record in records]), predict(batch[:RECORDS]))

    print(f"| {Path(path).stem}, {array.shape[1]} columns | Ours, ms | The booster on an array, ms | Ratio |")
    report("One record", (predict, records), (bare, rows))
    report("One record, the booster on one thread", (predict, records), (lambda row: bare(row, num_threads=1), rows))
    text = next(column["name"] for column in bundle.description["columns"] if column["type"] == "text")
    new_ids = (f"id-{number}" for number in itertools.count())
    report("One record with a new level", (lambda own: predict(own | {text: next(new_ids)}), records), (bare, rows))
    report("One record, the joblib model", (getattr(model, method), records[:20]), (bare, rows))
    report(f"{BATCH:,} rows of pandas", (predict, [batch]), (bare, [array]))
    report(f"{BATCH:,} rows of Arrow", (predict, [pa.table(batch)]), (bare, [array]))


if __name__ == "__main__":
    main(*sys.argv[1:])
