"""Feather, ORC and JSON Lines files as streams of Arrow batches."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.sources.csv.stream import COMPRESSIONS, file_name, open_bytes, suffix
from mcpbench.sources.formats.json_lines import read_json_lines

JSON_LINES = "JSON Lines"
_FORMATS = {
    "feather": "Feather",
    "arrow": "Feather",
    "orc": "ORC",
    "jsonl": JSON_LINES,
    "ndjson": JSON_LINES,
    "json": JSON_LINES,  # as Spark names its parts
}


def arrow_format(url: str) -> str | None:
    """Return the format that a file's name says, if it is one of these. Only JSON Lines may be compressed."""
    if suffix(url) in COMPRESSIONS:
        return JSON_LINES if _FORMATS.get(suffix(url.rpartition(".")[0])) == JSON_LINES else None
    return _FORMATS.get(suffix(url))


@contextmanager
def open_batches(url: str, as_text: Collection[str] = ()) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    """Open a file as its schema and its batches. In JSON Lines, the columns `as_text` are never taken for times."""
    format = arrow_format(url)
    try:
        if format == JSON_LINES:
            yield read_json_lines(url, as_text)
            return
        with open_bytes(url) as file:
            if format == "ORC":
                from pyarrow.orc import ORCFile

                orc = ORCFile(file)
                yield orc.schema, map(orc.read_stripe, range(orc.nstripes))
            else:
                feather = pa.ipc.open_file(file)
                yield feather.schema, map(feather.get_batch, range(feather.num_record_batches))
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and (type(error) is not OSError or error.errno is not None):
            raise  # a fault of the storage has an errno or a class of its own
        cause = " ".join(str(error).split())[:200].rstrip(". ")
        raise InputError(f"{file_name(url)} is corrupt or not readable as {format}: {cause}.") from None
