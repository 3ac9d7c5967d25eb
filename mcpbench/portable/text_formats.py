"""The formats of numbers and times in text, and the parsing of a text column into its type.

Patterns run in Arrow, and on a column's distinct values only.
"""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from .infinite_times import with_infinities

_EXPONENT = r"([eE][-+]?\d+)?"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_CLOCK = rf"((T|,? +){_TIME}( ?[AaPp][Mm])?)?"
_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"(\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)"
_PAST_12 = r"(1[3-9]|2\d|3[01])"

# The first pattern that matches a whole value names its format.
NUMBERS = {
    "whole": r"[-+]?(0|[1-9]\d{0,17})",
    "point_or_thousands": r"[-+]?[1-9]\d{0,2}\.\d{3}",
    "padded_with_point": r"0\d+\.\d+",
    "whole_with_point": r"-?\d+\.0",
    "point": rf"[-+]?((\d+\.\d*|\.\d+){_EXPONENT}|[1-9]\d{{0,2}}((,\d\d\d?)*,\d{{3}}\.\d+|(,\d\d\d?)+,\d{{3}}))",
    "comma_or_thousands": r"[-+]?[1-9]\d{0,2},\d{3}",
    "comma": rf"[-+]?(\d*,\d+{_EXPONENT}|[1-9]\d{{0,2}}((\.\d{{3}})+,\d+|(\.\d{{3}}){{2,}}))",
    "padded": r"0\d+",
    "long": r"[-+]?\d+",
    "other_number": r"[-+]?(\d+[eE][-+]?\d+|(?i:inf|infinity))",
}
DATES = {
    "date": rf"({_YEAR_FIRST}|\d\d?[- ]{MONTH}[- ]\d\d(\d\d)?|{MONTH} \d\d?,? \d{{4}}){_CLOCK}",
    "zoned_time": rf"{_YEAR_FIRST}[T ]{_TIME}{_ZONE}",
    "day_first": rf"(\d\d?\.\d\d?\.\d{{4}}|{_PAST_12}([-/]\d\d?[-/]\d{{4}}|/\d\d?/\d\d)){_CLOCK}",
    "month_first": rf"\d\d?([-/]{_PAST_12}[-/]\d{{4}}|/{_PAST_12}/\d\d){_CLOCK}",
    "either_first": rf"{_YEAR_LAST}{_CLOCK}",
}
OTHERS = {
    "boolean": r"(?i:true|false)",
    "clock": r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?",
    "measure": r"[-+]?\d[\d.,]* ?[A-Za-z°µ/]{1,5}",
}
SYMBOLS = "%$€£¥"
SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_NO_BREAK_SPACE = r"[\x{a0}\x{202f}\x{2007}]"
DIGITS = rf"([\d.,]*\d|\d{{1,3}}(({SPACE}|['’])\d{{3}})+([.,]\d+)?){_EXPONENT}"
WITH_SYMBOLS = rf"\(?[-+−]?([$€£¥]{SPACE}?)?[-−(]?{DIGITS}({SPACE}?[{SYMBOLS}])?[-)]?"


class NotADate(ValueError):
    """An error that holds a value which has the format of a date, but is not in the calendar."""


@dataclass(frozen=True)
class ColumnType:
    """The settings with which a text column is parsed. Exported models store its fields by name."""

    kind: str  # empty, text, boolean, integer, float, date, local_time, zoned_time or clock
    decimal: str = "."
    day_first: bool = False
    missing: tuple[str, ...] = ()  # unless the kind is text, so is any other value that is not of the kind
    plain: bool = False  # for numbers: every value that is not in `missing` is one, and has no decimal comma
    respell: bool = False  # for text that is all like "True" or all like "1.0": write it as a config would
    plain_spaces: bool = False  # for text: write a no-break space as a space. Older exported models were fitted without
    infinite: bool = False  # for dates: some are infinity or -infinity, as PostgreSQL and DuckDB write them

    @property
    def type(self) -> pa.DataType:
        return {
            "empty": pa.null(),
            "text": pa.string(),
            "boolean": pa.bool_(),
            "integer": pa.int64(),
            "float": pa.float64(),
            "date": pa.date32(),
            "local_time": pa.timestamp("us"),
            "zoned_time": pa.timestamp("us", "UTC"),
            "clock": pa.time64("us"),
        }[self.kind]


def parse(column: pa.Array, column_type: ColumnType) -> pa.Array:
    """Convert a column of trimmed strings to its type."""
    if column_type.kind == "empty":
        return pa.nulls(len(column))
    if column_type.missing:
        column = pc.if_else(pc.is_in(column, pa.array(column_type.missing)), None, column)
    if column_type.plain:
        with suppress(pa.ArrowInvalid):  # Arrow alone is much quicker, but takes no symbol or separator
            return column.cast(column_type.type)
    coded = column.dictionary_encode()
    values = coded.dictionary
    if column_type.kind in ("integer", "float"):
        values = _numbers(values, column_type)
    elif column_type.kind == "text":
        values = _labels(values, column_type)
    elif column_type.kind == "boolean":
        values = pc.equal(pc.utf8_lower(_keep_matching(values, OTHERS["boolean"])), "true")
    elif column_type.kind == "clock":
        padded = _replace(_keep_matching(values, OTHERS["clock"]), r"^(\d:)", r"0\1")
        values = _replace(padded, "^(.)", r"1970-01-01 \1").cast(pa.timestamp("us")).cast(column_type.type)
    else:
        values = _dates(_keep_matching(values, "|".join(DATES.values())), column_type)
        values = with_infinities(values, coded.dictionary) if column_type.infinite else values
    return values.take(coded.indices)


def matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def _keep_matching(values: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(matches(values, pattern), values, None)


def _replace(values: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(values, pattern, replacement)


def plain_digits(values: pa.Array) -> pa.Array:
    """Convert numbers in full-width digits, as East Asian keyboards type them, to ASCII."""
    if not pc.string_is_ascii(values).false_count:
        return values
    return pc.if_else(matches(values, r"[－＋]?[０-９．，\d.,]+"), pc.utf8_normalize(values, "NFKC"), values)


def strip_symbols(values: pa.Array) -> pa.Array:
    """Remove currency signs, percent signs and digit spacing from numbers, and normalize their minus sign."""
    bare = _replace(values, rf"[{SYMBOLS}'’]|{SPACE}", "")
    bare = _replace(pc.replace_substring(bare, "−", "-"), r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    return pc.if_else(matches(values, WITH_SYMBOLS), bare, values)


def _numbers(column: pa.Array, column_type: ColumnType) -> pa.Array:
    pattern = "|".join(NUMBERS.values())
    column = plain_digits(column)
    plain = matches(column, pattern)
    if plain.false_count and pc.any(matches(column.filter(pc.invert(plain)), WITH_SYMBOLS)).as_py():
        column = strip_symbols(column)
        plain = matches(column, pattern)
    column = pc.replace_substring(pc.if_else(plain, column, None), "," if column_type.decimal == "." else ".", "")
    if column_type.decimal == ",":
        column = pc.replace_substring(column, ",", ".")
    return pc.ascii_ltrim(column, "+").cast(column_type.type)


def _labels(values: pa.Array, column_type: ColumnType) -> pa.Array:
    if column_type.respell:
        return _replace(pc.utf8_lower(values), r"\.0$", "")
    return plain_text(values) if column_type.plain_spaces else _composed(values)


def plain_text(values: pa.Array) -> pa.Array:
    """Normalize no-break spaces and combining accents, so that labels which look the same are the same."""
    return _composed(_replace(values, _NO_BREAK_SPACE, " "))


def _composed(values: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring_regex(values, r"\p{Mn}")).as_py():
        return pa.array([text and unicodedata.normalize("NFC", text) for text in values.to_pylist()], pa.string())
    return values


def _dates(written: pa.Array, column_type: ColumnType) -> pa.Array:
    """Parse dates by rewriting every format as ISO 8601, which Arrow reads strictly."""
    values = written
    if pc.any(pc.match_substring_regex(values, MONTH)).as_py():
        for number, month in enumerate(_MONTHS, 1):
            name = rf"(?i:{month})[a-z]*\.?"
            values = _replace(values, rf"^(\d\d?)[- ]{name}[- ](\d+)", rf"Y\2-{number}-\1")
            values = _replace(values, rf"^{name} (\d\d?),? (\d+)", rf"Y\2-{number}-\1")
    order = r"Y\3-\2-\1" if column_type.day_first else r"Y\3-\1-\2"
    for pattern, replacement in (
        (r"^(\d\d?)[-/.](\d\d?)[-/.](\d+)", order),
        (r"^Y(69|[7-9]\d)-", r"19\1-"),  # two-digit years turn at 1969, as in POSIX
        (r"^Y(\d\d)-", r"20\1-"),
        (r"^Y?(\d{4})[-/.](\d+)[-/.](\d+)(T|,? +)?", r"\1-\2-\3 "),
        (r"-(\d)-", r"-0\1-"),
        (r"-(\d) ", r"-0\1 "),
        (r" (\d):", r" 0\1:"),
        (r"(\.\d{6})\d+", r"\1"),
        (r" ?UTC$", "Z"),
        (r" ([-+Z])", r"\1"),
    ):
        values = _replace(values, pattern, replacement)
    afternoon = pc.match_substring_regex(values, " (0\\d|1[01]):.*[Pp][Mm]$")
    values = pc.utf8_rtrim(_replace(values, r" 12(:.*)[Aa][Mm]$", r" 00\1"), " AaPpMm")
    stamp = pa.timestamp("us", "UTC" if column_type.kind == "zoned_time" else None)
    try:
        stamps = values.cast(stamp)
    except pa.ArrowInvalid:
        for original, value in zip(written, values, strict=True):
            try:
                value.cast(stamp)
            except pa.ArrowInvalid:
                raise NotADate(original.as_py()) from None
        raise
    half_day = pa.scalar(12 * 3600 * 10**6, pa.duration("us"))
    return pc.if_else(afternoon, pc.add(stamps, half_day), stamps).cast(column_type.type)
