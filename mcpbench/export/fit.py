"""Fit one of a run's algorithms on all usable rows, up to the final's limit."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import pandas as pd

from mcpbench.algorithms.blend import Blend
from mcpbench.algorithms.fitting import train
from mcpbench.algorithms.roster import Algorithm
from mcpbench.errors import InputError, RunError
from mcpbench.execution.units import in_this_process
from mcpbench.export.bare_booster import sort_classes
from mcpbench.export.manifest import FinishedRun
from mcpbench.export.stored_types import StoredTypes
from mcpbench.export.table_model import TableModel
from mcpbench.partition.cut import Cutter
from mcpbench.partition.store.load import as_labels
from mcpbench.portable.raw_columns import RawColumn
from mcpbench.redaction import early_cause, private_text, with_details
from mcpbench.run_folder.store import data_folder
from mcpbench.utils.threads import allowing_threads

_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class ExportedModel:
    """A fitted model that is ready to be saved, and the number of rows behind it."""

    name: str
    model: TableModel
    rows: int  # that it was fitted on
    table_rows: int
    sample: pd.DataFrame  # a few of those rows, as the estimator got them
    classes: list[Any]  # the table's, as the estimator got them

    def levels(self, column: str) -> list[str]:
        """Return the levels that a column had in training. A numeric one has none."""
        return list(getattr(self.sample[column].dtype, "categories", ()))


def fit_model(run: FinishedRun, asked: str | None) -> ExportedModel:
    """Fit the algorithm of that name, or else the recommended one, in this process."""
    algorithm = run.algorithm(name := run.name(asked))
    types = StoredTypes(run, whole_text=algorithm.reads_text)
    manifest = run.manifest
    counts = types.counts
    schema = counts.schema
    if (final := manifest.final) and (scored := len(final.blocks.schema.classes)) != len(schema.classes):
        raise InputError(
            f"The run scored {scored} classes, of which some differ only by spacing. Those are now one class, so its "
            "scores are not about the model that would be exported. Run it again, with a new --out."
        )
    inputs = algorithm.inputs(schema.features)
    cutter = Cutter(counts, manifest.seed, data_folder(manifest.work), in_this_process)
    sample = cutter.sample(manifest.most_rows, manifest.window)
    rows = sample.load(
        [0], rows=manifest.most_rows, columns=inputs, in_table_order=True, narrow=algorithm.takes_float32
    )
    columns = [
        RawColumn(
            column,
            schema.features.get(column, "numeric"),  # the exposure is no feature
            counts.table.kinds[column] == "time",
            schema.levels.get(column, ()),
            types.written(column),
            column in schema.shortened,
            trained=types.trained(column),
        ).with_training_values(rows.X[column])
        for column in inputs
    ]
    some_rows = rows.X.iloc[:: max(1, len(rows.y) // _SAMPLE_ROWS)].copy()  # before the fit, which may change them
    failure = f"Fitting {name!r} on {len(rows.y):,} rows failed"
    with failing_as(failure), _keeping_random_state(), allowing_threads(_threads(algorithm, rows.X.size)):
        trained = train(algorithm, rows, manifest.seed, index=0)
    sort_classes(trained.estimator)
    features = algorithm.features(schema.features)
    kept = set(range(len(features)) if trained.kept is None else trained.kept)
    unused = [feature for place, feature in enumerate(features) if place not in kept]
    model = TableModel(trained.estimator, columns, unused, types.labels(), trained.output)
    classes = as_labels(schema, np.arange(len(schema.classes))).tolist() if schema.classes else []
    return ExportedModel(name, model, trained.rows, counts.rows, some_rows, classes)


@contextmanager
def failing_as(message: str) -> Iterator[None]:
    """Turn any exception into a RunError that starts with this message, since an estimator is the user's code."""
    try:
        yield
    except Exception as error:
        raise with_details(RunError(f"{message}: {early_cause(error)}."), private_text(error)) from error


def _threads(algorithm: Algorithm, cells: int) -> int:
    """Return the threads for the fit, which has this machine to itself."""
    if isinstance(algorithm, Blend):
        return max(_threads(member, cells) for member in algorithm.members)
    needs = algorithm.needs(cells)
    return joblib.cpu_count() if needs.patience is not None else min(needs.threads, joblib.cpu_count())


@contextmanager
def _keeping_random_state() -> Iterator[None]:
    """Restore the global random generators afterwards: fitting seeds them, and here they are the caller's."""
    numpy_state = np.random.get_state()
    python_state = random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
