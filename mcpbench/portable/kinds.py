"""The kinds of Arrow types, and the roles of features."""

from typing import Literal

import pyarrow as pa

Kind = Literal["empty", "boolean", "integer", "float", "time", "text", "binary", "nested"]
Role = Literal["numeric", "nominal", "ordinal"]
EXACT = 2**53  # a float holds every whole number up to this


def kind_of(arrow_type: pa.DataType) -> Kind:
    """Return the kind of an Arrow type, which is the coarse class that the rest of the package tells apart."""
    types = pa.types
    if isinstance(arrow_type, pa.BaseExtensionType):
        return kind_of(arrow_type.storage_type)
    if types.is_dictionary(arrow_type):
        return kind_of(arrow_type.value_type)
    if types.is_null(arrow_type):
        return "empty"
    if types.is_boolean(arrow_type):
        return "boolean"
    if types.is_integer(arrow_type):
        return "integer"
    if any(test(arrow_type) for test in (types.is_floating, types.is_decimal, types.is_duration, types.is_time)):
        return "float"
    if types.is_timestamp(arrow_type) or types.is_date(arrow_type):
        return "time"
    if any(test(arrow_type) for test in (types.is_string, types.is_large_string, types.is_string_view)):
        return "text"
    binary = (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary)
    return "binary" if any(test(arrow_type) for test in binary) else "nested"
