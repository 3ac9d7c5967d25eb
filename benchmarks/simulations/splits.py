"""Measure how often the profile finds dependence that is planted in real tables, and how often it finds one in none.

python benchmarks/simulations/splits.py planted|independent REPEATS TABLE.parquet:TARGET[:EXCLUDED,...]...

Each case keeps a real table's features, and draws a new target from a model of the real one plus what is planted.
Random folds "mislead" if, among a linear model, boosting and a forest on target-encoded text, they overstate their
winner's lead over the baseline by half, or pick one that truly trails the best by over 0.01 in ROC AUC or R2.
"""

import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, product

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler, TargetEncoder

from mcpbench.config.model import DataConfig
from mcpbench.execution.units import in_this_process
from mcpbench.profile.sample import Sampler
from mcpbench.profile.search import find_split
from mcpbench.sources.readers import open_source
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import count_table

ROWS = 9_000
ENTITIES = (10, 100, 1_000, 10_000, 100_000)
# What an entity's rows share: one measurement; half of the table's own columns; or the level of four noisy columns.
TRAITS = ("measurement", "attributes", "levels")
Case = tuple[str, pd.DataFrame, np.ndarray]  # its row in the results, the table, and each row's true group


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    return np.column_stack([pd.factorize(frame[name], sort=True)[0] for name in frame]).astype(np.float32)


class RealTable:
    """A real table's features, and a model of its target from which new targets are drawn."""

    def __init__(self, argument: str) -> None:
        path, target, *excluded = re.split("[:,]", argument)
        frame = pd.read_parquet(path).drop(columns=excluded).dropna(subset=target)
        self.features = frame.drop(columns=target).reset_index(drop=True)
        self.has_classes = frame[target].nunique() == 2
        y = pd.factorize(frame[target], sort=True)[0].astype(float)
        X = as_numbers(self.features)
        fitted = HistGradientBoostingRegressor(max_iter=40, random_state=0).fit(X, y).predict(X)
        chance = np.clip(fitted, 0.01, 0.99)
        # Both are scaled so that the noise that is added to them is standard logistic.
        self.signal = np.log(chance / (1 - chance)) if self.has_classes else 1.8 * fitted / np.std(y - fitted)

    def draw(self, rng: np.random.Generator, rows: int = ROWS) -> np.ndarray:
        return rng.choice(len(self.signal), rows, replace=rows > len(self.signal))

    def with_target(self, rows: np.ndarray, planted: np.ndarray | float, rng: np.random.Generator) -> pd.DataFrame:
        y = self.signal[rows] + planted + rng.logistic(size=len(rows))
        return self.features.iloc[rows].reset_index(drop=True).assign(y=y > 0 if self.has_classes else y)


def shuffled(label: str, frame: pd.DataFrame, groups: np.ndarray, rng: np.random.Generator) -> Case:
    order = rng.permutation(len(frame))
    return label, frame.iloc[order], groups[order]


