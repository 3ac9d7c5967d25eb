"""Inferring each text column's type from the formats of its values, and refusing ambiguous values."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mcpbench.errors import InputError
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import MISSING, listing
from mcpbench.portable.text_formats import DATES, NUMBERS, OTHERS, SYMBOLS, ColumnType
from mcpbench.sources.csv.value_formats import FEW, FormatCounts

STRAY_SHARE = 0.05  # words up to this share of a column of numbers or dates are typing errors, not labels
STRAY_TEXTS = 3  # so are this few distinct words, such as "unknown", while most cells are numbers

_POINT = ("point", "whole_with_point")
_AMBIGUOUS = ("point_or_thousands", "comma_or_thousands")
_CODE_FORMATS = ("whole", "padded", "long", "other_number")
_ORDERS = ("day_first", "month_first")
_AS_LABELS = "list the column under data.categorical"


def _decimal_mark(
    name: str, formats: FormatCounts, others: Collection[FormatCounts], delimiters: Collection[str]
) -> str:
    """Return the decimal mark that the column's own values imply, or else the one that other columns imply."""
    if formats.count(*_POINT) and formats.count("comma"):
        raise InputError(
            f"The column {name!r} has both {formats.example(*_POINT)!r} and {formats.example('comma')!r}. "
            "Write its numbers with one decimal mark."
        )
    if own := _implied_marks([formats]):
        return own.pop()
    if not formats.count(*_AMBIGUOUS):
        return "."
    marks = _implied_marks(others)
    # Where the comma is the decimal mark, spreadsheets do not also divide fields with it.
    if "," in delimiters or (not marks and ";" not in delimiters and not formats.count("comma_or_thousands")):
        marks.add(".")
    if len(marks) != 1:
        value = formats.example(*_AMBIGUOUS)
        raise InputError(
            f"{value!r} in the column {name!r} may have a decimal mark or a thousands separator. "
            f"Set data.csv.decimal to '.' or ',', or {_AS_LABELS}."
        )
    return marks.pop()


def _implied_marks(columns: Collection[FormatCounts]) -> set[str]:
    numeric = [formats for formats in columns if formats.count(*NUMBERS) > formats.count("word")]
    names = {".": _POINT, ",": ("comma",)}
    return {mark for mark in names if any(formats.count(*names[mark]) for formats in numeric)}


def _has_few_words(formats: FormatCounts, strays: int) -> bool:
    return len(formats.texts) <= STRAY_TEXTS and strays == formats.count("word")


