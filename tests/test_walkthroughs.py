"""Runs the commands in each walk-through, and checks its tables and quotations against what they wrote.

`python tests/test_walkthroughs.py [PAGE ...]` rewrites the tables' figures. Then read the prose around them again.
"""

import contextlib
import html
import re
import shlex
import shutil
import sys
import tempfile
from decimal import Decimal
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.api.types import is_numeric_dtype
from scipy import stats

from bayesbatch_cli.main import commands

ROOT = Path(__file__).parents[1]
PAGES = ["motor-pricing", "loss-ratios", "mortality", "equipment-failures", "comparing-hospitals"]
SETTINGS = re.compile(r"^```toml\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^bayesbatch (.*)$", re.MULTILINE)
TABLE = re.compile(r"^From `(.+?)` in `(.+?)`.*:\n\n((?:\|.*\n)+)", re.MULTILINE)
QUOTATION = re.compile(r"^> (.*)$", re.MULTILINE)


def agrees(printed, found):
    """Whether a cell of the page is the result's, to its last printed digit."""
    if isinstance(found, str) or not printed:
        return printed == ("" if pd.isna(found) else found)
    number = Decimal(printed.replace(",", "").replace("%", "e-2"))
    return abs(float(number) - found) <= 0.5 * 10.0 ** number.as_tuple().exponent if number else found == 0


def in_the_style_of(printed, found):
    """A result's cell, with as many digits as the page gave it before."""
    if agrees(printed, found):
        return printed
    if isinstance(found, str) or pd.isna(found):
        return "" if pd.isna(found) else found
    places = len(re.search(r"\.(\d*)|$", printed)[1] or "")
    shown = f"{found:.{places}e}" if "e" in printed else f"{found:,.{places}{'%' if '%' in printed else 'f'}}"
    return re.sub(r"e([+-])0", r"e\1", shown if agrees(shown, found) else f"{found:.1e}")


def run_commands(page):
    """Run a page's commands in the current folder. Only a warning that a command accepts by name may appear."""
    shutil.copytree(ROOT / "sample_data", "sample_data")
    for command in COMMAND.findall(page):
        done = CliRunner().invoke(commands, shlex.split(command))
        accepted = re.findall(r"--accept ([\w,-]+)", command)
        raised = set(re.findall(r"\[([a-z-]+)\]$", done.stderr, re.MULTILINE))
        assert done.exit_code == 0, command
        assert raised == set(accepted[0].split(",")) if accepted else not done.stderr, (command, done.stderr)


def read_table(sheet, file, text):
    """The rows of a table on a page, and the same columns of the sheet that it quotes."""
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines())
    return rows, pd.read_excel(file, sheet, engine="openpyxl")[header]


def refreshed(table):
    """A table with today's figures. Each row is known by the labels that it starts with."""
    rows, written = read_table(*table.groups())
    labels = len(list(takewhile(lambda name: name == "period" or not is_numeric_dtype(written[name]), written)))
    lines = []
    for row in rows:
        (found,) = (each for each in written.to_numpy(dtype=object) if all(map(agrees, row[:labels], each)))
        lines.append(f"| {' | '.join(map(in_the_style_of, row, found))} |\n")
    return table[0].replace(table[3], "".join([*table[3].splitlines(keepends=True)[:2], *lines]))


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_true(name, tmp_path, monkeypatch):
    page = (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    run_commands(page)

    tables = TABLE.findall(page)
    assert len(tables) == len(re.findall(r"^\|---.*\n\|.*\| [\d-]", page, re.MULTILINE)) > 0
    for sheet, file, text in tables:
        rows, written = read_table(sheet, file, text)
        for row in rows:
            matches = sum(all(map(agrees, row, found)) for found in written.to_numpy(dtype=object))
            assert matches == 1, f"{file}, {sheet}: {row}. To refresh it: python tests/test_walkthroughs.py {name}"

    for settings in SETTINGS.findall(page):
        assert any(
            set(settings.splitlines()) <= set(each.read_text("utf-8").splitlines())
            for each in tmp_path.glob("*/*.toml")
        )

    reports = "".join(html.unescape(path.read_text("utf-8")) for path in tmp_path.glob("*.html"))
    for quotation in QUOTATION.findall(page):
        assert quotation in reports


def test_the_count_of_hospitals_outside_plain_binomial_limits():
    totals = pd.read_csv(ROOT / "sample_data" / "hospitals.csv").groupby("hospital").sum(numeric_only=True)
    pooled = totals["readmissions"].sum() / totals["discharges"].sum()
    outside = ~totals["readmissions"].between(*stats.binom.interval(0.95, totals["discharges"], pooled))
    assert f"would single out {outside.sum()}." in (ROOT / "docs" / "comparing-hospitals.md").read_text("utf-8")


if __name__ == "__main__":
    for path in (ROOT / "docs" / f"{name}.md" for name in sys.argv[1:] or PAGES):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            run_commands(path.read_text("utf-8"))
            path.write_text(TABLE.sub(refreshed, path.read_text("utf-8")), "utf-8", newline="\n")
