"""A file on a web server that cannot be read in parts, as a source. It is downloaded once."""

import os
import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

from mcpbench.errors import InputError
from mcpbench.redaction import one_line
from mcpbench.sources.local_copy import LocalCopy
from mcpbench.sources.locations.paths import WILDCARD, locate
from mcpbench.sources.source import Location
from mcpbench.storage.busy_servers import raise_if_temporary

STALLED_SECONDS = 300


@dataclass(frozen=True)
class Download(LocalCopy):
    @classmethod
    def recognises(cls, location: Location) -> bool:
        url = location.data.path
        if not url.startswith(("http://", "https://")):
            return False
        return bool(urlsplit(url).query) or not (WILDCARD.search(url) or url.endswith("/") or _serves_ranges(url))

    @classmethod
    def open(cls, location: Location) -> Self:
        return cls.write(location.data, lambda folder: download(location.data.path, folder))


def _serves_ranges(url: str) -> bool:
    """Tell whether the server gives the file's size and any part of it, as reading it in place needs."""
    fs, path = locate(url)
    try:
        if not (size := fs.info(path)["size"]):
            return False
        with fs.open(path, "rb", cache_type="none", size=size) as file:
            file.seek(1)
            return len(file.read(1)) == 1
    except (FileNotFoundError, ValueError) as error:
        raise_if_temporary(error, url)
        return False


def download(url: str, folder: str) -> str:
    """Fetch the file under its own name, whose ending says how it is read, and return its path."""
    from aiohttp import ClientError, ClientTimeout

    fs, path = locate(url)
    local = os.path.join(folder, re.sub(r"[^\w.-]|^\.*$", "_", unquote(urlsplit(url).path).rpartition("/")[2])[-100:])
    patience = ClientTimeout(sock_connect=30, sock_read=STALLED_SECONDS)  # by default, five minutes for the whole file
    try:
        type(fs)(**fs.storage_options | {"timeout": patience}).get_file(path, local)
    except FileNotFoundError:
        raise InputError(f"{url} does not exist.") from None
    except (ClientError, TimeoutError) as error:
        raise_if_temporary(error, url)
        raise InputError(f"Cannot download {url} ({one_line(error)}).") from None
    return local
