"""From a mapping of settings to a checked Config, with one plain line for each mistake."""

import typing
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from mcpbench.config.model import Config, DataConfig, DesignConfig, FinalConfig, algorithm_names
from mcpbench.errors import InputError, listing, suggestion

_SECTIONS: dict[str, type[BaseModel]] = {"data": DataConfig, "design": DesignConfig, "final": FinalConfig}


def override(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay keyword arguments over settings. A key of `data`, `design` or `final` may be given bare."""
    merged = dict(settings)
    for key, value in changes.items():
        if value is None:
            continue
        section = next((name for name, model in _SECTIONS.items() if key in model.model_fields), None)
        if section:
            key, value = section, {key: value}
        elif key not in Config.model_fields:
            known = [
                *Config.model_fields,
                *DataConfig.model_fields,
                *DesignConfig.model_fields,
                *FinalConfig.model_fields,
            ]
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
            return f"{where}{where and ': '}{detail['ctx']['error']}."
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
    is_private = "params" in location or (location[:1] == ("algorithms",) and len(location) < 3)
    return f"{where}: {'its value' if is_private else repr(detail['input'])[:60]} {problem}."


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
