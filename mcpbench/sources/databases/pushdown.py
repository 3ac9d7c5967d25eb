"""The parts of `data.where` that a database may apply for us.

Databases differ over the order of text, division and NaN. So only comparisons that none takes more narrowly than we do
are sent, and the whole filter is still applied to the rows that come back.
"""

import re

import pyarrow as pa
from sqlglot import exp

from mcpbench.sources.condition import COMPARISONS, parse, parts_of
from mcpbench.sources.databases.result import quoted
from mcpbench.sources.parquet import kind_of

_DATE = r"\d{4}-\d\d-\d\d"
_SIGNS = {exp.EQ: "=", exp.NEQ: "<>", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}


def pushed_conditions(where: str, schema: pa.Schema) -> list[str]:
    """Return conditions in standard SQL that every row which meets the filter meets."""
    return [sql for part in parts_of(parse(where)) if (sql := _condition(part, schema))]


def _condition(node: exp.Expr, schema: pa.Schema) -> str | None:
    node = node.unnest()
    if isinstance(node, exp.And | exp.Or):
        sides = [_condition(side, schema) for side in node.flatten()]
        return f"({f' {node.key} '.join(filter(None, sides))})" if all(sides) else None
    if not isinstance(node, COMPARISONS) or not isinstance(node.this, exp.Column) or node.args.get("symmetric"):
        return None
    column, arrow_type = quoted(node.this.name), schema.field(node.this.name).type
    if kind_of(arrow_type) == "text" and not isinstance(node, exp.EQ | exp.In):
        return None
    sides = (
        [node.args["low"], node.args["high"]]
        if isinstance(node, exp.Between)
        else node.expressions or [node.expression]
    )
    values = [value for side in sides if (value := _constant(side, arrow_type))]
    if not values or len(values) < len(sides):
        return None
    if isinstance(node, exp.In):
        return f"{column} in ({', '.join(values)})"
    if isinstance(node, exp.Between):
        return f"{column} between {values[0]} and {values[1]}"
    return f"{column} {_SIGNS[type(node)]} {values[0]}"


def _constant(node: object, arrow_type: pa.DataType) -> str | None:
    """Write a constant that has the column's own type, or return None."""
    if not isinstance(node, exp.Expr):
        return None
    if node.is_number and (pa.types.is_integer(arrow_type) or pa.types.is_float64(arrow_type)):
        return node.sql()
    if isinstance(node, exp.Boolean) and pa.types.is_boolean(arrow_type):
        return node.sql()
    if kind_of(arrow_type) == "time":
        cast_to_date = isinstance(node, exp.Cast) and node.is_type("date")
        text = node.this.name if cast_to_date and node.this.is_string else node.name if node.is_string else ""
        clock = "" if cast_to_date or pa.types.is_date(arrow_type) else r"( \d\d:\d\d:\d\d)?"
        if not re.fullmatch(_DATE + clock, text):
            return None
        return f"'{(text + ' 00:00:00')[:19]}+00'" if getattr(arrow_type, "tz", None) else f"'{text}'"
    if kind_of(arrow_type) == "text" and node.is_string and "\\" not in node.name:
        return "'" + node.name.replace("'", "''") + "'"
    return None