@dataclass
class TypeChooser:
    """The evidence from all columns that is used to choose each one's type, and the notices so far."""

    columns: Mapping[str, FormatCounts]
    as_text: Collection[str]
    delimiters: Collection[str]
    decimal: str | None
    ids: Collection[str]
    notices: list[Notice] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # columns, by what was done

    def __post_init__(self) -> None:
        typed = [formats for name, formats in self.columns.items() if name not in self.as_text]
        # One column for each mark is evidence enough, and keeps wide tables quick.
        self.evidence = list({frozenset(_implied_marks([formats])): formats for formats in typed}.values())
        self.orders = {
            order for formats in typed for order in _ORDERS if formats.count(order) > formats.count("word", *NUMBERS)
        }
        self.na_means_missing = any(
            formats.missing["NA"] and formats.count(*NUMBERS) > formats.count("word") for formats in typed
        )

    def choose_all(self) -> tuple[dict[str, ColumnType], list[Notice]]:
        """Return a type for every column, and notices about those that the user should check."""
        types = {name: self.choose(name) for name in self.columns}
        grouped = [Notice(Code.TEXT_READ_AS, f"In {listing(names)}, {what}") for what, names in self.remarks.items()]
        return types, self.notices + grouped

    def remark(self, name: str, what: str) -> None:
        self.remarks[what].append(name)

    def choose(self, name: str) -> ColumnType:
        """Choose a column's type by the formats that most of its cells have."""
        formats = self.columns[name]
        total = formats.count(*NUMBERS, *DATES, *OTHERS, "word")
        only_plain_missing = all(spelling.casefold() in MISSING for spelling in formats.missing)
        if not total and only_plain_missing:
            return ColumnType("empty")
        numbers = formats.count(*NUMBERS)
        dates = formats.count(*DATES)
        # Among ids such as 536365, a C536379 is one more id and not a typing error.
        lettered_ids = name in self.ids and 0 < formats.count(*_CODE_FORMATS) == numbers < total
        if name in self.as_text or not total or lettered_ids:
            return self.text(name)
        if formats.count("boolean") == total and only_plain_missing:  # "True", "False" and "None" may be three classes
            return ColumnType("boolean")
        if formats.count("clock") == total:
            return ColumnType("clock")
        if dates:
            dates += formats.count("infinite")
        if dates >= (1 - STRAY_SHARE) * total or dates >= max(total - 1, 3):
            self.note_strays(name, "dates", total - dates, (*NUMBERS, *OTHERS, "word"))
            return self.dates(name)
        if numbers > total / 2:
            return self.numbers(name, total - numbers, total)
        if formats.count("measure") > max(total / 2, FEW):
            self.remark(name, "numbers followed by letters were read as labels. If those are units, remove them.")
        elif len(formats.numbers) > FEW and _has_few_words(formats, total - numbers):
            return self.numbers(name, total - numbers, total)
        elif len(formats.texts) > FEW and formats.count("unread_number") > total / 2:
            self.remark(name, "what looks like numbers was read as labels. If they are quantities, write them bare.")
        elif len(formats.texts) > FEW and formats.count("unread_time", "clock", *DATES) > total / 2:
            self.remark(name, "what looks like times was read as labels. Write them like 2024-01-31 17:45 instead.")
        return self.text(name)

    def text(self, name: str) -> ColumnType:
        """Return the type of a column of labels, with the spellings that mean missing in it."""
        formats = self.columns[name]
        total = formats.count(*NUMBERS, *DATES, *OTHERS, "word")
        all_numbers = 0 < total == formats.count(*NUMBERS)
        missing = {spelling for spelling in formats.missing if spelling.casefold() in MISSING or all_numbers}
        missing -= {"Na", "Nan", "Nat", "nat"}  # sodium and three names: no program writes missing so
        # NA may be North America or Namibia: among other abbreviations, or if missing values are empty cells.
        is_label = formats.missing[""] or 0 < total == formats.count("abbreviation")
        if "NA" in missing and formats.count("word") and is_label and not self.na_means_missing:
            missing.remove("NA")
            self.remark(name, "'NA' was kept as a label. If it means missing, leave those cells empty.")
        if spelled := sorted(missing - {""}):
            self.remark(name, f"{listing(spelled)} was read as missing. If it is a real label, respell it.")
        has_one_format = total > 0 and total in map(formats.count, ("boolean", "whole_with_point"))
        respell = has_one_format and missing == set(formats.missing)
        return ColumnType("text", missing=tuple(sorted(missing)), respell=respell, plain_spaces=True)

    def numbers(self, name: str, strays: int, total: int) -> ColumnType:
        """Return a numeric type, or text if the values are codes or if too many cells (`strays`) are not numbers."""
        formats = self.columns[name]
        whole = formats.count("whole", "padded", "long") == total - strays
        codes = formats.count(*_CODE_FORMATS) == total - strays
        if formats.count("padded_with_point") or (codes and formats.count("padded", "too_long")):
            self.remark(
                name,
                "numbers with leading zeros, or too long for 64 bits, were read as labels. "
                "If they are quantities, write them without the zeros, or with an exponent.",
            )
            return self.text(name)
        if strays:
            is_scale = whole and len(formats.numbers) <= FEW  # such as 1, 2, 3, "4+"
            if is_scale or not (strays <= max(STRAY_SHARE * total, 1) or _has_few_words(formats, strays)):
                word = formats.example(*DATES, *OTHERS, "word")
                message = (
                    f"The column {name!r} has {word!r} among its numbers, so all its values were read as labels. "
                    "If it is a quantity, correct or empty the cells that are not numbers."
                )
                self.notices.append(Notice(Code.TEXT_READ_AS, message))
                return self.text(name)
            self.note_strays(name, "numbers", strays, (*DATES, *OTHERS, "word"))
        self.note_symbols(name, total - strays)
        if formats.count("serial_date") == total and len(formats.numbers) > FEW:
            self.remark(name, "the values were read as numbers. If they are serial dates, write them like 2024-01-31.")
        mark = self.mark(name)
        thousands = "comma_or_thousands" if mark == "." else "point_or_thousands"
        if formats.count(thousands) and self.decimal is None:
            example = "1,234" if mark == "." else "1.234"
            self.remark(name, f"a number like {example} was read as 1234. If that is wrong, set data.csv.decimal.")
        integer = formats.count("whole", "long", thousands) == total - strays and not formats.count("too_long")
        kind = "integer" if integer else "float"
        return ColumnType(kind, mark, missing=tuple(sorted(formats.missing)), plain=mark == "." and not strays)

    def mark(self, name: str) -> str:
        """Return a column's decimal mark. Raise InputError if it is ambiguous or contradicts the config."""
        formats = self.columns[name]
        if self.decimal is None:
            mark = _decimal_mark(name, formats, self.evidence, self.delimiters)
            if mark == "," and ";" not in self.delimiters:
                self.remark(name, f"the comma was read as a decimal mark. If it divides a list, {_AS_LABELS}.")
            return mark
        wrong = ("comma",) if self.decimal == "." else _POINT
        if formats.count(*wrong):
            raise InputError(
                f"The column {name!r} has {formats.example(*wrong)!r}, but data.csv.decimal is {self.decimal!r}. "
                f"Correct the option or the value, or {_AS_LABELS}."
            )
        return self.decimal

    def note_symbols(self, name: str, numbers: int) -> None:
        """Add notices about the symbols that are removed. Raise InputError if the column mixes units."""
        formats = self.columns[name]
        symbols = [symbol for symbol in SYMBOLS if formats.count(symbol)]
        if len(symbols) > 1 or 0 < formats.count("%") < numbers:
            other = repr(formats.example(symbols[1])) if symbols[1:] else "numbers with no percent sign"
            raise InputError(
                f"The column {name!r} has both {formats.example(symbols[0])!r} and {other}. "
                f"Write its values in one unit, or {_AS_LABELS}."
            )
        if symbols:
            self.remark(name, f"the {symbols[0]} sign was left out and the numbers were kept as written.")
        if formats.count("bracketed"):
            self.remark(name, f"(12) and 12- were read as -12. If they are codes, {_AS_LABELS}.")

    def note_strays(self, name: str, kind: str, strays: int, names: tuple[str, ...]) -> None:
        if strays:
            message = (
                f"The column {name!r} holds {kind}, so {strays:,} other {'value' if strays == 1 else 'values'}, "
                f"such as {self.columns[name].example(*names)!r}, became missing. Correct the file, or {_AS_LABELS}."
            )
            self.notices.append(Notice(Code.VALUES_MISSING, message))

    def dates(self, name: str) -> ColumnType:
        """Return a date or timestamp type. Raise InputError if the values are ambiguous."""
        formats = self.columns[name]
        local = [kind for kind in DATES if kind != "zoned_time"]
        for style, others, advice in (
            ("zoned_time", local, "Give every time a zone, or none"),
            ("day_first", ["month_first"], "Write its dates in one order, such as 2024-01-31"),
        ):
            if formats.count(style) and formats.count(*others):
                both = f"{formats.example(style)!r} and {formats.example(*others)!r}"
                raise InputError(f"The column {name!r} has both {both}. {advice}, or {_AS_LABELS}.")
        orders = {order for order in _ORDERS if formats.count(order)} or self.orders
        if formats.count("either_first") and len(orders) != 1:
            raise InputError(
                f"{formats.example('either_first')!r} in the column {name!r} may have the day or the month first. "
                f"Write its dates like 2024-01-31, or {_AS_LABELS}."
            )
        if formats.count("either_first") and not formats.count(*orders):
            first = "day" if orders == {"day_first"} else "month"
            self.remark(name, f"the {first} was read first, as in other columns. If not, write dates like 2024-01-31.")
        if formats.count("short_year"):
            self.remark(
                name,
                "two-digit years were taken to come last, and to mean 1969 to 2068. "
                "If they do not, write dates like 2024-01-31.",
            )
        kind = "zoned_time" if formats.count("zoned_time") else "local_time" if formats.count("timed") else "date"
        return ColumnType(kind, day_first=orders == {"day_first"}, infinite=formats.count("infinite") > 0)
