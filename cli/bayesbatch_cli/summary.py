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
_LONGEST_KEY = 32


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
    if result.backtest:
        yield from _aligned(result.results)
        yield from ("", *(textwrap.fill(sentence, _WIDTH) for sentence in result.backtest.verdict), "")
    tallies = _records(result.reconciliation)
    for analysis, groups in zip(result.analyses, result.highlights(_SHOWN).values(), strict=True):
        name = analysis.settings.analysis
        if name:
            yield f"== {name} =="
        rows = [f"{row['rows']:,} {row['item']}" for row in tallies if row["analysis"] == name]
        for sentence in (analysis.model, analysis.prior, f"Rows: {'; '.join(rows)}." * bool(rows)):
            yield from textwrap.wrap(sentence, _WIDTH)
        for group in groups:
            yield from ("", group.title, *_aligned(group.rows))
        yield ""


def _aligned(table: pd.DataFrame) -> Iterator[str]:
    columns = []
    for name, column in table.items():
        cells = [str(name), *map(_cell, column.tolist())]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if column.dtype.kind == "f" else cell.ljust(width) for cell in cells])
    for row in zip(*columns, strict=True):
        yield "  " + "  ".join(row).rstrip()


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return (
            textwrap.shorten(str(value), _LONGEST_KEY, placeholder="...")
            if " " in str(value)
            else str(value)[:_LONGEST_KEY]
        )
    return "" if math.isnan(value) else f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
