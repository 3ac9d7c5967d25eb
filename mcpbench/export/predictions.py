"""The final's predictions, out of fold or on the user's own test rows, as rows that join to the table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.evaluation.predictions import Predictions
from mcpbench.export.manifest import FinishedRun
from mcpbench.export.stored_types import StoredTypes
from mcpbench.run_folder.tables import label
from mcpbench.sources.schema import id_role


def predictions_frame(run: FinishedRun, asked: str | None) -> pd.DataFrame:
    """Return all of `prediction_parts` as one frame."""
    # An id with gaps would otherwise become a float, and lose digits.
    return pa.concat_tables(prediction_parts(run, asked)).to_pandas(integer_object_nulls=True)


def prediction_parts(run: FinishedRun, asked: str | None) -> Iterator[pa.Table]:
    """Yield a table for each fold and each algorithm scored on it, or the one asked for. All have one schema."""
    if (final := run.manifest.final) is None:
        raise InputError("This run had no full-size comparison to take predictions from. Run again with `final: true`.")
    names = list(final.fits) if asked is None else [run.name(asked)]
    if not names or not all(name in final.fits for name in names):
        lacking = "No algorithm has" if asked is None else f"{asked!r} has no"
        raise InputError(f"{lacking} predictions: it failed, or was left behind at a smaller size.")
    types = StoredTypes(run)
    try:
        firsts = map(final.folds[0].read, names)
        margins = any(first.ranking is not None and not first.are_probabilities for first in firsts)
        yield from _parts(run, final.only(names), types, ["p", "margin"] if margins else ["p"])
    except FileNotFoundError:
        raise InputError(f"Files are missing from {run.manifest.work.url}. Run its command again first.") from None


def _parts(run: FinishedRun, final: Predictions, types: StoredTypes, prefixes: list[str]) -> Iterator[pa.Table]:
    classes = final.blocks.schema.classes
    labels = pa.array(list(types.labels().values()) or final.blocks.class_labels)
    by_class = [(f"{prefix}_{name}", prefix, code) for prefix in prefixes for code, name in enumerate(classes)]
    own = {"row", "fold", "algorithm", "actual", "predicted", *(column for column, *_ in by_class)}
    for index, fold in enumerate(final.folds):
        rows = fold.rows()
        order = np.argsort(rows.row)
        keys = {"row": pa.array(rows.row[order])}
        for name in run.manifest.data.id:
            text = pa.array(rows.carried[id_role(name)][order], pa.string())
            keys[f"id_{name}" if name in own else name] = types.restored(name, text)
        for name in fold.units:
            stored = fold.read(name)[order]
            columns = keys | {"fold": pa.repeat(label(index), len(order)), "algorithm": pa.repeat(name, len(order))}
            for column, values in (("actual", stored.actual), ("predicted", stored.predicted)):
                columns[column] = labels.take(values) if classes else pa.array(values, pa.float64())
            for column, prefix, code in by_class:
                if stored.ranking is not None and stored.are_probabilities == (prefix == "p"):
                    columns[column] = pa.array(stored.ranking[:, code], pa.float64())
                else:
                    columns[column] = pa.nulls(len(order), pa.float64())
            yield pa.table(columns)
