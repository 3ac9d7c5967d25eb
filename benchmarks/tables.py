"""A synthetic Parquet table of any length, for the benchmarks.

python benchmarks/tables.py FOLDER ROWS
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROW_GROUP = 500_000
LEVELS = {"plan": 3, "device": 5, "channel": 12, "country": 60, "product": 500}


def make_rows(rows: int, rng: np.random.Generator) -> pa.Table:
    """19 features of mixed types and a binary target `y`, which depends on six of them, in part not linearly."""
    normal = rng.standard_normal((6, rows))
    codes = {name: (levels * rng.random(rows) ** 2).astype(np.int32) for name, levels in LEVELS.items()}
    age, active = rng.integers(18, 90, rows, np.int32), rng.random(rows) < 0.3
    odds = normal[0] + 0.8 * normal[1] * normal[2] + 0.7 * (codes["plan"] == 1) + 0.02 * (age - 50) - 0.6 * active - 1
    columns = {
        "score": normal[0],
        "usage": normal[1],
        "trend": normal[2].astype(np.float32),
        "noise": normal[3].astype(np.float32),
        "balance": np.round(1000 * np.exp(normal[4]), 2),
        "rating": pa.array(np.round(3 + normal[5], 1), mask=rng.random(rows) < 0.1),
        "age": age,
        "visits": rng.geometric(0.2, rows),
        "items": rng.integers(0, 1000, rows),
        "tier": rng.integers(0, 5, rows, np.int8),
        "active": active,
        "mobile": rng.random(rows) < 0.5,
        "joined": pa.array(rng.integers(16_000, 20_000, rows, np.int32), pa.date32()),
        "seen": pa.array(rng.integers(1_600_000_000, 1_700_000_000, rows) * 1000, pa.timestamp("ms")),
    }
    for name, levels in LEVELS.items():
        columns[name] = pa.DictionaryArray.from_arrays(codes[name], [f"{name}_{level}" for level in range(levels)])
    return pa.table({**columns, "y": (rng.logistic(size=rows) < odds).astype(np.int8)})


def write_table(folder: str | Path, rows: int, *, seed: int = 0, file_rows: int = 5_000_000) -> Path:
    """Write `rows` rows by 20 columns as folder/part-N.parquet, one row group in memory at a time."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty")
    rng = np.random.default_rng(seed)
    schema = make_rows(1, rng).schema
    repetitive = [*LEVELS, "rating", "age", "visits", "items", "tier", "joined", "y"]
    for part, start in enumerate(range(0, rows, file_rows)):
        size = min(file_rows, rows - start)
        # Without Arrow's own schema the text columns are plain strings to every reader, as other writers leave them.
        with pq.ParquetWriter(
            folder / f"part-{part}.parquet", schema, use_dictionary=repetitive, store_schema=False
        ) as writer:
            for done in range(0, size, ROW_GROUP):
                writer.write_table(make_rows(min(ROW_GROUP, size - done), rng))
    return folder


if __name__ == "__main__":
    write_table(sys.argv[1], int(float(sys.argv[2])))
