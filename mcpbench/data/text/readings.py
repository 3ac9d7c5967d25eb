"""Choose each text column's type from the forms that it holds, refusing what could be read in two ways."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mcpbench.data.text.forms import DATES, FEW, NUMBERS, OTHERS, SYMBOLS, Reading, Tally
from mcpbench.data.text.header import MISSING
from mcpbench.errors import InputError, Notice, listing

STRAY_SHARE = 0.05  # words up to this share of a column of numbers or dates are slips, not labels
STRAY_WORDS = 3  # so are this few distinct words, such as "unknown", while most cells are numbers

_POINT = ("point", "whole_with_point")
_UNSURE = ("point_or_thousands", "comma_or_thousands")
_AS_LABELS = "list the column under data.categorical"


def decide(
    tallies: Mapping[str, Tally],
    as_text: Collection[str],
    delimiters: Collection[str],
    decimal: str | None,
    ids: Collection[str] = (),
) -> tuple[dict[str, Reading], list[Notice]]:
    """A reading for every column, and notices of those that the user should check."""
    table = _Table(tallies, as_text, delimiters, decimal, ids)
    readings = {name: table.read(name) for name in tallies}
    grouped = [Notice("text_read_as", f"In {listing(names)}, {what}") for what, names in table.remarks.items()]
    return readings, table.notices + grouped


def _decimal_mark(name: str, tally: Tally, others: Collection[Tally], delimiters: Collection[str]) -> str:
    """The mark that the column's own values prove, else the one that the rest of the table proves."""
    if tally.count(*_POINT) and tally.count("comma"):
        raise InputError(
            f"The column {name!r} has both {tally.example(*_POINT)!r} and {tally.example('comma')!r}. "
            "Write its numbers with one decimal mark."
        )
    if own := _proven_marks([tally]):
        return own.pop()
    if not tally.count(*_UNSURE):
        return "."
    marks = _proven_marks(others)
    # Where the comma is the decimal mark, spreadsheets do not also divide fields with it.
    if "," in delimiters or (not marks and ";" not in delimiters and not tally.count("comma_or_thousands")):
        marks.add(".")
    if len(marks) != 1:
        value = tally.example(*_UNSURE)
        raise InputError(
            f"{value!r} in the column {name!r} may have a decimal mark or a thousands separator. "
            f"Set data.csv.decimal to '.' or ',', or {_AS_LABELS}."
        )
    return marks.pop()


def _proven_marks(tallies: Collection[Tally]) -> set[str]:
    numeric = [tally for tally in tallies if tally.count(*NUMBERS) > tally.count("word")]
    forms = {".": _POINT, ",": ("comma",)}
    return {mark for mark in forms if any(tally.count(*forms[mark]) for tally in numeric)}


