"""Writing a config as YAML, for the reader to copy."""

import io
from collections.abc import Mapping

from ruamel.yaml import YAML


def as_yaml(config: Mapping[str, object], *, compact: bool = False) -> str:
    """Return the config with its keys in their own order. If `compact`, the innermost mappings are in braces."""
    writer = YAML(typ="safe", pure=True)
    buffer = io.StringIO()
    writer.default_flow_style = None if compact else False
    writer.width = 110
    writer.representer.sort_base_mapping_type_on_output = False
    writer.representer.ignore_aliases = lambda value: True
    writer.dump(config, buffer)
    return buffer.getvalue()
