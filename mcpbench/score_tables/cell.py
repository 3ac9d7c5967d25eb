"""The form that a table of any shape is brought to."""

from typing import NamedTuple


class Cell(NamedTuple):
    """One score as it was written, with its algorithm and block."""

    algorithm: str
    train: str
    test: str
    text: str
    row: int  # its place in the sheet