@dataclass
class _Table:
    tallies: Mapping[str, Tally]
    as_text: Collection[str]
    delimiters: Collection[str]
    decimal: str | None
    ids: Collection[str]
    notices: list[Notice] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # columns, by what was done

    def __post_init__(self) -> None:
        typed = [tally for name, tally in self.tallies.items() if name not in self.as_text]
        # One column for each mark is evidence enough, and keeps wide tables quick.
        self.evidence = list({frozenset(_proven_marks([tally])): tally for tally in typed}.values())
        self.orders = {form for tally in typed for form in ("day_first", "month_first") if self.is_mostly(tally, form)}
        self.na_marks_gaps = any(tally.gaps["NA"] and tally.count(*NUMBERS) > tally.count("word") for tally in typed)

    @staticmethod
    def is_mostly(tally: Tally, form: str) -> bool:
        return tally.count(form) > tally.count("word", *NUMBERS)

    def remark(self, name: str, what: str) -> None:
        self.remarks[what].append(name)

    def read(self, name: str) -> Reading:
        tally = self.tallies[name]
        total = tally.count(*NUMBERS, *DATES, *OTHERS, "word")
        if not total and all(gap.casefold() in MISSING for gap in tally.gaps):
            return Reading("empty")
        numbers, dates = tally.count(*NUMBERS), tally.count(*DATES)
        # Among ids such as 536365, a C536379 is one more id and not a slip.
        lettered_ids = (
            name in self.ids and 0 < tally.count("whole", "padded", "long", "other_number") == numbers < total
        )
        if name in self.as_text or not total or lettered_ids:
            return self.text(name)
        for kind in ("boolean", "clock"):
            # "True", "False" and "None" may be three classes, so only the plain spellings of missing count here.
            if tally.count(kind) == total and (kind == "clock" or all(g.casefold() in MISSING for g in tally.gaps)):
                return Reading(kind)
        if dates >= (1 - STRAY_SHARE) * total or dates >= max(total - 1, 3):
            self.note_strays(name, "dates", total - dates, (*NUMBERS, *OTHERS, "word"))
            return self.dates(name)
        if numbers > total / 2:
            return self.numbers(name, total - numbers, total)
        if tally.count("measure") > max(total / 2, FEW):
            self.remark(name, "numbers followed by letters were read as labels. If those are units, remove them.")
        elif len(tally.numbers) > FEW and len(tally.words) <= STRAY_WORDS and numbers + tally.count("word") == total:
            return self.numbers(name, total - numbers, total)
        elif len(tally.words) > FEW and tally.count("unread_number") > total / 2:
            self.remark(name, "what looks like numbers was read as labels. If they are quantities, write them bare.")
        elif len(tally.words) > FEW and tally.count("unread_time", "clock", *DATES) > total / 2:
            self.remark(name, "what looks like times was read as labels. Write them like 2024-01-31 17:45 instead.")
        return self.text(name)

    def text(self, name: str) -> Reading:
        tally = self.tallies[name]
        total = tally.count(*NUMBERS, *DATES, *OTHERS, "word")
        missing = {gap for gap in tally.gaps if gap.casefold() in MISSING or 0 < total == tally.count(*NUMBERS)}
        missing -= {"Na", "Nan", "Nat", "nat"}  # sodium and three names: no program writes missing so
        # North America or Namibia: among other abbreviations, or in a column that shows its gaps another way.
        is_label = tally.gaps[""] or 0 < total == tally.count("abbreviation")
        if "NA" in missing and tally.count("word") and is_label and not self.na_marks_gaps:
            missing.remove("NA")
            self.remark(name, "'NA' was kept as a label. If it means missing, leave those cells empty.")
        if spelled := sorted(missing - {""}):
            self.remark(name, f"{listing(spelled)} was read as missing. If it is a real label, respell it.")
        respell = (
            total > 0 and missing == set(tally.gaps) and total in map(tally.count, ("boolean", "whole_with_point"))
        )
        return Reading("text", missing=tuple(sorted(missing)), respell=respell)

    def numbers(self, name: str, strays: int, total: int) -> Reading:
        tally = self.tallies[name]
        whole = tally.count("whole", "padded", "long") == total - strays
        codes = tally.count("whole", "padded", "long", "other_number") == total - strays
        if tally.count("padded_with_point") or (codes and tally.count("padded", "too_long")):
            self.remark(
                name,
                "numbers with leading zeros, or too long for 64 bits, were read as labels. "
                "If they are quantities, write them without the zeros, or with an exponent.",
            )
            return self.text(name)
        if strays:
            scale = whole and len(tally.numbers) <= FEW  # such as 1, 2, 3, "4+"
            named_gaps = len(tally.words) <= STRAY_WORDS and strays == tally.count("word")
            if scale or not (strays <= max(STRAY_SHARE * total, 1) or named_gaps):
                word = tally.example(*DATES, *OTHERS, "word")
                message = (
                    f"The column {name!r} has {word!r} among its numbers, so all its values were read as labels. "
                    "If it is a quantity, correct or empty the cells that are not numbers."
                )
                self.notices.append(Notice("text_read_as", message))
                return self.text(name)
            self.note_strays(name, "numbers", strays, (*DATES, *OTHERS, "word"))
        self.note_symbols(name, total - strays)
        mark = self.mark(name)
        thousands = "comma_or_thousands" if mark == "." else "point_or_thousands"
        if tally.count(thousands) and self.decimal is None:
            example = "1,234" if mark == "." else "1.234"
            self.remark(name, f"a number like {example} was read as 1234. If that is wrong, set data.csv.decimal.")
        integer = tally.count("whole", "long", thousands) == total - strays and not tally.count("too_long")
        kind = "integer" if integer else "float"
        return Reading(kind, mark, missing=tuple(sorted(tally.gaps)), plain=mark == "." and not strays)

    def mark(self, name: str) -> str:
        tally = self.tallies[name]
        if self.decimal is None:
            mark = _decimal_mark(name, tally, self.evidence, self.delimiters)
            if mark == "," and ";" not in self.delimiters:
                self.remark(name, f"the comma was read as a decimal mark. If it divides a list, {_AS_LABELS}.")
            return mark
        wrong = ("comma",) if self.decimal == "." else _POINT
        if tally.count(*wrong):
            raise InputError(
                f"The column {name!r} has {tally.example(*wrong)!r}, but data.csv.decimal is {self.decimal!r}. "
                f"Correct the option or the value, or {_AS_LABELS}."
            )
        return self.decimal

    def note_symbols(self, name: str, numbers: int) -> None:
        tally = self.tallies[name]
        symbols = [symbol for symbol in SYMBOLS if tally.count(symbol)]
        if len(symbols) > 1 or 0 < tally.count("%") < numbers:
            other = repr(tally.example(symbols[1])) if symbols[1:] else "numbers with no percent sign"
            raise InputError(
                f"The column {name!r} has both {tally.example(symbols[0])!r} and {other}. "
                f"Write its values in one unit, or {_AS_LABELS}."
            )
        if symbols:
            self.remark(name, f"the {symbols[0]} sign was left out and the numbers were kept as written.")
        if tally.count("bracketed"):
            self.remark(name, f"(12) and 12- were read as -12. If they are codes, {_AS_LABELS}.")

    def note_strays(self, name: str, kind: str, strays: int, forms: tuple[str, ...]) -> None:
        if strays:
            message = (
                f"The column {name!r} holds {kind}, so {strays:,} other {'value' if strays == 1 else 'values'}, "
                f"such as {self.tallies[name].example(*forms)!r}, became missing. Correct the file, or {_AS_LABELS}."
            )
            self.notices.append(Notice("values_missing", message))

    def dates(self, name: str) -> Reading:
        tally = self.tallies[name]
        local = [form for form in DATES if form != "zoned_time"]
        for one, others, fault in (
            ("zoned_time", local, "Give every time a zone, or none"),
            ("day_first", ["month_first"], "Write its dates in one order, such as 2024-01-31"),
        ):
            if tally.count(one) and tally.count(*others):
                both = f"{tally.example(one)!r} and {tally.example(*others)!r}"
                raise InputError(f"The column {name!r} has both {both}. {fault}, or {_AS_LABELS}.")
        orders = {form for form in ("day_first", "month_first") if tally.count(form)} or self.orders
        if tally.count("either_first") and len(orders) != 1:
            raise InputError(
                f"{tally.example('either_first')!r} in the column {name!r} may have the day or the month first. "
                f"Write its dates like 2024-01-31, or {_AS_LABELS}."
            )
        if tally.count("either_first") and not tally.count(*orders):
            first = "day" if orders == {"day_first"} else "month"
            self.remark(name, f"the {first} was read first, as in other columns. If not, write dates like 2024-01-31.")
        if tally.count("short_year"):
            self.remark(
                name,
                "two-digit years were taken to come last, and to mean 1969 to 2068. "
                "If they do not, write dates like 2024-01-31.",
            )
        kind = "zoned_time" if tally.count("zoned_time") else "local_time" if tally.count("timed") else "date"
        return Reading(kind, day_first=orders == {"day_first"})
