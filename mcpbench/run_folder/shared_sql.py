"""`data.where` and `data.query` as they may be shared. Their text constants may be secrets, or values of a row."""

import re

from mcpbench import seeds
from mcpbench.config.model import DataConfig
from mcpbench.redaction import HIDDEN
from mcpbench.summary import Json

_PLAIN_TEXT = re.compile(r"'([^']{0,3}|\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?)'")  # a short code, or a date


def shared_data(data: DataConfig) -> dict[str, Json]:
    """The `data` section of a config, for run.json and the report."""
    return data.model_dump(mode="json") | {
        "where": data.where and _shared(data.where, quotes_name_columns=True),
        "query": data.query and _shared(data.query, quotes_name_columns=False),  # SQLite takes "..." for text too
    }


def _shared(sql: str, *, quotes_name_columns: bool) -> str:
    """The SQL without its comments and text constants.

    What stands in for a constant is not SQL, so a config that is copied from a report is refused and never reads other
    rows. A digest follows, by which a run folder still tells one filter from another.
    """
    import sqlglot  # it takes a while to load

    try:
        tokens = sqlglot.tokenize(sql, "duckdb")
    except sqlglot.errors.TokenError:
        return f"{HIDDEN} /* {seeds.digest(sql)[:8]} */"
    shown, end = "", 0
    for token in tokens:
        between, text, end = sql[end : token.start], sql[token.start : token.end + 1], token.end + 1
        kind = token.token_type.name
        private = "STRING" in kind or (kind == "IDENTIFIER" and not quotes_name_columns)
        shown += (" " if between.strip() else between) + (
            HIDDEN if private and not _PLAIN_TEXT.fullmatch(text) else text
        )
    return sql if shown == sql.rstrip() else f"{shown} /* {seeds.digest(sql)[:8]} */"
