"""Read a config file within size limits, and stop YAML from silently changing what a value means."""

import os
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from mcpbench import limits
from mcpbench.errors import InputError
from mcpbench.storage.folder import is_url

_YAML_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def is_config_file(location: str) -> bool:
    return location.lower().endswith((".yaml", ".yml", ".json")) and not location.endswith(".metadata.json")


def absolute(location: str, base: Path) -> str:
    location = re.sub(r"^file:(//localhost)?/(?!/)", "file:///", location)  # the forms that fsspec would misread
    return location if is_url(location) else os.path.abspath(base / os.path.expanduser(location))


def read_config(path: Path) -> dict[str, Any]:
    """Return the file's settings, unvalidated. A relative `data.path` is resolved against the file's folder."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    if path.suffix.lower() == ".json" and b"path" not in content.replace(b"\0", b""):
        raise InputError(f"{path} has no data.path, so it is not a config. Save a JSON table as Parquet or CSV.")
    if len(content) > limits.CONFIG_BYTES:
        raise InputError(f"The config {path} is over the limit of {limits.CONFIG_BYTES:,} bytes.")
    try:
        _check_size(content, path)
        yaml = YAML(typ="safe", pure=True)
        settings = None
        if (root := yaml.compose(content)) is not None:
            _keep_meanings(root, (), path)
            settings = yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = " ".join(str(error.problem).split()).partition(" with value ")[0]  # a value may be a secret
        problem = re.sub(r"(tag|alias) '.*", r"\1; put text that starts with ! or * in quotes", problem)
        raise InputError(f"{path}{line} is not valid YAML: {problem}.") from None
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


def _check_size(content: bytes, path: Path) -> None:
    """Refuse a config that is too deep or too large. Parser events show this before aliases fill the memory."""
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


def _keep_meanings(node: Any, keys: tuple[Any, ...], path: Path, *, is_key: bool = False) -> None:
    """Keep or refuse values that YAML would change. Only its nodes know how a value was quoted and spelled."""
    if isinstance(node, nodes.MappingNode):
        for key, value in node.value:
            _keep_meanings(key, keys, path, is_key=True)
            _keep_meanings(value, (*keys, key.value), path)
    elif isinstance(node, nodes.SequenceNode):
        for item in node.value:
            _keep_meanings(item, keys, path)
    elif not node.style:
        text = node.value
        where = f"{path}, line {node.start_mark.line + 1}"
        if keys[:1] == ("algorithms",) and "params" in keys[2:]:
            if not is_key and (intended := "null" if text == "None" else _YAML_BOOLEANS.get(text.lower())):
                raise InputError(f'{where}: {text} would reach the estimator as text. Write {intended}, or "{text}".')
        elif re.fullmatch(r"0[0-9]+", text):
            node.tag = "tag:yaml.org,2002:str"  # a label such as 01
        elif keys[:1] in (("design",), ("feature_tests",), ("final",)) and re.fullmatch(r"[1-9][0-9]{0,2}\.000", text):
            raise InputError(
                f"{where}: {text} could be {text[:-4]} or {text.replace('.', '')}. Write it with no point."
            )
