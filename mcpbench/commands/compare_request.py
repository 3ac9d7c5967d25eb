"""A request to compare trained models, checked before the table is read."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcpbench import limits
from mcpbench.commands.run.job import check_named_algorithms, interpret, stem
from mcpbench.config.file import absolute
from mcpbench.config.load import override, parse
from mcpbench.config.model import Config, DataConfig, algorithm_names, as_text
from mcpbench.errors import InputError, listing
from mcpbench.metrics.catalog import METRICS, check_metric
from mcpbench.sources.readers import open_source
from mcpbench.sources.source import Source
from mcpbench.trained.fitted_features import comes_from, first_estimator, fitted_features

_FLAGS = {f"data.{key}": f"--{key}" for key in ("target", "positive", "group", "time", "weight", "segments")}
_FLAGS |= {"gate.champion": "--champion", "final.periods": "--periods"}
_ROW = "(row)"  # a table must have one feature, and fitted models may need none that is stored


@dataclass(frozen=True)
class Comparison:
    config: Config
    source: Source
    title: str
    columns: list[str]  # of predictions
    models: Mapping[str, Any]
    frame: Any  # the user's pandas DataFrame, from which fitted models predict
    classes: list[str] | None  # the labels of the class numbers 0, 1, ... in fitted models

    @property
    def names(self) -> list[str]:
        return [*self.columns, *self.models]


def as_flags(message: str) -> str:
    """A message about a run's settings, with the flags that `compare` has in place of their config keys."""
    message = message.replace("data.include names", "A column of predictions or a model's feature is")
    return re.sub(r"(?<![\w/'.-])(?:data|gate|final)\.\w+", lambda key: _FLAGS.get(key[0], key[0]), message)


def prepare_comparison(table: Any, predictions: Any, models: Any, settings: Mapping[str, Any]) -> Comparison:
    """Check a request and open its table, which is a location, a table in memory or a config."""
    columns, models = _columns(predictions), _models(models)
    names = [*columns, *models]
    if not 2 <= len(set(names)) == len(names) <= limits.ALGORITHMS:
        raise InputError(
            f"Name from 2 to {limits.ALGORITHMS} models, each once: columns with --predictions a,b, or fitted `models`."
        )
    given, title, frame = interpret(table)
    classes = _classes(settings.get("classes"))
    config = parse(override(given, {key: value for key, value in settings.items() if key != "classes"}))
    _refuse_unused(config)
    check_metric(config.metric, config.margin, has_costs=bool(config.costs))
    check_named_algorithms(config, names)
    data = config.data
    carried = [name for name in (data.target, data.group, data.time, data.weight) if name is not None]
    if both := [name for name in columns if name in carried]:
        raise InputError(f"{both[0]!r} cannot be a column of predictions and the target, group, time or weight too.")
    task = data.task or (
        METRICS[config.metric].task if isinstance(config.metric, str) and config.metric in METRICS else None
    )
    named = list(map(fitted_features, models.values()))
    include: list[str] | None = [*columns, *(data.include or ())]
    if frame is None:
        data = data.model_copy(update={"path": absolute(data.path, Path.cwd())})
    pandas, stored = sys.modules.get("pandas"), frame
    if pandas and isinstance(frame, pandas.DataFrame):
        include = include or [_ROW]
        stored = _needed(frame, data, [*carried, *data.segments, *columns, *(data.include or ())])
    else:
        frame = None
        # A model may need any column if it names none, or spells them in its own way, as LightGBM does.
        renames = any(comes_from(first_estimator(model), "lightgbm") for model in models.values())
        if renames or (None in named and data.include is None):
            include = None
        else:
            include = [*(include or ()), *(name for found in named for name in found or () if name not in carried)]
    exclude = tuple(name for name in data.exclude if name not in (include or columns))
    changes = {"task": task, "exclude": exclude, "include": include and tuple(dict.fromkeys(include))}
    source = open_source(data.model_copy(update=changes), frame=stored)
    config = config.model_copy(update={"data": data})
    return Comparison(config, source, title or stem(data.path), columns, models, frame, classes)


def _columns(predictions: Any) -> list[str]:
    try:
        return (
            []
            if predictions is None
            else algorithm_names(predictions if isinstance(predictions, str) else [*predictions])
        )
    except (TypeError, ValueError) as error:
        twice = f": {error}" if "twice" in str(error) else ""
        raise InputError(f"--predictions must list the names of columns{twice}.") from None


def _models(models: Any) -> Mapping[str, Any]:
    if models is None:
        return {}
    if not isinstance(models, Mapping) or not all(isinstance(name, str) and name for name in models):
        raise InputError("`models` must map names to fitted estimators.")
    if unable := [name for name, model in models.items() if not hasattr(model, "predict")]:
        raise InputError(f"The model {unable[0]!r} has no `predict`; put predictions in a column of the table instead.")
    return models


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


def _refuse_unused(config: Config) -> None:
    unused = sorted(
        config.model_fields_set & {"algorithms", "design", "feature_tests", "comparison", "minimal_features", "seed"}
    )
    unused += sorted(config.final.model_fields_set - {"periods"}) if config.final else []
    if config.final is None and "final" in config.model_fields_set:
        unused.append("final")
    if unused:
        raise InputError(f"compare fits nothing, so {listing(unused)} would have no effect. Leave that out.")


def _needed(frame: Any, data: DataConfig, needed: Sequence[str]) -> Any:
    """The columns to store. Fitted models get theirs from the frame itself, in the types that they have there."""
    named = frame.rename(columns=str)
    if set(needed) <= set(named) and not (data.where or data.categorical or data.ordinal or data.exclude or data.id):
        named = named[list(dict.fromkeys(needed))]
    return named.assign(**{_ROW: range(len(named))})
