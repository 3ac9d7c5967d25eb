"""`data.where`: sqlglot parses it, so that it is only ever an expression over columns, and DuckDB evaluates it.

Import this only for a run that has a filter, since both libraries take a while to load.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlglot
from sqlglot import exp

from mcpbench.errors import InputError
from mcpbench.sources import values
from mcpbench.sources.parquet import Kind, kind_of

COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between)
# Each gives the same answer whenever it is asked, and sees nothing but its own row.
_ALLOWED = (
    *COMPARISONS,
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren, exp.And, exp.Or, exp.Not, exp.Is),
    *(exp.NullSafeEQ, exp.NullSafeNEQ, exp.Like, exp.ILike, exp.Escape, exp.Case, exp.If, exp.Coalesce, exp.Nullif),
    *(exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Abs, exp.Round, exp.Floor, exp.Ceil),
    *(exp.DPipe, exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Substring, exp.StartsWith, exp.EndsWith),
    *(exp.Cast, exp.DataType, exp.DataTypeParam, exp.Interval, exp.Var, exp.Extract, exp.Year, exp.Month, exp.Day),
)
_TYPES: dict[Kind, pa.DataType] = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "time": pa.timestamp("us"),
    "text": pa.string(),
    "binary": pa.string(),
    "empty": pa.null(),
}
OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}  # it would download them unasked


@lru_cache(maxsize=8)
def parse(where: str) -> exp.Expr:
    """Parse a filter, and refuse anything in it but operators and plain functions of columns and constants."""
    try:
        found = sqlglot.Dialect.get_or_raise("duckdb").parse_into(exp.Condition, where)
    except (sqlglot.errors.SqlglotError, RecursionError):
        found = []
    if len(found) != 1 or (tree := found[0]) is None:
        raise InputError(
            f"data.where is not one SQL condition: {where[:200]!r}. Write it like \"year >= 2024 and country = 'NO'\", "
            "with double quotes around a column name that has spaces."
        )
    for node in tree.walk():
        if not isinstance(node, _ALLOWED) or (isinstance(node, exp.Column) and node.table):
            raise InputError(
                f"data.where cannot use {node.sql('duckdb')[:80]}. It takes columns, constants, and, or, not, "
                "comparisons, arithmetic and the functions that docs/data.md lists."
            )
    return tree


def columns_of(tree: exp.Expr) -> list[str]:
    return list(dict.fromkeys(column.name for column in tree.find_all(exp.Column, bfs=False)))


def parts_of(tree: exp.Expr) -> list[exp.Expr]:
    """Split a condition into those that are joined by `and`. A row that fails any of them fails the whole."""
    parts, waiting = [], [tree]
    while waiting:
        node = waiting.pop().unnest()
        if isinstance(node, exp.And):
            waiting += [node.right, node.left]
        else:
            parts.append(node)
    return parts


def operands(comparison: exp.Expr) -> list[exp.Expr]:
    return [node.this if isinstance(node, exp.Neg) else node for node in comparison.iter_expressions()]


class Matcher:
    """Tells which rows meet conditions. Making one checks them against the columns' kinds.

    `labels` are the columns that the config declares to be labels, which may have been read as text for that reason.
    """

    def __init__(self, parts: Sequence[exp.Expr], kinds: Mapping[str, Kind], labels: Collection[str] = ()) -> None:
        tree = exp.and_(*parts)
        self.kinds = {name: kinds[name] for name in columns_of(tree)}
        if nested := [name for name, kind in self.kinds.items() if kind == "nested"]:
            raise InputError(f"data.where names {nested[0]!r}, which holds lists or records. Filter on plain columns.")
        for comparison in list(tree.find_all(*COMPARISONS)):
            self._compare_as_numbers(comparison, labels)
        for part in parts_of(tree):
            if isinstance(part, exp.Column) and self.kinds[part.name] not in ("boolean", "integer", "empty"):
                raise InputError(f"data.where must be true or false for each row; compare {part.name!r} with a value.")
        # DuckDB ignores the case of names, and a table may have both x and X.
        folded = [name.casefold() for name in self.kinds]
        self._aliases = {
            name: f"{name} {index}" if folded.count(folded[index]) > 1 else name
            for index, name in enumerate(self.kinds)
        }
        for column in list(tree.find_all(exp.Column)):
            column.set("this", exp.to_identifier(self._aliases[column.name], quoted=True))
        self._sql = tree.sql("duckdb", comments=False)
        self._engine = duckdb.connect(config={"threads": 1, "enable_external_access": False, **OFFLINE})
        self._engine.execute("set TimeZone = 'UTC'")
        try:
            found = self._evaluate({name: pa.nulls(1, _TYPES[kind]) for name, kind in self.kinds.items()}, 1)
        except duckdb.Error as error:
            raise InputError(
                f"data.where does not suit the table: {str(error).splitlines()[0].rstrip('. ')}."
            ) from None
        if kind_of(found.type) not in ("boolean", "empty") and not isinstance(tree.unnest(), exp.Column):
            raise InputError("data.where must be true or false for each row; compare it with a value.")

    def __call__(self, column: Callable[[str], pa.Array], rows: int) -> np.ndarray:
        """Return a mask of the matching rows, given a function from a column's name to its values."""
        try:
            found = self._evaluate({name: _comparable(column(name), kind) for name, kind in self.kinds.items()}, rows)
        except duckdb.Error as error:  # its text would quote the row's value
            raise InputError(
                f"data.where fails on some row ({type(error).__name__}). If it converts text, use try_cast."
            ) from None
        return found.cast(pa.bool_()).fill_null(False).to_numpy()

    def _compare_as_numbers(self, comparison: exp.Expr, labels: Collection[str]) -> None:
        """Refuse text that is compared with a number, unless it is text only for being declared a label."""
        sides = operands(comparison)
        for side in sides if any(side.is_number for side in sides) else ():
            if isinstance(side, exp.Column) and self.kinds[side.name] in ("text", "binary"):
                if side.name not in labels:
                    raise InputError(
                        f"data.where compares {side.name!r}, which holds text, with a number. "
                        "Put the value in single quotes."
                    )
                side.replace(exp.TryCast(this=side.copy(), to=exp.DataType.build("double")))

    def _evaluate(self, columns: Mapping[str, pa.Array], rows: int) -> pa.ChunkedArray:
        table = pa.table({self._aliases[name]: column for name, column in columns.items()} or {"none": pa.nulls(rows)})
        return self._engine.from_arrow(table).project(self._sql).to_arrow_table().column(0)


def _comparable(column: pa.Array, kind: Kind) -> pa.Array:
    """Give a column the kind of the whole table's. NaN becomes null, which no comparison matches."""
    if column.null_count == len(column):
        return pa.nulls(len(column), _TYPES[kind])
    if kind in ("text", "binary"):
        return values.text(column)
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    if kind == "float" and not (pa.types.is_float32(column.type) or pa.types.is_decimal(column.type)):
        column = pa.array(values.numbers(column))
    return pc.if_else(pc.is_nan(column), None, column) if pa.types.is_floating(column.type) else column
