"""From a YAML file or a mapping to a checked Config, with one plain line for each mistake."""

import os
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from mcpbench import limits
from mcpbench.config.model import Config, DataConfig, DesignConfig, algorithm_names
from mcpbench.errors import InputError, listing, suggestion
from mcpbench.storage import is_url

_SECTIONS: dict[str, type[BaseModel]] = {"data": DataConfig, "design": DesignConfig}


def is_config_file(location: str) -> bool:
    return location.lower().endswith((".yaml", ".yml", ".json"))


def absolute(location: str, base: Path) -> str:
    return location if is_url(location) else os.path.abspath(base / os.path.expanduser(location))


def read_config(path: Path) -> dict[str, Any]:
    """The file's settings, not yet checked, with a relative `data.path` taken from the file's own folder."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    if len(content) > limits.CONFIG_BYTES:
        raise InputError(f"The config {path} is over the limit of {limits.CONFIG_BYTES:,} bytes.")
    try:
        _check_extent(content, path)
        settings = YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line} is not valid YAML: {' '.join(str(error.problem).split())}.") from None
    except InputError:
        raise
    except (YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML in UTF-8: {' '.join(str(error).split())}.") from None
    if not isinstance(settings, dict):
        raise InputError(f"The config {path} must be a mapping with at least data.path and data.target.")
    data = settings.get("data")
    if isinstance(data, dict) and isinstance(data.get("path"), str) and data["path"]:
        data["path"] = absolute(data["path"], path.parent)
    return settings


def _check_extent(content: bytes, path: Path) -> None:
    """Measure depth and size from the parser's events, before aliases can multiply in memory."""
    open_collections: list[tuple[str | None, int]] = []
    anchored: dict[str, int] = {}
    values = 0
    for event in YAML(typ="safe", pure=True).parse(content):
        if isinstance(event, events.CollectionStartEvent):
            open_collections.append((event.anchor, values))
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = open_collections.pop()
            if anchor:
                anchored[anchor] = values - before
        elif isinstance(event, events.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_collections):
                raise InputError(f"The config {path} holds itself, through the alias *{event.anchor}.")
            values += anchored.get(event.anchor, 0)
        values += 1
        if len(open_collections) > limits.CONFIG_DEPTH:
            raise InputError(f"The config {path} is nested deeper than the limit of {limits.CONFIG_DEPTH} levels.")
        if values > limits.CONFIG_VALUES:
            raise InputError(f"The config {path} expands to more than the limit of {limits.CONFIG_VALUES:,} values.")


def override(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay keyword arguments over settings. A key of `data` or `design` may be given without its section."""
    merged = dict(settings)
    for key, value in changes.items():
        if value is None:
            continue
        section = next((name for name, model in _SECTIONS.items() if key in model.model_fields), None)
        if section:
            key, value = section, {key: value}
        elif key not in Config.model_fields:
            known = [*Config.model_fields, *DataConfig.model_fields, *DesignConfig.model_fields]
            raise InputError(f"Unknown setting {key!r}.{suggestion(key, known)}")
        if key in _SECTIONS and isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            value = {**merged[key], **value}
        if key == "algorithms" and not isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            value = {name: merged[key].get(name) for name in _algorithm_names(value)}  # keep the config's definitions
        merged[key] = value
    return merged


def _algorithm_names(names: Any) -> list[str]:
    try:
        return algorithm_names(names)
    except ValueError as error:
        raise InputError(f"algorithms: {error}.") from None


def parse(settings: Mapping[str, Any]) -> Config:
    given = {key: value for key, value in settings.items() if value is not None or key not in Config.model_fields}
    try:
        return Config.model_validate(given)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise InputError(_explain(first)) from None


def _explain(detail: Mapping[str, Any]) -> str:
    location = detail["loc"]
    where = ".".join(str(part) for part in location)
    match detail["type"]:
        case "extra_forbidden" | "invalid_key":
            return f"Unknown config key {where!r}.{_nearest_key(location)}"
        case "missing" if where == "data.target":
            return "Name the column to predict, with --target or the config key data.target."
        case "missing":
            return f"The config needs the key {where!r}."
        case "value_error":
            return f"{where}: {detail['ctx']['error']}."
        case _ if detail["input"] is None:
            return f"The config key {where!r} has no value."
        case "model_type" | "dict_type":
            problem = "should be a mapping of keys to values"
        case "tuple_type":
            problem = "should be a list"
        case "less_than_equal":
            problem = f"is over the limit of {detail['ctx']['le']:,}"
        case _:
            problem = detail["msg"].removeprefix("Input ")
    return f"{where}: {repr(detail['input'])[:60]} {problem}."


def _nearest_key(location: tuple[Any, ...]) -> str:
    model: Any = Config
    for part in location[:-1]:
        if part in model.model_fields and (inner := _model_in(model.model_fields[part].annotation)):
            model = inner
    key = str(location[-1])
    homes: dict[str, type[BaseModel]] = _SECTIONS | {"": Config}
    for section, other in homes.items():
        if key in other.model_fields:
            return f" It belongs under `{section}`." if section else " It belongs at the top level."
    return suggestion(key, model.model_fields) or f" The keys here are {listing(model.model_fields, 12)}."


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)
