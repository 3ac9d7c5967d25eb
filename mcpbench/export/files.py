"""Write a model and predictions to files, and report what was written."""

import io
import re
import sys
from collections.abc import Iterator
from importlib.metadata import packages_distributions, version
from itertools import chain
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
import joblib
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from mcpbench.config.addresses import refuse_credentials
from mcpbench.config.file import absolute
from mcpbench.errors import InputError, RunError, listing
from mcpbench.export.fit import fit_model
from mcpbench.export.manifest import FinishedRun, Manifest
from mcpbench.export.predictions import prediction_parts
from mcpbench.export.table_model import TableModel
from mcpbench.redaction import early_cause, private_text, with_details
from mcpbench.report.sentences import plain
from mcpbench.report.verdict.headline import headline
from mcpbench.run_folder.exports import ExportFile, remove_killed_exports
from mcpbench.run_folder.store import RunFolder
from mcpbench.sources.locations.detection import main_file
from mcpbench.sources.locations.paths import canonical, lies_in
from mcpbench.storage.folder import is_url

_FORMULA = r"^([=@\t\r]|[-+].*[^\d.])"  # text that a spreadsheet would evaluate as a formula


def export(
    folder: RunFolder, model: str | None, predictions: str | None, algorithm: str | None, force: bool = False
) -> Iterator[str]:
    """Write the files that were asked for, and yield lines for the user."""
    summary = folder.finished_summary()
    if (record := folder.record()) and record["data"] is None:
        held = "the verdict of `compare`" if "compared" in record else "scores that were made elsewhere"
        raise InputError(f"{folder.url} holds {held}, so it has no model and no predictions.")
    run = FinishedRun(Manifest.read(folder.work))
    if predictions and not predictions.lower().endswith((".csv", ".parquet")):
        raise InputError(f"--predictions must name a .csv or a .parquet file, not {predictions!r}.")
    predictions_file = _checked_file(predictions, folder, run, force) if predictions else None
    model_file = _checked_file(model, folder, run, force) if model else None
    if predictions_file and model_file and predictions_file.url == model_file.url:
        raise InputError("--model and --predictions name the same file.")
    remove_killed_exports(folder, [file for file in (predictions_file, model_file) if file])
    if predictions_file:
        yield from _write_predictions(run, algorithm, predictions_file)
    if model_file:
        yield from _write_model(run, algorithm, model_file)
    if not (verdict := summary["verdict"])["proven"]:
        yield f"The run's outcome is {verdict['outcome']}, not ship. {plain(headline(summary))}"


def _checked_file(given: str, folder: RunFolder, run: FinishedRun, force: bool) -> ExportFile:
    """Return the file to write, if it may be written. Not even --force replaces the run's data."""
    try:
        url = absolute(refuse_credentials(given), Path.cwd())
        real = canonical(url)
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot use that file's address: {error}.") from None
    file = ExportFile(folder, given, url if is_url(real) else real, force)
    data = [re.sub(r"/metadata/[^/]*\.metadata\.json$", "", run.manifest.data.path)]  # an Iceberg table's whole folder
    if file.exists():  # a data file may lie outside the data's folder, behind a link or in a lake table's log
        data += [source.url for source in run.source().files]
    if any(lies_in(path, location) for path in {real, main_file(real)} for location in data):
        raise InputError(f"{given} would change the run's data. Choose another file.")
    file.check()
    return file


def _write_model(run: FinishedRun, algorithm: str | None, target: ExportFile) -> Iterator[str]:
    fitted = fit_model(run, algorithm)
    try:
        packages, modules = requirements(fitted.model)
    except Exception as error:  # the model may hold anything
        failure = RunError(f"{fitted.name!r} was fitted, but cannot be saved: {early_cause(error)}.")
        raise with_details(failure, private_text(error)) from error
    with target.create() as file:
        joblib.dump(fitted.model, file)
    extent = "all" if fitted.rows == fitted.table_rows else f"{fitted.rows:,} of the"
    tested = "" if run.manifest.data.test is None else ", test rows included"
    yield f"Model: {target.url} is {fitted.name}, fitted on {extent} {fitted.table_rows:,} usable rows{tested}."
    if (threshold := fitted.model.threshold) is not None:
        yield f"It predicts the positive class above a threshold of {threshold:.4g}."
    yield f"Load it with joblib.load, on Python {sys.version_info[0]}.{sys.version_info[1]} with {' '.join(packages)}"
    if modules:
        yield f"It also imports your own {listing(modules)}."


def requirements(model: TableModel) -> tuple[list[str], list[str]]:
    """Return what loading the model imports: installed packages, as pip names them, and the user's own modules."""
    imported = {"mcpbench", "numpy", "pandas", "sklearn"}

    class ImportRecorder(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type | FunctionType):
                imported.add((value.__module__ or "__main__").partition(".")[0])
            return super().reducer_override(value)

    ImportRecorder(io.BytesIO()).dump(model.get_params(deep=False))
    imported -= {"__main__", *sys.stdlib_module_names}
    installed = {**packages_distributions(), "mcpbench": ["mcpbench"]}  # an editable install lists no modules
    packages = sorted({f"{name}=={version(name)}" for module in imported for name in installed.get(module, ())})
    return packages, sorted(imported - set(installed))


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
