"""Eight public tables without their leaks and ids, each with a quarter of its rows held out."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

TARGET = "target"
_POLLUTANTS = ["PM10", "SO2", "NO2", "CO", "O3"]
# The file, its target, and the columns to leave out.
TABLES = {
    "adult": ("adult.parquet", "income", []),
    "bank": ("bank-marketing.csv.gz", "y", ["duration"]),
    "beMTPL97": ("tables/beMTPL97.parquet", "claim", ["id", "nclaims", "amount", "average"]),
    "electricity": ("tables/electricity.parquet", "class", []),
    "flights": ("flights.parquet", "arr_delay", ["year", "dep_time", "dep_delay", "arr_time", "air_time", "time_hour"]),
    "diabetes130": ("tables/diabetes130.parquet", "readmitted", ["encounter_id", "patient_nbr"]),
    "beijing_air": ("tables/beijing_air.parquet", "PM25", ["time", *_POLLUTANTS]),
    "promotions": ("tables/promotions.parquet", "on_display", ["mailer_location"]),
}


class Sample(NamedTuple):
    train: pd.DataFrame
    held_out: pd.DataFrame
    metric: str


def sample(folder: Path, name: str, most_rows: int, seed: int) -> Sample:
    """Draw a table's rows at random. Classes become 0, 1 and so on, and text becomes categories."""
    file, target, left_out = TABLES[name]
    rng = np.random.default_rng(seed)
    if file.endswith(".parquet"):
        stored = pq.read_table(folder / file)
        table = stored.take(rng.permutation(len(stored))[: 2 * most_rows]).to_pandas()
    else:
        table = pd.read_csv(folder / file, sep=";").sample(frac=1, random_state=seed)
    table = table.dropna(subset=target).drop(columns=left_out).head(most_rows).reset_index(drop=True)
    y = table.pop(target)
    y = y > 15 if name == "flights" else y
    is_quantity = name == "beijing_air"
    text = [column for column in table if not pd.api.types.is_numeric_dtype(table[column])]
    table = table.astype(dict.fromkeys(text, "category"))
    table[TARGET] = y if is_quantity else pd.factorize(y, sort=True)[0]
    cut = len(table) * 3 // 4
    return Sample(table[:cut], table[cut:], "rmse" if is_quantity else "log_loss")
