"""How a cell or a row is named in a message."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_LONGEST_HEADER = 200


def column_letters(index: int) -> str:
    """A, B, ... AA for columns 0, 1, ... 26."""
    before, last = divmod(index, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def column_index(letters: str) -> int:
    """The inverse of `column_letters`."""
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1


@dataclass(frozen=True)
class Place:
    """A sheet or a file. Rows are numbered as its user sees them, and columns from 0."""

    name: str
    is_sheet: bool = False
    workbook: str = ""
    """The sheet's file, where it would not be obvious."""
    headers: Sequence[str] = ()
    width: int | None = None
    """How many of the headers are in the table itself. Later columns were added to it, and have no letter."""

    def __str__(self) -> str:
        if not self.is_sheet:
            return self.name
        sheet = self.name if re.fullmatch(r"\w+", self.name) else f"'{self.name}'"
        return f"[{self.workbook}]{sheet}" if self.workbook else sheet

    @property
    def prefix(self) -> str:
        """What comes before a row number."""
        return f"{self}!" if self.is_sheet else f"{self}:"

    def row(self, row: int) -> str:
        """`Data!17`, or `claims.csv:48`."""
        return f"{self.prefix}{row}"

    def cell(self, row: int, column: int) -> str:
        """`Data!D17`, or `claims.csv:48, column exposure`."""
        if self.is_sheet and (self.width is None or column < self.width):
            return f"{self.prefix}{column_letters(column)}{row}"
        named = column < len(self.headers) and self.headers[column][:_LONGEST_HEADER]
        return f"{self.row(row)}, column {named or column + 1}"
