"""How names are compared, and how figures and lists are put into sentences."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

_LONGEST_QUOTE = 60


def canonical(name: str) -> str:
    """The form in which names are compared: case is ignored, and space, `-` and `_` are alike."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def suggestion(name: str, choices: Iterable[str]) -> str:
    """' Did you mean x?' when one of the choices is near the name, and otherwise nothing."""
    spellings = {canonical(choice): choice for choice in choices}
    near = difflib.get_close_matches(canonical(name), spellings, n=1, cutoff=0.72)
    return f" Did you mean {spellings[near[0]]}?" if near else ""


def quoted(text: str) -> str:
    """A user's text in quotes, cut short if it would swamp the message."""
    return f'"{text}"' if len(text) <= _LONGEST_QUOTE else f'"{text[:_LONGEST_QUOTE]}..."'


def figure(number: float, digits: int = 4) -> str:
    """A number for a sentence: `digits` significant figures, but whole digits are never rounded away."""
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number + 0.0:,.{digits}g}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """'1 row', '2,000 rows'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], joint: str = "and", most: int | None = None, total: int | None = None) -> str:
    """'a, b and c'. With `most`, 'a, b and 7 more', counting up to `total` if the items are only a sample."""
    shown = list(items[:most])
    rest = (len(items) if total is None else total) - len(shown)
    if rest:
        shown.append(f"{rest:,} more")
    return f" {joint} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
