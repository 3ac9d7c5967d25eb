"""Drawing bounded samples of a table's rows, in which related rows stay together.

Each group and each row gets a seeded priority, and a sample is the rows with the lowest. One pass over the key columns
finds their positions, and another fetches them, so the result does not depend on how the table is divided into files.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench import seeds
from mcpbench.errors import InputError
from mcpbench.execution.units import FanOut, Output, Unit, finish, read_arrays
from mcpbench.partition.rules.keys import key_columns, read_keys
from mcpbench.partition.store.row_files import GROUPED_COLUMNS
from mcpbench.portable import values
from mcpbench.sources.parquet import Span
from mcpbench.sources.scan import Batch, scan
from mcpbench.sources.schema import Grouping, Schema
from mcpbench.storage.folder import Folder
from mcpbench.table.carried import group_hashes
from mcpbench.table.counts import TableCounts
from mcpbench.utils.shuffle import uniform

RANDOM_ROWS = 100_000
RANDOM_CELLS = 4_000_000
_CHOSEN = "chosen"
_PRIORITIES = np.dtype([("group", float), ("row", float), ("position", np.int64)])


@dataclass(frozen=True)
class Sample:
    """Some usable rows of a table, in the table's order."""

    columns: dict[str, np.ndarray]  # floats with NaN for missing, or for labels integer codes with 0 for missing
    levels: dict[str, list[str]]  # of each column of labels; the code of the first is 1
    y: np.ndarray  # floats, or indices into `classes`
    classes: tuple[str, ...]  # empty for regression
    position: np.ndarray  # among the rows of the run
    carried: Mapping[str, np.ndarray]  # the required carried columns, such as "group" and "time", by role
    table_rows: int  # of the table that they were drawn from

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Sample":
        """Return the rows at these indices, or where this mask is true."""
        columns = {name: column[rows] for name, column in self.columns.items()}
        carried = {role: column[rows] for role, column in self.carried.items()}
        return replace(self, columns=columns, y=self.y[rows], position=self.position[rows], carried=carried)

    def present(self, name: str) -> np.ndarray:
        """Return a mask of the rows that have a value in this column."""
        return self.columns[name] > 0 if name in self.levels else ~np.isnan(self.columns[name])

    def codes(self, *names: str) -> np.ndarray:
        """Number the distinct combinations of these columns' values from 0. Missing is one more value."""
        codes = np.zeros(len(self), np.int64)
        for name in names:
            own, distinct = pd.factorize(self.columns[name], use_na_sentinel=False)
            codes = pd.factorize(codes * len(distinct) + own)[0]
        return codes

    def times(self, name: str) -> np.ndarray:
        """Return a column of dates or numbers as floats. Raise InputError if it holds text that is not an ISO date."""
        if name not in self.levels:
            return self.columns[name]
        return np.append(np.nan, values.times(pa.array(self.levels[name], pa.string()), name))[self.columns[name]]


@dataclass(frozen=True)
class Draw:
    """A rule for a sample: at most `rows` rows, of random groups, with at most `per_group` random rows of each.

    A group is the rows that agree in `columns`, or whose `date` lies between the same two `edges`. With neither, it is
    `per_group` consecutive rows, so by default the rows are drawn singly.
    """

    rows: int
    per_group: int = 1
    columns: tuple[str, ...] = ()
    date: str | None = None
    edges: tuple[float, ...] = ()

    def groups(self, batch: Batch) -> np.ndarray:
        if self.columns:
            return group_hashes(batch, Grouping("", self.columns))
        if self.date is None:
            return np.arange(batch.start, batch.start + len(batch)) // self.per_group
        try:
            return np.searchsorted(self.edges, values.times(batch.column(self.date), self.date), side="right")
        except InputError:  # the column is only a feature so far, so a value that is no date must not stop the run
            return np.full(len(batch), -1)

    def lowest(self, kept: np.ndarray, more: np.ndarray) -> np.ndarray:
        """Return the priorities of the sample, from those of the sample so far and of more rows."""
        if len(kept) == self.rows:
            more = more[more["group"] <= kept["group"][-1]]
        both = np.concatenate([kept, more])
        both = both[np.lexsort((both["row"], both["group"]))]
        place_in_group = np.arange(len(both)) - np.searchsorted(both["group"], both["group"])
        return both[place_in_group < self.per_group][: self.rows]


@dataclass(frozen=True)
class StoredSamples:
    """The location of the rows of several draws. It is small, so units can hold it."""

    folder: Folder
    files: tuple[str, ...]
    classes: tuple[str, ...]
    table_rows: int

    def load(self, draw: int = 0) -> Sample:
        """Load the sample of the draw at this index."""
        wanted = read_arrays(self.folder, _CHOSEN, [str(draw)])[str(draw)]
        parts = []
        for name in self.files:
            with self.folder.open(name) as file:
                part = pq.ParquetFile(file).read(use_threads=False)
            parts.append(part.filter(np.isin(part["position"].to_numpy(), wanted)))
        table = pa.concat_tables(parts)
        columns = {}
        levels = {}
        carried = {}
        for stored, chunks in zip(table.column_names, table.columns, strict=True):
            name = stored.removeprefix(":")
            if name == stored:
                carried[name] = chunks.to_numpy()
            elif pa.types.is_floating(chunks.type):
                columns[name] = chunks.to_numpy()
            else:
                coded = chunks.combine_chunks().dictionary_encode()
                columns[name] = values.filled_codes(coded).astype(np.int64) + 1
                levels[name] = coded.dictionary.to_pylist()
        target = carried.pop("target")
        return Sample(columns, levels, target, self.classes, carried.pop("position"), carried, self.table_rows)


