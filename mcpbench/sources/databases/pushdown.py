"""Predicate pushdown: the parts of `data.where` that a database can safely apply itself.

Databases differ in the order and encoding of text, and in division, rounding and NaN. So a comparison is sent only if
no database rejects a row that DuckDB would keep, and the whole filter is still applied to the rows that come back.
"""

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa
from sqlglot import exp

from mcpbench.portable.kinds import kind_of
from mcpbench.sources.databases.result import QueryColumn, alias
from mcpbench.sources.filters.condition import COMPARISONS, parse, parts_of

EXACT_DIGITS = 15  # decimals of up to so many digits keep their order and stay distinct as floats
_DATE = r"\d{4}-\d\d-\d\d"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # as the column is written as text
_SIGNS = {exp.EQ: "=", exp.NEQ: "<>", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}


def pushed_conditions(where: str | None, columns: Sequence[QueryColumn]) -> list[str]:
    """Return conditions in standard SQL, on the columns' aliases, that every row which meets the filter meets."""
    if where is None:
        return []
    by_name = {column.name: column for column in columns}
    return [sql for part in parts_of(parse(where)) if (sql := _condition(part, by_name))]


def _condition(node: exp.Expr, columns: Mapping[str, QueryColumn]) -> str | None:
    node = node.unnest()
    if isinstance(node, exp.And | exp.Or):
        sides = [_condition(side, columns) for side in node.flatten()]
        return f"({f' {node.key} '.join(filter(None, sides))})" if all(sides) else None
    if not isinstance(node, COMPARISONS) or not isinstance(node.this, exp.Column) or node.args.get("symmetric"):
        return None
    column = columns[node.this.name]
    kind = kind_of(column.stored_type)
    if kind == "binary" or (kind == "text" and not isinstance(node, exp.EQ | exp.In)):
        return None
    sides = node.expressions or [node.expression]
    if isinstance(node, exp.Between):
        sides = [node.args["low"], node.args["high"]]
    values = [value for side in sides if (value := _constant(side, column.filter_type))]
    if not values or len(values) < len(sides):
        return None
    name = alias(column.position)
    if isinstance(node, exp.In):
        return f"{name} in ({', '.join(values)})"
    if isinstance(node, exp.Between):
        return f"{name} between {values[0]} and {values[1]}"
    return f"{name} {_SIGNS[type(node)]} {values[0]}"


def _constant(node: object, arrow_type: pa.DataType) -> str | None:
    """Return SQL for a constant that every database reads as the same value of the column's type, or None."""
    if not isinstance(node, exp.Expr):
        return None
    if node.is_number:
        return node.sql() if _is_exact(node.sql(), arrow_type) else None
    if isinstance(node, exp.Boolean) and pa.types.is_boolean(arrow_type):
        return node.sql()
    if kind_of(arrow_type) == "time":
        cast_to_date = isinstance(node, exp.Cast) and node.is_type("date")
        text = node.this.name if cast_to_date and node.this.is_string else node.name if node.is_string else ""
        clock = "" if cast_to_date or pa.types.is_date(arrow_type) else r"( \d\d:\d\d:\d\d)?"
        if not re.fullmatch(_DATE + clock, text):
            return None
        return f"'{(text + ' 00:00:00')[:19]}+00'" if getattr(arrow_type, "tz", None) else f"'{text}'"
    # Printable ASCII, less the backslash, is the same in every encoding and every style of quoting.
    pattern = {pa.string(): r"[ -\[\]-~]*", pa.uuid(): _UUID}.get(arrow_type)
    if pattern and node.is_string and re.fullmatch(pattern, node.name):
        return "'" + node.name.replace("'", "''") + "'"
    return None


def _is_exact(number: str, arrow_type: pa.DataType) -> bool:
    """Return whether comparing this type with a number gives the same result as a decimal and as a float."""
    if pa.types.is_integer(arrow_type) and re.fullmatch(r"-?[0-9]{1,18}", number):
        return True
    is_short = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", number) and sum(map(str.isdigit, number)) <= EXACT_DIGITS
    if pa.types.is_decimal(arrow_type):
        return bool(is_short) and arrow_type.precision <= EXACT_DIGITS
    return bool(is_short) and (pa.types.is_integer(arrow_type) or pa.types.is_float64(arrow_type))
