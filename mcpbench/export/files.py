"""Write a model, a bundle and predictions to files, and report what was written."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import joblib
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from mcpbench.config.addresses import refuse_credentials
from mcpbench.config.file import absolute
from mcpbench.errors import InputError, RunError
from mcpbench.export.bundle import FIXED_NAMES, make_bundle
from mcpbench.export.fit import ExportedModel, fit_model
from mcpbench.export.manifest import FinishedRun, Manifest
from mcpbench.export.predictions import prediction_parts
from mcpbench.export.requirements import own_modules, packages_of, pickled
from mcpbench.portable.loading import DESCRIPTION
from mcpbench.portable.text import listing
from mcpbench.redaction import early_cause, private_text, with_details
from mcpbench.report.sentences import plain, series
from mcpbench.report.verdict.headline import outcome_sentence
from mcpbench.run_folder.exports import ExportFile, ExportFolder, remove_killed_exports
from mcpbench.run_folder.store import RunFolder
from mcpbench.sources.locations.detection import main_file
from mcpbench.sources.locations.paths import canonical, lies_in
from mcpbench.storage.folder import Folder, is_url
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
    checked_file = _file_checker(folder, run, force, in_bundle=False)
    predictions_file = checked_file(predictions) if predictions else None
    model_file = checked_file(model) if model else None
    bundle_folder = _checked_folder(bundle, folder, run, force) if bundle else None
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
    target = _checked_folder(given, folder, run, force)
    remove_killed_exports(folder, [])
    list(_write_bundle(run, fit_model(run, algorithm), summary, target))


def _address(given: str) -> tuple[str, str]:
    """Return the address to write to, and the one spelling of it by which addresses are compared."""
    try:
        url = absolute(refuse_credentials(given), Path.cwd())
        real = canonical(url)
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot use that file's address: {error}.") from None
    return url if is_url(real) else real, real


def _file_checker(folder: RunFolder, run: FinishedRun, force: bool, *, in_bundle: bool) -> Callable[[str], ExportFile]:
    """Return a function that gives a file to write, or refuses it. Not even --force replaces the run's data."""
    table = re.sub(r"/metadata/[^/]*\.metadata\.json$", "", run.manifest.data.path)  # an Iceberg table's whole folder
    data_files = cache(lambda: [source.url for source in run.source().files])

    def checked(given: str) -> ExportFile:
        url, real = _address(given)
        file = ExportFile(folder, given, url, force, in_bundle)
        # A data file may lie outside the data's folder, behind a link or in a lake table's log.
        data = [table, *(data_files() if file.exists() else ())]
        if any(lies_in(path, location) for path in {real, main_file(real)} for location in data):
            raise InputError(f"{given} would change the run's data. Choose another file.")
        file.check()
        return file

    return checked


def _checked_folder(given: str, folder: RunFolder, run: FinishedRun, force: bool) -> ExportFolder:
    """Return the folder for a bundle, if the files that every bundle has may be written there."""
    checked_file = _file_checker(folder, run, force, in_bundle=True)
    inside = f"{given.rstrip('/')}/"
    is_known = ExportFile(folder, given, _address(inside + DESCRIPTION)[0], force, in_bundle=True).is_remembered()
    place = Folder(_address(given)[0])
    target = ExportFolder(given, place, lambda name: checked_file(inside + name), DESCRIPTION, force, is_known)
    target.check(FIXED_NAMES)
    return target


@contextmanager
def _saving(fitted: ExportedModel) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the model may hold anything
        failure = RunError(f"{fitted.name!r} was fitted, but cannot be saved: {early_cause(error)}.")
        raise with_details(failure, private_text(error)) from error


def _described(run: FinishedRun, fitted: ExportedModel, what: str, modules: list[str]) -> Iterator[str]:
    extent = "all" if fitted.rows == fitted.table_rows else f"{fitted.rows:,} of the"
    tested = "" if run.manifest.data.test is None else ", test rows included"
    yield f"{what} is {fitted.name}, fitted on {extent} {fitted.table_rows:,} usable rows{tested}."
    if (threshold := fitted.model.threshold) is not None:
        yield f"It predicts the positive class above a threshold of {threshold:.4g}."
    if modules:
        yield f"It also imports your own {listing(modules)}."


def _write_model(run: FinishedRun, fitted: ExportedModel, target: ExportFile) -> Iterator[str]:
    with _saving(fitted):
        modules = pickled(fitted.model.get_params(deep=False))[1] | {"mcpbench", "numpy", "pandas", "sklearn"}
    with target.create() as file:
        joblib.dump(fitted.model, file)
    yield from _described(run, fitted, f"Model: {target.url}", own_modules(modules))
    packages = " ".join(f"{name}=={version}" for name, version in packages_of(modules).items())
    yield f"Load it with joblib.load, on Python {sys.version_info[0]}.{sys.version_info[1]} with {packages}"


def _write_bundle(run: FinishedRun, fitted: ExportedModel, summary: Summary, target: ExportFolder) -> Iterator[str]:
    with _saving(fitted):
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
