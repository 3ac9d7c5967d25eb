"""A request for a run, checked as far as it can be in a second, before any cluster or server starts."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcpbench.algorithms.identity import identify
from mcpbench.algorithms.names import only_built_in
from mcpbench.commands.default_folders import folder_for_run
from mcpbench.config.file import absolute, is_config_file, read_config
from mcpbench.config.load import override, override_by_flags, parse
from mcpbench.config.model import Config, DataConfig
from mcpbench.config.tuning import BLEND
from mcpbench.errors import InputError, suggestion
from mcpbench.execution.cluster import Scheduler, address_of
from mcpbench.metrics.catalog import ERROR
from mcpbench.metrics.names import check_metric, is_import_path, is_scorer
from mcpbench.partition.plan.layout import POOLED_ROWS, rows_of_a_fold_fit
from mcpbench.partition.plan.sizes import SizedDesign, plan
from mcpbench.portable.text import listing
from mcpbench.run_folder.store import RunFolder, run_folder, storage_errors
from mcpbench.sources.databases.query import Query
from mcpbench.sources.readers import open_source
from mcpbench.sources.schema import Grouping
from mcpbench.sources.source import Source
from mcpbench.storage.folder import Folder, is_url
from mcpbench.task import Task
from mcpbench.utils.imports import resolve

if TYPE_CHECKING:
    from mcpbench.algorithms.roster import Algorithm

MOST_WORKERS = 1024
_IN_MEMORY = "DataFrame"  # stands for data.path until the table is stored


@dataclass(frozen=True)
class Job:
    """A checked request: what to run, on which table, where, and into which folder."""

    config: Config
    source: Source
    out: RunFolder
    title: str
    workers: int | None = None
    scheduler: Scheduler = None
    command: str | None = None
    grouping: Grouping | None = None  # which rows `data.split` keeps together, once the profile has said so

    def with_roles(self, data: DataConfig) -> "Job":
        """Return the staged job with the split and the features of `data`."""
        return replace(self, config=self.config.model_copy(update={"data": data}), source=self.source.with_roles(data))

    def staged(self, work: Folder) -> "Job":
        """Return the job with its table stored where the workers can read it, if only the driver holds it now."""
        source = self.source.staged(work)
        config = _with_path(self.config, source.data.path) if self.config.data.path == _IN_MEMORY else self.config
        return replace(self, config=config, source=source)

    def plan(self, **table: Any) -> SizedDesign:
        """Return the design for a table of these counts. `table` may also fix the design's sizes."""
        config = self.config
        asked = config.design.model_dump() | table
        by_time = config.data.split_choice["kind"] == "time"
        final_rows = None
        if final := config.final:
            most_rows = table["rows"] if final.train_rows == "all" else final.set_rows or POOLED_ROWS
            final_rows = min(most_rows, rows_of_a_fold_fit(table["rows"]))
        return plan(**asked, margin=config.margin, alpha=config.alpha, by_time=by_time, final_rows=final_rows)


def prepare(
    config_or_data: Any,
    settings: Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    command: str | None = None,
) -> Job:
    """Check a request and make it a job. `config_or_data` is a config file or mapping, a location, or a DataFrame."""
    if workers is not None and scheduler is not None:
        raise InputError("Give --workers for a local cluster or --scheduler for a running one, not both.")
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MOST_WORKERS):
        raise InputError(f"--workers must be a whole number from 1 to {MOST_WORKERS:,}, not {workers!r}.")
    if scheduler is not None:
        address_of(scheduler)
    given, title, frame = interpret(config_or_data)
    config = parse((override if command is None else override_by_flags)(given, settings))
    check_metric(config.metric, config.margin, has_costs=bool(config.costs))
    title = title or stem(config.data.path)
    folder = None if out is None else run_folder(out)
    with storage_errors():
        if frame is None:
            config = _with_path(config, absolute(config.data.path, Path.cwd()))
        source = _open_table(config, folder, frame)
        if folder is None:
            folder, source = _default_folder(title, config, source)
        source.check_out(folder.url)
        folder.check_resumes(config, source.fingerprint)
    job = Job(config, source, folder, title, workers, scheduler, command)
    _check_size(job)
    _check_algorithms(config)
    return job


def _default_folder(title: str, config: Config, source: Source) -> tuple[RunFolder, Source]:
    """Return the folder, and the source as it knows it. Declaring the split that a run found resumes that run."""
    fingerprint = source.fingerprint_without_split()
    undeclared = folder_for_run(title, config.model_copy(update={"data": config.data.with_split(None)}), fingerprint)
    if undeclared.offers(config.data):
        return undeclared, replace(source, fingerprint=fingerprint)
    return folder_for_run(title, config, source.fingerprint), source


