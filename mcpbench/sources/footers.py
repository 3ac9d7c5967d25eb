"""What the footers of Parquet files say: their rows, their columns and one kind for each column."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench import limits
from mcpbench.errors import InputError, listing
from mcpbench.sources.locations.files import END_BYTES, File, partition_columns
from mcpbench.sources.locations.paths import in_threads, locate
from mcpbench.sources.parquet import WIDENING, Kind, ParquetTable, Piece, common_type, divide_into_spans, kind_of

OTHER_FORMATS = re.compile(
    r"\.(xlsb?|ods|avro|pkl|pickle|h5|hdf5|np[yz]|arff|dta|sav|rds|sqlite)$",
    re.IGNORECASE,
)
CATEGORIES_KEY = b"mcpbench.categories"
LONG_TEXT_BYTES = 1024  # in an average row


@contextmanager
def decoding(url: str) -> Iterator[None]:
    """Blame the file for what Arrow cannot decode. Errors of the storage have an errno or a class of their own."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeDecodeError, OSError) as error:
        if isinstance(error, OSError) and (type(error) is not OSError or error.errno is not None):
            raise
        cause = "".join(letter if letter.isprintable() else " " for letter in str(error).strip())
        raise InputError(f"{url} is corrupt or not readable as Parquet: {cause[:200].rstrip('. ')}.") from None


@dataclass(frozen=True)
class Footer:
    """A file's footer. Arrow aborts the process if asked about an encrypted column, so ask only about `leaves`."""

    metadata: pq.FileMetaData
    leaves: dict[str, int]  # the number within a row group of each column that is neither nested nor encrypted
    encrypted: frozenset[str]

    def row_groups(self) -> Iterator[pq.RowGroupMetaData]:
        return map(self.metadata.row_group, range(self.metadata.num_row_groups))


def read_footer(file: File) -> Footer:
    """Fetch and parse a file's footer, naming the cause if it is not plain Parquet."""
    fs, path = locate(file.url)
    end = fs.cat_file(path, start=max(0, file.size - END_BYTES), end=file.size)
    if end.endswith(b"PARE"):
        raise InputError(f"{file.url} is an encrypted Parquet file; write a decrypted copy.")
    length = int.from_bytes(end[-8:-4], "little") + 8
    if not end.endswith(b"PAR1") or length > file.size:
        if other := OTHER_FORMATS.search(file.url):
            raise InputError(f"{file.url} is a .{other[1]} file, which is not read as data. Save it as Parquet or CSV.")
        raise InputError(
            f"{file.url} is not a Parquet file, or it is corrupt or cut short. "
            "If it is text, end its name in .csv, .tsv or .txt."
        )
    if length > len(end):
        end = fs.cat_file(path, start=file.size - length, end=file.size)
    with decoding(file.url):
        return parse_footer(end[-length:])


def parse_footer(end: bytes) -> Footer:
    """Parse the end of a file, from the start of its footer."""
    metadata = pq.read_metadata(pa.BufferReader(end))
    columns = map(metadata.schema.column, range(metadata.num_columns))
    leaves = {column.name: index for index, column in enumerate(columns) if column.path == column.name}
    signed = metadata.serialized_size < len(end) - 8  # only the footer of an encrypted file has a signature
    encrypted = frozenset(_encrypted(end, metadata, leaves) if signed else ())
    return Footer(metadata, {name: leaf for name, leaf in leaves.items() if name not in encrypted}, encrypted)


def _encrypted(end: bytes, metadata: pq.FileMetaData, leaves: dict[str, int]) -> Iterator[str]:
    """Find the encrypted columns by starting to read each, which is the one way in which Arrow raises for them."""
    file = pq.ParquetFile(pa.BufferReader(end), metadata=metadata, pre_buffer=False)
    for name in leaves:
        try:
            next(file.iter_batches(1, columns=[name], use_threads=False), None)
        except (OSError, pa.ArrowException) as error:  # a plain column fails too, since only the footer is here
            if "decrypt" in str(error).lower():
                yield name


def read_footers(
    files: Sequence[File], as_text: Collection[str], any_type: Callable[[str], bool], is_used: Callable[[str], bool]
) -> ParquetTable:
    """Join the files' footers. Columns in `as_text` or `any_type` may differ in kind between files."""
    seen: dict[str, dict[Kind, str]] = {}  # column -> kind -> the first file with values of that kind
    stored: dict[str, dict[pa.DataType, bool]] = {}  # column -> type -> whether a file has values of that type
    index_columns: set[str] = set()
    long_text: set[str] = set()
    categories: dict[str, tuple[str, ...]] = {}
    row_groups = []
    folders = []  # of each file, the Hive values that it does not also store
    previous, kinds = None, {}
    awaited: dict[str, pa.DataType] = {}  # the columns of this schema whose types have had no values yet
    for file, footer in zip(files, in_threads(read_footer, files), strict=True):
        refuse_encrypted(filter(is_used, footer.encrypted), file.url)
        with decoding(file.url):
            schema = footer.metadata.schema.to_arrow_schema()
            if previous is None or not schema.equals(previous, check_metadata=True):
                previous, kinds = schema, _kinds(schema, file.url)
                awaited = _types(footer, schema)
                _check_spelling(kinds, seen, any_type)
                index_columns |= _index_columns(schema)
                categories |= _categories(schema, kinds)
            row_groups.append([group.num_rows for group in footer.row_groups()])
            long_text.update(name for name in long_columns(footer) if kinds.get(name) in ("text", "binary"))
            for name, arrow_type in list(awaited.items()):
                found, types = seen.setdefault(name, {}), stored.setdefault(name, {})
                # Writers give a column without values an arbitrary type.
                types[arrow_type] = types.get(arrow_type) or (kinds[name] != "empty" and has_values(footer, name))
                if types[arrow_type]:
                    found.setdefault(kinds[name], file.url)
                    del awaited[name]
        folders.append([(name, text) for name, text in file.partitions if name not in kinds])
        check_width(len(seen))
    folder_types, constants = partition_columns(chain.from_iterable(folders), as_text)
    for name, arrow_type in folder_types.items():
        kind = kind_of(arrow_type)
        seen.setdefault(name, {}).update({} if kind == "empty" else {kind: "the folder names"})
        stored.setdefault(name, {})[arrow_type] = kind != "empty"
    settled = {name: _settle(name, found, name in as_text or any_type(name)) for name, found in seen.items()}
    pieces = [
        Piece(file.url, constants=tuple((name, constants.get((name, text))) for name, text in values))
        for file, values in zip(files, folders, strict=True)
    ]
    rows = sum(map(sum, row_groups))
    return ParquetTable(
        settled,
        {name: _filter_type(stored[name], kind) for name, kind in settled.items()},
        frozenset(index_columns),
        divide_into_spans(pieces, row_groups),
        rows,
        frozenset(long_text),
        categories,
    )


