"""How values are written in text: counting their forms, and turning a column of them into its type.

Patterns run in Arrow, and on a column's distinct values only.
"""

import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mcpbench.data.text.header import MISSING_NUMBER

FEW = 20  # distinct values that a tally remembers; a column with no more may be a set of labels

_EXPONENT = r"([eE][-+]?\d+)?"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_CLOCK = rf"((T|,? +){_TIME}( ?[AaPp][Mm])?)?"
_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"(\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)"
_PAST_12 = r"(1[3-9]|2\d|3[01])"

# The first pattern that matches a whole value names its form.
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
    "date": rf"({_YEAR_FIRST}|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}}){_CLOCK}",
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
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_DIGITS = rf"([\d.,]*\d|\d{{1,3}}(({_SPACE}|['’])\d{{3}})+([.,]\d+)?){_EXPONENT}"
_DRESSED = rf"\(?[-+−]?([$€£¥]{_SPACE}?)?[-−(]?{_DIGITS}({_SPACE}?[{SYMBOLS}])?[-)]?"
# Words that are probably quantities or times, in a form that is not read.
UNREAD = {
    "unread_number": rf"-?([A-Z]{{0,3}}\p{{Sc}}{_SPACE}?|[A-Z]{{3}}{_SPACE}|[\w.]+\(|')-?{_DIGITS}[)']?"
    rf"|-?{_DIGITS}{_SPACE}?\p{{Sc}}",
    "unread_time": rf".*\d:\d\d.{{0,20}}|\d\d?[-.]\d\d[-.]\d\d|(19|20)\d\d[-/](0[1-9]|1[0-2])"
    rf"|(\w+,? )?(\d\d?\w{{0,2}}[-/ ]?)?{_MONTH}[-/ ]?(\d\d?\w{{0,2}},? )?\d\d(\d\d)?",
}


class NotADate(ValueError):
    """Holds a value that has the form of a date but is not in the calendar."""


@dataclass
class Tally:
    """What a column holds: enough to choose its type, and to name a value when none fits."""

    counts: Counter[str] = field(default_factory=Counter)  # cells of each form, and numbers with each symbol
    examples: dict[str, str] = field(default_factory=dict)  # the first value of each form
    gaps: Counter[str] = field(default_factory=Counter)  # cells of each spelling that may mean missing
    numbers: list[str] = field(default_factory=list)  # distinct values, up to one more than FEW
    words: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.gaps.update(other.gaps)
        self.examples = other.examples | self.examples
        self.numbers = sorted({*self.numbers, *other.numbers})[: FEW + 1]
        self.words = sorted({*self.words, *other.words})[: FEW + 1]

    def count(self, *forms: str) -> int:
        return sum(self.counts[form] for form in forms)

    def example(self, *forms: str) -> str:
        return next(self.examples[form] for form in forms if form in self.examples)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Tally":
        return cls(
            Counter(saved["counts"]), saved["examples"], Counter(saved["gaps"]), saved["numbers"], saved["words"]
        )


@dataclass(frozen=True)
class Reading:
    """The decision on one column."""

    kind: str  # empty, text, boolean, integer, float, date, local_time, zoned_time or clock
    decimal: str = "."
    day_first: bool = False
    missing: tuple[str, ...] = ()  # unless the kind is text, so is any other value that is not of the kind
    plain: bool = False  # for numbers: every value that is not in `missing` is one, and has no decimal comma
    respell: bool = False  # for text that is all like "True" or all like "1.0": write it as a config would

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


def tally(column: pa.Array) -> Tally:
    """Count the forms in a column of trimmed strings."""
    found = Tally()
    counted = pc.value_counts(column)
    rest = pa.record_batch({"text": counted.field("values"), "n": counted.field("counts")})
    rest = _count_forms(rest.append_column("bare", rest["text"]), NUMBERS, found)
    if not len(rest):
        return found
    gaps = pc.is_in(pc.utf8_lower(rest["text"]), pa.array(sorted(MISSING_NUMBER)))
    found.gaps.update({row["text"]: row["n"] for row in rest.filter(gaps).to_pylist()})
    rest = rest.filter(pc.invert(gaps))
    if pc.any(_matches(rest["text"], _DRESSED)).as_py():
        bare = _undress(rest["text"])
        numbers = rest.filter(_matches(bare, "|".join(NUMBERS.values())))
        for symbol in SYMBOLS:
            _note(found, symbol, numbers.filter(pc.match_substring(numbers["text"], symbol)))
        _note(found, "bracketed", numbers.filter(_matches(numbers["text"], r".*\)|.*-")))
        rest = _count_forms(rest.set_column(2, "bare", bare), NUMBERS, found)
    if pc.any(pc.match_substring_regex(rest["text"], r"\d|^(?i:true|false)$")).as_py():
        rest = _count_forms(rest, DATES | OTHERS, found)
    _note(found, "word", rest)
    _note(found, "abbreviation", rest.filter(_matches(rest["text"], "[A-Z]{2,5}")))
    worded = rest.filter(pc.match_substring_regex(rest["text"], r"\d"))
    for form, pattern in UNREAD.items():
        _note(found, form, worded.filter(_matches(worded["text"], pattern)))
    found.words = [word[:60] for word in rest["text"][: FEW + 1].to_pylist()]
    return found


