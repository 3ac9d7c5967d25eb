"""Fitting one of a run's algorithms on all the rows that it may have."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.fitting import train
from mcpbench.errors import InputError, RunError
from mcpbench.execution.units import in_this_process
from mcpbench.export.bare_booster import sort_classes
from mcpbench.export.manifest import FinishedRun, Manifest
from mcpbench.export.raw_columns import RawColumn
from mcpbench.export.stored_types import StoredTypes
from mcpbench.export.table_model import TableModel
from mcpbench.partition.plan.periods import moved
from mcpbench.partition.rules.keys import Keys, Placer
from mcpbench.partition.rules.placement import zone_of
from mcpbench.partition.store.load import Rows
from mcpbench.partition.store.write import write_blocks
from mcpbench.redaction import early_cause, private_text, with_details
from mcpbench.run_folder.store import data_folder
from mcpbench.table.counts import TableCounts
from mcpbench.utils.shuffle import uniform


@dataclass(frozen=True)
class Exported:
    name: str
    model: TableModel
    rows: int  # that it was fitted on
    table_rows: int


def fit_model(run: FinishedRun, asked: str | None) -> Exported:
    """Fit the algorithm of that name, or else the recommended one, in this process."""
    algorithm = run.algorithm(name := run.name(asked))
    types = StoredTypes(run, whole_text=algorithm.reads_text)
    counts, schema = types.counts, types.counts.schema
    if (final := run.manifest.final) and (scored := len(final.blocks.schema.classes)) != len(schema.classes):
        raise InputError(
            f"The run scored {scored} classes, of which some differ only by spacing. Those are now one class, so its "
            "scores are not about the model that would be exported. Run it again, with a new --out."
        )
    features = algorithm.features(schema.features)
    rows = _training_rows(run.manifest, counts, features)
    columns = [
        RawColumn(
            column,
            schema.features[column],
            counts.table.kinds[column] == "time",
            schema.levels.get(column, ()),
            types.written(column),
            column in schema.shortened,
            trained=types.trained(column),
        ).knowing(rows.X[column])
        for column in features
    ]
    try:
        with _generators_put_back():
            trained = train(algorithm, rows, run.manifest.seed, index=0)
    except Exception as error:  # the estimator is the user's code
        failure = RunError(f"Fitting {name!r} on {len(rows.y):,} rows failed: {early_cause(error)}.")
        raise with_details(failure, private_text(error)) from error
    sort_classes(trained.model)
    kept = set(range(len(columns)) if trained.kept is None else trained.kept)
    unused = [column.name for place, column in enumerate(columns) if place not in kept]
    return Exported(name, TableModel(trained.model, columns, unused, types.labels()), trained.rows, counts.rows)


@dataclass(frozen=True)
class _Sample:
    """The placing rule that puts a random share of the rows after a time in one block."""

    share: float
    after: float
    seed: int

    def placer(self) -> Placer:
        def place(keys: Keys) -> np.ndarray:
            kept = uniform(keys.position, seeds.key(self.seed, "export")) < self.share
            return np.where(kept if keys.time is None else kept & (keys.time > self.after), 0, -1).astype(np.int16)

        return place


def _training_rows(manifest: Manifest, counts: TableCounts, features: list[str]) -> Rows:
    """Every usable row, or those of the last window; a random sample of them if they are over the cap."""
    most, available, after = manifest.most_rows, float(counts.rows), -np.inf
    if manifest.window:
        after = moved(counts.times[-1], manifest.window, -1, zone_of(counts))
        available *= np.mean(counts.times > after)
    rule = _Sample(min(1.0, (1.05 * most + 5 * most**0.5) / available), after, manifest.seed)  # enough to cut down from
    folder = data_folder(manifest.work) / f"export-{seeds.digest(counts.name, counts.schema.shortened, vars(rule))}"
    spans = counts.table.spans
    stored = write_blocks(
        spans, [rule] * len(spans), 1,
        schema=counts.schema, seed=manifest.seed, stratify=True, folder=folder, fan_out=in_this_process,
    )  # fmt: skip
    return stored.load([0], rows=most, columns=features, in_table_order=True)


@contextmanager
def _generators_put_back() -> Iterator[None]:
    """Fitting seeds the global generators, which here are the caller's."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
