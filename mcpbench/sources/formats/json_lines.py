"""The records of a JSON Lines file.

Arrow's reader is quicker, but it stops at any field that holds both numbers and text, even one that is not used.
"""

import json
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from mcpbench.errors import InputError
from mcpbench.sources.csv.stream import COMPRESSIONS, detect_encoding, file_name, open_text, suffix
from mcpbench.sources.footers import check_width
from mcpbench.sources.formats.cells import cell_text, write_rows


def is_json_lines(url: str) -> bool:
    """Tell by its name whether a file, which may be compressed, is JSON Lines. Spark names its parts .json."""
    name = url.rpartition(".")[0] if suffix(url) in COMPRESSIONS else url
    return suffix(name) in ("jsonl", "ndjson", "json")


def read_records(url: str) -> Iterator[dict[str, Any]]:
    """Stream the record on each line that is not blank."""
    with open_text(url, detect_encoding(url), advice="Save it as UTF-8.") as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"Line {number:,} of {file_name(url)} is not a JSON record. "
                    'Each line must hold one whole record, such as {"age": 41, "city": "Oslo"}, and nothing else.'
                )
            yield record


def write_csv(url: str, decimal: str, sink: IO[bytes]) -> list[str]:
    """Write the records as CSV, and return the fields that hold lists or records. Those are left empty."""
    is_nested: dict[str, bool] = {}
    for record in read_records(url):
        for name, value in record.items():
            is_nested[name] = is_nested.get(name) or isinstance(value, (list, dict))
        check_width(len(is_nested))
    rows = (
        ["" if nested else cell_text(record.get(name), decimal) for name, nested in is_nested.items()]
        for record in read_records(url)
    )
    write_rows(chain([list(is_nested)], rows), sink)
    return [name.strip() for name, nested in is_nested.items() if nested]
