"""`data.where` and `data.test`: sqlglot ensures that each is an expression over columns, and DuckDB evaluates it.

Import this only for a run that has a filter, since both libraries take a while to load.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

import duckdb
import numpy as np
import pyarrow as pa
import sqlglot
from sqlglot import exp

from mcpbench.errors import InputError
from mcpbench.portable import values
from mcpbench.portable.kinds import kind_of
from mcpbench.portable.text_formats import plain_text
from mcpbench.sources.databases.result import quoted
from mcpbench.sources.parquet import filter_type

COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between)
# Each of these is deterministic, and depends only on the current row.
_ALLOWED = (
    *COMPARISONS,
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren, exp.And, exp.Or, exp.Not, exp.Is),
    *(exp.NullSafeEQ, exp.NullSafeNEQ, exp.Like, exp.ILike, exp.Escape, exp.Case, exp.If, exp.Coalesce, exp.Nullif),
    *(exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Abs, exp.Round, exp.Floor, exp.Ceil),
    *(exp.DPipe, exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Substring, exp.StartsWith, exp.EndsWith),
    *(exp.Cast, exp.DataType, exp.DataTypeParam, exp.Interval, exp.Var, exp.Extract),
    *(exp.Year, exp.Month, exp.Day, exp.DayOfWeek),  # sqlglot reads extract(dow from d) as the last
)
_CANDIDATE = "mcpbench candidate"  # the name of a column that says which rows to test
OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}  # it would download them unasked


@lru_cache(maxsize=8)
def parse(where: str, key: str = "data.where") -> exp.Expr:
    """Parse a filter. Raise InputError unless it has only columns, constants, operators and allowed functions."""
    try:
        trees = sqlglot.Dialect.get_or_raise("duckdb").parse_into(exp.Condition, where)
    except (sqlglot.errors.SqlglotError, RecursionError):
        trees = []
    if len(trees) != 1 or (tree := trees[0]) is None:
        raise InputError(
            f"{key} is not one SQL condition: {where[:200]!r}. Write it like \"year >= 2024 and country = 'NO'\", "
            "with double quotes around a column name that has spaces."
        )
    for node in tree.walk():
        if not isinstance(node, _ALLOWED) or (isinstance(node, exp.Column) and node.table):
            raise InputError(
                f"{key} cannot use {node.sql('duckdb')[:80]}. It takes columns, constants, and, or, not, "
                "comparisons, arithmetic and the functions that docs/reference/data.md lists."
            )
    return tree


def columns_of(tree: exp.Expr) -> list[str]:
    return list(dict.fromkeys(column.name for column in tree.find_all(exp.Column, bfs=False)))


def parts_of(tree: exp.Expr) -> list[exp.Expr]:
    """Split a condition into those that are joined by `and`. A row that fails any of them fails the whole."""
    tree = tree.unnest()
    return [part for side in tree.flatten() for part in parts_of(side)] if isinstance(tree, exp.And) else [tree]


def connect() -> duckdb.DuckDBPyConnection:
    """Open an empty DuckDB database that uses one thread, and has no access to files or the network."""
    return duckdb.connect(config={"threads": 1, "enable_external_access": False, **OFFLINE})


class Matcher:
    """A compiled row filter. Creating one checks its conditions against the columns' types.

    DuckDB casts the values to the table's `types` (see `filter_type`) before it compares them, so a file, a partition
    and a database give the same answer. `labels` are the columns that the config declares to be labels, which may have
    been read as text for that reason. If the table is `from_text`, the spaces and accents in its labels were
    normalized, so those in constants and partition values are normalized too.
    """

    def __init__(
        self,
        parts: Sequence[exp.Expr],
        types: Mapping[str, pa.DataType],
        labels: Collection[str],
        from_text: bool,
        key: str,
    ) -> None:
        tree = exp.and_(*parts)
        self._key = key  # for messages
        self._from_text = from_text
        for literal in tree.find_all(exp.Literal):
            if from_text and literal.is_string:
                literal.set("this", plain_text(pa.array([literal.this]))[0].as_py())
        self.types = {name: types[name] for name in columns_of(tree)}
        if nested := [name for name, arrow_type in self.types.items() if kind_of(arrow_type) == "nested"]:
            raise InputError(f"{key} names {nested[0]!r}, which holds lists or records. Filter on plain columns.")
        for comparison in list(tree.find_all(*COMPARISONS)):
            self._compare_as_numbers(comparison, labels)
        for part in parts_of(tree):
            if isinstance(part, exp.Column) and kind_of(self.types[part.name]) not in ("boolean", "integer", "empty"):
                raise InputError(f"{key} must be true or false for each row; compare {part.name!r} with a value.")
        # DuckDB ignores the case of names, and a table may have both x and X.
        folded = [name.casefold() for name in self.types]
        self._aliases = {
            name: f"{name} {index}" if folded.count(folded[index]) > 1 else name
            for index, name in enumerate(self.types)
        }
        for column in list(tree.find_all(exp.Column)):
            column.set("this", exp.to_identifier(self._aliases[column.name], quoted=True))
        self._engine = connect()
        self._engine.execute("set TimeZone = 'UTC'")
        sample = self._relation({name: pa.nulls(1, arrow_type) for name, arrow_type in self.types.items()}, np.ones(1))
        self._sql_types = dict(zip(self.types, sample.types, strict=False))
        try:
            result = sample.project(tree.sql("duckdb", comments=False)).to_arrow_table().column(0)
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].rstrip(". ")
            raise InputError(f"{key} does not suit the table: {cause}.") from None
        if kind_of(result.type) not in ("boolean", "empty") and not isinstance(tree.unnest(), exp.Column):
            raise InputError(f"{key} must be true or false for each row; compare it with a value.")
        # A part sees only the rows that met those before it, so `kind = 'n' and cast(value as int) > 3` cannot fail.
        tests = [quoted(_CANDIDATE), *(part.sql("duckdb", comments=False) for part in parts_of(tree))]
        self._sql = f"case {' '.join(f'when ({test}) is not true then false' for test in tests)} else true end"

    def __call__(self, column: Callable[[str], pa.Array], rows: int, among: np.ndarray | None = None) -> np.ndarray:
        """Return a mask of the matching rows, given a function from a column's name to its values.

        Rows outside the mask `among` are not tested, and do not match.
        """
        columns = {name: _comparable(column(name), arrow_type) for name, arrow_type in self.types.items()}
        for name, array in columns.items():
            if self._from_text and pa.types.is_dictionary(array.type):
                columns[name] = plain_text(array.dictionary).take(array.indices)
        typed = [self._cast(name, array.type) for name, array in columns.items()]
        relation = self._relation(columns, np.ones(rows) if among is None else among)
        try:
            result = relation.project(", ".join([*typed, quoted(_CANDIDATE)])).project(self._sql).to_arrow_table()
        except duckdb.Error as error:  # its text would quote the row's value
            raise InputError(
                f"{self._key} fails on some row ({type(error).__name__}). If it converts text, use try_cast."
            ) from None
        return result.column(0).to_numpy()

    def _compare_as_numbers(self, comparison: exp.Expr, labels: Collection[str]) -> None:
        """Cast a declared label column that is compared with a number. Raise InputError for any other text column."""
        sides = [node.this if isinstance(node, exp.Neg) else node for node in comparison.iter_expressions()]
        for side in sides if any(side.is_number for side in sides) else ():
            if isinstance(side, exp.Column) and self.types[side.name] == pa.string():
                if side.name not in labels:
                    raise InputError(
                        f"{self._key} compares {side.name!r}, which holds text, with a number. "
                        "Put the value in single quotes."
                    )
                side.replace(exp.TryCast(this=side.copy(), to=exp.DataType.build("double")))

    def _relation(self, columns: Mapping[str, pa.Array], candidates: np.ndarray) -> duckdb.DuckDBPyRelation:
        named = {self._aliases[name]: column for name, column in columns.items()}
        return self._engine.from_arrow(pa.table(named | {_CANDIDATE: candidates.astype(bool)}))

    def _cast(self, name: str, given: pa.DataType) -> str:
        """Write the SQL that gives a column its type in the table. Nanoseconds stay, since a cast would cut them."""
        alias = quoted(self._aliases[name])
        if given == self.types[name] or getattr(given, "unit", None) == "ns":
            return alias
        return f"cast({alias} as {self._sql_types[name]}) as {alias}"


def _comparable(column: pa.Array, wanted: pa.DataType) -> pa.Array:
    """Convert a column to a form that DuckDB can cast to `wanted`. NaN becomes null, which matches no comparison."""
    if column.null_count == len(column) or wanted == pa.null():
        return pa.nulls(len(column), wanted)
    if column.type == pa.uuid():
        return column
    if wanted == pa.string():
        return values.text(column)
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_floating(wanted):
        return pa.array(values.numbers(column), from_pandas=True)
    if pa.types.is_decimal(column.type):
        return column.cast(filter_type(column.type))
    if getattr(column.type, "unit", None) == "ns":
        # A constant such as '9999-12-31' is out of range in nanoseconds. Arrow refuses a cast that would lose any.
        with suppress(pa.ArrowInvalid):
            return column.cast(filter_type(column.type))
    return column
