"""Redact the SQL in `data` for sharing, since its constants may be secrets or values of a row."""

import re

from mcpbench.config.model import DataConfig
from mcpbench.redaction import HIDDEN, digest_comment, names_a_secret, without_digest
from mcpbench.summary import Json

_PLAIN_TEXT = re.compile(r"'([^']{0,3}|\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?)'")  # a short code, or a date


def shared_data(data: DataConfig) -> dict[str, Json]:
    """Return the `data` section of a config with its SQL redacted, for run.json and the report."""
    return data.model_dump(mode="json") | {
        "where": data.where and _shared(data.where, quotes_name_columns=True),
        "test": data.test and _shared(data.test, quotes_name_columns=True),
        "query": data.query and _shared(data.query, quotes_name_columns=False),  # SQLite takes "..." for text too
    }


def shared_condition(sql: str) -> str:
    """Return a condition with its constants redacted and no digest, as a report shows it."""
    return without_digest(_shared(sql, quotes_name_columns=True))


def stands_for(stored: str | None, sql: str | None) -> bool:
    """Return whether the text in a run.json is this SQL, however much of it was redacted when it was stored."""
    return stored == sql or bool(stored and sql and stored.endswith(digest_comment(sql)))


def _is_plain_number(text: str) -> bool:
    """Return whether a number has up to three digits, is round like 25000 or 0.0001, or is a year."""
    digits = re.sub(r"[eE][-+]?\d+$|[._]", "", text).lstrip("0")
    return len(digits) <= 3 or len(digits.rstrip("0")) <= 2 or bool(re.fullmatch(r"(19|20)\d\d", text))


def _shared(sql: str, *, quotes_name_columns: bool) -> str:
    """Return the SQL without its comments, and without the constants that could identify someone.

    If it names something like a password, a PIN or an account, no constant is shown.

    What stands in for a constant is not SQL, so a config that is copied from a report is refused and never reads other
    rows. A digest follows, by which a run folder still tells one filter from another.
    """
    import sqlglot  # it takes a while to load

    try:
        tokens = sqlglot.tokenize(sql, "duckdb")
    except sqlglot.errors.TokenError:
        return f"{HIDDEN} {digest_comment(sql)}"
    names = (token.text for token in tokens if token.token_type.name in ("VAR", "IDENTIFIER"))
    has_secrets = any(map(names_a_secret, names))
    shown = ""
    end = 0
    for token in tokens:
        between = sql[end : token.start]
        text = sql[token.start : token.end + 1]
        end = token.end + 1
        kind = token.token_type.name
        is_text = "STRING" in kind or (kind == "IDENTIFIER" and not quotes_name_columns)
        is_number = kind != "IDENTIFIER" and text[:1].isdigit()
        is_plain = not has_secrets and (_PLAIN_TEXT.fullmatch(text) if is_text else _is_plain_number(text))
        shown += " " if between.strip() else between
        shown += HIDDEN if (is_text or is_number) and not is_plain else text
    return sql if shown == sql.rstrip() else f"{shown} {digest_comment(sql)}"
