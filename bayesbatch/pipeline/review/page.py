"""A row of Results as `explain` prints it: the figures, the opening in plain words, and the page."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from bayesbatch.core.columns import Flag, declared
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import figure

_WIDTH = 100


class Row:
    """A row of Results, in which a blank and a missing column are alike."""

    def __init__(self, cells: "pd.Series[Any]") -> None:
        self.cells = {str(name): value for name, value in cells.items() if not pd.isna(value) and value != ""}
        self.flags = [flag for flag in Flag if flag.word in self.text("flags").split()]
        self.labels = {str(name): self.text(str(name)) for name in cells.index if not declared(str(name))}
        """Its keys and attributes."""

    def has(self, *names: str) -> bool:
        return all(name in self.cells for name in names)

    def text(self, name: str) -> str:
        return str(self.cells.get(name, ""))

    def number(self, name: str) -> float:
        return float(self.text(name) or "nan")

    def rounded(self, name: str) -> str:
        """A figure for a sentence."""
        return figure(self.number(name))

    def __getitem__(self, name: str) -> str:
        return shown(self.number(name)) if self.has(name) else "none"


def page(settings: Settings, row: Row, label: str, sections: Mapping[str, Iterable[str]]) -> str:
    """The opening, in which `label` says what is estimated; each section that has sentences; and any flags."""
    name = " / ".join(row.text(key) for key in settings.segment) or "the whole table"
    blocks = [textwrap.fill(" ".join(_opening(name, label, settings, row)), _WIDTH)]
    for heading, sentences in {**sections, "Flags": (f"{flag.word}: {flag.value}" for flag in row.flags)}.items():
        lines = [textwrap.fill(each, _WIDTH, initial_indent="  ", subsequent_indent="    ") for each in sentences]
        blocks += ["\n".join([heading, *lines])] if lines else []
    return "\n\n".join(blocks)


def _opening(name: str, label: str, settings: Settings, row: Row) -> Iterator[str]:
    """The estimate, how it stands to its benchmark, how it has moved, and what it rests on."""
    if not row.has("estimate"):
        yield f"There is no estimate for {name}."
        return
    ends = f", with a {figure(100 * settings.level)}% interval of {row.rounded('lower')} to {row.rounded('upper')}"
    yield f"The estimate for {name} is {row.rounded('estimate')} ({label}){ends * row.has('lower', 'upper')}."
    if row.has("benchmark", "lower", "upper"):
        side = f"clearly {row.text('verdict')}" if row.has("verdict") else "not clearly apart from"
        yield f"That is {side} its benchmark of {row.rounded('benchmark')}."
    if row.has("change"):
        move = "has risen from" if row.number("change") > 0 else "has fallen from" if row.number("change") else "was"
        yield f"It {move} {row.rounded('previous_estimate')} in the earlier result."
    if row.has("new_actual") and (row.number("new_actual") or row.number("new_expected")):
        expected = f", where that estimate expected {row.rounded('new_expected')}" * row.has("new_expected")
        yield f"The new data came to {row.rounded('new_actual')}{expected}."
    if row.has("credibility", "observed", "prior_estimate"):
        yield (
            f"Its own record, {row.rounded('observed')}, has {figure(100 * row.number('credibility'), 3)}% of the "
            f"weight, and the prior, {row.rounded('prior_estimate')}, has the rest."
        )


def figures(settings: Settings, row: Row) -> Iterator[str]:
    """Sentences on the sd, the interval, and whatever else the settings asked for."""
    level = f"{shown(100 * settings.level)}%"
    if row.has("sd"):
        yield f"sd = {row['sd']}"
    if row.has("lower", "upper"):
        yield f"The {level} interval runs from {row['lower']} to {row['upper']}."
    if row.has("prob_above") and settings.threshold is not None:
        yield f"The chance of exceeding {shown(settings.threshold)} is {row['prob_above']}."
    if row.has("next_exposure", "predicted"):
        ends = f", with a {level} interval of {row['predicted_lower']} to {row['predicted_upper']}"
        interval = ends if row.has("predicted_lower") else ""
        yield f"In a next exposure of {row['next_exposure']}, the expected total is {row['predicted']}{interval}."
    if row.has("classical_estimate"):
        yield f"Classical credibility would give Z = {row['classical_credibility']} and {row['classical_estimate']}."


def shown(number: float) -> str:
    """Seven digits and no separators, so that a figure can be pasted into a calculator."""
    return f"{number:.0f}" if 1e7 <= abs(number) < 1e15 else f"{number + 0.0:.7g}"


def term(number: str) -> str:
    """A figure as it is written after a + or a ×."""
    return f"({number})" if number.startswith("-") else number
