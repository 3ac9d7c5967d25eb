"""A request for a run, checked as far as it can be in a second, before any cluster or server starts."""

import io
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcpbench import seeds
from mcpbench.algorithms.identity import identify
from mcpbench.algorithms.names import only_built_in
from mcpbench.config.file import absolute, is_config_file, read_config
from mcpbench.config.load import override, parse
from mcpbench.config.model import Config, refuse_credentials
from mcpbench.data.source import Source, open_source
from mcpbench.design.plan import Plan, plan
from mcpbench.errors import InputError, listing, suggestion
from mcpbench.imports import resolve
from mcpbench.metrics.catalog import check_metric_name, is_import_path
from mcpbench.pipeline.store import RunFolder, storage_errors
from mcpbench.storage import Folder, is_url

if TYPE_CHECKING:
    from mcpbench.algorithms.roster import Algorithm

DEFAULT_PARENT = "runs"
MOST_WORKERS = 1024
_INPUT = "input.parquet"


@dataclass(frozen=True)
class Job:
    config: Config
    source: Source
    out: RunFolder
    title: str
    workers: int | None = None
    scheduler: str | None = None
    command: str | None = None
    content: bytes | None = field(default=None, repr=False)  # a DataFrame, as Parquet

    def staged(self, work: Folder) -> "Job":
        """Workers cannot see a DataFrame in the driver's memory, so it is stored where they can."""
        if self.content is None:
            return self
        work.write(_INPUT, self.content)
        config = _reading(self.config, work.address(_INPUT))
        source = replace(open_source(config.data), fingerprint=self.source.fingerprint)
        return replace(self, config=config, source=source, content=None)

    def plan(self, **table: Any) -> Plan:
        """The design for a table of these counts, which may also fix sizes."""
        config = self.config
        asked = config.design.model_dump() | table
        return plan(**asked, margin=config.margin, alpha=config.alpha, by_time=config.data.time is not None)


def prepare(
    config_or_data: Any,
    settings: Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    command: str | None = None,
) -> Job:
    """`config_or_data` is a config file or mapping, a table's location, or a DataFrame."""
    if workers is not None and scheduler is not None:
        raise InputError("Give --workers for a local cluster or --scheduler for a running one, not both.")
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MOST_WORKERS):
        raise InputError(f"--workers must be a whole number from 1 to {MOST_WORKERS:,}, not {workers!r}.")
    given, title, frame = _interpret(config_or_data)
    config = parse(override(given, settings))
    check_metric_name(config)
    title = title or _stem(config.data.path)
    folder = None if out is None else run_folder(out)
    content = None if frame is None else _as_parquet(frame)
    with storage_errors():
        if content is None:
            config = _reading(config, absolute(config.data.path, Path.cwd()))
            source = open_source(config.data)
        else:
            with tempfile.TemporaryDirectory() as scratch:
                Folder(scratch).write(_INPUT, content)
                source = open_source(_reading(config, f"{scratch}/{_INPUT}").data)
            # By content: a large file's fingerprint would hold the time at which it was written.
            source = replace(source, fingerprint=source.fingerprint | {"digest": sha256(content).hexdigest()})
        folder = folder or _default_folder(title, config, source.fingerprint)
        if folder.url.startswith(f"{config.data.path.rstrip('/')}/"):
            raise InputError(f"The run folder {folder.url} is inside the data folder. Choose another --out.")
        folder.check_resumes(config, source.fingerprint)
    job = Job(config, source, folder, title, workers, scheduler, command, content)
    _check_size(job)
    _check_algorithms(config)
    return job


def run_folder(out: str | os.PathLike[str]) -> RunFolder:
    try:
        folder = Folder(absolute(refuse_credentials(os.fspath(out)), Path.cwd()))
        folder.locate()
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot use that folder's address: {error}.") from None
    return RunFolder(folder)


def _reading(config: Config, path: str) -> Config:
    return config.model_copy(update={"data": config.data.model_copy(update={"path": path})})