@dataclass(frozen=True)
class Sampler:
    """The drawer of one table's samples, which it keeps under `work`."""

    counts: TableCounts
    seed: int
    work: Folder
    fan_out: FanOut

    def at_random(self, columns: Sequence[str]) -> StoredSamples:
        """Draw single rows at random: all of them, unless the table is large."""
        return self.draw([Draw(min(RANDOM_ROWS, RANDOM_CELLS // len(columns)))], columns)

    def draw(self, draws: Sequence[Draw], columns: Sequence[str]) -> StoredSamples:
        """Store these columns of the rows that any of the draws chooses. Finished work is not repeated."""
        counts = self.counts
        schema = counts.schema
        table = counts.table
        folder = self.work / f"sample-{seeds.digest(counts.name, list(map(vars, draws)), list(columns))}"
        choosing = [
            Unit(folder, f"chosen-{index}", int, partial(_choose_in_span, span, schema, draws, self.seed))
            for index, span in enumerate(table.spans)
        ]
        finish(choosing, self.fan_out)
        merge = partial(_merge_spans, folder, [unit.name for unit in choosing], draws)
        finish([Unit(folder, _CHOSEN, int, merge)], self.fan_out)
        labels = {name: name in table.long_text for name in columns if schema.features.get(name) != "numeric"}
        fetching = [
            Unit(folder, f"rows-{index}", int, _Fetch(span, schema, tuple(columns), labels, folder, f"{index}.parquet"))
            for index, span in enumerate(table.spans)
        ]
        files = tuple(f"{index}.parquet" for index, rows in enumerate(finish(fetching, self.fan_out)) if rows)
        return StoredSamples(folder, files, schema.classes, table.rows)


def _choose_in_span(span: Span, schema: Schema, draws: Sequence[Draw], seed: int) -> Output[int]:
    """Find the priorities of each draw's sample of one span."""
    names = {*key_columns(schema), *(name for draw in draws for name in (*draw.columns, draw.date) if name is not None)}
    kept = [np.empty(0, _PRIORITIES) for _ in draws]
    for batch in scan(span, names):
        keys = read_keys(batch, schema)
        priorities = np.empty(len(keys.rows), _PRIORITIES)
        priorities["position"] = keys.position
        priorities["row"] = uniform(keys.position, seeds.key(seed, "profile rows"))
        for index, draw in enumerate(draws):
            priorities["group"] = uniform(draw.groups(batch)[keys.rows], seeds.key(seed, "profile groups"))
            kept[index] = draw.lowest(kept[index], priorities)
    return Output(sum(map(len, kept)), {str(index): own for index, own in enumerate(kept)})


def _merge_spans(folder: Folder, units: Iterable[str], draws: Sequence[Draw]) -> Output[int]:
    """Find the positions of each draw's sample of the whole table."""
    kept = [np.empty(0, _PRIORITIES) for _ in draws]
    for unit in units:
        of_span = read_arrays(folder, unit)
        kept = [draw.lowest(kept[index], of_span[str(index)]) for index, draw in enumerate(draws)]
    return Output(sum(map(len, kept)), {str(index): own["position"] for index, own in enumerate(kept)})


@dataclass(frozen=True)
class _Fetch:
    """The work of writing a span's chosen rows to a file."""

    span: Span
    schema: Schema
    columns: tuple[str, ...]
    labels: Mapping[str, bool]  # the columns of labels, and whether each is long text, which is shortened
    folder: Folder
    file: str

    def __call__(self) -> Output[int]:
        chosen = np.unique(np.concatenate(list(read_arrays(self.folder, _CHOSEN).values())))
        stored: dict[str, list[pa.Array]] = {}
        for first in range(0, len(self.columns), GROUPED_COLUMNS):
            names = self.columns[first : first + GROUPED_COLUMNS]
            for batch in scan(self.span, {*names, *(() if first else key_columns(self.schema))}):
                rows = chosen[slice(*np.searchsorted(chosen, [batch.start, batch.start + len(batch)]))] - batch.start
                if len(rows):
                    arrays = {} if first else self._keys(batch, rows)
                    arrays |= {f":{name}": self._column(batch, name, rows) for name in names}
                    for name, array in arrays.items():
                        stored.setdefault(name, []).append(array)
        if not stored:
            return Output(0)
        table = pa.table({name: pa.concat_arrays(arrays) for name, arrays in stored.items()})
        with self.folder.create(self.file) as file:
            pq.write_table(table, file, write_statistics=False, store_schema=True)
        return Output(len(table), files=(self.file,))

    def _keys(self, batch: Batch, rows: np.ndarray) -> dict[str, pa.Array]:
        keys = read_keys(batch, self.schema)
        places = np.searchsorted(keys.rows, rows)
        target = keys.target.astype(np.int64) if self.schema.classes else keys.target
        return {role: pa.array(column.take(places)) for role, column in {"target": target, **keys.carried}.items()}

    def _column(self, batch: Batch, name: str, rows: np.ndarray) -> pa.Array:
        column = values.take(batch.column(name), rows)
        if name not in self.labels:
            numbers = values.numbers(column)
            return pa.array(np.where(np.isfinite(numbers), numbers, np.nan))
        text = values.text(column)
        return (values.shortened(text) if self.labels[name] else text).dictionary_decode()
