"""The interface that every database implements, and the SQL that wraps a user's query."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

MONEY_DIGITS = b"mcpbench:money_digits"  # on a stored field that was `money`: the decimal digits of its smallest unit
WAS_INTERVAL = b"mcpbench:interval"  # on a stored field of seconds that was an `interval`


@dataclass(frozen=True)
class QueryColumn:
    """A column of a query's result."""

    name: str
    position: int
    stored_type: pa.DataType  # in which it is fetched and kept, such as text for a UUID
    filter_type: pa.DataType  # in which `data.where` compares it
    metadata: Mapping[bytes, bytes] | None = None  # kept with the stored column, for the exported model
    is_compared: bool = False  # `data.where` or `data.test` names it, so its exact values are needed


@dataclass(frozen=True)
class QueryBatch:
    """Consecutive rows of a query's result."""

    stored: pa.RecordBatch
    exact: Mapping[str, pa.Array] = field(default_factory=dict)  # the filter's columns that are stored with some loss

    def compared(self, name: str) -> pa.Array:
        """Return a column's values for `data.where`."""
        return self.exact[name] if name in self.exact else self.stored.column(name)


class QueryResult(Protocol):
    """An open query, which describes its columns first and then streams its rows."""

    names: list[str]

    def columns(self, positions: Sequence[int]) -> list[QueryColumn]:
        """Describe the columns at these positions in `names`."""

    def batches(self, columns: Sequence[QueryColumn], where: str | None) -> Iterator[QueryBatch]:
        """Stream those columns. Rows that fail `where` may be left out, and the caller still applies it."""


def alias(position: int) -> str:
    """Return a column's name in generated SQL. Its real name is unsafe, since DuckDB treats x and "X" as one."""
    return f"column_{position}"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def subquery(query: str) -> str:
    """Put a query in brackets, so that it can only be a single read. The query may end in a comment."""
    import sqlglot  # it takes a while to load

    with suppress(sqlglot.errors.TokenError):  # the database will say what is wrong
        tokens = sqlglot.tokenize(query, "postgres")
        while tokens and tokens[-1].token_type == sqlglot.TokenType.SEMICOLON:
            query = query[: tokens.pop().start]
    return f"(\n{query.strip().rstrip(';')}\n)"


def select(
    query: str, width: int, columns: Mapping[int, str], conditions: Sequence[str] = (), extra: Sequence[str] = ()
) -> str:
    """Return the SQL for some of a query's `width` columns, under their aliases.

    `columns` maps each position to an expression with {0} in place of the column. `conditions` see its value.
    The `extra` expressions see the query's own columns, and take the positions after its last.
    """
    expressions = {position: template.format(alias(position)) for position, template in columns.items()}
    expressions |= dict(enumerate(extra, width))
    outputs = ", ".join(f"{expression} as {alias(position)}" for position, expression in expressions.items())
    given = f"{subquery(query)} as given({', '.join(map(alias, range(width)))})"
    where = f" where {' and '.join(conditions)}" if conditions else ""
    return f"select * from (select {outputs} from {given}) as chosen{where}"
