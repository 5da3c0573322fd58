"""What Summary, Guide and the charts add to a whole run: `python tests/benchmarks/presentation.py`."""

import sys

from harness import TYPED, in_turn, main, portfolio, process, save

_COMMAND = """
import sys
from bayesbatch_cli.__main__ import main
from bayesbatch.writers.workbook import layout as workbook
if sys.argv.pop(1) == "bare":
    import pandas as pd
    no_charts, empty = workbook.Charts(()), pd.DataFrame({"meaning": ["none"]})
    workbook.Charts = lambda analyses: no_charts
    workbook.guide_table = lambda *arguments: empty
    workbook.summary_sheet = lambda findings: workbook.table_sheet("Summary", empty)
main()
"""


def _compare(folder, rows, segments):
    source = save(portfolio(rows, segments), folder / "portfolio.xlsx")
    job = ["run", source, *TYPED, "-o", folder / "out.xlsx"]
    contenders = {mode: process(sys.executable, "-c", _COMMAND, mode, *job) for mode in ("bare", "presented")}
    bare, presented = in_turn(f"{rows:,} rows, {segments:,} segments", contenders, rounds=11).values()
    print(f"  Summary, Guide and charts add {presented.seconds / bare.seconds - 1:.1%}")


def large(folder):
    _compare(folder, 200_000, 20_000)


def small(folder):
    _compare(folder, 2_000, 200)


if __name__ == "__main__":
    main([large, small])
