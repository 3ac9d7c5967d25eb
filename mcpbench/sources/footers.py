"""Reading the footers of Parquet files, for their row counts, their columns and one kind for each column."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench import limits
from mcpbench.errors import InputError
from mcpbench.labels import join_names
from mcpbench.portable.kinds import Kind, kind_of
from mcpbench.portable.text import listing
from mcpbench.sources.locations.files import END_BYTES, File, partition_columns
from mcpbench.sources.locations.paths import in_threads, locate
from mcpbench.sources.parquet import WIDENING, ParquetTable, Piece, common_type, divide_into_spans

OTHER_FORMATS = re.compile(r"\.(xlsb?|ods|avro|pkl|pickle|h5|hdf5|np[yz]|arff|dta|sav|rds|sqlite)$", re.IGNORECASE)
CATEGORIES_KEY = b"mcpbench.categories"
LONG_TEXT_BYTES = 1024  # in an average row


@contextmanager
def decoding(url: str) -> Iterator[None]:
    """Turn Arrow's decoding errors into an InputError. Storage errors, which have an errno or a subclass, pass."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeDecodeError, OSError) as error:
        if isinstance(error, OSError) and (type(error) is not OSError or error.errno is not None):
            raise
        cause = "".join(letter if letter.isprintable() else " " for letter in str(error).strip())
        raise InputError(f"{url} is corrupt or not readable as Parquet: {cause[:200].rstrip('. ')}.") from None


@dataclass(frozen=True)
class Footer:
    """A file's footer. Arrow aborts the process if asked about an encrypted column, so use only `leaves`."""

    metadata: pq.FileMetaData
    leaves: dict[str, int]  # the index within a row group of each column that is neither nested nor encrypted
    encrypted: frozenset[str]

    def row_groups(self) -> Iterator[pq.RowGroupMetaData]:
        return map(self.metadata.row_group, range(self.metadata.num_row_groups))


def read_footer(file: File) -> Footer:
    """Fetch and parse a file's footer. Raise InputError if the file is not unencrypted Parquet."""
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
    """Parse a footer, given the bytes from its start to the end of the file."""
    metadata = pq.read_metadata(pa.BufferReader(end))
    columns = map(metadata.schema.column, range(metadata.num_columns))
    leaves = {column.name: index for index, column in enumerate(columns) if column.path == column.name}
    signed = metadata.serialized_size < len(end) - 8  # only the footer of an encrypted file has a signature
    encrypted = frozenset(_encrypted(end, metadata, leaves) if signed else ())
    return Footer(metadata, {name: leaf for name, leaf in leaves.items() if name not in encrypted}, encrypted)


def _encrypted(end: bytes, metadata: pq.FileMetaData, leaves: dict[str, int]) -> Iterator[str]:
    """Yield the encrypted columns. Starting to read one is the only way to make Arrow raise and not abort."""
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
    """Combine the files' footers into one table. Columns in `as_text` or `any_type` may differ in kind by file."""
    kind_files: dict[str, dict[Kind, str]] = {}  # column -> kind -> the first file with values of that kind
    stored_types: dict[str, dict[pa.DataType, bool]] = {}  # column -> type -> whether a file has values of that type
    index_columns: set[str] = set()
    long_text: set[str] = set()
    categories: dict[str, tuple[str, ...]] = {}
    row_groups = []
    folders = []  # for each file, the Hive partition values that it does not also store as columns
    previous_schema = None
    kinds: dict[str, Kind] = {}
    without_values: dict[str, pa.DataType] = {}  # the columns of this schema whose types have had no values yet
    for file, footer in zip(files, in_threads(read_footer, files), strict=True):
        refuse_encrypted(filter(is_used, footer.encrypted), file.url)
        with decoding(file.url):
            schema = footer.metadata.schema.to_arrow_schema()
            if previous_schema is None or not schema.equals(previous_schema, check_metadata=True):
                previous_schema = schema
                kinds = _kinds(schema, file.url)
                without_values = _types(footer, schema)
                _check_spelling(kinds, kind_files, any_type)
                index_columns |= _index_columns(schema)
                categories |= _categories(schema, kinds)
            row_groups.append([group.num_rows for group in footer.row_groups()])
            long_text.update(name for name in long_columns(footer) if kinds.get(name) in ("text", "binary"))
            for name, arrow_type in list(without_values.items()):
                first_files = kind_files.setdefault(name, {})
                types = stored_types.setdefault(name, {})
                # Writers give a column without values an arbitrary type.
                types[arrow_type] = types.get(arrow_type) or (kinds[name] != "empty" and has_values(footer, name))
                if types[arrow_type]:
                    first_files.setdefault(kinds[name], file.url)
                    del without_values[name]
        folders.append([(name, text) for name, text in file.partitions if name not in kinds])
        check_width(len(kind_files))
    folder_types, constants = partition_columns(chain.from_iterable(folders), as_text)
    for name, arrow_type in folder_types.items():
        kind = kind_of(arrow_type)
        kind_files.setdefault(name, {}).update({} if kind == "empty" else {kind: "the folder names"})
        stored_types.setdefault(name, {})[arrow_type] = kind != "empty"
    table_kinds = {name: _common_kind(name, kind_files[name], name in as_text or any_type(name)) for name in kind_files}
    pieces = [
        Piece(file.url, constants=tuple((name, constants.get((name, text))) for name, text in values))
        for file, values in zip(files, folders, strict=True)
    ]
    filter_types = {name: common_type(stored_types[name], kind) for name, kind in table_kinds.items()}
    spans = divide_into_spans(pieces, row_groups)
    return ParquetTable(table_kinds, filter_types, frozenset(index_columns), spans, frozenset(long_text), categories)


