"""Counting the formats of the values in a text column, from which its type is chosen."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from mcpbench.portable.infinite_times import SPELLINGS
from mcpbench.portable.text import MISSING_NUMBER
from mcpbench.portable.text_formats import (
    DATES,
    DIGITS,
    MONTH,
    NUMBERS,
    OTHERS,
    SPACE,
    SYMBOLS,
    WITH_SYMBOLS,
    matches,
    plain_digits,
    strip_symbols,
)

FEW = 20  # distinct values that are remembered; a column with no more may be a set of labels


_SERIAL_DATE = r"(3[6-9]|4\d)\d{3}([.,]\d+)?"  # 1998 to 2036, in a spreadsheet's days
# Words that are probably quantities or times, in a format that is not read.
UNREAD = {
    "unread_number": rf"-?([A-Z]{{0,3}}\p{{Sc}}{SPACE}?|[A-Z]{{3}}{SPACE}|[\w.]+\(|')-?{DIGITS}[)']?"
    rf"|-?{DIGITS}{SPACE}?\p{{Sc}}",
    "unread_time": rf".*\d:\d\d.{{0,20}}|\d\d?[-.]\d\d[-.]\d\d|(19|20)\d\d[-/](0[1-9]|1[0-2])"
    rf"|(\w+,? )?(\d\d?\w{{0,2}}[-/ ]?)?{MONTH}[-/ ]?(\d\d?\w{{0,2}},? )?\d\d(\d\d)?",
}


@dataclass
class FormatCounts:
    """The counts of a column's formats, from which its type is chosen, with examples for messages."""

    counts: Counter[str] = field(default_factory=Counter)  # cells of each format, and numbers with each symbol
    examples: dict[str, str] = field(default_factory=dict)  # the first value of each format
    missing: Counter[str] = field(default_factory=Counter)  # cells of each spelling that may mean missing
    numbers: list[str] = field(default_factory=list)  # distinct values, up to one more than FEW
    texts: list[str] = field(default_factory=list)

    def add(self, other: "FormatCounts") -> None:
        self.counts.update(other.counts)
        self.missing.update(other.missing)
        self.examples = other.examples | self.examples
        self.numbers = sorted({*self.numbers, *other.numbers})[: FEW + 1]
        self.texts = sorted({*self.texts, *other.texts})[: FEW + 1]

    def count(self, *formats: str) -> int:
        return sum(self.counts[name] for name in formats)

    def example(self, *formats: str) -> str:
        return next(self.examples[name] for name in formats if name in self.examples)


def count_formats(column: pa.Array) -> FormatCounts:
    """Count the formats in a column of trimmed strings."""
    formats = FormatCounts()
    counted = pc.value_counts(column)
    rest = pa.record_batch({"text": counted.field("values"), "n": counted.field("counts")})
    if matches(rest["text"][:FEW], _SERIAL_DATE).true_count:
        _add_count(formats, "serial_date", rest.filter(matches(rest["text"], _SERIAL_DATE)))
    _add_count(formats, "infinite", rest.filter(matches(rest["text"], "|".join(SPELLINGS))))  # also count as numbers
    rest = _count_matching(rest.append_column("bare", plain_digits(rest["text"])), NUMBERS, formats)
    if not len(rest):
        return formats
    missing = pc.is_in(pc.utf8_lower(rest["text"]), pa.array(sorted(MISSING_NUMBER)))
    formats.missing.update({row["text"]: row["n"] for row in rest.filter(missing).to_pylist()})
    rest = rest.filter(pc.invert(missing))
    if pc.any(matches(rest["text"], WITH_SYMBOLS)).as_py():
        bare = strip_symbols(rest["text"])
        numbers = rest.filter(matches(bare, "|".join(NUMBERS.values())))
        for symbol in SYMBOLS:
            _add_count(formats, symbol, numbers.filter(pc.match_substring(numbers["text"], symbol)))
        _add_count(formats, "bracketed", numbers.filter(matches(numbers["text"], r".*\)|.*-")))
        rest = _count_matching(rest.set_column(2, "bare", bare), NUMBERS, formats)
    if pc.any(pc.match_substring_regex(rest["text"], r"\d|^(?i:true|false)$")).as_py():
        rest = _count_matching(rest, DATES | OTHERS, formats)
    _add_count(formats, "word", rest)
    _add_count(formats, "abbreviation", rest.filter(matches(rest["text"], "[A-Z]{2,5}")))
    with_digits = rest.filter(pc.match_substring_regex(rest["text"], r"\d"))
    for name, pattern in UNREAD.items():
        _add_count(formats, name, with_digits.filter(matches(with_digits["text"], pattern)))
    formats.texts = [word[:60] for word in rest["text"][: FEW + 1].to_pylist()]
    return formats


def _add_count(formats: FormatCounts, name: str, rows: pa.RecordBatch) -> None:
    """Add these rows' cells to the count of a format."""
    if len(rows):
        formats.counts[name] += pc.sum(rows["n"]).as_py()
        formats.examples.setdefault(name, rows["text"][0].as_py()[:60])


def _count_matching(rest: pa.RecordBatch, patterns: dict[str, str], formats: FormatCounts) -> pa.RecordBatch:
    """Count the values of these formats, and return the others."""
    for name, pattern in patterns.items():
        if not len(rest):
            break
        matching = matches(rest["bare"], pattern)
        if not matching.true_count:
            continue
        rows = rest.filter(matching)
        rest = rest.filter(pc.invert(matching))
        _add_count(formats, name, rows)
        if name in NUMBERS:
            formats.numbers = sorted({*formats.numbers, *rows["bare"][: FEW + 1].to_pylist()})[: FEW + 1]
        if name in DATES:
            _add_count(formats, "timed", rows.filter(pc.match_substring(rows["text"], ":")))
            _add_count(formats, "short_year", rows.filter(pc.invert(pc.match_substring_regex(rows["text"], r"\d{4}"))))
        if name == "long":
            overflows = [abs(int(text[:25])) >= 2**63 for text in rows["bare"].to_pylist()]
            _add_count(formats, "too_long", rows.filter(overflows))
    return rest
