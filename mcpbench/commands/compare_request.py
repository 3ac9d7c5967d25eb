"""A request to compare trained models, checked before the table is read."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcpbench import limits
from mcpbench.commands.run.job import interpret, stem
from mcpbench.config.file import absolute
from mcpbench.config.load import override, parse_as
from mcpbench.config.model import Config, DataConfig, FinalConfig, GateConfig, SharedConfig, algorithm_names, as_switch
from mcpbench.errors import InputError, suggestion
from mcpbench.metrics.names import built_in, check_metric
from mcpbench.portable.loading import DESCRIPTION, load_folder
from mcpbench.portable.text import as_text, listing
from mcpbench.redaction import one_line
from mcpbench.sources.readers import open_source
from mcpbench.sources.source import Source
from mcpbench.task import Task
from mcpbench.trained.fitted_features import bundle_description, comes_from, first_estimator, fitted_features

_FLAGS = {
    f"data.{key}": f"--{key}" for key in ("target", "positive", "group", "time", "weight", "exposure", "segments")
}
_GATE_FLAGS = {f"gate.{key}": f"--{key}" for key in GateConfig.model_fields}


class CompareData(DataConfig):
    """The table of a comparison. Its `include` lists the columns that any model reads, and there may be none."""

    needs_features = False
    key_names = _FLAGS | {"data.include": "--predictions, `include` or a model"}


class CompareConfig(SharedConfig):
    """The config of a comparison. Of `final`, it has only the periods."""

    key_names = _FLAGS | _GATE_FLAGS | {"final.periods": "--periods", "threshold": "--threshold"}
    data: CompareData
    final: FinalConfig = FinalConfig()


@dataclass(frozen=True)
class CompareRequest:
    """The models to compare, and the opened table."""

    config: CompareConfig
    source: Source
    title: str
    columns: list[str]  # of predictions
    models: Mapping[str, Any]
    frame: Any  # the user's pandas DataFrame, from which fitted models predict
    classes: list[str] | None  # the labels of the class numbers 0, 1, ... in fitted models

    @property
    def names(self) -> list[str]:
        return [*self.columns, *self.models]


def prepare_comparison(table: Any, predictions: Any, models: Any, settings: Mapping[str, Any]) -> CompareRequest:
    """Check a request and open its table, which is a location, a table in memory or a config."""
    columns = _columns(predictions)
    models = _models(models)
    names = [*columns, *models]
    if not 2 <= len(set(names)) == len(names) <= limits.ALGORITHMS:
        raise InputError(
            f"Name from 2 to {limits.ALGORITHMS} models, each once: columns with --predictions a,b, or fitted `models`."
        )
    given, title, frame = interpret(table)
    classes = _classes(settings.get("classes"))
    config = _config(override(given, {**settings, "classes": None}))
    for role, name in config.gate.named.items() if config.gate else ():
        if name not in names:
            raise InputError(f"--{role} {name!r} is not one of {listing(names)}.{suggestion(name, names)}")
    exposure = _exposure_of(models) if models and config.data.exposure is None else config.data.exposure
    path = absolute(config.data.path, Path.cwd()) if frame is None else config.data.path
    data = config.data.model_copy(update={"exposure": exposure, "path": path})
    config = config.model_copy(update={"data": data})
    pandas = sys.modules.get("pandas")
    is_pandas = pandas is not None and isinstance(frame, pandas.DataFrame)
    source = _open_table(config, columns, models, frame, is_pandas)
    title = title or stem(config.data.path)
    return CompareRequest(config, source, title, columns, models, frame if is_pandas else None, classes)


def _config(settings: Mapping[str, Any]) -> CompareConfig:
    """Return the validated config. Raise if it has a key that only a run can use."""
    run_only = Config.model_fields.keys() - CompareConfig.model_fields.keys()
    unused = sorted(key for key in run_only if settings.get(key) is not None)
    if isinstance(data := settings.get("data"), Mapping):
        unused += [key for key in ("split", "test", "known") if data.get(key) is not None]
    if isinstance(final := settings.get("final"), Mapping):
        unused += sorted(final.keys() & FinalConfig.model_fields.keys() - {"periods"})
    elif as_switch(final) is False:
        unused.append("final")
    if unused:
        raise InputError(f"compare fits nothing, so {listing(unused)} would have no effect. Leave that out.")
    config = parse_as(CompareConfig, settings)
    check_metric(config.metric, config.margin, has_costs=bool(config.costs))
    return config


def _exposure_of(models: Mapping[str, Any]) -> str | None:
    """Return the exposure that exported models apply. Without it, the baseline would be too easy to beat."""
    from mcpbench.algorithms.for_metric.outputs import Exposure  # loads scikit-learn

    outputs = [getattr(model, "output", None) for model in models.values()]
    of_bundles = filter(None, (bundle_description(model).get("exposure") for model in models.values()))
    columns = sorted(
        {own.column for own in outputs if isinstance(own, Exposure)} | {own["column"] for own in of_bundles}
    )
    if len(columns) > 1:
        raise InputError(f"The models have different exposures, {listing(columns)}. Give the baseline's as `exposure`.")
    return columns[0] if columns else None


def _open_table(
    config: CompareConfig, columns: Sequence[str], models: Mapping[str, Any], frame: Any, is_pandas: bool
) -> Source:
    """Open the table with only the columns that are needed. Fitted models read a pandas DataFrame directly."""
    data = config.data
    carried = [
        name for name in (data.target, *data.group_columns, data.time, data.weight, data.exposure) if name is not None
    ]
    if both := [name for name in columns if name in carried]:
        raise InputError(
            f"{both[0]!r} cannot be a column of predictions and the target, group, time, weight or exposure too."
        )
    include = [*columns, *(data.include or ())]
    needs_all = False
    if is_pandas:
        frame = frame.rename(columns=str)
        needed = dict.fromkeys([*carried, *data.segments, *include])
        names_others = data.where or data.categorical or data.ordinal or data.exclude or data.id
        if needed.keys() <= set(frame) and not names_others:
            frame = frame[list(needed)]
    else:
        # A model may need any column if it names none, or spells them in its own way, as LightGBM does.
        features = list(map(fitted_features, models.values()))
        needs_all = None in features and data.include is None
        needs_all |= any(comes_from(first_estimator(model), "lightgbm") for model in models.values())
        include += [name for own in features for name in own or () if name not in carried]
    metric = built_in(config.metric) if isinstance(config.metric, str) else None
    if metric and metric.task is Task.CLASSIFICATION and data.exposure is not None:
        raise InputError(f"--exposure is for counts or amounts, but {metric.name} is for classes. Leave it out.")
    changes = {
        "task": data.task or (metric and metric.task),
        "include": None if needs_all else tuple(dict.fromkeys(include)),
        "exclude": tuple(name for name in data.exclude if name not in (columns if needs_all else include)),
    }
    return open_source(data.model_copy(update=changes), frame=frame)


def _columns(predictions: Any) -> list[str]:
    try:
        listed = () if predictions is None else predictions
        return algorithm_names(listed if isinstance(listed, str) else [*listed])
    except (TypeError, ValueError) as error:
        twice = f": {error}" if "twice" in str(error) else ""
        raise InputError(f"--predictions must list the names of columns{twice}.") from None


def _models(models: Any) -> Mapping[str, Any]:
    models = {} if models is None else models
    if not isinstance(models, Mapping) or not all(isinstance(name, str) and name for name in models):
        raise InputError("`models` must map names to fitted estimators, or to the folders of bundles.")
    models = {name: _bundle(name, own) if isinstance(own, str | os.PathLike) else own for name, own in models.items()}
    if unable := [name for name, model in models.items() if not hasattr(model, "predict")]:
        raise InputError(f"The model {unable[0]!r} has no `predict`; put predictions in a column of the table instead.")
    return models


def _bundle(name: str, folder: str | os.PathLike[str]) -> Any:
    path = Path(folder).expanduser()
    if not (path / DESCRIPTION).is_file():
        raise InputError(
            f"The model {name!r} is given as {os.fspath(folder)}, which is not the local folder of a bundle. "
            "Load any other model yourself, and give the object."
        )
    try:
        return load_folder(path)
    except Exception as error:  # it runs the bundle's code
        raise InputError(
            f"The bundle {name!r} could not be loaded ({one_line(error)}). See its requirements.txt for what it needs."
        ) from error


def _classes(classes: Any) -> list[str] | None:
    if classes is None:
        return None
    given = classes.tolist() if hasattr(classes, "tolist") else classes
    labels = [str(as_text(label)) for label in given] if isinstance(given, list | tuple) else []
    if not 2 <= len(set(labels)) == len(labels):
        raise InputError(
            "`classes` must list two or more labels, each once, in the order of the models' class numbers."
        )
    return labels
