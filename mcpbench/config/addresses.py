"""Refusing an address that holds a password or a signature."""

import re
from urllib.parse import urlsplit

from mcpbench.storage.folder import is_url

# The query keys that a URL may have. Any other key could be part of a signature.
_PLAIN_QUERY_KEYS = frozenset(
    {"download", "dl", "raw", "inline", "format", "ref", "ref_type", "version", "versionid"}
    | {"host", "port", "user", "dbname", "service", "application_name", "connect_timeout", "target_session_attrs"}
    | {"sslmode", "sslrootcert", "sslcert", "sslkey", "channel_binding"}
)


def refuse_credentials(location: str) -> str:
    """Raise ValueError if an address holds a secret, since addresses are written to logs and to the run folder."""
    for link in location.split("::"):
        if is_url(link) and _holds_credentials(link):
            place = "PGPASSWORD or ~/.pgpass" if link.startswith("postgres") else "fsspec's configuration"
            raise ValueError(f"holds a password or a signed query; put credentials in {place}")
    return location


def _holds_credentials(url: str) -> bool:
    parts = urlsplit(url)
    is_web = parts.scheme in ("http", "https")
    # A password may hold a #, a ? or a /, at which urlsplit would end the host.
    has_password = parts.password is not None or re.match(r"[^:]*://[^/@:?\[]*:(?!\d+/).*@", url)
    if has_password or (is_web and parts.username is not None):  # a web user name may be a token
        return True
    has_pairs = re.match(r"([\w-]+=[^&]*(&|$))+$", parts.query) is not None
    is_query = is_web or parts.scheme.startswith("postgres") or has_pairs  # otherwise the ? is a glob's wildcard
    keys = {part.partition("=")[0] for part in parts.query.lower().split("&") if part}
    return is_query and not keys <= _PLAIN_QUERY_KEYS
