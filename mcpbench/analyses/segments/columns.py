"""The segments of a carried column."""

from collections.abc import Sequence

from mcpbench.analyses.segments.levels import Levels, ValueCounts, choose_levels
from mcpbench.config.model import as_text
from mcpbench.sources.schema import CarriedColumn
from mcpbench.sources.values import moment


def levels_of(entry: CarriedColumn, counts: Sequence[ValueCounts]) -> Levels:
    """A column's segments, from the counts of its values in each part of the rows."""
    total, dated = ValueCounts(), entry.read_as == "time"
    for found in counts:
        total.add(found)
    return choose_levels(total, moment if dated else as_text, dated=dated)
