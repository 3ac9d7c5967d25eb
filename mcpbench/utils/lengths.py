"""Lengths of time as a config writes them, such as "6 months"."""

import re
from typing import NamedTuple

UNITS = ("second", "minute", "hour", "day", "week", "month", "quarter", "year")


class Length(NamedTuple):
    """A length of time, as a number of units."""

    number: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Length":
        match = re.fullmatch(rf"\s*([0-9]{{1,6}})?\s*({'|'.join(UNITS)})s?\s*", text.lower())
        if not match:
            raise ValueError(f"{text!r} is not a length such as '1 month'; the units are {', '.join(UNITS)}")
        return cls(int(match[1] or 1), match[2])

    def __str__(self) -> str:
        return f"{self.number} {self.unit}{'' if self.number == 1 else 's'}"
