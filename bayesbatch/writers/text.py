"""Users' text, made safe to show."""

import re

LONGEST_CELL = 32_767
"""The most characters that a spreadsheet cell holds."""

# Control codes, lone surrogates, non-characters, and the marks that reverse the direction of the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str, most: int = 2_000) -> str:
    """Text on one line, with no control codes. If it is too long the middle goes, since keys differ at both ends."""
    if len(text) > most:
        tail = (most - 1) // 2
        text = f"{text[: most - 1 - tail]}…{text[len(text) - tail :]}"
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)
