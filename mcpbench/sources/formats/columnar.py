"""Feather and ORC files as streams of Arrow batches."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.sources.csv.stream import file_name, open_bytes, suffix

_FORMATS = {"feather": "Feather", "arrow": "Feather", "orc": "ORC"}


def is_columnar(url: str) -> bool:
    return suffix(url) in _FORMATS


@contextmanager
def open_batches(url: str) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    """Open a file as its schema and its batches."""
    format = _FORMATS[suffix(url)]
    try:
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
