"""Merge and validate settings into a Config, and explain any mistake in one line."""

import itertools
import typing
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mcpbench.config.model import SPLIT_KEYS, SWITCHES, Config, SharedConfig, algorithm_names, as_list, as_switch
from mcpbench.errors import InputError, suggestion
from mcpbench.portable.text import listing

KeyPath = tuple[Any, ...]  # the keys that lead to a setting, such as ("data", "csv", "decimal")
C = TypeVar("C", bound=SharedConfig)

_BARE_SECTIONS = ("data", "design", "final", "gate")  # a key that two of them have belongs to the first


def override(settings: Mapping[str, Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings overridden by keyword arguments, key by key, so that their order never matters.

    A key of `data`, `design`, `final` or `gate` may be given bare. A keyword that is None counts as not given, and
    two keywords that contradict each other are refused.
    """
    changes: dict[KeyPath, Any] = {}
    for keyword, given in keywords.items():
        for path, value in () if given is None else _flattened(_path_of(keyword), given):
            if path in changes and repr(changes[path]) != repr(value):
                raise InputError(f"{_dotted(path)} is given twice, bare and in `{path[0]}`, with different values.")
            changes[path] = value
    for outer, inner in itertools.permutations(changes, 2):
        if inner[: len(outer)] == outer and changes[outer] != {}:
            raise InputError(f"{_dotted(inner)} would have no effect with {outer[-1]}={changes[outer]!r:.60}.")
    if ("data", "path") in changes and [path for path, _ in _flattened((), settings)] == [("data", "path")]:
        raise InputError("The table is given twice: as the first argument, and as `path`.")
    merged = dict(settings)
    for path, value in changes.items():
        merged = _with_value(merged, path, value)
    defined = settings.get("algorithms")
    if isinstance(defined, Mapping) and not isinstance(merged["algorithms"], Mapping):
        try:
            merged["algorithms"] = {name: defined.get(name) for name in algorithm_names(merged["algorithms"])}
        except ValueError as error:
            raise InputError(f"algorithms: {error}.") from None
    return merged


def override_by_flags(settings: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings overridden by a command's flags.

    --exclude and --known add to the config's lists, so that naming one more leak never brings another back. --split
    replaces the config's group and time, and those flags replace its split.
    """
    data = settings.get("data")
    if not isinstance(data, Mapping):
        return override(settings, flags)
    given = {key: value for key, value in flags.items() if value is not None}
    for key in given.keys() & {"exclude", "known"}:
        listed = as_list(data.get(key))
        given[key] = (
            [*listed, *(name for name in given[key] if name not in listed)] if isinstance(listed, list) else listed
        )
    replaced = SPLIT_KEYS if "split" in given else ("split",) if given.keys() & set(SPLIT_KEYS) else ()
    return override({**settings, "data": {key: value for key, value in data.items() if key not in replaced}}, given)


def _path_of(keyword: str) -> KeyPath:
    """Return where a keyword argument belongs in the config."""
    paths: dict[str, KeyPath] = {key: (name, key) for name in reversed(_BARE_SECTIONS) for key in _keys_at((name,))}
    paths |= {key: (key,) for key in Config.model_fields}
    if keyword not in paths:
        raise InputError(f"Unknown setting {keyword!r}.{_placement_hint(keyword) or suggestion(keyword, paths)}")
    return paths[keyword]


def _flattened(path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, Any]]:
    """Yield each setting in a keyword's value. A section that is only switched on is an empty mapping."""
    if _dotted(path) in SWITCHES and as_switch(value):
        value = {}
    if _keys_at(path) and isinstance(value, Mapping) and value:
        for key, inner in value.items():
            yield from _flattened((*path, key), inner)
    else:
        yield path, value


def _with_value(settings: Any, path: KeyPath, value: Any, depth: int = 0) -> dict[str, Any]:
    """Return a copy of the settings with the value at that path. The other keys of its section stay."""
    merged = dict(settings) if isinstance(settings, Mapping) else {}
    key = path[depth]
    if depth + 1 < len(path):
        merged[key] = _with_value(merged.get(key), path, value, depth + 1)
    elif not (_keys_at(path) and value == {} and isinstance(merged.get(key), Mapping)):
        merged[key] = value
    return merged


def _keys_at(path: KeyPath) -> list[str]:
    """List the keys of the section at that path, or none if it holds a value, as `costs` and `algorithms` do."""
    model: Any = Config
    for key in path:
        annotation = model.model_fields[key].annotation if key in model.model_fields else None
        is_mapping = any(typing.get_origin(option) is dict for option in (annotation, *typing.get_args(annotation)))
        if is_mapping or (model := _model_in(annotation)) is None:
            return []
    return list(model.model_fields)


def _placement_hint(key: str, section: KeyPath = ()) -> str:
    """Return a sentence that says where a misplaced key belongs, or "" if no section has it."""
    if key in _keys_at(section):
        return f" It belongs under `{_dotted(section)}`." if section else " It belongs at the top level."
    return next(filter(None, (_placement_hint(key, (*section, inner)) for inner in _keys_at(section))), "")


def _dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def parse(settings: Mapping[str, Any]) -> Config:
    """Return the validated config of a run, or raise InputError for its first mistake."""
    return parse_as(Config, settings)


def parse_as(model: type[C], settings: Mapping[str, Any]) -> C:
    given = {key: value for key, value in settings.items() if value is not None or key not in Config.model_fields}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise InputError(_explain(first, model.name_of(_dotted(first["loc"])))) from None


def _explain(detail: Mapping[str, Any], where: str) -> str:
    location = detail["loc"]
    match detail["type"]:
        case "extra_forbidden" | "invalid_key":
            return f"Unknown config key {where!r}.{_nearest_key(location)}"
        case "missing" if location == ("data", "target"):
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
    known = model.model_fields
    return _placement_hint(key) or suggestion(key, known) or f" The keys here are {listing(known, 12)}."


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)
