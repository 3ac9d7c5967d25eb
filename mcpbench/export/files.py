"""Write a model, a bundle and predictions to files, and report what was written."""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any

import joblib
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from mcpbench.errors import InputError
from mcpbench.export.bundle import make_bundle
from mcpbench.export.fit import ExportedModel, failing_as, fit_model
from mcpbench.export.manifest import FinishedRun, Manifest
from mcpbench.export.predictions import prediction_parts
from mcpbench.export.requirements import own_modules, packages_of, pickled
from mcpbench.export.targets import BundleFolder, ExportFile, ExportGuard, remove_killed_exports
from mcpbench.portable.text import listing
from mcpbench.report.sentences import plain, series
from mcpbench.report.verdict.headline import outcome_sentence
from mcpbench.run_folder.store import RunFolder
from mcpbench.sources.locations.paths import lies_in
from mcpbench.summary import Summary

_FORMULA = r"^([=@\t\r]|[-+].*[^\d.])"  # text that a spreadsheet would evaluate as a formula


def export(
    folder: RunFolder,
    model: str | None,
    predictions: str | None,
    algorithm: str | None,
    force: bool = False,
    bundle: str | None = None,
) -> Iterator[str]:
    """Write the files that were asked for, and yield lines for the user."""
    summary = folder.finished_summary()
    if (record := folder.record()) and record["data"] is None:
        held = "the verdict of `compare`" if "compared" in record else "scores that were made elsewhere"
        raise InputError(f"{folder.url} holds {held}, so it has no model and no predictions.")
    run = FinishedRun(Manifest.read(folder.work))
    if predictions and not predictions.lower().endswith((".csv", ".parquet")):
        raise InputError(f"--predictions must name a .csv or a .parquet file, not {predictions!r}.")
    guard = ExportGuard(folder, run, force)
    predictions_file = guard.checked_file(predictions) if predictions else None
    model_file = guard.checked_file(model) if model else None
    bundle_folder = BundleFolder(guard, bundle) if bundle else None
    files = [file for file in (predictions_file, model_file) if file]
    if len({file.url for file in files}) < len(files):
        raise InputError("--model and --predictions name the same file.")
    if bundle_folder and any(lies_in(file.url, bundle_folder.folder.url) for file in files):
        raise InputError("--model and --predictions must name files outside the folder of --bundle.")
    remove_killed_exports(folder, files)
    if predictions_file:
        yield from _write_predictions(run, algorithm, predictions_file)
    if model_file or bundle_folder:
        fitted = fit_model(run, algorithm)
        yield from _write_model(run, fitted, model_file) if model_file else ()
        yield from _write_bundle(run, fitted, summary, bundle_folder) if bundle_folder else ()
    if not (verdict := summary["verdict"])["proven"]:
        yield f"The run's outcome is {verdict['outcome']}, not ship. {plain(outcome_sentence(summary))}"


def export_bundle(
    folder: RunFolder, run: FinishedRun, summary: Summary, given: str, algorithm: str | None, force: bool
) -> None:
    """Write the bundle of a run that was made in this process, and so may hold live estimators."""
    target = BundleFolder(ExportGuard(folder, run, force), given)
    remove_killed_exports(folder)
    list(_write_bundle(run, fit_model(run, algorithm), summary, target))


def _described(run: FinishedRun, fitted: ExportedModel, what: str, modules: list[str]) -> Iterator[str]:
    extent = "all" if fitted.rows == fitted.table_rows else f"{fitted.rows:,} of the"
    tested = "" if run.manifest.data.test is None else ", test rows included"
    yield f"{what} is {fitted.name}, fitted on {extent} {fitted.table_rows:,} usable rows{tested}."
    if (threshold := fitted.model.threshold) is not None:
        yield f"It predicts the positive class above a threshold of {threshold:.4g}."
    if modules:
        yield f"It also imports your own {listing(modules)}."


def _write_model(run: FinishedRun, fitted: ExportedModel, target: ExportFile) -> Iterator[str]:
    with failing_as(f"{fitted.name!r} was fitted, but cannot be saved"):
        modules = pickled(fitted.model.get_params(deep=False))[1] | {"mcpbench", "numpy", "pandas", "sklearn"}
    with target.create() as file:
        joblib.dump(fitted.model, file)
    yield from _described(run, fitted, f"Model: {target.url}", own_modules(modules))
    packages = " ".join(f"{name}=={version}" for name, version in packages_of(modules).items())
    yield f"Load it with joblib.load, on Python {sys.version_info[0]}.{sys.version_info[1]} with {packages}"


def _write_bundle(run: FinishedRun, fitted: ExportedModel, summary: Summary, target: BundleFolder) -> Iterator[str]:
    with failing_as(f"{fitted.name!r} was fitted, but cannot be saved"):
        bundle = make_bundle(fitted, run.manifest, summary)
    target.write(bundle.files)
    yield from _described(run, fitted, f"Bundle: {target.folder.url}", bundle.own_modules)
    yield f"It needs {series(list(bundle.packages))}. Install its requirements.txt, and call load() in its predict.py."


def _write_predictions(run: FinishedRun, algorithm: str | None, target: ExportFile) -> Iterator[str]:
    parts = prediction_parts(run, algorithm)
    first = next(parts)
    rows = 0
    quoted = False
    as_csv = target.given.lower().endswith(".csv")
    writer_class = pyarrow.csv.CSVWriter if as_csv else pq.ParquetWriter
    schema = _no_formulas(first[:0]).schema if as_csv else first.schema
    with target.create() as file, writer_class(file, schema) as writer:
        for part in chain([first], parts):
            safe = _no_formulas(part) if as_csv else part
            rows += len(part)
            quoted = quoted or (as_csv and not safe.equals(part))
            writer.write_table(safe)
    yield f"Predictions: {target.url} has {rows:,} rows."
    if quoted:
        yield "Text that a spreadsheet would take for a formula has a ' before it. A .parquet file keeps it as it is."


def _no_formulas(table: pa.Table) -> pa.Table:
    def quoted(text: Any) -> Any:
        is_text = pa.types.is_string(text.type) or pa.types.is_large_string(text.type)
        return pc.replace_substring_regex(text, _FORMULA, r"'\1") if is_text else text

    return pa.table([quoted(column) for column in table.columns], quoted(pa.array(table.column_names)).to_pylist())
