"""The terms of `factors` and `standardise_by`: `name`, `a:b`, `linear(x)` and `log(x)`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bayesbatch.core.wording import canonical

_COVARIATE = re.compile(r"(linear|log)\s*\(\s*(\S.*?)\s*\)", re.IGNORECASE)
_COLON_OUTSIDE_BRACKETS = re.compile(r":(?![^\[]*\])")


@dataclass(frozen=True)
class Term:
    """A factor, whose levels are the combinations of its `columns`, or a covariate: a `function` of one column."""

    name: str
    columns: tuple[str, ...]
    function: str = ""

    @property
    def is_size(self) -> bool:
        """Whether this is log(exposure) or linear(exposure), which in `factors` stands for the segment's total."""
        return bool(self.function) and canonical(self.columns[0]) == "exposure"


def parse_terms(texts: Iterable[str], headers: Iterable[str] = ()) -> tuple[Term, ...]:
    """The terms as typed. A text that is one of the `headers`, or is in [brackets], is a column whatever it holds."""
    known = {canonical(header) for header in headers}

    def column(text: str) -> str:
        text = text.strip()
        return text[1:-1].strip() if text[:1] + text[-1:] == "[]" and canonical(text) not in known else text

    def term(text: str) -> Term:
        if canonical(text) in known:
            return Term(text, (text,))
        if covariate := _COVARIATE.fullmatch(text):
            return Term(text, (column(covariate[2]),), covariate[1].lower())
        parts = [column(part) for part in _COLON_OUTSIDE_BRACKETS.split(text)]
        return Term(":".join(parts), tuple(parts)) if all(parts) else Term(text, (text,))

    return tuple(map(term, texts))


def columns_of(terms: Iterable[Term]) -> tuple[str, ...]:
    """The columns that the terms use, each once."""
    return tuple({canonical(name): name for term in terms for name in term.columns}.values())
