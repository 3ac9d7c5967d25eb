"""What every database gives: a query's columns first, and then its rows as a stream."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Protocol

import pyarrow as pa


class Result(Protocol):
    names: list[str]

    def schema(self, names: Sequence[str]) -> pa.Schema:
        """Return the types in which these columns will come."""

    def batches(self, schema: pa.Schema, conditions: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Stream those columns. Rows that fail one of the `conditions`, which are standard SQL, may be left out."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def subquery(query: str) -> str:
    """Put a query in brackets, where it can only be a single one that reads. It may end in a comment."""
    import sqlglot  # it takes a while to load

    with suppress(sqlglot.errors.TokenError):  # the database will say what is wrong
        tokens = sqlglot.tokenize(query, "postgres")
        while tokens and tokens[-1].token_type == sqlglot.TokenType.SEMICOLON:
            query = query[: tokens.pop().start]
    return f"(\n{query.strip().rstrip(';')}\n)"


def select(query: str, columns: dict[str, str], conditions: Sequence[str] = ()) -> str:
    """Write the SQL for these columns of a query. Each maps to an expression with {} in place of the column."""
    listed = ", ".join(f"{template.format(quoted(name))} as {quoted(name)}" for name, template in columns.items())
    where = f" where {' and '.join(conditions)}" if conditions else ""
    return f"select * from (select {listed} from {subquery(query)} as given) as chosen{where}"
