"""A result in a few lines, for a terminal or for JSON."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bayesbatch_cli.outcome import Outcome

if TYPE_CHECKING:
    import pandas as pd

    import bayesbatch

_WIDTH = 100
_SHOWN = 3
_LONGEST_LABEL = 36
_MARGIN = 12
_LESSER = ("Prior", "Observed", "Relativity", "Credibility", "Exposure")


def outcome_of(result: bayesbatch.Result, written: Sequence[Path], *, brief: bool) -> Outcome:
    """A finished job's warnings, terminal summary and JSON details. With `brief`, the summary is one line."""
    issues = [issue for issue in result.problems if not issue.repeat]
    segments = max((len(each.table) for each in result.analyses), default=0)
    ending = f"Wrote {' and '.join(map(str, written))}" if written else f"Checked {result.source}"
    ending += f": {segments:,} segment{'s' * (segments != 1)}" * bool(segments)
    ending += f", with {len(issues)} warning{'s' * (len(issues) != 1)}." if issues else "."
    details: dict[str, object] = {
        "outputs": [str(path) for path in written],
        "segments": segments,
        "reconciliation": _records(result.reconciliation),
    }
    if result.backtest:
        details |= {"verdict": list(result.backtest.verdict), "backtest": _records(result.results)}
    return Outcome(issues=issues, summary="\n".join([*([] if brief else _lines(result)), ending]), details=details)


def _records(table: pd.DataFrame) -> list[dict[str, object]]:
    return [
        {str(name): None if isinstance(value, float) and math.isnan(value) else value for name, value in row.items()}
        for row in table.to_dict("records")
    ]


def _lines(result: bayesbatch.Result) -> Iterator[str]:
    """Findings, then method. Warnings are printed apart, on standard error."""
    summary = result.summary(_SHOWN)
    for section in summary.sections:
        if len(summary.sections) > 1:
            yield f"== {section.heading} =="
        yield from _labelled(section.facts)
        for table in section.tables:
            yield ""
            yield from _aligned(table.header, [(title, table.texts(rows)) for title, rows in table.groups])
        yield ""
    yield from _labelled(summary.method)
    yield ""


def _labelled(facts: Sequence[tuple[str, str]]) -> Iterator[str]:
    for label, text in facts:
        margins = label.ljust(_MARGIN), " " * _MARGIN
        yield from textwrap.wrap(
            text, _WIDTH, initial_indent=margins[0], subsequent_indent=margins[1], break_on_hyphens=False
        )


def _aligned(header: list[str], groups: list[tuple[str, list[list[str]]]]) -> Iterator[str]:
    """One table, with each group's rows indented under its title. If it is too wide, the lesser columns go."""
    rows = [header]
    for title, cells in groups:
        rows += [[title] + [""] * (len(header) - 1)] * bool(title)
        rows += [[f"  {_shortened(label)}", *figures] for label, *figures in cells]
    widths = {at: max(map(len, column)) + 2 for at, column in enumerate(zip(*rows, strict=True))}
    for name in _LESSER:
        if name in header[1:] and sum(widths.values()) - 2 > _WIDTH:
            del widths[header.index(name, 1)]
    for row in rows:
        yield "".join(row[at].rjust(width) if at else row[0].ljust(width - 2) for at, width in widths.items()).rstrip()


def _shortened(label: str) -> str:
    """A long label loses its middle, since keys differ at both ends."""
    half = _LONGEST_LABEL // 2 - 1
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}...{label[-half:]}"