def _open_table(config: Config, folder: RunFolder | None, frame: Any) -> Source:
    """Open the table as it is now, unless an unfinished run must resume on the snapshot or query result that it read.

    A query may give a finished run's rows in another order. They are then read in their stored order, since the
    blocks depend on it.
    """
    record = folder.run_record() if folder else None
    if folder is None or record is None:
        return open_source(config.data, frame=frame)
    earlier = record["data"]
    if not folder.is_finished():
        return open_source(config.data, earlier, folder.work, frame)
    source = open_source(config.data, frame=frame)
    if isinstance(source, Query) and source.fingerprint != earlier and source.has_stored_rows(earlier, folder.work):
        return replace(open_source(config.data, earlier, folder.work), notices=source.notices)
    return source


def _with_path(config: Config, path: str) -> Config:
    return config.model_copy(update={"data": config.data.model_copy(update={"path": path})})


def interpret(config_or_data: Any) -> tuple[Mapping[str, Any], str | None, Any]:
    """Return the settings, a name for the run, and the DataFrame if one was given."""
    if isinstance(config_or_data, str | os.PathLike) and is_config_file(location := os.fspath(config_or_data)):
        if is_url(location):
            raise InputError("A config must be a local file; its data.path may be a URL.")
        path = Path(absolute(location, Path.cwd()))
        _import_from(path.parent, Path.cwd())
        return read_config(path), None, None
    _import_from(Path.cwd())
    if isinstance(config_or_data, str | os.PathLike):
        return {"data": {"path": os.fspath(config_or_data)}}, None, None
    if not isinstance(config_or_data, Mapping):
        return {"data": {"path": _IN_MEMORY}}, "table", config_or_data
    data = config_or_data.get("data")
    if isinstance(data, Mapping) and isinstance(data.get("path"), os.PathLike):
        config_or_data = {**config_or_data, "data": {**data, "path": os.fspath(data["path"])}}
    return config_or_data, None, None


def _import_from(*folders: Path) -> None:
    """Let an import path name a module beside the config or in the working folder. Installed ones come first."""
    sys.path += [str(folder) for folder in dict.fromkeys(folders) if str(folder) not in sys.path]


def stem(location: str) -> str:
    """Return a table's name: the last part of its location that is not a glob, without its extensions."""
    location = re.sub(r"/metadata/[^/]*\.metadata\.json$", "", location)  # an Iceberg table is named after its folder
    location = re.sub(r"\?\w+=.*", "", location)
    parts = [part for part in location.split("/") if part.strip(".") and not re.search(r"[*?\[]", part)]
    return re.sub(r"(\.[A-Za-z0-9]+)+$", "", parts[-1]) or parts[-1] if parts else "table"


def _check_size(job: Job) -> None:
    """Refuse a design that needs more rows than the files' footers count. The usable rows can only be fewer."""
    if job.source.rows is not None and job.config.data.test is None:  # its sides have yet to be counted
        job.plan(rows=job.source.rows, columns=1, class_counts={}, metric=ERROR, algorithms=2, groups=None)


def _check_algorithms(config: Config) -> None:
    if config.algorithms:
        check_named_algorithms(config, list(config.algorithms))
    if not only_built_in(config):  # those are built while the workers start
        provisional_roster(config)
    if is_scorer(config.metric):
        from mcpbench.metrics.scorer import load_scorer

        load_scorer(config.metric, weighted=config.data.weight is not None)


def check_named_algorithms(config: Config, names: list[str]) -> None:
    """Refuse a key that names an algorithm which the run does not have."""
    named = [(f"gate.{role}", name) for role, name in config.gate.named.items()] if config.gate else []
    if not isinstance(config.minimal_features, bool):
        named += [("minimal_features:", name) for name in config.minimal_features]
    names = [*names, BLEND] if config.blends else names
    for key, name in named:
        if name not in names:
            raise InputError(f"{key} {name!r} is not one of {listing(names)}.{suggestion(name, names)}")


def provisional_roster(config: Config) -> "list[Algorithm]":
    """Build the algorithms for either task, since which it is may not be known until the target is counted."""
    from mcpbench.algorithms.roster import roster  # loads scikit-learn, so it comes after the quick checks

    try:
        return roster(config, config.data.task or Task.CLASSIFICATION)
    except InputError:
        if config.data.task is None:
            with suppress(InputError):
                return roster(config, Task.REGRESSION)
        raise


def user_code(config: Config) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the config's import paths, and the digest of each module that its estimators and its scorer come from."""
    algorithms = [] if only_built_in(config) else provisional_roster(config)
    sources = {module: digest for algorithm in algorithms for module, digest in algorithm.sources.items()}
    named = [config.metric, *(algorithm.entry.estimator for algorithm in algorithms)]
    paths = tuple(name for name in named if is_import_path(name))
    for path in paths:
        sources |= identify(resolve(path))[1]
    if callable(config.metric):
        sources |= identify(config.metric)[1]
    return paths, sources