def entities(table: RealTable, rng: np.random.Generator) -> Iterator[Case]:
    for count, has_column, is_shuffled in product(ENTITIES, (True, False), (True, False)):
        for traits in TRAITS if count < max(ENTITIES) else rng.choice(TRAITS, 1):  # the largest take long
            rows = table.draw(rng, max(ROWS, 3 * count))
            entity = np.sort(rng.choice(count, len(rows), p=rng.dirichlet(np.full(count, 5.0))))
            frame = table.with_target(rows, rng.normal(0, rng.uniform(1.5, 5), count)[entity], rng)
            if traits == "measurement":
                frame["trait"] = rng.normal(70, 12, count).round(4)[entity]
            elif traits == "levels":
                frame[[f"trait{i}" for i in range(4)]] = rng.normal(rng.normal(size=(count, 4))[entity], 0.2)
            else:
                for name in rng.choice(table.features.columns, table.features.shape[1] // 2, replace=False):
                    frame[name] = frame[name].to_numpy()[np.searchsorted(entity, entity)]
            if has_column:
                frame["tag"] = pd.Series(rng.permutation(count)[entity]).map("t{}".format)
            label = f"Entities that share {traits}, {'with' if has_column else 'without'} their column"
            yield shuffled(f"{label}, shuffled", frame, entity, rng) if is_shuffled else (label, frame, entity)


def copies(table: RealTable, rng: np.random.Generator) -> Iterator[Case]:
    for share, of_one_class in product((0.2, 0.5, 1, 4), (True, False)):
        frame = table.with_target(table.draw(rng), 0, rng)
        originals = np.flatnonzero((frame.y >= frame.y.astype(float).quantile(0.85)) | (not of_one_class))
        rows = np.append(np.arange(ROWS), rng.choice(originals, int(share * ROWS)))
        yield shuffled("Copies", frame.iloc[rows], rows, rng)


def shocks(table: RealTable, rng: np.random.Generator) -> Iterator[Case]:
    for days, is_shuffled, has_hours in product((30, 365, 1500), (True, False), (True, False)):
        day = np.sort(rng.integers(days, size=3 * ROWS))
        frame = table.with_target(table.draw(rng, len(day)), rng.normal(0, rng.uniform(1.5, 5), days)[day], rng)
        seconds = np.sort(86_400 * (day + has_hours * rng.random(len(day))))
        frame["when"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(seconds.astype(int), unit="s")
        yield shuffled("Shocks by day", frame, day, rng) if is_shuffled else ("Shocks by day", frame, day)


def independent(table: RealTable, rng: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame]]:
    for size in (300, 2_000, ROWS):
        rows = table.draw(rng, size)
        plain = table.with_target(rows, 0, rng)
        yield "As it is", plain
        yield "Sorted by the target", plain.sort_values("y", kind="stable")
        yield "Sorted by a feature", plain.sort_values(rng.choice(table.features.columns), kind="stable")

        level = rng.integers(levels := rng.choice([10, 30, 100, 300]), size=size)
        frame = table.with_target(rows, rng.normal(0, 4, levels)[level], rng)
        yield (
            "A strong category",
            frame.assign(kind=pd.Series(level).map("k{}".format) if rng.random() < 0.5 else level),
        )
        frame = frame.assign(kind=level, family=level // 5, price=rng.normal(rng.normal(size=levels)[level], 0.5))
        yield "A strong category that decides a coarser one and shifts a price", frame

        age = rng.uniform(18, 80, size)
        born = (pd.Timestamp("2025-01-01") - pd.to_timedelta(365.25 * age, unit="D")).floor("D")
        frame = table.with_target(rows, 3 * np.sin(age / 15) + age / 10 - 5, rng)
        yield "A birth date", frame.assign(**{str(rng.choice(["birth_date", "since"])): born})

        few = rng.choice(table.draw(rng, rng.choice([20, 60, 140])), size)
        yield "Few distinct rows", table.with_target(few, 0, rng)


def misleads(frame: pd.DataFrame, groups: np.ndarray, rng: np.random.Generator) -> bool:
    features = frame.drop(columns="y")
    X = as_numbers(features).astype(float)
    y = frame.y.to_numpy(float)
    is_text = [pd.api.types.is_string_dtype(dtype) for dtype in features.dtypes]
    text = TargetEncoder(target_type="continuous", cv=KFold(5, shuffle=True, random_state=0))
    encoder = make_column_transformer((text, is_text), remainder=StandardScaler())
    models = (
        Ridge(),
        HistGradientBoostingRegressor(max_iter=50, random_state=0),
        RandomForestRegressor(15, max_features=0.33, random_state=0),
    )

    def leads(tested: np.ndarray) -> np.ndarray:
        train = encoder.fit_transform(X[~tested], y[~tested])
        test = encoder.transform(X[tested])
        predictions = (model.fit(train, y[~tested]).predict(test) for model in models)
        is_binary = frame.y.dtype == bool
        return np.array(
            [roc_auc_score(y[tested], p) - 0.5 if is_binary else r2_score(y[tested], p) for p in predictions]
        )

    apart = rng.permutation(groups.max() + 1)[groups] % 3 == 0
    true, seen = leads(apart), leads(rng.permutation(apart))
    winner = seen.argmax()
    return bool(seen[winner] > 1.5 * true[winner] or true.max() - true[winner] > 0.01)


def found_kind(frame: pd.DataFrame, seed: int) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        data = DataConfig(path=f"{folder}/table.parquet", target="y")
        frame.to_parquet(data.path, index=False)
        work = Folder(folder) / "work"
        counts = count_table(open_source(data), data, seed, work, in_this_process)
        split = find_split(Sampler(counts, seed, work, in_this_process), list(counts.schema.features))
    return split and split.choice["kind"]


def main(mode: str, repeats: str, *tables: str) -> None:
    results = defaultdict(list)
    for (index, table), seed in product(enumerate(map(RealTable, tables)), range(int(repeats))):
        rng = np.random.default_rng([index, seed])
        if mode == "independent":
            cases = independent(table, rng)
        else:
            planted = (case for plant in (entities, copies, shocks) for case in plant(table, rng))
            cases = ((label, frame) for label, frame, groups in planted if misleads(frame, groups, rng))
        for label, frame in cases:
            results[label].append(found_kind(frame, seed) is not None)
            print(f"{label}, {len(frame):,} rows: {results[label][-1]}", file=sys.stderr)
    print("Table | Cases | A split is found")
    for label, found in [*sorted(results.items()), ("All", [*chain(*results.values())])]:
        print(f"{label} | {len(found)} | {sum(found)} ({np.mean(found):.1%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
