"""Runs the commands in each walk-through, and checks its tables and quotations against what they wrote."""

import re
import shlex
import shutil
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from bayesbatch_cli.main import commands

ROOT = Path(__file__).parents[1]
COMMAND = re.compile(r"^bayesbatch (.*)$", re.MULTILINE)
TABLE = re.compile(r"^From `(.+?)` in `(.+?)`.*:\n\n((?:\|.*\n)+)", re.MULTILINE)
QUOTATION = re.compile(r"^> (.*)$", re.MULTILINE)


def agrees(printed, found):
    """Whether a cell of the page is the result's, to its last printed digit."""
    if isinstance(found, str) or not printed:
        return printed == ("" if pd.isna(found) else found)
    number = Decimal(printed.replace(",", "").replace("%", "e-2"))
    return abs(float(number) - found) <= 0.5 * 10.0 ** number.as_tuple().exponent if number else found == 0


@pytest.mark.parametrize("name", ["motor-pricing", "equipment-failures", "comparing-hospitals"])
def test_the_page_is_true(name, tmp_path, monkeypatch):
    page = (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    for command in COMMAND.findall(page):
        done = CliRunner().invoke(commands, shlex.split(command))
        assert (done.exit_code, done.stderr) == (0, ""), command

    tables = TABLE.findall(page)
    assert len(tables) == page.count("\n|---") > 0
    for sheet, file, text in tables:
        header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines())
        written = pd.read_excel(file, sheet, engine="openpyxl")[header].to_numpy(dtype=object)
        for row in rows:
            assert sum(all(map(agrees, row, found)) for found in written) == 1, f"{file}, {sheet}: {row}"

    reports = "".join(path.read_text("utf-8") for path in tmp_path.glob("*.html"))
    for quotation in QUOTATION.findall(page):
        assert quotation in reports


def test_the_count_of_hospitals_outside_plain_binomial_limits():
    totals = pd.read_csv(ROOT / "sample_data" / "hospitals.csv").groupby("hospital").sum(numeric_only=True)
    pooled = totals["readmissions"].sum() / totals["discharges"].sum()
    outside = ~totals["readmissions"].between(*stats.binom.interval(0.95, totals["discharges"], pooled))
    assert f"would single out {outside.sum()}." in (ROOT / "docs" / "comparing-hospitals.md").read_text("utf-8")