def _interpret(config_or_data: Any) -> tuple[Mapping[str, Any], str | None, Any]:
    """The settings, a name for the run, and the DataFrame if one was given."""
    if isinstance(config_or_data, Mapping):
        _import_from(Path.cwd())
        data = config_or_data.get("data")
        if isinstance(data, Mapping) and isinstance(data.get("path"), os.PathLike):
            config_or_data = {**config_or_data, "data": {**data, "path": os.fspath(data["path"])}}
        return config_or_data, None, None
    if not isinstance(config_or_data, str | os.PathLike):
        _import_from(Path.cwd())
        return {"data": {"path": "DataFrame"}}, "table", config_or_data
    location = os.fspath(config_or_data)
    if not is_config_file(location):
        _import_from(Path.cwd())
        return {"data": {"path": location}}, None, None
    if is_url(location):
        raise InputError("A config must be a local file; its data.path may be a URL.")
    path = Path(absolute(location, Path.cwd()))
    _import_from(path.parent, Path.cwd())
    return read_config(path), None, None


def _import_from(*folders: Path) -> None:
    """Let an import path name a module beside the config or in the working folder. Installed ones come first."""
    sys.path += [str(folder) for folder in dict.fromkeys(folders) if str(folder) not in sys.path]


def _as_parquet(frame: Any) -> bytes:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not isinstance(frame, pd.DataFrame | pa.Table):
        raise InputError(f"Give a config, a table's path or a pandas DataFrame, not a {type(frame).__name__}.")
    try:
        table = frame if isinstance(frame, pa.Table) else pa.Table.from_pandas(frame, preserve_index=False)
        buffer = io.BytesIO()
        pq.write_table(table, buffer, row_group_size=250_000)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        cause = "; ".join(map(str, error.args))
        raise InputError(f"The DataFrame cannot be read as a table ({cause}). Give each column one type.") from None
    return buffer.getvalue()


def _stem(location: str) -> str:
    parts = [part for part in location.split("/") if part.strip(".") and not re.search(r"[*?\[]", part)]
    return re.sub(r"(\.[A-Za-z0-9]+)+$", "", parts[-1]) or parts[-1] if parts else "table"


def _default_folder(title: str, config: Config, fingerprint: Any) -> RunFolder:
    """Named after all that cannot change within a folder: the same command resumes, and another starts afresh."""
    data = config.data.model_dump(mode="json", exclude={"path"})
    name = re.sub(r"[^\w.-]+", "-", f"{title}-{config.data.target}")[:80]
    digest = seeds.digest(fingerprint, data, config.design.model_dump(), config.seed)[:6]
    return run_folder(f"{DEFAULT_PARENT}/{name}-{digest}")


def _check_size(job: Job) -> None:
    """The footers' row count is an upper bound on the usable rows, so a design that it cannot fill never fits."""
    if job.source.rows is not None:
        job.plan(rows=job.source.rows, columns=1, class_counts={}, metric="error", algorithms=2, groups=None)


def _check_algorithms(config: Config) -> None:
    if config.algorithms:
        check_champion(config, list(config.algorithms))
    if not only_built_in(config):  # those are built while the workers start
        provisional_roster(config)
    if config.metric and is_import_path(config.metric):
        from mcpbench.metrics.scorer import load_scorer

        load_scorer(config.metric)


def check_champion(config: Config, names: list[str]) -> None:
    if config.gate and (champion := config.gate.champion) not in names:
        raise InputError(f"gate.champion {champion!r} is not one of {listing(names)}.{suggestion(champion, names)}")


def provisional_roster(config: Config) -> "list[Algorithm]":
    """The task is not known for certain until the target is counted, so what suits either task passes here."""
    from mcpbench.algorithms.roster import roster  # loads scikit-learn, so it comes after the quick checks

    try:
        return roster(config, config.data.task or "classification")
    except InputError:
        if config.data.task is None:
            with suppress(InputError):
                return roster(config, "regression")
        raise


def user_code(config: Config) -> tuple[tuple[str, ...], dict[str, str]]:
    """The config's import paths, and the digest of each module that its estimators and its scorer come from."""
    algorithms = [] if only_built_in(config) else provisional_roster(config)
    sources = {module: digest for algorithm in algorithms for module, digest in algorithm.sources.items()}
    named = [config.metric, *(algorithm.entry.estimator for algorithm in algorithms)]
    paths = tuple(name for name in named if isinstance(name, str) and is_import_path(name))
    for path in paths:
        sources |= identify(resolve(path))[1]
    return paths, sources