def refuse_encrypted(names: Iterable[str], url: str) -> None:
    if names := sorted(names):
        raise InputError(
            f"In {url}, {listing(names)} {'is' if len(names) == 1 else 'are'} encrypted. "
            f"Leave encrypted columns out with {_exclude_flag(names)}, or write a decrypted copy."
        )


def _exclude_flag(names: Iterable[str]) -> str:
    """Return the flag that leaves these columns out, and its config key, for advice in a message."""
    return f"--exclude {shlex.quote(join_names(names))} (data.exclude)"


def long_columns(footer: Footer) -> Iterator[str]:
    """Yield the columns whose values are long. Repeated values count once, as Parquet stores them."""
    for group in footer.row_groups():
        if group.total_byte_size > (threshold := LONG_TEXT_BYTES * group.num_rows) > END_BYTES:
            for name, leaf in footer.leaves.items():
                if group.column(leaf).total_uncompressed_size > threshold:
                    yield name


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"The table has {columns:,} columns, which is over the limit of {limits.COLUMNS:,}.")


def _kinds(schema: pa.Schema, url: str) -> dict[str, Kind]:
    check_width(len(schema))
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{url} has more than one column named {repeated[0]!r}; rename one.")
    return {field.name: kind_of(field.type) for field in schema}


def _check_spelling(names: Collection[str], earlier: Collection[str], exempt: Callable[[str], bool]) -> None:
    """Raise InputError if files spell a column's name differently, which would split it into two columns."""
    absent = {name.strip().casefold(): name for name in earlier if name not in names and not exempt(name)}
    for name in names:
        if name not in earlier and not exempt(name) and (old := absent.get(name.strip().casefold())):
            raise InputError(
                f"A column is named {old!r} in some files and {name!r} in others. "
                f"Spell it alike in all, or leave both out with {_exclude_flag([old, name])}."
            )


def _index_columns(schema: pa.Schema) -> set[str]:
    """Return the columns that pandas or Dask wrote for a DataFrame's index."""
    names = {name for name in schema.names if re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name)}
    try:
        return names | {name for name in json.loads(schema.metadata[b"pandas"])["index_columns"] if type(name) is str}
    except (TypeError, KeyError, ValueError):
        return names


def _categories(schema: pa.Schema, kinds: dict[str, Kind]) -> dict[str, tuple[str, ...]]:
    """Return the levels of the columns that were categorical in a DataFrame, but are not by their stored type."""
    metadata = schema.metadata or {}
    try:
        unordered: dict[str, tuple[str, ...]] = {
            column["field_name"]: ()
            for column in json.loads(metadata[b"pandas"])["columns"]
            if column["pandas_type"] == "categorical" and not column["metadata"]["ordered"]
            if kinds.get(column["field_name"]) in ("integer", "float", "boolean", "time")
        }
    except (TypeError, KeyError, ValueError):
        unordered = {}
    return unordered | {name: tuple(levels) for name, levels in json.loads(metadata.get(CATEGORIES_KEY, "{}")).items()}


def _types(footer: Footer, schema: pa.Schema) -> dict[str, pa.DataType]:
    """Return the types of a file's columns. Its `schema` shows a UUID as bytes, unless Arrow wrote the file."""
    parquet = footer.metadata.schema
    uuids = [name for name, leaf in footer.leaves.items() if parquet.column(leaf).logical_type.type == "UUID"]
    return dict(zip(schema.names, schema.types, strict=True)) | dict.fromkeys(uuids, pa.uuid())


def has_values(footer: Footer, name: str) -> bool:
    """Return whether a column may have a value in this file."""
    for group in footer.row_groups():
        stats = group.column(footer.leaves[name]).statistics if name in footer.leaves else None
        if group.num_rows and (stats is None or not stats.has_null_count or stats.null_count < group.num_rows):
            return True
    return False


def _common_kind(name: str, files: dict[Kind, str], any_type: bool) -> Kind:
    """Return one kind for a column. `files` maps each kind that it has to the first file with that kind."""
    if len(files) <= 1:
        return next(iter(files), "empty")
    if "nested" in files:
        return "nested"
    for family in WIDENING:
        if set(files) <= set(family):
            return max(files, key=family.index)
    if any_type:
        return "text"
    where = " but ".join(f"{kind} in {url}" for kind, url in files.items())
    raise InputError(
        f"The column {name!r} is {where}; give it one type, list it in data.categorical, "
        f"or leave it out with {_exclude_flag([name])}."
    )
