"""Makes users' text safe to display, and measures the height of wrapped text."""

import math
import re

LONGEST_CELL = 32_767
"""The most UTF-16 units that a spreadsheet cell holds."""

_TALLEST_ROW = 409
# Widths are counted in digits, which are a little wider than the average letter.
_LETTERS_PER_DIGIT = 1.05
# Control codes, lone surrogates, non-characters, and the marks that reverse the direction of the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str, most: int = 2_000) -> str:
    """Text on one line, with no control codes. If it is too long the middle goes, since keys differ at both ends."""
    if len(text) > most:
        tail = (most - 1) // 2
        text = f"{text[: most - 1 - tail]}…{text[len(text) - tail :]}"
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def percent(share: float) -> str:
    """'95%', '99.5%'."""
    return f"{100 * share:.10g}%"


def fit_cell(text: str) -> str:
    """Text cut to what a cell holds. Excel counts UTF-16 units, so an emoji counts twice."""
    return text.encode("utf-16-le", "replace")[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore")


def wrapped_height(text: str, width: float) -> float:
    """The height, in points, of a row that wraps the text in a column of that width."""
    lines = sum(max(1, math.ceil(len(line) / (_LETTERS_PER_DIGIT * width))) for line in text.split("\n"))
    return min(15.0 * lines + 1, _TALLEST_ROW)
