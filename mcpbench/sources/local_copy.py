"""Tables that the workers cannot read in place. The driver writes them to a file, which the run folder keeps."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import unquote, urlsplit

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.execution.units import FanOut
from mcpbench.notices import Notice
from mcpbench.redaction import one_line
from mcpbench.sources.file_sources import open_files
from mcpbench.sources.locations.files import Fingerprint
from mcpbench.sources.locations.paths import WILDCARD, locate
from mcpbench.sources.locations.run_folders import STORED_TABLE
from mcpbench.sources.parquet import ParquetTable
from mcpbench.sources.source import Source
from mcpbench.storage.busy_servers import raise_if_temporary
from mcpbench.storage.folder import Folder
from mcpbench.storage.temporary import ScratchFolder

STALLED_SECONDS = 300


@dataclass(frozen=True)
class LocalCopy(Source):
    """A DataFrame, a download or a query's result, in a temporary file.

    It cannot go straight to the run folder, whose name depends on its content.
    """

    copy: Source = field(repr=False)
    scratch: ScratchFolder | None = field(repr=False)  # removed when nothing refers to it

    @classmethod
    def write(cls, data: DataConfig, write: Callable[[str], str], *, filtered: bool = False) -> Self:
        """Open the copy that `write` puts in a given folder. `filtered` says that `write` applies `data.where`."""
        scratch = ScratchFolder()
        try:
            path = write(scratch.path)
            try:
                copy = open_copy(data, path, filtered=filtered)
            except InputError as error:
                raise InputError(str(error).replace(path, data.path)) from None
        except BaseException:
            scratch.close()
            raise
        with open(path, "rb") as file:  # all of it, since a large file's fingerprint would hold the time of writing
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(data, Fingerprint(files=1, bytes=os.path.getsize(path), digest=digest), copy.rows, (), copy, scratch)

    def staged(self, work: Folder) -> Source:
        copy = self.copy
        if self.scratch is not None:
            name = os.path.basename(copy.data.path)
            name = name if name == STORED_TABLE else f"input/{name}"
            with open(copy.data.path, "rb") as local, work.create(name) as stored:
                shutil.copyfileobj(local, stored, 1 << 20)
            copy = open_copy(copy.data, work.address(name))
        return replace(copy, fingerprint=self.fingerprint, notices=(*self.notices, *copy.notices))

    def check_out(self, out: str) -> None:
        """Accept any run folder, since no folder is searched for this table's files."""

    def to_parquet(self, work: Folder, fan_out: FanOut) -> tuple[ParquetTable, list[Notice]]:
        return self.copy.to_parquet(work, fan_out)


def open_copy(data: DataConfig, path: str, *, filtered: bool = False) -> Source:
    """Open the copy at `path` with the settings of the table that it was copied from."""
    return open_files(data.model_copy(update={"path": path, "where": None if filtered else data.where}))


def needs_download(url: str) -> bool:
    """Return whether this is a file on a web server from which it cannot be read in place."""
    if not url.startswith(("http://", "https://")):
        return False
    return bool(urlsplit(url).query) or not (WILDCARD.search(url) or url.endswith("/") or _serves_ranges(url))


def _serves_ranges(url: str) -> bool:
    """Return whether the server gives the file's size and any part of it, as reading it in place needs."""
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
    """Download a file into `folder` and return its path. It keeps its name, whose suffix decides the format."""
    from aiohttp import ClientError, ClientTimeout

    fs, path = locate(url)
    local = os.path.join(folder, re.sub(r"[^\w.-]|^\.*$", "_", unquote(urlsplit(url).path).rpartition("/")[2])[-100:])
    timeout = ClientTimeout(sock_connect=30, sock_read=STALLED_SECONDS)  # by default, five minutes for the whole file
    try:
        type(fs)(**fs.storage_options | {"timeout": timeout}).get_file(path, local)
    except FileNotFoundError:
        raise InputError(f"{url} does not exist.") from None
    except (ClientError, TimeoutError) as error:
        raise_if_temporary(error, url)
        raise InputError(f"Cannot download {url} ({one_line(error)}).") from None
    return local
