"""Parsers for the values of settings. Each takes what a cell, a TOML key, a flag or a keyword can hold.

A parser raises ValueError with the words that complete "it must be ...".
"""

import codecs
import csv
import math
import re
from collections.abc import Callable
from pathlib import Path

from bayesbatch.core.issues import Code
from bayesbatch.core.wording import canonical, listed, suggestion

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_TWO_WAY_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def text(value: object) -> str:
    """A value as a user would type it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, list | tuple):
        return ", ".join(f'"{each}"' if "," in each else each for each in map(text, value))
    if isinstance(value, Path):
        return value.as_posix()
    return "" if value is None else str(value).strip()


def names(value: object) -> tuple[str, ...]:
    """Column names, as a list or separated by commas. `none` is no columns."""
    parts = (
        value
        if isinstance(value, list | tuple)
        else next(csv.reader([text(value).replace("\n", " ")], skipinitialspace=True), [])
    )
    found = tuple(filter(None, map(text, parts)))
    if len({canonical(name) for name in found}) < len(found):
        raise ValueError("a list in which no column comes twice")
    return () if [canonical(name) for name in found] == ["none"] else found


def issue_codes(value: object) -> tuple[str, ...]:
    """Issue codes, in the spelling that messages show."""
    codes, known = tuple(canonical(name).replace("_", "-") for name in names(value)), [code.slug for code in Code]
    if unknown := [code for code in codes if code not in known]:
        raise ValueError(f"codes that warnings show in [brackets].{suggestion(unknown[0], known)}".rstrip(".?"))
    return codes


def yes_or_no(value: object) -> bool:
    word = canonical(text(value))
    if word not in ("yes", "y", "true", "1", "no", "n", "false", "0"):
        raise ValueError("yes or no")
    return word in ("yes", "y", "true", "1")


def auto_yes_or_no(value: object) -> str:
    try:
        return "auto" if canonical(text(value)) == "auto" else text(yes_or_no(value))
    except ValueError:
        raise ValueError("auto, yes or no") from None


def one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if canonical(text(value)) not in choices:
            raise ValueError(listed(choices, "or"))
        return canonical(text(value))

    return parse


def number(value: object) -> float:
    typed = text(value)
    digits = typed.removesuffix("%").rstrip()
    if _TWO_WAY_COMMA.fullmatch(digits):
        raise ValueError(f"written without the comma, as {digits.replace(',', '')} or {digits.replace(',', '.')}")
    if not _PLAIN_NUMBER.fullmatch(digits) or math.isinf(found := float(digits.replace(",", "."))):
        raise ValueError("a number")
    return found / 100 if typed.endswith("%") else found


def positive(value: object) -> float:
    if (found := number(value)) <= 0:
        raise ValueError("above 0")
    return found


def not_negative(value: object) -> float:
    if (found := number(value)) < 0:
        raise ValueError("0 or more")
    return found


def benchmark(value: object) -> float | str:
    """A number, `portfolio` or `prior`."""
    try:
        return word if (word := canonical(text(value))) in ("portfolio", "prior") else number(value)
    except ValueError as error:
        raise ValueError(f"{error}, portfolio or prior") from None


def positive_or(word: str) -> Callable[[object], float | None]:
    """A positive number, or a word that stands for having none."""

    def parse(value: object) -> float | None:
        try:
            return None if canonical(text(value)) == word else positive(value)
        except ValueError as error:
            raise ValueError(f"{error}, or {word}") from None

    return parse


def probability(value: object) -> float:
    if not 0 < (found := number(value)) < 1:
        raise ValueError("between 0 and 1, such as 0.95 or 95%")
    return found


def exposure_or_table(value: object) -> float | str:
    """A number that is not negative, `last`, or the name of a sheet or a file."""
    typed = text(value)
    if not _PLAIN_NUMBER.fullmatch(typed):
        return "last" if canonical(typed) == "last" else typed
    return not_negative(typed)


def decimal_mark(value: object) -> str:
    marks = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}
    if canonical(text(value)) not in marks:
        raise ValueError("point or comma")
    return marks[canonical(text(value))]


def encoding(value: object) -> str:
    try:
        "".encode(text(value))
    except (LookupError, ValueError):
        raise ValueError("the name of an encoding, such as utf-8, utf-16 or cp1252") from None
    return codecs.lookup(text(value)).name