def refuse_encrypted(names: Iterable[str], url: str) -> None:
    if names := sorted(names):
        raise InputError(
            f"In {url}, {listing(names)} {'is' if len(names) == 1 else 'are'} encrypted. "
            "List encrypted columns in data.exclude, or write a decrypted copy."
        )


def long_columns(footer: Footer) -> Iterator[str]:
    """Find the columns whose values are long. Repeated values count once, as Parquet stores them."""
    for group in footer.row_groups():
        if group.total_byte_size > (least := LONG_TEXT_BYTES * group.num_rows) > END_BYTES:
            yield from (
                name for name, leaf in footer.leaves.items() if group.column(leaf).total_uncompressed_size > least
            )


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"The table has {columns:,} columns, which is over the limit of {limits.COLUMNS:,}.")


def _kinds(schema: pa.Schema, url: str) -> dict[str, Kind]:
    check_width(len(schema))
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{url} has more than one column named {repeated[0]!r}; rename one.")
    return {field.name: kind_of(field.type) for field in schema}


def _check_spelling(names: Collection[str], earlier: Collection[str], exempt: Callable[[str], bool]) -> None:
    """Refuse a column that is respelled between files: it would become two, each missing in the other's rows."""
    gone = {name.strip().casefold(): name for name in earlier if name not in names and not exempt(name)}
    for name in names:
        if name not in earlier and not exempt(name) and (old := gone.get(name.strip().casefold())):
            raise InputError(
                f"A column is named {old!r} in some files and {name!r} in others. "
                "Spell it alike in all, or list both in data.exclude."
            )


def _index_columns(schema: pa.Schema) -> set[str]:
    """Name the columns that pandas or Dask wrote for a DataFrame's index."""
    names = {name for name in schema.names if re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name)}
    try:
        return names | {name for name in json.loads(schema.metadata[b"pandas"])["index_columns"] if type(name) is str}
    except (TypeError, KeyError, ValueError):
        return names


def _categories(schema: pa.Schema, kinds: dict[str, Kind]) -> dict[str, tuple[str, ...]]:
    """Find the columns that were categories in a frame, where their stored type does not say so, and their levels."""
    metadata = schema.metadata or {}
    try:
        found: dict[str, tuple[str, ...]] = {
            column["field_name"]: ()
            for column in json.loads(metadata[b"pandas"])["columns"]
            if column["pandas_type"] == "categorical" and not column["metadata"]["ordered"]
            if kinds.get(column["field_name"]) in ("integer", "float", "boolean", "time")
        }
    except (TypeError, KeyError, ValueError):
        found = {}
    return found | {name: tuple(levels) for name, levels in json.loads(metadata.get(CATEGORIES_KEY, "{}")).items()}


def _types(footer: Footer, schema: pa.Schema) -> dict[str, pa.DataType]:
    """Return the types of a file's columns. Its `schema` shows a UUID as bytes, unless Arrow wrote the file."""
    described = footer.metadata.schema
    uuids = [name for name, leaf in footer.leaves.items() if described.column(leaf).logical_type.type == "UUID"]
    return dict(zip(schema.names, schema.types, strict=True)) | dict.fromkeys(uuids, pa.uuid())


def _filter_type(stored: dict[pa.DataType, bool], kind: Kind) -> pa.DataType:
    """Choose the type that a filter sees from the types that have values, or from all if none has."""
    return common_type([arrow_type for arrow_type, filled in stored.items() if filled] or stored, kind)


def has_values(footer: Footer, name: str) -> bool:
    """Tell whether a column may have a value in this file."""
    for group in footer.row_groups():
        known = group.column(footer.leaves[name]).statistics if name in footer.leaves else None
        if group.num_rows and (known is None or not known.has_null_count or known.null_count < group.num_rows):
            return True
    return False


def _settle(name: str, found: dict[Kind, str], any_type: bool) -> Kind:
    """Choose one kind for a column from those that its files give it."""
    if len(found) <= 1:
        return next(iter(found), "empty")
    if "nested" in found:
        return "nested"
    for family in WIDENING:
        if set(found) <= set(family):
            return max(found, key=family.index)
    if any_type:
        return "text"
    where = " but ".join(f"{kind} in {url}" for kind, url in found.items())
    raise InputError(
        f"The column {name!r} is {where}; give it one type, or list it in data.categorical or data.exclude."
    )