def parse(column: pa.Array, reading: Reading) -> pa.Array:
    """The values of a column of trimmed strings."""
    if reading.kind == "empty":
        return pa.nulls(len(column))
    if reading.missing:
        column = pc.if_else(pc.is_in(column, pa.array(reading.missing)), None, column)
    if reading.plain:
        with suppress(pa.ArrowInvalid):  # Arrow alone is much quicker, but takes no symbol or separator
            return column.cast(reading.type)
    coded = column.dictionary_encode()
    values = coded.dictionary
    if reading.kind in ("integer", "float"):
        values = _numbers(values, reading)
    elif reading.kind == "text":
        values = _labels(values, reading)
    elif reading.kind == "boolean":
        values = pc.equal(pc.utf8_lower(_only(values, OTHERS["boolean"])), "true")
    elif reading.kind == "clock":
        stamps = _replace(_replace(_only(values, OTHERS["clock"]), r"^(\d:)", r"0\1"), "^(.)", r"1970-01-01 \1")
        values = stamps.cast(pa.timestamp("us")).cast(reading.type)
    else:
        values = _dates(_only(values, "|".join(DATES.values())), reading)
    return values.take(coded.indices)


def _matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def _only(values: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(_matches(values, pattern), values, None)


def _replace(values: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(values, pattern, replacement)


def _note(found: Tally, form: str, rows: pa.RecordBatch) -> None:
    if len(rows):
        found.counts[form] += pc.sum(rows["n"]).as_py()
        found.examples.setdefault(form, rows["text"][0].as_py()[:60])


def _count_forms(rest: pa.RecordBatch, forms: dict[str, str], found: Tally) -> pa.RecordBatch:
    """Count the values of these forms, and return the others."""
    for form, pattern in forms.items():
        if not len(rest):
            break
        hit = _matches(rest["bare"], pattern)
        if not hit.true_count:
            continue
        rows, rest = rest.filter(hit), rest.filter(pc.invert(hit))
        _note(found, form, rows)
        if form in NUMBERS:
            found.numbers = sorted({*found.numbers, *rows["bare"][: FEW + 1].to_pylist()})[: FEW + 1]
        if form in DATES:
            _note(found, "timed", rows.filter(pc.match_substring(rows["text"], ":")))
            _note(found, "short_year", rows.filter(pc.invert(pc.match_substring_regex(rows["text"], r"\d{4}"))))
        if form == "long":
            _note(found, "too_long", rows.filter([abs(int(text[:25])) >= 2**63 for text in rows["bare"].to_pylist()]))
    return rest


def _undress(values: pa.Array) -> pa.Array:
    """Numbers without their currency, percent sign and digit spacing, and with a plain minus; the rest unchanged."""
    bare = _replace(values, rf"[{SYMBOLS}'’]|{_SPACE}", "")
    bare = _replace(pc.replace_substring(bare, "−", "-"), r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    return pc.if_else(_matches(values, _DRESSED), bare, values)


def _numbers(column: pa.Array, reading: Reading) -> pa.Array:
    pattern = "|".join(NUMBERS.values())
    plain = _matches(column, pattern)
    if plain.false_count and pc.any(_matches(column.filter(pc.invert(plain)), _DRESSED)).as_py():
        column = _undress(column)
        plain = _matches(column, pattern)
    column = pc.replace_substring(pc.if_else(plain, column, None), "," if reading.decimal == "." else ".", "")
    if reading.decimal == ",":
        column = pc.replace_substring(column, ",", ".")
    return pc.ascii_ltrim(column, "+").cast(reading.type)


def _labels(values: pa.Array, reading: Reading) -> pa.Array:
    if reading.respell:
        return _replace(pc.utf8_lower(values), r"\.0$", "")
    if pc.any(pc.match_substring_regex(values, r"\p{Mn}")).as_py():
        # An accent stored apart from its letter looks the same, and must not make a second label.
        return pa.array([text and unicodedata.normalize("NFC", text) for text in values.to_pylist()], pa.string())
    return values


def _dates(written: pa.Array, reading: Reading) -> pa.Array:
    """Respell every form as ISO 8601, which Arrow reads strictly."""
    values = written
    if pc.any(pc.match_substring_regex(values, _MONTH)).as_py():
        for number, month in enumerate(_MONTHS, 1):
            name = rf"(?i:{month})[a-z]*\.?"
            values = _replace(values, rf"^(\d\d?)[- ]{name}[- ](\d+)", rf"Y\2-{number}-\1")
            values = _replace(values, rf"^{name} (\d\d?),? (\d+)", rf"Y\2-{number}-\1")
    order = r"Y\3-\2-\1" if reading.day_first else r"Y\3-\1-\2"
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
    stamp = pa.timestamp("us", "UTC" if reading.kind == "zoned_time" else None)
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
    return pc.if_else(afternoon, pc.add(stamps, half_day), stamps).cast(reading.type)
